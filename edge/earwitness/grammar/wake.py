"""Finding the wake phrase anywhere in the recogniser's log probabilities."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from earwitness.arrays import Floats
from earwitness.ctc.trellis import Trellis, letter_odds, letters_of, running_total
from earwitness.grammar.templates import AnyOrder, GrammarError, InTurn, OneOf, Part

MAX_SAYINGS = MAX_LETTERS = 64
_FREE_LETTERS = 2  # a short phrase is near many other words, so it may be misheard less for each letter


def _sayings(part: Part) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, InTurn | AnyOrder):
        for order in itertools.permutations(part.parts) if isinstance(part, AnyOrder) else [part.parts]:
            ways = (itertools.islice(_sayings(inner), MAX_SAYINGS + 1) for inner in order)
            yield from map("".join, itertools.product(*ways))
    else:
        for inner in part.parts if isinstance(part, OneOf) else (each.said for each in part.values.entries):
            yield from _sayings(inner)


class Match(NamedTuple):
    """Where the phrase fits best."""

    doubt: float  # nats for each letter by which it is less likely than what the recogniser heard
    start: int  # the step of its first letter
    stop: int  # the step after its last


class WakePhrase:
    """Every way to say a template."""

    def __init__(self, template: Part) -> None:
        sayings = list(itertools.islice(_sayings(template), MAX_SAYINGS + 1))
        if len(sayings) > MAX_SAYINGS:
            raise GrammarError(f"the wake phrase can be said in more than the limit of {MAX_SAYINGS} ways")
        self._sayings = sorted({letters_of(saying).decode() for saying in sayings}, key=len, reverse=True)
        self.most_letters = len(self._sayings[0])
        if self.most_letters > MAX_LETTERS:
            raise GrammarError(f"the wake phrase is longer than the limit of {MAX_LETTERS} letters")

    def best(self, log_probs: Floats, most_doubt: float) -> Match | None:
        """The best match in [steps, CLASSES], if it is no more doubtful than that."""
        odds = letter_odds(log_probs)
        trellis, heard = Trellis(odds), running_total(np.maximum(odds.max(axis=0), 0))
        misfits = {saying: heard - trellis.extend(heard, saying) for saying in self._sayings}
        doubts = {saying: misfits[saying].min() / max(1, len(saying) - _FREE_LETTERS) for saying in misfits}
        # Of "hey" and "hey house", the longer one is meant if it was said.
        saying = min(doubts, key=lambda each: max(doubts[each], most_doubt / 2))
        if not doubts[saying] <= most_doubt:
            return None
        stop = int(np.argmax(misfits[saying] <= misfits[saying].min() + 1e-6))
        backwards = Trellis(odds[:, :stop][:, ::-1])
        misfit = heard[stop] - heard[stop::-1] - backwards.extend(backwards.silence, saying[::-1])
        return Match(float(doubts[saying]), stop - int(np.argmax(misfit <= misfit.min() + 1e-6)), stop)
