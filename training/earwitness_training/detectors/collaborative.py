"""The default detector's network: two MLPs over the same evidence, either of which can object.

The free one learns whatever sets known attacks apart, such as their texture. An attacker who knows it can
imitate such things, so the monotone one ignores them, and its score only rises with the rest: no piece of
evidence can be made worse to excuse another.
"""

from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from earwitness.arrays import Floats, Tensor
from earwitness.detection import texture
from earwitness.detection.measures import MEANINGS
from earwitness.detection.thresholds import threshold_at
from earwitness_training.detectors.measure import Row
from earwitness_training.detectors.mlp import fit_mlp

# An edit distance would hide from our own attack, which needs gradients. The veto stands apart.
FEATURES = [name for name in MEANINGS if name not in ("wer", "disbelief")]

_CHEAP_TO_FORGE = ("adr", "doubt", *texture.MEANINGS)
_CONTEXT = ("length", "pace", "blur")  # these may count either way
_ATTACK_SHARE = 0.25  # of the training weight
# The shares of genuine claims that each MLP objects to at a logit of 0, and both at `-_SPAN`.
_FREE_SHARE, _MONOTONE_SHARE, _WIDE_SHARE = 0.0025, 0.004, 0.1
_SPAN = 3.0


def _signed_log(values: Tensor) -> Tensor:
    return ops.log(1 + ops.relu(values)) - ops.log(1 + ops.relu(-values))


def _monotone_inputs(features: Sequence[str]) -> Floats:
    """A matrix that picks the monotone MLP's inputs, with each piece of context under both signs."""
    each = np.eye(len(features), dtype=np.float32)
    rising = [each[at] for at, name in enumerate(features) if name not in _CHEAP_TO_FORGE]
    return np.stack([*rising, *(-each[features.index(name)] for name in _CONTEXT)], axis=1)


def _weights(rows: Sequence[Row]) -> Floats:
    """Small families count for more than their size, as do single words, which have little evidence."""
    sizes = Counter(row.case.family for row in rows)
    weights = np.array([sizes[row.case.family] ** -0.5 * (1 if " " in row.claim else 2) for row in rows])
    attack = np.array([row.case.family is not None for row in rows])
    share = np.where(
        attack, _ATTACK_SHARE / weights[attack].sum(), (1 - _ATTACK_SHARE) / weights[~attack].sum()
    )
    return np.asarray(weights * share)


def fit_collaborative(rows: Sequence[Row], seed: int, features: Sequence[str] = FEATURES) -> keras.Model:
    """A model from evidence [claims, features] to logits [claims, 1]."""
    evidence = np.array([[row.default[name] for name in features] for row in rows], np.float32)
    is_attack = np.array([row.case.family is not None for row in rows], np.float32)
    compressed, inputs = ops.convert_to_numpy(_signed_log(evidence)), keras.Input((len(features),))
    weights = _weights(rows)

    def objection(pick: Floats, monotone: bool, share: float) -> Tensor:
        # Under ReLU, all genuine claims would sink to one score, and leave no tail to draw a line in.
        mlp = fit_mlp(compressed @ pick, is_attack, weights, seed, 32, monotone, "softplus")
        everyday = ops.convert_to_numpy(mlp(compressed[[row.case.everyday for row in rows]] @ pick))
        wide, line = threshold_at(everyday, _WIDE_SHARE), threshold_at(everyday, share)
        picked = _signed_log(inputs)
        if monotone:
            picker = keras.layers.Dense(pick.shape[1], use_bias=False)
            picked = picker(picked)
            picker.set_weights([pick])
        return (mlp(picked) - line) * (_SPAN / max(line - wide, 0.1))

    free = objection(np.eye(len(features), dtype=np.float32), False, _FREE_SHARE)
    monotone = objection(_monotone_inputs(features), True, _MONOTONE_SHARE)
    return keras.Model(inputs, ops.maximum(free, monotone))
