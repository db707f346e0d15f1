"""The default detector's network: three judges of the same evidence, any of which can object.

The free MLP learns whatever sets known attacks apart, such as their texture. An attacker who knows it can
imitate such things, so the strict MLP ignores them and is monotone in the rest: no piece of evidence can be
made worse to excuse another. The ceiling learns nothing from attacks. It objects to any texture more restless
than genuine sound's, which closes the cheapest way to imitate it: stirring every cepstrum alike.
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
_RESTLESS = ("flutter_16", "flutter_26", "flutter_peak")  # formant synthesisers top any ceiling on the others
_ALL = np.eye(len(FEATURES), dtype=np.float32)
_ATTACK_SHARE = 0.25  # of the training weight
# The shares of genuine claims that each judge objects to at a logit of 0, and each at `-_SPAN`.
_FREE_SHARE, _STRICT_SHARE, _CEILING_SHARE, _WIDE_SHARE = 0.004, 0.004, 0.0015, 0.1
_SPAN = 3.0


def _signed_log(values: Tensor) -> Tensor:
    return ops.log(1 + ops.relu(values)) - ops.log(1 + ops.relu(-values))


def _strict_inputs() -> Floats:
    """A matrix that picks the strict MLP's inputs, with each piece of context under both signs."""
    rising = [_ALL[at] for at, name in enumerate(FEATURES) if name not in _CHEAP_TO_FORGE]
    return np.stack([*rising, *(-_ALL[FEATURES.index(name)] for name in _CONTEXT)], axis=1)


def _weights(rows: Sequence[Row]) -> Floats:
    """Small families count for more than their size, as do single words, which have little evidence."""
    sizes = Counter(row.case.family for row in rows)
    weights = np.array([sizes[row.case.family] ** -0.5 * (1 if " " in row.claim else 2) for row in rows])
    attack = np.array([row.case.family is not None for row in rows])
    share = np.where(
        attack, _ATTACK_SHARE / weights[attack].sum(), (1 - _ATTACK_SHARE) / weights[~attack].sum()
    )
    return np.asarray(weights * share)


def _picked(pick: Floats, evidence: Tensor) -> Tensor:
    layer = keras.layers.Dense(pick.shape[1], use_bias=False)
    picked = layer(evidence)
    layer.set_weights([pick])
    return picked


def _ceiling(inputs: Tensor, genuine: Floats) -> Tensor:
    """How far the most restless texture lies beyond genuine speech's, in units of that one's upper tail."""
    columns = [FEATURES.index(name) for name in _RESTLESS]
    high, top = np.quantile(genuine[:, columns], [1 - _WIDE_SHARE, 0.998], axis=0)
    beyond = keras.layers.Normalization(mean=top, variance=np.square(top - high) + 1e-6)
    return ops.max(beyond(_picked(_ALL[:, columns], inputs)), axis=-1, keepdims=True)


def fit_collaborative(rows: Sequence[Row], seed: int) -> keras.Model:
    """A model from `FEATURES` [claims, features] to logits [claims, 1]."""
    evidence = np.array([[row.default[name] for name in FEATURES] for row in rows], np.float32)
    is_attack = np.array([row.case.family is not None for row in rows], np.float32)
    genuine, compressed = evidence[is_attack == 0], ops.convert_to_numpy(_signed_log(evidence))
    inputs = keras.Input((len(FEATURES),))

    def mlp(pick: Floats, monotone: bool) -> Tensor:
        # Under ReLU, all genuine claims would sink to one score, and leave no tail to draw a line in.
        model = fit_mlp(compressed @ pick, is_attack, _weights(rows), seed, 32, monotone, "softplus")
        return model(_picked(pick, _signed_log(inputs)))

    def objection(logit: Tensor, share: float) -> Tensor:
        scores = ops.convert_to_numpy(keras.Model(inputs, logit)(genuine))
        wide, line = np.quantile(scores, [1 - _WIDE_SHARE, 1 - share]).tolist()
        return (logit - line) * (_SPAN / max(line - wide, 0.1))

    objections = [
        objection(mlp(_ALL, monotone=False), _FREE_SHARE),
        objection(mlp(_strict_inputs(), monotone=True), _STRICT_SHARE),
        objection(_ceiling(inputs, genuine), _CEILING_SHARE),
    ]
    return keras.Model(inputs, keras.layers.Maximum()(objections))
