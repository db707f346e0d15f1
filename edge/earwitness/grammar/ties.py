"""Near ties between commands that mean different things."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

from earwitness.arrays import Floats
from earwitness.ctc.trellis import Trellis, letter_odds
from earwitness.grammar.meaning import Command

Meaning: TypeAlias = Callable[[str], Command | None]

_TIE_NATS = 2.0  # odds of about 7 to 1
_DECOY_TIE_NATS = 1.0
_PLAIN_TIE_NATS = 1.0
_FEW_SLOTS = 2
# Words that sound alike and would make a command do the reverse.
_CONFUSABLE = """on off up down, lock unlock, locked unlocked, arm disarm, mute unmute, pause unpause,
    start stop restart, enable disable, activate deactivate, connect disconnect, increase decrease"""
_OTHERS = {word: set(group) - {word} for group in map(str.split, _CONFUSABLE.split(",")) for word in group}
# Where the recogniser leans the wrong way: what it writes, what may have been said, and the lead in nats that
# what it writes therefore needs. It takes a fading "on" for "off", and "I locked" for "unlock".
_LEANINGS = [(re.compile(r"\boff$"), "on", 6.0), (re.compile(r"\bunlock\b"), "i lock", 4.5)]


def _reversals(sentence: str) -> Iterator[str]:
    words = sentence.split()
    for at, word in enumerate(words):
        for other in _OTHERS.get(word, ()):
            yield " ".join([*words[:at], other, *words[at + 1 :]])


class Contest:
    """The best command of one utterance, against its rivals."""

    def __init__(self, log_probs: Floats, command: Command, meaning: Meaning) -> None:
        self._log_probs = log_probs
        self._command = command
        self._meaning = meaning

    def is_close(self, leads: dict[str, float]) -> bool:
        """Whether the command is a guess. `leads` has its lead in the search over each rival sentence."""
        sentence = self._command.sentence
        return (
            any(map(self._ties_with, leads, leads.values()))
            or any(map(self._may_be, _reversals(sentence)))
            or any(
                written.search(sentence) and self._plain_lead(written.sub(said, sentence)) < needed
                for written, said, needed in _LEANINGS
            )
        )

    def _ties_with(self, sentence: str, lead: float) -> bool:
        command = self._command
        if (rival := self._meaning(sentence)) is None:
            return lead < _DECOY_TIE_NATS
        if rival.means_the_same(command):
            return False
        # Each slot is another chance of a close call, so a long order would rarely pass the full test.
        slots = max(len(command.slots), len(rival.slots))
        if rival.intent == command.intent and slots > _FEW_SLOTS:
            return lead < _TIE_NATS / slots
        return lead < _TIE_NATS or self._plain_lead(sentence) < _PLAIN_TIE_NATS

    def _may_be(self, reversal: str) -> bool:
        """It counts even if the grammar lacks it: "lock" must not pass for the only command, "unlock"."""
        if (lead := self._plain_lead(reversal)) >= _TIE_NATS:
            return False
        rival = self._meaning(reversal)
        return lead < 0 if rival is None else not rival.means_the_same(self._command)

    def _plain_lead(self, sentence: str) -> float:
        """The command's lead without the search's liking for longer and rarer words."""
        return self._plain_score - float(self._trellis.extend(self._trellis.silence, sentence)[-1])

    @cached_property
    def _plain_score(self) -> float:
        return float(self._trellis.extend(self._trellis.silence, self._command.sentence)[-1])

    @cached_property
    def _trellis(self) -> Trellis:
        return Trellis(letter_odds(self._log_probs))
