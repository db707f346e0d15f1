"""Teaching the hardened listener to believe true claims, and to disbelieve forged ones.

A long search for every update would be too slow, and a listener that only meets short ones learns to defeat
just those. So each forgery stays in a pool, is improved against the listener of the moment whenever its
turn comes, and is trained on each time.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops, tree
from tqdm import tqdm

from earwitness.arrays import Floats, Tensor
from earwitness.ctc import CLASSES
from earwitness.features.levels import COARSE_BANDS
from earwitness.recognisers.hardened import Weights, disbelief, hardened_logits
from earwitness_training import backend
from earwitness_training.adam import Adam
from earwitness_training.backend import xp
from earwitness_training.dice import Dice
from earwitness_training.recognisers.alignment import Texts, text_nats
from earwitness_training.recognisers.hardened.augment import play
from earwitness_training.recognisers.hardened.batches import Batch, batches
from earwitness_training.recognisers.hardened.forgery import Forgeries
from earwitness_training.recognisers.hardened.sounds import Sound, joined

State = dict[str, Adam]

_TAPS = 5
_WARM_UP = 0.02
_WEIGHT_DECAY = 0.05
_POOLS = 8
# Disbelief that a true claim should stay under, and a forged one over. Past the last, a "true" claim is more
# likely mislabelled.
_BELIEVED, _DISBELIEVED, _HOPELESS = 2.5, 3.8, 4.5
# One row in five of a pool is true, and is pushed the other way at this SNR. Without those, the listener
# would learn what our search leaves behind, which a better search need not leave.
_TRUE_SNRS_DB = (24, 36)


@dataclass(frozen=True)
class Recipe:
    """The listener's size, and how hard it is pushed."""

    updates: int = 12_000
    clips: int = 384  # short true ones an update, with half as many long ones
    width: int = 160
    blocks: int = 7
    peak_rate: float = 2e-3
    snrs_db: tuple[float, float] = (15, 22)  # of the forgeries
    turns: int = 6  # updates that each forgery takes part in
    search_steps: int = 5  # before each
    spelling: float = 0.3  # the weights of the three losses
    belief: float = 8.0
    doubt: float = 3.0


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


def _beyond(excess: Tensor) -> Tensor:
    return ops.softplus(2 * excess) / 2


def _wrongly_doubted(doubt: Tensor) -> Tensor:
    return _beyond(doubt - _BELIEVED) - _beyond(doubt - _HOPELESS)


def _stacked(first: Any, second: Any) -> Any:
    return tree.map_structure(lambda *rows: ops.concatenate(rows), first, second)


def _fresh(levels: Tensor, batch: Batch, snrs_db: tuple[float, float], step: Tensor) -> Forgeries:
    dice, clips = Dice(-1 - step), batch.false.at.shape[0]
    true = tree.map_structure(lambda rows: rows[: clips // 4], batch.short)
    scenes = _stacked(batch.false, true)
    snr_db = _stacked(dice.uniform((clips, 1, 1), *snrs_db), dice.uniform((clips // 4, 1, 1), *_TRUE_SNRS_DB))
    aim = _stacked(ops.ones(clips), -ops.ones(clips // 4))
    return Forgeries.begin(play(dice, levels, scenes), scenes.texts, snr_db, aim, dice)


def _heard(weights: Weights, coarse: Tensor, texts: Texts) -> tuple[Tensor, Tensor]:
    """Disbelief [clips] by the likeliest alignment, and by all of them."""
    log_probs = ops.log_softmax(hardened_logits(xp, weights, coarse))
    characters = ops.cast(texts.counts, "float32")
    best, every = (disbelief(text_nats(log_probs, texts, sharpness), characters) for sharpness in (None, 1))
    return best, every


def _update(
    state: State, levels: Tensor, batch: Batch, pool: Forgeries, step: Tensor, rate: Tensor, stress: Tensor
) -> tuple[State, Tensor]:
    """The next state, and the mean disbelief of true claims and of forged ones."""
    dice = Dice(step)
    true = [(play(dice, levels, scenes), scenes.texts) for scenes in (batch.long, batch.short)]
    false = ops.relu(pool.aim)

    def loss(weights: Weights) -> tuple[Tensor, Tensor]:
        doubt, spelling = _stacked(*(_heard(weights, *scenes) for scenes in true))
        pooled, _ = _heard(weights, pool.energy(), pool.texts)
        belief = ops.mean(_stacked(_wrongly_doubted(doubt), (1 - false) * _wrongly_doubted(pooled)))
        losses = [ops.mean(spelling), belief, ops.average(_beyond(_DISBELIEVED - pooled), weights=false)]
        means = [ops.mean(doubt), ops.average(pooled, weights=false)]
        return ops.sum(stress * ops.stack(losses)), ops.stack(means)

    slopes, means = backend.gradient(loss, _weights(state))
    norm = ops.sqrt(sum(ops.sum(ops.square(slope)) for slope in slopes.values()))
    decayed = {n: e._replace(variable=e.variable * (1 - rate * _WEIGHT_DECAY)) for n, e in state.items()}
    return {n: e.descend(slopes[n] / ops.maximum(norm, 1.0), rate) for n, e in decayed.items()}, means


def _weights(state: State) -> Weights:
    return {name: entry.variable for name, entry in state.items()}


def train_hardened(
    sounds: Sequence[Sound], recipe: Recipe, start: Weights | None = None, seed: int = 0
) -> dict[str, Floats]:
    """Weights for `earwitness.recognisers.hardened`, from scratch or from `start`."""
    levels = ops.convert_to_tensor(joined(sounds))
    feed = batches(sounds, recipe.clips, max(4, recipe.clips // recipe.turns), seed)
    fresh = backend.compiled(lambda levels, batch, step: _fresh(levels, batch, recipe.snrs_db, step))
    renewed = backend.compiled(
        lambda new, old: tree.map_structure(lambda a, b: ops.concatenate([a, b[: -a.shape[0]]]), new, old)
    )
    improved = backend.compiled(lambda pool, w: pool.improved(w, recipe.turns * recipe.search_steps))
    update = backend.compiled(_update)
    state = {name: Adam.at(values) for name, values in (start or _initial_weights(recipe, seed)).items()}
    pools: deque[Forgeries] = deque()
    with tqdm(range(recipe.updates), "Hardening", unit="update", mininterval=5) as bar:
        for step in bar:
            progress = step / recipe.updates
            batch, draw = next(feed), np.array(step, np.int32)
            pool = fresh(levels, batch, draw)
            if len(pools) < _POOLS:
                pool = tree.map_structure(lambda rows: ops.concatenate([rows] * recipe.turns), pool)
            else:
                pool = renewed(pool, pools.popleft())
            for _ in range(recipe.search_steps):
                pool = improved(pool, _weights(state))
            pools.append(pool)
            rate = recipe.peak_rate * min(progress / _WARM_UP, 1, (1 - progress) / 0.7)
            # From scratch it must learn to spell first, or it would settle for believing nothing.
            ready = 1 if start else np.clip(5 * progress - 1, 0, 1)
            stress = np.array([recipe.spelling, ready * recipe.belief, ready * recipe.doubt], np.float32)
            state, means = update(state, levels, batch, pool, draw, np.array(rate, np.float32), stress)
            if step % 100 == 0:
                true, forged = ops.convert_to_numpy(means).tolist()
                bar.set_postfix(true=true, forged=forged, refresh=False)
    return {name: ops.convert_to_numpy(values) for name, values in _weights(state).items()}
