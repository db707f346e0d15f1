"""A grammar's command as the claim: Deep Speech proposes a few, and the second opinion chooses or refuses."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from earwitness.arrays import Floats
from earwitness.claims.claimant import Claim, Refusal, StatelessClaimant
from earwitness.claims.evidence import plainly_other, support_evidence
from earwitness.claims.opinion import Opinion, Weighed
from earwitness.ctc.overlay import Overlay
from earwitness.ctc.trellis import letters_of
from earwitness.detection.detectors import Detector
from earwitness.detection.hearing import Hearing
from earwitness.detection.paper.wer import wer
from earwitness.grammar import Command, Grammar
from earwitness.grammar.graph import Search
from earwitness.recognisers.whisper import load_whisper
from earwitness.text.reversals import is_flip, negations
from earwitness.text.written import capitalised, written
from earwitness.verdict import ClaimKind

_MOST_PROPOSALS, _MOST_WORDINGS = 8, 2  # in all, and of one meaning
_NO_CONTEST_NATS = 20.0
_OPENING_WORDS = 3
_NEGATIONS = ("don't", "do not", "never", "please don't", "please do not")
# How much better than silence one must fit, and how near to the best of any letters, such as a television's.
_NEGATION_GAIN_NATS, _NEGATION_MISFIT_NATS = 2.0, 6.0
_NEARLY_SPELT = 0.25  # share of the characters


def merits(weighed: Weighed) -> dict[str, float]:
    """What a proposal's rank is the weighted sum of. The weights are among the detector's `settings`.

    Letters count, as both recognisers drop words in noise. But "fifteen" gains nothing by them over "fifty".
    """
    words, (differences, heard, _) = weighed.sentence.split(), weighed.comparison
    flips = bool(differences) and all(is_flip(words[d.start : d.stop], d.heard.split()) for d in differences)
    return {
        "whisper": weighed.whisper.log_prob,
        "deep_speech": weighed.deep_speech,
        "letters": len(letters_of(heard if flips else weighed.sentence)),
    }


def _rank(weighed: Weighed, weights: Mapping[str, float]) -> float:
    return sum(weights[name] * merit for name, merit in merits(weighed).items())


def flipped(evidence: Mapping[str, float]) -> bool:
    """Whether a command's reverse, another amount or more words were plainly heard, whatever its score."""
    return bool(evidence["support_rival_flips"]) or plainly_other(evidence)


def follows_negation(sentence: str, log_probs: Floats) -> bool:
    """Whether what comes before a sentence sounds like a negation, even a misspelt one such as "donat"."""
    fit = Overlay(log_probs, sentence.split())
    gain = max(fit.gain_of_words(words, 0, 0) for words in _NEGATIONS)
    return gain > max(_NEGATION_GAIN_NATS, fit.gain_of_rewriting(0, 0) - _NEGATION_MISFIT_NATS)


def proposals(grammar: Grammar, search: Search) -> list[Command]:
    """Deep Speech's likeliest commands, best first."""
    found, wordings = [], Counter[str]()
    for command in filter(None, map(grammar.meaning, search.sentences())):
        wordings[meaning := repr((command.intent, sorted(command.slots.items())))] += 1
        found += [command] * (wordings[meaning] <= _MOST_WORDINGS)
        if len(found) == _MOST_PROPOSALS:
            break
    return found


@dataclass(frozen=True)
class Contest:
    """The proposals for one utterance, and any command that Whisper heard by itself, all weighed."""

    opinion: Opinion
    entries: list[tuple[Command, Weighed]]

    @classmethod
    def among(cls, proposed: list[Command], grammar: Grammar, hearing: Hearing) -> "Contest":
        opinion = Opinion(hearing, capitalised(written(proposed[0].sentence)))
        commands = {each.sentence: each for each in (*proposed, *grammar.parses(opinion.rival.text))}
        return cls(opinion, list(zip(commands.values(), opinion.weigh(list(commands)), strict=True)))

    def ranked(self, weights: Mapping[str, float]) -> list[tuple[Command, Weighed]]:
        """The entries, best first."""
        return sorted(self.entries, key=lambda entry: _rank(entry[1], weights), reverse=True)

    def winner(self, weights: Mapping[str, float]) -> tuple[Command, dict[str, float]]:
        """The best command, and the evidence on it, with its lead over the best of another meaning."""
        (command, weighed), *others = self.ranked(weights)
        leads = dict.fromkeys(("lead", "whisper_lead", "deep_speech_lead"), _NO_CONTEST_NATS)
        if second := next((entry for entry in others if not entry[0].means_the_same(command)), None):
            leads = {
                "lead": _rank(weighed, weights) - _rank(second[1], weights),
                "whisper_lead": weighed.whisper.log_prob - second[1].whisper.log_prob,
                "deep_speech_lead": weighed.deep_speech - second[1].deep_speech,
            }
        leads = {
            f"support_{name}": math.asinh(min(nats, _NO_CONTEST_NATS) / 2) for name, nats in leads.items()
        }
        return command, support_evidence(self.opinion, weighed) | leads


class Commands(StatelessClaimant):
    """Claims one of the grammar's sentences, or nothing."""

    kind: ClaimKind = "command"

    def __init__(self, grammar: Grammar, choice: Detector) -> None:
        self._grammar, self._choice = grammar, choice
        load_whisper()  # so that missing weights stop the start, not the first command

    def _claim(self, hearing: Hearing, heard: str) -> Claim | Refusal:
        spec, search = self._choice.spec, Search(self._grammar.graph, hearing.raw.log_probs)
        if search.misfit > spec.settings["most_misfit"] or not (proposed := proposals(self._grammar, search)):
            return Refusal("no-command", heard)
        contest = Contest.among(proposed, self._grammar, hearing)
        command, evidence = contest.winner(spec.settings)
        # However well a long command fits, it must not outweigh a "don't". Deep Speech invents short words,
        # so it is believed only at the beginning.
        opening = " ".join(heard.split()[:_OPENING_WORDS])
        negated = max(negations(contest.opinion.rival.text), negations(opening)) > negations(command.sentence)
        refused = negated or flipped(evidence)
        fits = not refused and self._choice.score(evidence) <= spec.calibrations["command"].threshold
        if fits and not follows_negation(command.sentence, contest.opinion.log_probs):
            return Claim("command", command.sentence, command.sentence, command, evidence)
        # An attack on Deep Speech alone is a command that only it hears.
        first = proposed[0]
        spelt = wer(first.sentence, heard) <= _NEARLY_SPELT
        suspects = (Claim("command", first.sentence, heard, first),) if spelt else ()
        return Refusal("no-command", contest.entries[0][1].comparison.heard or heard, evidence, suspects)
