"""How restless the spectrum is from frame to frame, at five scales of detail.

A perturbation that was optimised against Deep Speech stirs the cepstra that it reads, up to the 26th, and
leaves the finer ones alone. Speech, noise and rooms make no such distinction.
"""

from itertools import pairwise

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.detection.levels import FLATTEN, loud_mean
from earwitness.speech import filter_banks as banks

_SCALES = list(pairwise((0, 2, 8, 16, banks.COEFFICIENTS, banks.BANDS)))
_LAGS = {"flutter": 1, "drift": 3}  # frames
_DCT = banks.orthonormal_dct(banks.BANDS)
_AVERAGE = np.array(
    [[(low <= k < high) / (high - low) for low, high in _SCALES] for k in range(banks.BANDS)], np.float32
)
_FLOOR = 1e-4  # of each band's level, so that the step down to digital silence is no event

MEANINGS = {
    f"{name}_{low}": f"log variance of cepstra {low} to {high - 1} over {10 * lag} ms"
    for name, lag in _LAGS.items()
    for low, high in _SCALES
}


def texture(xp: Namespace, energy: Tensor, weight: Tensor) -> dict[str, Tensor]:
    """Everything in `MEANINGS` for [..., frames, BANDS], over steps weighted by [..., steps, 1]."""
    cepstra = xp.matmul(xp.log1p(energy + _FLOOR * loud_mean(xp, energy, energy * FLATTEN)), _DCT)
    weight = xp.swapaxes(xp.repeat(weight, banks.STEP_FRAMES, axis=-2), -1, -2) / banks.STEP_FRAMES
    first, last = banks.STEP_FRAMES, banks.STEP_FRAMES + weight.shape[-1]
    values = []
    for lag in _LAGS.values():
        change = xp.square(cepstra[..., first:last, :] - cepstra[..., first - lag : last - lag, :])
        scales = xp.matmul(xp.log(xp.matmul(weight, change) + 1e-4), _AVERAGE)
        values += [scales[..., 0, at] for at in range(len(_SCALES))]
    return dict(zip(MEANINGS, values, strict=True))
