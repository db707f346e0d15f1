"""Adversarial training of the hardened listener.

The square root of a cell's energy is the length of the signal's part in that cell, so a perturbation at some
SNR moves those roots by at most that share of their own length. The worst case is sought there, which is far
cheaper than in the waveform.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from keras import ops
from tqdm import tqdm

from earwitness.arrays import Floats, Tensor
from earwitness.ctc import BLANK, CLASSES
from earwitness.features.levels import COARSE_BANDS, TINY
from earwitness.recognisers.hardened import Weights, hardened_logits
from earwitness_training import backend
from earwitness_training.adam import Adam
from earwitness_training.backend import xp
from earwitness_training.dice import Dice
from earwitness_training.recognisers.hardened.augment import augment
from earwitness_training.recognisers.hardened.batches import Batch

_TAPS = 5
_PEAK_RATE = 3e-3
_WARM_UP = 0.03
_WEIGHT_DECAY = 0.05
_ATTACK_STEPS = 3


@dataclass(frozen=True)
class Recipe:
    """The listener's size, and how hard it is pushed."""

    updates: int = 5000
    width: int = 160
    blocks: int = 7
    snrs_db: tuple[float, float] = (18, 28)  # the range of the perturbations that it must withstand
    agreement: float = 1.0  # the weight of hearing the same with and without them


def _initial_weights(recipe: Recipe, seed: int) -> dict[str, Floats]:
    random = np.random.default_rng(seed)
    width, blocks = recipe.width, recipe.blocks

    def matrix(*shape: int) -> Tensor:
        return random.standard_normal(shape) / np.sqrt(shape[-2])

    weights = {
        "in": matrix(2 * COARSE_BANDS, width),
        "in_bias": 0.3 * random.standard_normal(width),
        "taps": matrix(blocks, _TAPS, width),
        "up": matrix(blocks, width, 2 * width),
        "up_bias": np.zeros((blocks, 2 * width)),
        "down": matrix(blocks, 2 * width, width) / np.sqrt(blocks),
        "out": matrix(width, CLASSES),
        "out_bias": np.zeros(CLASSES),
    }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _length(values: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(values), axis=(1, 2), keepdims=True)) + 1e-20


def _divergence(one: Tensor, other: Tensor, inside: Tensor) -> Tensor:
    """KL both ways. An attacker gains by raising unlikely letters, which one way alone forgives."""
    return ops.sum((ops.exp(one) - ops.exp(other)) * (one - other) * inside)


def _worst_case(
    weights: Weights, coarse: Tensor, heard: Tensor, inside: Tensor, snr_db: Tensor, dice: Dice
) -> Tensor:
    """The energies within that SNR of `coarse` that best turn the listener away from `heard`."""
    roots = ops.sqrt(coarse + TINY)
    budget = _length(roots) * 10 ** (-snr_db / 20)

    def disagreement(change: Tensor) -> tuple[Tensor, None]:
        log_probs = ops.log_softmax(hardened_logits(xp, weights, ops.square(roots + change)))
        return _divergence(heard, log_probs, inside), None

    change = dice.normal(tuple(coarse.shape)) * inside
    change *= 0.3 * budget / _length(change)
    for _ in range(_ATTACK_STEPS):
        slope = backend.gradient(disagreement, change)[0] * inside
        # The square root spreads the change over many cells, as a long search would.
        slope = ops.sign(slope) * ops.sqrt(ops.abs(slope))
        change += 0.55 * budget * slope / _length(slope)
        change *= ops.minimum(1.0, budget / _length(change))
    return ops.square(roots + change)


def train_hardened(
    feed: Iterator[Batch], recipe: Recipe, start: Weights | None = None, seed: int = 0
) -> dict[str, Floats]:
    """Weights for `earwitness.recognisers.hardened`, from scratch or from `start`."""
    easing_db = 0 if start else 20

    @backend.compiled
    def update(state: dict[str, Adam], batch: Batch, step: Tensor) -> tuple[dict[str, Adam], Tensor]:
        dice, progress = Dice(step), ops.cast(step, "float32") / recipe.updates
        weights = {name: entry.variable for name, entry in state.items()}
        coarse = augment(dice, batch.speech, batch.background)
        clips, steps, _ = coarse.shape
        inside = ops.cast(ops.arange(steps) < batch.steps[:, None], "float32")[..., None]
        # The attack grows over the first part of training, or the listener would settle for hearing nothing.
        snr_db = dice.uniform((clips, 1, 1), *recipe.snrs_db) + easing_db * ops.relu(1 - progress / 0.25)
        heard = ops.log_softmax(hardened_logits(xp, weights, coarse))
        both = ops.concatenate([coarse, _worst_case(weights, coarse, heard, inside, snr_db, dice)])
        characters = ops.cast(ops.sum(batch.label_counts), "float32")

        def loss(trial: Weights) -> tuple[Tensor, Tensor]:
            log_probs = ops.log_softmax(hardened_logits(xp, trial, both))
            labels, counts, lengths = (
                ops.concatenate([v, v]) for v in (batch.labels, batch.label_counts, batch.steps)
            )
            spelling = ops.sum(ops.ctc_loss(labels, log_probs, counts, lengths, mask_index=BLANK)) / 2
            plain, attacked = ops.split(log_probs, 2)
            drift = _divergence(plain, attacked, inside)
            return (spelling + recipe.agreement * drift) / characters, spelling / characters

        slopes, spelling = backend.gradient(loss, weights)
        rate = _PEAK_RATE * ops.minimum(ops.minimum(progress / _WARM_UP, 1.0), (1 - progress) / 0.6)
        norm = ops.sqrt(sum(ops.sum(ops.square(slope)) for slope in slopes.values()))
        decayed = {n: e._replace(variable=e.variable * (1 - rate * _WEIGHT_DECAY)) for n, e in state.items()}
        return {n: e.descend(slopes[n] / ops.maximum(norm, 1.0), rate) for n, e in decayed.items()}, spelling

    state = {name: Adam.at(values) for name, values in (start or _initial_weights(recipe, seed)).items()}
    with tqdm(range(recipe.updates), "Hardening", unit="update", mininterval=5) as bar:
        for step in bar:
            state, spelling = update(state, next(feed), np.array(step, np.int32))
            if step % 100 == 0:
                bar.set_postfix(nats_per_character=float(spelling), refresh=False)
    return {name: ops.convert_to_numpy(entry.variable) for name, entry in state.items()}
