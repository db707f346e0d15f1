"""Endless batches of coarse energies, in a few fixed shapes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats, Tensor
from earwitness.errors import EarwitnessError
from earwitness.features.levels import COARSE_BANDS
from earwitness_training.data.conditions import pick

_WIDTHS = (64, 224, 560)  # steps
_SLOWEST = 1.15
_BABBLE_SHARE = 0.15


class Example(NamedTuple):
    """One utterance to learn from."""

    coarse: Floats  # [steps, COARSE_BANDS]
    text: str


class Batch(NamedTuple):
    """Examples side by side, each with a background of its own length."""

    speech: Tensor  # [clips, steps, COARSE_BANDS]
    background: Tensor
    steps: Tensor
    labels: Tensor
    label_counts: Tensor


def _stretched(coarse: Floats, steps: int) -> Floats:
    at = np.linspace(0, len(coarse) - 1.001, steps, dtype=np.float32)
    before = at.astype(np.intp)
    share = (at - before)[:, None]
    return np.asarray(coarse[before] * (1 - share) + coarse[before + 1] * share)


def batches(
    examples: Sequence[Example], noises: Sequence[Floats], steps_per_batch: int, seed: int
) -> Iterator[Batch]:
    """Random examples at random speeds. Those too long, or spoken too fast to spell, are never drawn."""
    random = np.random.default_rng(seed)
    buckets: dict[int, list[tuple[Floats, Tensor]]] = {}
    for coarse, text in examples:
        width = next((width for width in _WIDTHS if len(coarse) <= width), None)
        if width and 0 < ctc.steps_needed(text) <= min(len(coarse) / _SLOWEST - 1, 0.6 * width):
            buckets.setdefault(width, []).append((coarse, ctc.encode(text)))
    if not buckets:
        raise EarwitnessError("no clip is short enough to train the hardened listener on")
    shares = np.array([width * len(members) for width, members in buckets.items()])
    while True:
        width = int(random.choice(list(buckets), p=shares / shares.sum()))
        clips = max(1, steps_per_batch // width)
        speech, background = np.zeros((2, clips, width, COARSE_BANDS), np.float32)
        steps, counts = np.zeros((2, clips), np.int32)
        labels = np.zeros((clips, int(0.6 * width)), np.int32)
        for row, at in enumerate(random.integers(len(buckets[width]), size=clips)):
            coarse, text_labels = buckets[width][at]
            spoken = min(width, int(len(coarse) * _SLOWEST ** random.uniform(-1, 1)))
            lead, tail = random.integers(min(20, (width - spoken) // 2) + 1, size=2)
            speech[row, lead : lead + spoken] = _stretched(coarse, spoken)
            steps[row], counts[row] = lead + spoken + tail, len(text_labels)
            labels[row, : counts[row]] = text_labels
            babble = not noises or random.random() < _BABBLE_SHARE
            source = pick(random, examples).coarse if babble else pick(random, noises)
            heard = np.arange(lead + spoken + tail * random.integers(2))
            background[row, heard] = source[(heard + random.integers(len(source))) % len(source)]
        yield Batch(speech, background, steps, labels, counts)
