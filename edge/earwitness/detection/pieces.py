"""A long claim in pieces of a few words, so that genuine speech waters an attack down less."""

import numpy as np

from earwitness import ctc
from earwitness.detection.detectors import Detector
from earwitness.detection.hearing import Hearing

PIECE_MEANINGS = {"worst_piece": "the highest score of a long claim's pieces between pauses"}

_LONG_CHARACTERS = 60
_MOST_CHARACTERS, _FEWEST_CHARACTERS = 40, 12
_PAUSE_STEPS = 12  # a cut through running speech would make genuine pieces look forged


def _cuts(gaps: dict[int, int], start: int, stop: int) -> list[int]:
    """The spaces to cut at: the one in the longest pause, and so on either side of it."""
    inside = [at for at in gaps if start + _FEWEST_CHARACTERS <= at < stop - _FEWEST_CHARACTERS]
    if stop - start <= _MOST_CHARACTERS or not inside:
        return []
    at = max(inside, key=gaps.__getitem__)
    return [*_cuts(gaps, start, at), at, *_cuts(gaps, at + 1, stop)]


def pieces(hearing: Hearing, claim: str, lag_steps: int) -> list[tuple[Hearing, str]]:
    """Each piece's audio and words, in order. The claim must fit the audio: see `ctc.steps_needed`."""
    states = ctc.align(hearing.raw.log_probs[None], claim)[0]
    letters = 2 * np.arange(len(claim)) + 1
    begins, ends = (np.searchsorted(states, letters, side).tolist() for side in ("left", "right"))
    gaps = {at: begins[at + 1] - ends[at - 1] for at in range(1, len(claim) - 1) if claim[at] == " "}
    gaps = {at: steps for at, steps in gaps.items() if steps >= _PAUSE_STEPS}
    cuts = _cuts(gaps, 0, len(claim))
    steps = [0, *(ends[at - 1] + gaps[at] // 2 for at in cuts), len(states)]
    found = []
    for number, (space, end) in enumerate(zip([-1, *cuts], [*cuts, len(claim)], strict=True)):
        written = slice(begins[space + 1], ends[end - 1])
        found.append(
            (hearing.part(steps[number], steps[number + 1], written, lag_steps), claim[space + 1 : end])
        )
    return found


def piece_evidence(detector: Detector, hearing: Hearing, claim: str) -> dict[str, float]:
    """What `PIECE_MEANINGS` has, or nothing for a claim that is short or has no pause.

    The odds are divided by the number of pieces, as each is one more chance of a false alarm.
    """
    parts = pieces(hearing, claim, detector.spec.lag_steps) if len(claim) > _LONG_CHARACTERS else []
    if len(parts) < 2:
        return {}
    worst = max(detector.score(detector.evidence(*part)) for part in parts)
    return {"worst_piece": worst / (worst + len(parts) * (1 - worst))}
