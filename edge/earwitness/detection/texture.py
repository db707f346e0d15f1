"""How restless the spectrum is from frame to frame, at five scales of detail.

A perturbation that was optimised against Deep Speech stirs the cepstra that it reads, up to the 26th, and
leaves the finer ones alone. Speech, noise and rooms make no such distinction.
"""

from itertools import pairwise

import numpy as np

from earwitness.arrays import Namespace, Tensor
from earwitness.features import filter_banks as banks
from earwitness.features.levels import FLATTEN, loud_mean, moving_sum

_SCALES = list(pairwise((0, 2, 8, 16, banks.COEFFICIENTS, banks.BANDS)))
_LAGS = {"flutter": 1, "drift": 3}  # frames
_DCT = banks.orthonormal_dct(banks.BANDS)
_AVERAGE = np.array(
    [[(low <= k < high) / (high - low) for low, high in _SCALES] for k in range(banks.BANDS)], np.float32
)
_FLOOR = 1e-4  # of each band's level, so that the step down to digital silence is no event
_REACH_FRAMES = 50

MEANINGS = {
    **{
        f"{name}_{low}": f"log variance of cepstra {low} to {high - 1} over {10 * lag} ms"
        for name, lag in _LAGS.items()
        for low, high in _SCALES
    },
    # Genuine speech around an attack, or calm cepstra beside stirred ones, would water those down.
    **{
        f"{name}_{extreme}": meaning
        for name in _LAGS
        for extreme, meaning in (
            ("bias", "how far the read cepstra outdo the unread in the worst second"),
            ("peak", "log variance of cepstra 8 to 25 in the worst second"),
        )
    },
}


def texture(xp: Namespace, energy: Tensor, spoken: Tensor) -> dict[str, Tensor]:
    """Everything in `MEANINGS` for [..., frames, BANDS], over the steps that are 1 in [..., steps, 1]."""
    cepstra = xp.matmul(xp.log1p(energy + _FLOOR * loud_mean(xp, energy, energy * FLATTEN)), _DCT)
    spoken = xp.repeat(spoken, banks.STEP_FRAMES, axis=-2)
    share = xp.swapaxes(spoken / (xp.sum(spoken, axis=-2, keepdims=True) + 1e-6), -1, -2)
    first, last = banks.STEP_FRAMES, banks.STEP_FRAMES + spoken.shape[-2]
    frames = moving_sum(xp, spoken, -_REACH_FRAMES, _REACH_FRAMES)[..., 0]
    overall, worst = [], []
    for lag in _LAGS.values():
        change = xp.square(cepstra[..., first:last, :] - cepstra[..., first - lag : last - lag, :])
        scales = xp.matmul(xp.log(xp.matmul(share, change) + 1e-4), _AVERAGE)
        overall += [scales[..., 0, at] for at in range(len(_SCALES))]
        # The added constants calm a second that has few spoken frames.
        local = moving_sum(xp, xp.matmul(change, _AVERAGE[:, 2:]) * spoken, -_REACH_FRAMES, _REACH_FRAMES) + 5
        read = xp.log(local[..., 0] * local[..., 1]) / 2
        worst += [xp.max(read - xp.log(against), axis=-1) for against in (local[..., 2], frames + 15)]
    return dict(zip(MEANINGS, overall + worst, strict=True))
