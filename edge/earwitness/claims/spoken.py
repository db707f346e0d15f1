"""Another recogniser's transcript, turned into the words that our recogniser should have heard."""

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.ctc.trellis import Trellis, letter_odds
from earwitness.errors import EarwitnessError
from earwitness.text.spelling import MAX_CLAIM_CHARACTERS, Unspeakable, readings


class UnreadableClaim(EarwitnessError, ValueError):
    """A claim that an English recogniser can't judge."""


def spoken_form(claim: str, log_probs: Floats) -> str:
    """The way of saying `claim` that best fits [steps, CLASSES], in the CTC alphabet. It is never empty.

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
    spoken = " ".join(_likeliest(pieces, log_probs))
    if ctc.steps_needed(spoken) > len(log_probs):
        raise UnreadableClaim("the claim has more words than could be said in the length of the audio")
    return spoken


def _likeliest(pieces: list[tuple[str, ...]], log_probs: Floats) -> list[str]:
    """One way from each piece, such that together they score best."""
    if all(len(ways) == 1 for ways in pieces) or len(pieces) > len(log_probs):
        return [ways[0] for ways in pieces]
    odds = letter_odds(log_probs)
    forwards, backwards = Trellis(odds), Trellis(odds[:, ::-1])
    first = next(at for at, ways in enumerate(pieces) if len(ways) > 1)
    remainders = [backwards.silence]
    for ways in pieces[:first:-1]:
        remainders.append(np.max([backwards.extend(remainders[-1], way[::-1]) for way in ways], axis=0))
    chosen = [ways[0] for ways in pieces[:first]]
    so_far = forwards.extend(forwards.silence, "".join(chosen))
    for ways in pieces[first:]:
        tried = np.array([forwards.extend(so_far, way) for way in ways])
        best = int((tried + remainders.pop()[::-1]).max(axis=1).argmax())
        chosen.append(ways[best])
        so_far = tried[best]
    return chosen
