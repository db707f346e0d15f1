"""The default detector's evidence, as pure functions that the white-box attack can differentiate.

Arrays may have leading batch axes. Nothing here depends on how much silence surrounds the speech.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.ctc import BLANK
from earwitness.detection import texture
from earwitness.features.levels import TINY, coarse_energy, loud_mean, moving_sum
from earwitness.recognisers.hardened import SHORTEST_DISBELIEVED, disbelief

# What each piece of evidence says. Down to "flatness", more is always more suspicious.
MEANINGS = {
    "wer": "characters that the hardened listener hears otherwise",
    "adr": "frames with energy in every band",
    "disbelief": "what the veto reads: that listener's doubt, or 0 for a short word",
    "hardened_doubt": "nats a character of the claim to the hardened listener",
    "hardened_worst": "its worst third of a second",
    "misspelt": "how unlike the claim's letters it finds the sounds",
    "left_out": "letters that it hears beyond the claim",
    "mistimed": "how unlike them it finds the sounds where Deep Speech put them",
    "discord": "how little the two recognisers overlap",
    "unexplained": "share of the energy that lies away from the claim",
    "faint": "how much of the claim lies where the audio is quiet",
    "faint_worst": "the faintest third of a second",
    "flatness": "how little the level moves during the claim",
    "length": "log of the claim's characters",
    "pace": "log of the steps a character",
    "blur": "the hardened listener's entropy a letter",
    "doubt": "log of Deep Speech's nats a character",
    **texture.MEANINGS,
}
# Measured only for a detector that reads them, as it takes a second pass of Deep Speech.
SCRAMBLED_MEANINGS = {
    "wer": "characters that the scrambled view changes",
    "scrambled_doubt": "nats a character of the claim in the scrambled view",
    "scrambled_drop": "how many of those the scramble added",
    "scrambled_worst": "nats that it added in the worst half second",
}

# How often each label but the blank comes up in English, in thousandths.
_FREQUENCIES = (
    185, 65, 12, 21, 35, 103, 18, 16, 52, 55, 1, 7, 32, 21, 56,
    62, 14, 1, 47, 51, 75, 23, 8, 20, 1, 17, 1, 2,
)  # fmt: skip
_LOG_PRIOR = np.log(np.array(_FREQUENCIES, np.float32) / 1000)
_SMALL = 1e-6
_MARGIN_STEPS = 8


class Heard(NamedTuple):
    """A claim in one view. Steps outside the utterance are zero in both arrays."""

    log_probs: Tensor  # [..., steps, CLASSES]
    path: Tensor  # the claim's likeliest label at each step, one-hot


def _total(xp: Namespace, values: Tensor) -> Tensor:
    return xp.sum(values, axis=(-2, -1))


def _worst(xp: Namespace, values: Tensor, reach: int) -> Tensor:
    return xp.max(moving_sum(xp, values, -reach, reach), axis=(-2, -1))


def _onsets(xp: Namespace, path: Tensor) -> Tensor:
    """[..., steps, CLASSES - 1]: one where a character begins."""
    letters = path[..., :BLANK]
    return letters * (1 - moving_sum(xp, letters, -1, -1))


def _surprise(xp: Namespace, heard: Heard) -> Tensor:
    """Nats at each step, [..., steps, 1]."""
    return -xp.sum(heard.path * heard.log_probs, axis=-1, keepdims=True)


def regret(xp: Namespace, heard: Heard) -> Tensor:
    """How much worse the claim fits each step than the likeliest label does, [..., steps, 1]."""
    return _surprise(xp, heard) + xp.max(heard.log_probs, axis=-1, keepdims=True)


def _scramble_measures(xp: Namespace, raw: Heard, scrambled: Heard, characters: Tensor) -> dict[str, Tensor]:
    doubt, scrambled_doubt = (_total(xp, _surprise(xp, view)) / characters for view in (raw, scrambled))
    return {
        "scrambled_doubt": scrambled_doubt,
        "scrambled_drop": scrambled_doubt - doubt,
        "scrambled_worst": _worst(xp, regret(xp, scrambled) - regret(xp, raw), 7),
    }


def claimed_stretch(xp: Namespace, path: Tensor) -> Tensor:
    """[..., steps, 1]: one from just before the first letter to just after the last.

    Seconds of loud noise may lie further out. Sound that touches the claim counts, or a forger would need
    to change only a part of a sentence.
    """
    letters = xp.sum(path[..., :BLANK], axis=-1, keepdims=True)
    near = xp.minimum(moving_sum(xp, letters, -_MARGIN_STEPS, _MARGIN_STEPS), 1.0)
    so_far = xp.cumsum(near, axis=-2)
    return xp.minimum(so_far, 1.0) * xp.minimum(so_far[..., -1:, :] - so_far + near, 1.0)


def _hardened_measures(
    xp: Namespace, hardened: Heard, onsets: Tensor, characters: Tensor
) -> dict[str, Tensor]:
    probs = xp.exp(hardened.log_probs) * xp.sum(hardened.path, axis=-1, keepdims=True)
    letters = probs[..., :BLANK]
    voiced = xp.sum(letters, axis=-1, keepdims=True)
    surprise = _surprise(xp, hardened)
    nats = _total(xp, surprise * claimed_stretch(xp, hardened.path))
    long_enough = xp.where(characters < SHORTEST_DISBELIEVED, 0.0, 1.0)
    # Log odds against chance, given that some letter is being said.
    at_own_time = hardened.log_probs[..., :BLANK] - xp.log(voiced + _SMALL) - _LOG_PRIOR
    nearby = moving_sum(xp, letters, -1, 1) + moving_sum(xp, letters, -1, 2)
    at_raw_time = xp.log(nearby + 0.006) - xp.log(xp.sum(nearby, axis=-1, keepdims=True) + 0.2) - _LOG_PRIOR
    claimed = moving_sum(xp, onsets, -1, 1)
    overlap = _total(xp, claimed * xp.sqrt(nearby + _SMALL))
    return {
        "disbelief": disbelief(nats, characters) * long_enough,
        "hardened_doubt": _total(xp, surprise) / characters,
        "hardened_worst": _worst(xp, regret(xp, hardened), 5),
        "misspelt": -_total(xp, _onsets(xp, hardened.path) * at_own_time) / characters,
        "left_out": _total(xp, surprise * hardened.path[..., BLANK:]) / characters,
        "mistimed": -_total(xp, onsets * at_raw_time) / characters,
        "discord": 1 - overlap / xp.sqrt(3 * characters * (_total(xp, nearby) + 0.1)),
        "blur": -_total(xp, probs * hardened.log_probs) / (_total(xp, voiced) + 0.1),
    }


def _audio_measures(xp: Namespace, energy: Tensor, onsets: Tensor, characters: Tensor) -> dict[str, Tensor]:
    loudness = xp.sum(coarse_energy(xp, energy)[..., : onsets.shape[-2], :], axis=-1, keepdims=True)
    relative = loudness / (loud_mean(xp, loudness, loudness) + TINY)
    level = xp.log1p(30 * relative)
    spoken = xp.sum(onsets, axis=-1, keepdims=True)
    near, around = (xp.minimum(moving_sum(xp, spoken, -reach, reach), 1.0) for reach in (3, 5))
    weight = around / (xp.sum(around, axis=-2, keepdims=True) + _SMALL)
    spread = _total(xp, weight * xp.square(level - xp.sum(weight * level, axis=-2, keepdims=True)))
    faint = spoken / (1 + 10 * moving_sum(xp, relative, -1, 1))
    return {
        "unexplained": _total(xp, relative * (1 - near)) / (_total(xp, relative) + _SMALL),
        "faint": _total(xp, faint) / characters,
        "faint_worst": _worst(xp, faint, 5),
        "flatness": -xp.sqrt(xp.maximum(spread, 0.0) + _SMALL),
        "pace": xp.log((_total(xp, near) + 1) / characters),
        **texture.texture(xp, energy, around),
    }


def earlier(xp: Namespace, values: Tensor, steps: int) -> Tensor:
    """Move [..., steps, n] back in time. What would fall off the front stays on the first step."""
    front = xp.sum(values[..., : steps + 1, :], axis=-2, keepdims=True)
    return xp.concatenate([front, values[..., steps + 1 :, :], 0 * values[..., 1 : steps + 1, :]], axis=-2)


def measure(
    xp: Namespace, views: Mapping[str, Heard], energy: Tensor, characters: Tensor, lag_steps: int
) -> dict[str, Tensor]:
    """Everything in `MEANINGS` but the paper's two, for a claim of that many characters.

    `views` are "raw", "hardened" and perhaps "scrambled", and `energy` is [..., frames, BANDS]. Deep Speech
    writes each letter `lag_steps` after its sound.
    """
    raw = views["raw"]
    onsets = earlier(xp, _onsets(xp, raw.path), lag_steps)
    return {
        **(_scramble_measures(xp, raw, views["scrambled"], characters) if "scrambled" in views else {}),
        **_hardened_measures(xp, views["hardened"], onsets, characters),
        **_audio_measures(xp, energy, onsets, characters),
        "doubt": xp.log(xp.maximum(_total(xp, _surprise(xp, raw)) / characters, 0.0) + 1e-3),
        "length": xp.log(characters),
    }
