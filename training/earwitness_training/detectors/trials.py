"""Trials of the second opinion. To make some, put a clip's text, or a misquote of it, in a grammar."""

import dataclasses
import functools
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import NamedTuple

from earwitness import Guard, ctc
from earwitness.arrays import Floats
from earwitness.audio.resample import resample
from earwitness.audio.samples import RATE
from earwitness.claims.commands import Contest, merits, proposals
from earwitness.claims.evidence import support_evidence
from earwitness.claims.external import invented
from earwitness.claims.opinion import Opinion
from earwitness.detection.hearing import Hearing
from earwitness.grammar import Grammar, load_grammar
from earwitness.grammar.graph import Search
from earwitness.shipped import HOME_GRAMMAR
from earwitness.text.written import FILLERS, capitalised, written
from earwitness_training.data.cases import FAMILIAR, SYNTHETIC, Case
from earwitness_training.data.misquotes import Misquoter, says_the_same
from earwitness_training.data.spoken_commands import HOUSEHOLD_GRAMMAR

TRUE, NEAR_MISS = "true", "near a command"
LONG_WORDS = 7
_DEGRADATIONS = ("noise", "noise", "loud noise", "room", "noisy room", "noisy room", "codec", "music", "talk")
_WORST = ("din", "noisy room", "loud noise")
_SIBLINGS = ("sound changed", "word replaced", "number changed", "opposite or unit", "a word or two shared")
# How often each kind of misquote is tried, where it applies.
_TRIED = {
    "sound changed": 5,
    "similar sentence": 4,
    "number changed": 6,
    "opposite or unit": 3,
    "word replaced": 2,
    "words left out": 2.5,
    "words added": 1,
    "a word or two shared": 2,
    "another sentence": 1,
}
_MISQUOTES = 3
_HOPELESS_MISFIT = 4.0  # beyond any bound that could be fitted, so not worth Whisper's time


class Trial(NamedTuple):
    """What was measured of one sentence on one clip."""

    kind: str  # TRUE, or the kind of misquote
    sentence: str  # the claim, or the command that won
    wrong: bool
    evidence: dict[str, float]
    distance: float  # a command's `Search.misfit`, or how much of a claim is `invented`
    merits: Mapping[str, float] = {}  # a claim's


def in_conditions(cases: Sequence[Case]) -> list[Case]:
    """What is tried of each clip. Strangers' voices are scarce, so each is heard clean and degraded.

    A long command of a shipped grammar is also heard at its worst, where its slots get confused.
    """
    tried = []
    for case in cases:
        worse = dataclasses.replace(case, condition=_DEGRADATIONS[case.seed % len(_DEGRADATIONS)])
        plentiful = case.source == SYNTHETIC or FAMILIAR in case.source
        tried += [worse if case.seed // 16 % 10 < 3 else case] if plentiful else [case, worse]
        if len(case.text.split()) > LONG_WORDS and any(each.parse(case.text) for each in _real_grammars()):
            tried += [dataclasses.replace(case, condition=each) for each in _WORST]
    return list(dict.fromkeys(tried))


@functools.cache
def _real_grammars() -> list[Grammar]:
    return [load_grammar(HOME_GRAMMAR), load_grammar(HOUSEHOLD_GRAMMAR)]


@contextmanager
def grammar_file(sentences: Sequence[str]) -> Iterator[Path]:
    """A grammar in which each sentence has a meaning of its own: itself, in the slot "text"."""
    intents = {"Say": {"data": [{"sentences": ["{text}"]}]}}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump({"intents": intents, "lists": {"text": {"values": sentences}}}, file)
        file.flush()
        yield Path(file.name)


def _misquotes(misquoter: Misquoter, random: Random, text: str) -> dict[str, str]:
    """A few wrong sentences, by their kind."""
    found: dict[str, str] = {}
    for kind in sorted(_TRIED, key=lambda kind: random.expovariate(_TRIED[kind])):
        if (
            len(found) < _MISQUOTES
            and (wrong := misquoter.misquote(random, text, kind))
            and wrong not in found.values()
        ):
            found[kind] = wrong
    return found


def with_siblings(misquoter: Misquoter, random: Random, sentence: str, said: str) -> list[str]:
    """The sentence and up to 16 like it, none of which is what was `said`."""
    kinds = random.choices(_SIBLINGS, [1, 4, 4, 4, 3], k=random.choice([0, 3, 8, 16]))
    siblings = filter(None, (misquoter.misquote(random, sentence, kind) for kind in kinds))
    return [sentence, *(each for each in siblings if not says_the_same(each, said))]


def _hearing(guard: Guard, samples: Floats) -> Hearing:
    utterance = guard.begin()
    utterance.feed(samples)
    return utterance.hearing()


class Trials:
    """One clip's trials, the same every time."""

    def __init__(self, guard: Guard, case: Case, misquoter: Misquoter) -> None:
        self._synthetic = case.source == SYNTHETIC
        self._text, self._misquoter, random = case.text, misquoter, Random(case.seed)
        self._random, samples = random, case.samples()
        self._hearing = _hearing(guard, samples)
        if FAMILIAR in case.source:
            # Deep Speech knows this clip by heart. In a much higher or lower voice it errs as on a stranger.
            warped = resample(samples / 2, RATE * random.choice([0.75, 0.8, 1.2, 1.25, 1.3]))
            self._hearing.raw = dataclasses.replace(
                self._hearing.raw, log_probs=_hearing(guard, warped).raw.log_probs
            )
        words, self._true = case.text.split(), case.text
        if len(words) > 2 and random.random() < 0.2:  # a speaker who adds or drops an article
            fillers = [at for at, word in enumerate(words) if word in FILLERS]
            at = random.choice(fillers) if fillers else random.randrange(1, len(words))
            self._true = " ".join([*words[:at], *([] if fillers else ["the", words[at]]), *words[at + 1 :]])
        self._sentences = {TRUE: self._true} | _misquotes(misquoter, random, case.text)

    def _command(self, kind: str, grammar: Grammar, meant: str, weights: Mapping[str, float]) -> Trial:
        log_probs = self._hearing.raw.log_probs
        search = Search(grammar.graph, log_probs)
        heard = ctc.greedy(log_probs) and search.misfit < _HOPELESS_MISFIT
        if not (proposed := proposals(grammar, search) if heard else []):
            return Trial(kind, "", True, {}, search.misfit)
        command, evidence = Contest.among(proposed, grammar, self._hearing).winner(weights)
        right = any(map(command.means_the_same, grammar.parses(meant)))
        return Trial(kind, command.sentence, not right, evidence, search.misfit)

    def commands(self, weights: Mapping[str, float]) -> list[Trial]:
        """Each sentence in a grammar, and a synthetic clip under the real grammar that it is nearest."""
        trials = []
        for kind, sentence in self._sentences.items():
            with grammar_file(with_siblings(self._misquoter, self._random, sentence, self._text)) as path:
                trials.append(self._command(kind, load_grammar(path), self._true, weights))
        if self._synthetic:
            grammar = min(
                _real_grammars(), key=lambda each: Search(each.graph, self._hearing.raw.log_probs).misfit
            )
            trial = self._command(
                TRUE if grammar.parse(self._text) else NEAR_MISS, grammar, self._text, weights
            )
            if trial.kind == TRUE or not says_the_same(trial.sentence, self._text):
                trials.append(trial)
        return trials

    def claims(self) -> list[Trial]:
        """Each sentence as another recogniser's claim, the true one first."""
        log_probs = self._hearing.raw.log_probs
        sayable = {
            kind: text for kind, text in self._sentences.items() if ctc.steps_needed(text) <= len(log_probs)
        }
        if not sayable or not (heard := ctc.greedy(log_probs)):
            return []
        opinion = Opinion(self._hearing, capitalised(written(self._text)))
        return [
            Trial(
                kind,
                each.sentence,
                kind != TRUE,
                support_evidence(opinion, each),
                invented(each, heard),
                merits(each),
            )
            for kind, each in zip(sayable, opinion.weigh(list(sayable.values())), strict=True)
        ]
