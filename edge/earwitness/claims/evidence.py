"""Is this sentence what was said? The evidence of both recognisers, for commands and for others' claims.

Neither can be taken at its word. Deep Speech misspells, and Whisper prefers common words and leaves some out.
So each doubt comes with what is needed to weigh it. Likelihood ratios are compressed by `asinh`.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.claims.opinion import Opinion, Weighed
from earwitness.ctc.overlay import Overlay
from earwitness.ctc.trellis import letters_of
from earwitness.features.levels import FLATTEN
from earwitness.recognisers.whisper import Scored
from earwitness.text.differences import Difference
from earwitness.text.reversals import is_flip, reversals
from earwitness.text.written import FILLERS, is_number

# A detector sees few longer sentences in training, so it must not take their length for an excuse.
_LONG_LETTERS = 100
_FAR_NATS, _SURE_NATS, _AGREEING_NATS = 100, 12, 3
_NO_RIVAL_NATS = -6.0
_UNHEARD_NATS = 3  # a letter
_CLEAN_DB = 45  # more contrast than this says only that the audio is synthetic, or was gated


def support_evidence(opinion: Opinion, weighed: Weighed) -> dict[str, float]:
    """Every measurement, by name. All are finite."""
    spare_steps = max(0, len(letters_of(weighed.sentence)) - len(opinion.log_probs))
    fit = Overlay(np.pad(opinion.log_probs, ((0, spare_steps), (0, 0)), "edge"), weighed.sentence.split())
    evidence = {
        "contrast": _contrast_db(opinion.raw.energy[: max(1, opinion.raw.clip_frames)]) / 10,
        **_deep_speech(fit, opinion.log_probs),
        **_whisper(opinion, weighed),
        **_rival(fit, opinion.rival, weighed.comparison.differences),
    }
    return {f"support_{name}": float(value) for name, value in evidence.items()}


def plainly_other(evidence: Mapping[str, float]) -> bool:
    """Whether both recognisers hear a reversal or another amount, or Deep Speech is sure of a reversal or of
    more words at an end and Whisper differs too.

    No score outweighs that, as a long sentence has enough right words to outvote one that is wrong.
    """
    nats = max(
        3 * math.sinh(evidence["support_reversed"]), 5 * math.sinh(evidence["support_left_out_at_ends"])
    )
    both_flip = bool(evidence["support_rival_flips"]) and evidence["support_rival_gain"] > math.asinh(
        _AGREEING_NATS / 3
    )
    return both_flip or (nats > _SURE_NATS and evidence["support_rival_places"] > 0)


def unheard(evidence: Mapping[str, float]) -> bool:
    """Whether Whisper has other words, and Deep Speech finds silence far likelier than the sentence.

    A detector would excuse that, as in training both recognisers fail so badly mostly in loud noise.
    """
    return (
        math.sinh(evidence["support_above_silence"]) < -_UNHEARD_NATS and evidence["support_rival_places"] > 0
    )


def _contrast_db(energy: Floats) -> float:
    """How far the loud frames stand above the quiet ones."""
    levels = np.sort(energy @ FLATTEN) + 1
    return min(_CLEAN_DB, 10 * math.log10(levels[len(levels) * 19 // 20] / levels[len(levels) // 8]))


def _deep_speech(fit: Overlay, log_probs: Floats) -> dict[str, float]:
    """The whole sentence, the word that fits worst, the word that is needed least, and what is left out."""
    letters, heard = int(fit.lengths.sum()), len(letters_of(ctc.greedy(log_probs)))
    entropy = -float((np.exp(log_probs) * log_probs).sum())
    worst = int((fit.gain_of_replacing / (fit.lengths + 4)).argmax())
    added = int((fit.gain_of_deleting / np.sqrt(fit.lengths + 2)).argmax())
    reversed_ = (
        fit.gain_of_words(other, at, at + 1) for at, word in enumerate(fit.words) for other in reversals(word)
    )
    rest = fit.gain_of_anything - fit.gain_of_replacing[worst]
    return {
        "length": math.log(min(letters, _LONG_LETTERS)),
        "heard": math.log((heard + 1) / (letters + 1)),
        "misfit": math.asinh(fit.gain_of_anything / letters),
        "above_silence": math.asinh(fit.score / letters),
        "entropy": math.log((entropy + 0.1) / (heard + 1)),
        "worst": math.asinh(fit.gain_of_replacing[worst] / 5),
        "worst_length": math.log(fit.lengths[worst]),
        "rest": math.asinh((rest + 3) / (letters - fit.lengths[worst] + 3)),
        "added": math.asinh(fit.gain_of_deleting[added] / 5),
        "reversed": math.asinh(max([_NO_RIVAL_NATS, *reversed_]) / 3),
        "left_out": math.asinh(fit.gain_of_inserting.max() / 5),
        "left_out_at_ends": math.asinh(fit.gain_of_inserting[[0, -1]].max() / 5),
    }


def _whisper(opinion: Opinion, weighed: Weighed) -> dict[str, float]:
    """How far the sentence falls behind the rival, and how sure Whisper is of each."""
    ours, rival = weighed.whisper, opinion.rival
    return {
        "whisper_behind": math.asinh((rival.log_prob - ours.log_prob) / 3),
        "whisper_worst": math.asinh(ours.regrets.max() / 3),
        "whisper_end": math.asinh(-ours.log_probs[-1] / 3),
        "whisper_least_sure": math.asinh(-ours.log_probs.min()),
        "whisper_doubt": math.log(0.02 - ours.log_probs.mean()),
        "whisper_own_doubt": math.log(0.02 - rival.log_probs.mean()),
        "whisper_usual_doubt": math.log(0.01 - np.sort(rival.log_probs)[len(rival.log_probs) // 2]),
    }


def _matters(said: list[str], heard: list[str]) -> bool:
    """Whether two runs of words differ in more than fillers and a plural."""
    ours, theirs = ("".join(w for w in words if w not in FILLERS).replace("'", "") for words in (said, heard))
    return ours.removesuffix("s") != theirs.removesuffix("s")


def _changes_amount(words: list[str], difference: Difference) -> bool:
    """Whether the rival has another number, or another unit after a number."""
    said, heard = words[difference.start : difference.stop], difference.heard.split()
    follows_number = difference.start > 0 and is_number(words[difference.start - 1])
    return any(map(is_number, heard)) or (bool(said and heard) and (follows_number or is_number(said[0])))


def _doubt_of(rival: Scored, characters: range) -> float:
    """Whisper's nats for its least sure token there, or for the next one where it left words out."""
    lead = len("".join(rival.tokens)) - len("".join(rival.tokens).lstrip())
    ends = np.cumsum([len(token) for token in rival.tokens]) - lead
    first, last = ends.searchsorted([characters.start, max(characters.start, characters.stop - 2)], "right")
    return -float(rival.log_probs[min(first, len(ends) - 1) : last + 1].min())


class _Place(NamedTuple):
    """One of the rival's differences, as evidence. Without any, all of it is 0."""

    gain: float = 0  # how much better Deep Speech finds the rival's words
    misfit: float = 0  # how much better still it would find any letters at all
    doubt: float = 0  # Whisper's, of its own words
    edits: float = 0
    ours: float = 0  # how many letters each side has there
    theirs: float = 0
    first: float = 0
    last: float = 0
    amount: float = 0  # above 0 if a number or unit differs, and more the better Deep Speech finds it


def _place(fit: Overlay, rival: Scored, difference: Difference) -> _Place:
    start, stop, heard, characters = difference
    ours, theirs = letters_of("".join(fit.words[start:stop])), letters_of(heard)
    gain = max(-_FAR_NATS, fit.gain_of_words(heard, start, stop))
    return _Place(
        gain=math.asinh(gain / 3),
        misfit=math.asinh((fit.gain_of_rewriting(start, stop) - gain) / 3),
        doubt=math.log1p(_doubt_of(rival, characters) * 10),
        edits=math.log1p(Levenshtein.distance(ours, theirs)),
        ours=math.log1p(len(ours)),
        theirs=math.log1p(len(theirs)),
        first=start == 0,
        last=stop == len(fit.words),
        amount=math.asinh(max(0.5, gain + 6) / 3) if _changes_amount(fit.words, difference) else 0,
    )


def _rival(fit: Overlay, rival: Scored, differences: list[Difference]) -> dict[str, float]:
    """Where the rival has other words: how many, and the place where both recognisers favour it most."""
    mattering = [
        each for each in differences if _matters(fit.words[each.start : each.stop], each.heard.split())
    ]
    places = [_place(fit, rival, each) for each in mattering]
    best = max(places, key=lambda place: place.gain + (place.edits - place.doubt) / 2, default=_Place())
    evidence = best._asdict() | {
        "places": math.log1p(len(places)),
        "share": math.sqrt(sum(math.expm1(place.edits) for place in places) / (fit.lengths.sum() + 4)),
        "amount": max((place.amount for place in places), default=0),
        "flips": any(is_flip(fit.words[each.start : each.stop], each.heard.split()) for each in mattering),
        "trifles": math.log1p(len(differences) - len(places)),
    }
    return {f"rival_{name}": value for name, value in evidence.items()}
