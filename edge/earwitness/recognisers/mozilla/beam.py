"""CTC prefix beam search, which is how Mozilla's client decodes when it has no scorer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earwitness.arrays import Floats, Ints

_CERTAIN_BLANK = 0.999  # their decoder skips such steps until the first that isn't one
_NEGLIGIBLE = 1e-6  # prefixes this much less likely than the best are dropped, even from a beam with room


@dataclass(frozen=True)
class Beam:
    """The likeliest prefixes so far. Probabilities are relative to the best prefix's."""

    width: int
    prefixes: NDArray[Any]  # strings with one character for each label, as those hash and grow quickly
    last: Ints  # each prefix's final label; -1, which indexes the blank, for the empty one
    on_blank: NDArray[np.float64]  # the probability of its paths that end on a blank
    on_label: NDArray[np.float64]  # and of those that end on its final label

    @classmethod
    def empty(cls, width: int) -> "Beam":
        """The beam before the first step."""
        return cls(width, np.array([""], object), np.array([-1]), np.ones(1), np.zeros(1))

    def best(self) -> list[int]:
        """The labels of the likeliest prefix."""
        return list(map(ord, self.prefixes[(self.on_blank + self.on_label).argmax()]))

    def advanced(self, probabilities: Floats) -> "Beam":
        """The beam after more steps [steps, classes], whose last class is the blank."""
        characters = np.array([*map(chr, range(probabilities.shape[1] - 1)), ""], object)
        beam = self
        for step in probabilities.astype(np.float64):
            if step[-1] < _CERTAIN_BLANK or beam.last.max() >= 0:
                beam = beam._step(step, characters)
        return beam

    def _step(self, step: NDArray[np.float64], characters: NDArray[Any]) -> "Beam":
        # Row by row, what each prefix can become: itself plus a label or, in the blank's column, itself.
        paths = np.outer(self.on_blank + self.on_label, step)
        on_blank, on_label = paths[:, -1].copy(), self.on_label * step[self.last]
        paths[np.arange(len(paths)), self.last] = self.on_blank * step[self.last]  # a double needs a blank

        # A longer prefix that is in the beam already takes over those paths.
        prefixes = self.prefixes.tolist()
        row_of = dict(zip(prefixes, range(len(prefixes)), strict=True))
        parents = np.array([row_of.get(prefix[:-1], -1) for prefix in prefixes])
        children = np.flatnonzero((parents >= 0) & (self.last >= 0))
        merged = parents[children], self.last[children]
        on_label[children] += paths[merged]
        paths[merged] = 0
        paths[:, -1] = on_blank + on_label

        flat = paths.ravel()
        best = flat.max()
        kept = np.flatnonzero(flat >= best * _NEGLIGIBLE)
        if len(kept) > self.width:
            kept = kept[np.argpartition(flat[kept], -self.width)[-self.width :]]
        rows, labels = np.divmod(kept, len(step))
        same = labels == len(step) - 1
        return Beam(
            self.width,
            self.prefixes[rows] + characters[labels],
            np.where(same, self.last[rows], labels),
            np.where(same, on_blank[rows], 0) / best,
            np.where(same, on_label[rows], flat[kept]) / best,
        )
