"""Another recogniser's transcript, turned into the words that our recogniser should have heard."""

import itertools
from collections.abc import Iterator

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.ctc.trellis import Trellis, letter_odds
from earwitness.errors import EarwitnessError
from earwitness.text.numbers import Ways
from earwitness.text.spelling import MAX_CLAIM_CHARACTERS, Unspeakable, readings

_PLAINLY_NOT_NATS = 15.0
_MOST_FORMS = 64


class UnreadableClaim(EarwitnessError, ValueError):
    """A claim that an English recogniser can't judge."""


def spoken_forms(claim: str, log_probs: Floats) -> Iterator[str]:
    """The ways of saying `claim` that fit [steps, CLASSES], best first, in the CTC alphabet. None is empty.

    Raises `UnreadableClaim` if any of the claim has no English reading, or if it can't fit in the audio.
    """
    if len(claim) > MAX_CLAIM_CHARACTERS:
        raise UnreadableClaim(f"the claim is longer than the limit of {MAX_CLAIM_CHARACTERS} characters")
    try:
        pieces = readings(claim)
    except Unspeakable as error:
        raise UnreadableClaim(f"the claim can't be judged: {error}") from error
    if not pieces:
        raise UnreadableClaim("the claim has no words")
    plausible = plausible_ways(pieces, log_probs)
    if ctc.steps_needed(" ".join(ways[0] for ways in plausible)) > len(log_probs):
        raise UnreadableClaim("the claim has more words than could be said in the length of the audio")
    return map(" ".join, itertools.islice(itertools.product(*plausible), _MOST_FORMS))


def plausible_ways(pieces: list[Ways], log_probs: Floats) -> list[Ways]:
    """Each piece's ways, best first, without those that plainly weren't said: "1.15" is seldom a time."""
    if all(len(ways) == 1 for ways in pieces) or len(pieces) > len(log_probs):
        return pieces
    odds = letter_odds(log_probs)
    forwards, backwards = Trellis(odds), Trellis(odds[:, ::-1])
    first = next(at for at, ways in enumerate(pieces) if len(ways) > 1)
    remainders = [backwards.silence]
    for ways in pieces[:first:-1]:
        remainders.append(np.max([backwards.extend(remainders[-1], way[::-1]) for way in ways], axis=0))
    kept = pieces[:first]
    so_far = forwards.extend(forwards.silence, "".join(ways[0] for ways in kept))
    for ways in pieces[first:]:
        tried = np.array([forwards.extend(so_far, way) for way in ways])
        scores = (tried + remainders.pop()[::-1]).max(axis=1)
        order = np.argsort(-scores, kind="stable")
        kept.append(tuple(ways[at] for at in order if scores[at] >= scores[order[0]] - _PLAINLY_NOT_NATS))
        so_far = tried[order[0]]
    return kept
