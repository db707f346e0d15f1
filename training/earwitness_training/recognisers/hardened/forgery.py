"""Attacks on the listener alone, made on its coarse energies.

The square root of a cell's energy is the length of the signal's part in that cell, so a perturbation at some
SNR moves those roots by at most that share of their own length. Searching there is far cheaper than in the
waveform, and gives the attacker more freedom.
"""

from typing import NamedTuple

from keras import ops

from earwitness.arrays import Tensor
from earwitness.features.levels import TINY, loud_mean
from earwitness.recognisers.hardened import Weights, hardened_logits
from earwitness_training import backend
from earwitness_training.adam import Adam
from earwitness_training.backend import xp
from earwitness_training.dice import Dice
from earwitness_training.recognisers.alignment import Texts, inside, text_nats

_SHARPNESS = 1.5  # soft enough for the search to find other alignments
_RATES = (0.8, 0.05)  # at the search's start and end
_SHAPING = 0.2


def _length(values: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(values), axis=(1, 2), keepdims=True) + 1e-20)


class Forgeries(NamedTuple):
    """Searches under way, one to a row."""

    roots: Tensor  # [clips, steps, COARSE_BANDS], of the carriers' energies
    scale: Tensor  # likewise, how far a unit of the search's variable moves each
    budget: Tensor  # [clips, 1, 1], the length of the change
    aim: Tensor  # [clips]: 1 to have the text believed, and -1 to have it doubted
    progress: Tensor  # [clips, 1, 1], from 0 to 1
    texts: Texts
    search: Adam

    @classmethod
    def begin(cls, coarse: Tensor, texts: Texts, snr_db: Tensor, aim: Tensor, dice: Dice) -> "Forgeries":
        """From a random change, at `snr_db` [clips, 1, 1]."""
        roots = ops.sqrt(coarse + TINY)
        scale = (roots + 0.3 * ops.sqrt(loud_mean(xp, coarse, coarse))) ** _SHAPING
        budget = _length(roots) * 10 ** (-snr_db / 20)
        search = Adam.at(dice.normal(tuple(coarse.shape)))
        return cls(roots, scale * inside(texts, coarse.shape[1]), budget, aim, 0 * budget, texts, search)

    def energy(self, variable: Tensor = None) -> Tensor:
        """What the listener is given."""
        change = self.scale * (self.search.variable if variable is None else variable)
        return ops.square(self.roots + self.budget * change / _length(change))

    def improved(self, weights: Weights, steps: int) -> "Forgeries":
        """After one more step of a search that has that many in all."""

        def cost(variable: Tensor) -> tuple[Tensor, None]:
            log_probs = ops.log_softmax(hardened_logits(xp, weights, self.energy(variable)))
            return ops.sum(self.aim * text_nats(log_probs, self.texts, _SHARPNESS)), None

        slope, _ = backend.gradient(cost, self.search.variable)
        rate = _RATES[0] + (_RATES[1] - _RATES[0]) * self.progress
        search = self.search.descend(slope / _length(slope), rate)
        moving = ops.sign(self.scale)
        variable = search.variable * _length(moving) / _length(search.variable * moving)
        return self._replace(search=search._replace(variable=variable), progress=self.progress + 1 / steps)
