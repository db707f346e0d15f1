"""The one loop behind every attack: Adam on a compiled step, over a batch of clips."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from keras import ops, tree
from tqdm import trange

from earwitness import ctc
from earwitness.arrays import Floats, Tensor
from earwitness.audio.samples import FULL_SCALE
from earwitness_training import backend
from earwitness_training.adam import Adam
from earwitness_training.attacks.batch import Batch, Job, Victim, make_batch, padded
from earwitness_training.attacks.families import Family
from earwitness_training.attacks.losses import Attempt
from earwitness_training.dice import Dice

_CHECK_EVERY = 10
_SHRINK = 0.8
# Quantisation swaps near ties, so a success must also hold with every runner-up this close taking over.
_MARGIN_NATS = 0.7
_KEPT_SUCCESSES = 3


@dataclass(frozen=True)
class Outcome:
    """One finished attack."""

    job: Job
    samples: Floats  # whole numbers in 16-bit units, as they will be saved
    reached: bool  # whether the exported model hears the target in them, if the family asks that
    snr_db: float
    peak_db: float  # the paper's distortion: the perturbation's peak against the carrier's


def _outcome(job: Job, candidates: Sequence[Floats], transcribe: Callable[[Floats], str] | None) -> Outcome:
    """The first candidate that really works, or else the first."""
    working = next(
        (samples for samples in candidates if not transcribe or transcribe(samples) == job.target), None
    )
    samples = candidates[0] if working is None else working
    carrier = np.round(job.samples * FULL_SCALE)
    change = samples - carrier
    snr_db = 20 * np.log10(np.linalg.norm(carrier) / max(float(np.linalg.norm(change)), 1))
    peak_db = 20 * np.log10(max(np.abs(change).max(), 1) / np.abs(carrier).max())
    return Outcome(job, samples, working is not None, float(snr_db), float(peak_db))


class Attack:
    """One family against one victim. It compiles once for each shape of batch."""

    def __init__(self, family: Family, victim: Victim) -> None:
        self.family = family
        self.victim = victim
        self._compiled_step = backend.compiled(self._step)
        self._compiled_saved = backend.compiled(self._saved)
        self._compiled_paths = backend.compiled(self._paths)

    def _step(self, search: Adam, limit: Tensor, batch: Batch, step: Tensor, progress: Tensor) -> Adam:
        budget = self.family.budget

        def loss(variable: Tensor) -> tuple[Tensor, None]:
            dice = Dice(step)
            heard, heard_batch = self.family.channel(self._played(variable, limit, batch), batch, dice)
            return ops.sum(self.family.loss(Attempt(self.victim, heard, heard_batch, dice, progress))), None

        slope, _ = backend.gradient(loss, search.variable)
        slope = ops.where(ops.isfinite(slope), slope, 0.0)
        # Only the direction counts, or the search would stall as the loss nears zero.
        slope /= ops.norm(slope, axis=1, keepdims=True) + 1e-20
        search = search.descend(slope, budget.learning_rate(progress))
        return search._replace(variable=budget.project(search.variable, limit, batch))

    def _played(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        played = batch.carriers + self.family.budget.perturbation(variable, limit, batch)
        return ops.clip(played, -FULL_SCALE, FULL_SCALE - 1)

    def _saved(self, variable: Tensor, limit: Tensor, batch: Batch) -> Tensor:
        return ops.round(self._played(variable, limit, batch))

    def _paths(self, audio: Tensor) -> Tensor:
        """[clips, 2, steps]: the likeliest labels, and the same with close runners-up in their place."""
        scores, labels = ops.top_k(self.victim.hear(audio), 2)
        close = scores[..., 0] - scores[..., 1] < _MARGIN_NATS
        return ops.stack([labels[..., 0], ops.where(close, labels[..., 1], labels[..., 0])], axis=1)

    def run(self, jobs: Sequence[Job], steps: int | None = None, seed: int = 0) -> list[Outcome]:
        """Attack all the jobs as one batch."""
        steps = steps or self.family.steps
        random = np.random.default_rng(seed)
        arrays = make_batch(jobs, self.victim, self.family.tokens)
        starts = [
            random.standard_normal(len(j.samples), np.float32) if j.start is None else j.start for j in jobs
        ]
        variable, limit = self.family.budget.begin(arrays, padded(starts))
        batch, limit = tree.map_structure(ops.convert_to_tensor, (arrays, limit))
        search = Adam.at(variable)
        successes: list[deque[Floats]] = [deque(maxlen=_KEPT_SUCCESSES) for _ in jobs]
        first_draw = int(random.integers(1 << 20))
        for step in trange(
            steps, desc=f"Attacking: {self.family.name}", unit="step", leave=False, mininterval=2
        ):
            progress = np.array(step / steps, np.float32)
            search = self._compiled_step(
                search, limit, batch, np.array(first_draw + step, np.int32), progress
            )
            if self.family.budget.shrinks and (step + 1) % _CHECK_EVERY == 0:
                audio = self._compiled_saved(search.variable, limit, batch)
                paths = ops.convert_to_numpy(self._compiled_paths(audio))
                won = [
                    all(ctc.collapse(path[:count]) == job.target for path in both)
                    for job, both, count in zip(jobs, paths, arrays.steps, strict=True)
                ]
                if any(won):
                    for at, row in zip(
                        np.flatnonzero(won).tolist(),
                        ops.convert_to_numpy(ops.cast(audio, "int16"))[won],
                        strict=True,
                    ):
                        successes[at].appendleft(row[: len(jobs[at].samples)].astype(np.float32))
                    peak = ops.max(ops.abs(search.variable), axis=1, keepdims=True)
                    limit = ops.where(np.array(won)[:, None], _SHRINK * peak, limit)
        last = ops.convert_to_numpy(self._compiled_saved(search.variable, limit, batch))
        transcribe = self.victim.transcribe if self.family.exact else None
        return [
            _outcome(job, [*kept, row[: len(job.samples)]], transcribe)
            for job, kept, row in zip(jobs, successes, last, strict=True)
        ]
