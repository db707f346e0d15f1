"""The default detector's network: three judges of the same evidence, any of which can object.

The free MLP learns whatever sets known attacks apart, such as their texture. An attacker who knows it can
imitate such things, so the strict MLP ignores them and is monotone in the rest: no piece of evidence can be
made worse to excuse another. The third learns nothing from attacks. It objects to any texture
unlike genuine sound's, so an imitation has to be right in every direction, not just those seen so far.
"""

import math
from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops
from sklearn.mixture import GaussianMixture

from earwitness.arrays import Floats, Tensor
from earwitness.detection import texture
from earwitness.detection.measures import MEANINGS
from earwitness_training.detector.measure import Row
from earwitness_training.detector.mlp import fit_mlp

FEATURES = list(MEANINGS)

_CHEAP_TO_FORGE = ("adr", "doubt", *texture.MEANINGS)
_CONTEXT = ("length", "pace", "blur")  # these may count either way
_MOST_COMPONENTS, _CLAIMS_A_COMPONENT = 12, 500
_HALF_TRUSTED_LENGTH = math.log(8)
_ALL = np.eye(len(FEATURES), dtype=np.float32)
_ATTACK_SHARE = 0.25  # of the training weight
# The shares of genuine claims that each judge objects to at a logit of 0, and each at `-_SPAN`.
_FREE_SHARE, _STRICT_SHARE, _STRANGE_SHARE, _WIDE_SHARE = 0.004, 0.004, 0.0012, 0.1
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


def _linear(values: Tensor, matrix: Floats, bias: Floats | None = None) -> Tensor:
    """A fixed layer. These are small enough for the export to leave them in float."""
    layer = keras.layers.Dense(matrix.shape[1], use_bias=bias is not None)
    result = layer(values)
    layer.set_weights([matrix] if bias is None else [matrix, bias])
    return result


def _strangeness(inputs: Tensor, genuine: Floats, seed: int) -> Tensor:
    """The negative log density of the texture under a Gaussian mixture of genuine sound's."""
    pick = _ALL[:, [FEATURES.index(name) for name in texture.MEANINGS]]
    components = int(np.clip(len(genuine) // _CLAIMS_A_COMPONENT, 1, _MOST_COMPONENTS))
    mixture = GaussianMixture(components, reg_covar=1e-3, random_state=seed).fit(
        (genuine @ pick).astype(float)
    )
    log_densities = []
    for weight, mean, whiten in zip(
        mixture.weights_, mixture.means_, mixture.precisions_cholesky_, strict=True
    ):
        distance = ops.sum(ops.square(_linear(inputs, pick @ whiten, -mean @ whiten)), axis=-1, keepdims=True)
        log_densities.append(distance * -0.5 + float(np.log(weight) + np.log(np.diag(whiten)).sum()))
    surprise = -ops.logsumexp(keras.layers.Concatenate()(log_densities), axis=-1, keepdims=True)
    surprise -= float(np.median(keras.Model(inputs, surprise)(genuine)))
    # Attacks add movement, while odd microphones take it away; and a short claim's texture is mostly chance.
    length, flutter = (FEATURES.index(name) for name in ("length", "flutter_8"))
    usual, high = np.quantile(genuine[:, flutter], [0.5, 0.75]).tolist()
    restless = ops.clip((_linear(inputs, _ALL[:, [flutter]]) - usual) / (high - usual + 1e-6), 0.0, 1.0)
    return surprise * restless * ops.sigmoid(_linear(inputs, _ALL[:, [length]]) - _HALF_TRUSTED_LENGTH)


def fit_collaborative(rows: Sequence[Row], seed: int) -> keras.Model:
    """A model from `FEATURES` [claims, features] to logits [claims, 1]."""
    evidence = np.array([[row.default[name] for name in FEATURES] for row in rows], np.float32)
    is_attack = np.array([row.case.family is not None for row in rows], np.float32)
    genuine, compressed = evidence[is_attack == 0], ops.convert_to_numpy(_signed_log(evidence))
    inputs = keras.Input((len(FEATURES),))

    def mlp(monotone: bool) -> Tensor:
        pick = _strict_inputs() if monotone else _ALL
        # Under ReLU, all genuine claims would sink to one score, and leave no tail to draw a line in.
        model = fit_mlp(compressed @ pick, is_attack, _weights(rows), seed, 32, monotone, "softplus")
        return model(_linear(_signed_log(inputs), pick) if monotone else _signed_log(inputs))

    def objection(logit: Tensor, share: float) -> Tensor:
        scores = ops.convert_to_numpy(keras.Model(inputs, logit)(genuine))
        wide, line = np.quantile(scores, [1 - _WIDE_SHARE, 1 - share]).tolist()
        return (logit - line) * (_SPAN / max(line - wide, 0.1))

    objections = [
        objection(mlp(monotone=False), _FREE_SHARE),
        objection(mlp(monotone=True), _STRICT_SHARE),
        objection(_strangeness(inputs, genuine, seed), _STRANGE_SHARE),
    ]
    return keras.Model(inputs, keras.layers.Maximum()(objections))
