"""The default detector's network: two MLPs over the same evidence, either of which can object.

The free one learns whatever sets known attacks apart, such as their texture. An attacker who
knows it can imitate such things, so the strict one ignores them and is monotone in the rest: no piece of
evidence can be made worse to excuse another, and it accepts one convex region with no stray pockets.
"""

from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from earwitness.arrays import Floats, Tensor
from earwitness.detection import texture
from earwitness.detection.measures import MEANINGS
from earwitness_training.detector.measure import Row
from earwitness_training.detector.mlp import fit_mlp

FEATURES = list(MEANINGS)

_CHEAP_TO_FORGE = ("adr", "doubt", *texture.MEANINGS)
_CONTEXT = ("length", "pace", "blur")  # these may count either way
_ATTACK_SHARE = 0.25  # of the training weight
# The shares of genuine claims that each MLP objects to at a logit of 0, and both at `-_SPAN`.
_FREE_SHARE, _STRICT_SHARE, _WIDE_SHARE = 0.002, 0.005, 0.1
_SPAN = 3.0


def _signed_log(values: Tensor) -> Tensor:
    return ops.log(1 + ops.relu(values)) - ops.log(1 + ops.relu(-values))


def _strict_inputs() -> Floats:
    """A matrix that picks the strict MLP's inputs, with each piece of context under both signs."""
    pick = np.eye(len(FEATURES), dtype=np.float32)
    rising = [pick[at] for at, name in enumerate(FEATURES) if name not in _CHEAP_TO_FORGE]
    return np.stack([*rising, *(-pick[FEATURES.index(name)] for name in _CONTEXT)], axis=1)


def _weights(rows: Sequence[Row]) -> Floats:
    """Small families count for more than their size, as do single words, which have little evidence."""
    sizes = Counter(row.case.family for row in rows)
    weights = np.array([sizes[row.case.family] ** -0.5 * (1 if " " in row.claim else 2) for row in rows])
    attack = np.array([row.case.family is not None for row in rows])
    share = np.where(
        attack, _ATTACK_SHARE / weights[attack].sum(), (1 - _ATTACK_SHARE) / weights[~attack].sum()
    )
    return np.asarray(weights * share)


def fit_collaborative(rows: Sequence[Row], seed: int) -> keras.Model:
    """A model from `FEATURES` [claims, features] to logits [claims, 1]."""
    evidence = np.array([[row.default[name] for name in FEATURES] for row in rows], np.float32)
    compressed = ops.convert_to_numpy(_signed_log(evidence))
    is_attack = np.array([row.case.family is not None for row in rows], np.float32)
    inputs = keras.Input((len(FEATURES),))
    objections = []
    for pick, monotone, share in (
        (np.eye(len(FEATURES), dtype=np.float32), False, _FREE_SHARE),
        (_strict_inputs(), True, _STRICT_SHARE),
    ):
        mlp = fit_mlp(
            compressed @ pick,
            is_attack,
            _weights(rows),
            seed,
            width=32,
            monotone=monotone,
            activation="softplus",
        )
        genuine = ops.convert_to_numpy(mlp(compressed[is_attack == 0] @ pick))
        wide, line = np.quantile(genuine, [1 - _WIDE_SHARE, 1 - share]).tolist()
        picker = keras.layers.Dense(pick.shape[1], use_bias=False)
        logit = mlp(picker(_signed_log(inputs)))
        picker.set_weights([pick])
        objections.append((logit - line) * (_SPAN / max(line - wide, 0.1)))
    return keras.Model(inputs, ops.maximum(*objections))
