"""The training loop: any preset, on TensorFlow or JAX, resumable after a kill."""

import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from keras import ops
from tqdm import tqdm

from earwitness.arrays import Tensor
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE, to_16_bit_units
from earwitness.errors import EarwitnessError
from earwitness_training import backend
from earwitness_training.data.batches import Batch, Batches, Bucket, stream
from earwitness_training.data.clips import Clip, shuffled
from earwitness_training.data.decoded import DecodedOnce
from earwitness_training.recognisers.deep_speech import augmentation, checkpoint, objective, replicas
from earwitness_training.recognisers.deep_speech.optimiser import Optimiser, State
from earwitness_training.recognisers.deep_speech.preset import Preset

_CONSISTENCY_WEIGHT = 0.2
_SAMPLE_CLIPS = 200  # for feature statistics and babble
_LOSS_POINTS = 20


class TrainingError(EarwitnessError):
    """Training that can't start or go on."""


@dataclass(frozen=True)
class Plan:
    """How long and how hard to train. Training ends at `steps` or `seconds`, whichever comes first."""

    steps: int
    seconds: float = float("inf")  # not counting compilation
    learning_rate: float = 2e-3
    batch_s: float = 640  # of padded audio, for each replica
    shapes: int = 4
    augment: bool = True
    mixed_precision: bool = False
    seed: int = 0
    save_every_s: float = 120


@dataclass(frozen=True)
class Outcome:
    """What a run did, over all its sittings."""

    steps: int
    skipped_steps: int  # their gradients overflowed
    seconds: float
    compile_seconds: float  # in the last sitting
    audio_seconds: float  # unpadded, and counting each clip once, however many copies were made
    times_real_time: float
    loss: list[float]  # CTC nats a character, over equal parts of the run


def fit_standardisation(model: Preset, clips: Sequence[Clip]) -> None:
    """Give a new model the mean and spread of the corpus's MFCC."""
    audio = [read_audio(clip.path) for clip in shuffled(clips)[:_SAMPLE_CLIPS]]
    model.standardise_to(to_16_bit_units(np.concatenate(audio)))


class _Trainer:
    def __init__(
        self,
        model: Preset,
        clips: Sequence[Clip],
        plan: Plan,
        noises: Sequence[Path],
        devices: replicas.Replicas,
        scratch: Path | None,
    ) -> None:
        self.model, self.plan, self.devices = model, plan, devices
        self._decoded = DecodedOnce(clips, scratch)
        self.batches = Batches(clips, plan.batch_s, plan.shapes, plan.seed, self._decoded)
        self.optimiser = Optimiser(model.trainable_variables, "bfloat16" if replicas.on_gpu() else "float32")
        weights = set(map(id, model.weights))
        self._seed_states = [variable for variable in model.variables if id(variable) not in weights]
        self._constants = [(variable, variable.numpy()) for variable in model.non_trainable_weights]
        self._bank = None
        if plan.augment:
            talk = [clip.path for clip in shuffled(clips)[:_SAMPLE_CLIPS]]
            stretches = min(500, 8 + len(clips) // 8)
            self._bank = ops.convert_to_tensor(augmentation.noise_bank(noises, talk, stretches, plan.seed))
        self._gradient = devices.averaged(self._scaled_gradient)
        self.update = backend.compiled(self.optimiser.update)

    def prepared(self, batch: Batch, step: int, replica: int) -> Batch:
        """A batch with all the random draws of its step. Augmentation starts gently."""
        random = np.random.default_rng([self.plan.seed, step, replica])
        if self.plan.augment:
            batch = batch | augmentation.draw(random, batch, strength=min(1, 0.2 + step / 1500))
        lengths = batch["heard" if "heard" in batch else "samples"]
        return batch | {
            "steps": np.array([self.model.output_steps(int(length)) for length in lengths], np.int32),
            "consistency": np.array(_CONSISTENCY_WEIGHT * min(1, step / 2000), np.float32),
            "seeds": random.integers(1 << 30, size=(len(self._seed_states), 2), dtype=np.int32),
        }

    def load(self, number: int) -> Batch:
        """This host's batches are numbered step by step, and within a step replica by replica."""
        step, at = divmod(number, len(self.devices.local))
        replica = self.devices.local[at]
        return self.prepared(self.batches.load(step, replica, self.devices.count), step, replica)

    def _scaled_gradient(self, batch: Batch, weights: Tensor, scale: Tensor, bank: Tensor) -> Tensor:
        inputs = objective.inputs_for(self.model, batch, bank)
        seeds = [
            (state, ops.cast(batch["seeds"][at], state.dtype)) for at, state in enumerate(self._seed_states)
        ]

        def scaled_loss(vector: Tensor) -> tuple[Tensor, Tensor]:
            with keras.StatelessScope([*self.optimiser.unpack(vector), *self._constants, *seeds]):
                total, output = objective.losses(self.model.heads(inputs, training=True), batch)
            return total * scale, output

        slope, loss = backend.gradient(scaled_loss, weights)
        return slope, ops.stack([loss, ops.cast(ops.sum(batch["samples"]), "float32") / RATE])

    def gradient(self, batches: list[Batch], state: State) -> Tensor:
        """The mean scaled gradient, and the mean CTC loss and seconds of speech of the replicas."""
        return self._gradient(batches, state["weights"], state["loss_scale"], self._bank)

    def compile(self, state: State) -> None:
        """Compile every shape now, so that the clock measures training. JAX can do them side by side."""

        def once(bucket: Bucket) -> None:
            batch = self.prepared(self.batches.pad(bucket, bucket.clips[: bucket.rows]), 0, 0)
            ops.convert_to_numpy(self.gradient([batch] * len(self.devices.local), state)[1])

        with ThreadPoolExecutor() as pool:
            if self.plan.steps >= self.batches.steps_per_epoch:
                pool.submit(self._decoded.preload)  # a file that fails here fails again in its batch
            done = (pool.map if backend.ON_JAX else map)(once, self.batches.buckets)
            self.update(state, state["weights"], np.zeros((), np.float32))
            list(tqdm(done, "Compiling", len(self.batches.buckets), unit="shape"))


def _learning_rate(plan: Plan, step: int, done: float) -> Tensor:
    """Warm up, hold, then fall in a line over the last 70%."""
    warm = max((step + 1) / 200, (done + 1 / plan.steps) / 0.05)
    return np.array(plan.learning_rate * min(1, warm, (1 - done) / 0.7 + 0.01), np.float32)


def _save(path: Path, state: State, log: list[Tensor]) -> None:
    arrays = {name: ops.convert_to_numpy(value) for name, value in state.items()}
    checkpoint.save_arrays(path, log=np.array(log, np.float32), **arrays)


def _resumed(path: Path | None, start: State, devices: replicas.Replicas) -> tuple[State, list[Tensor]]:
    """The state, and for each step so far its loss, seconds of speech and seconds of work."""
    log = np.zeros((0, 3), np.float32)
    if path and path.exists():
        with np.load(path) as saved:
            start, log = {name: saved[name] for name in start}, saved["log"]
    steps = int(devices.agreed(np.array(len(log), np.float32)))
    log = ops.convert_to_numpy(devices.agreed(np.resize(log, (steps + 1, 3))))[:steps]
    return {name: devices.agreed(value) for name, value in start.items()}, list(log)


def train(
    model: Preset,
    clips: Sequence[Clip],
    plan: Plan,
    *,
    noises: Sequence[Path] = (),
    resume: Path | None = None,
    devices: replicas.Replicas | None = None,
) -> Outcome:
    """Train `model` in place, leaving it with the running average of its weights.

    `resume` is an .npz file that keeps the run's state. A run that finds one goes on as if it hadn't stopped.
    """
    devices = devices or replicas.available()
    local = len(devices.local)
    if local < devices.count and plan.seconds != float("inf"):
        raise TrainingError("hosts' clocks differ, so limit training on several hosts by steps, not seconds")
    working = checkpoint.in_mixed_precision(model) if plan.mixed_precision else model
    trainer = _Trainer(working, clips, plan, noises, devices, resume.parent if resume else None)
    state, log = _resumed(resume, trainer.optimiser.start(), devices)
    began = time.monotonic()
    trainer.compile(state)
    compile_s, spent_s = time.monotonic() - began, float(sum(row[2] for row in log))
    source = stream(trainer.load, range(len(log) * local, plan.steps * local))
    progress = tqdm(
        desc="Training", total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}", mininterval=2
    )
    with contextlib.closing(source), progress:
        saved = last = time.monotonic()
        while (done := max(len(log) / plan.steps, spent_s / plan.seconds)) < 1:
            slope, measures = trainer.gradient([next(source) for _ in range(local)], state)
            state = trainer.update(state, slope, _learning_rate(plan, len(log), done))
            loss, audio_s = ops.convert_to_numpy(measures)
            if float(state["loss_scale"]) < 1e-3:
                raise TrainingError("training diverged: no gradient is finite; lower the learning rate")
            now = time.monotonic()
            log.append([loss, audio_s * devices.count, now - last])
            spent_s, last = spent_s + now - last, now
            progress.set_postfix_str(f"step {len(log)}, loss {loss:.3f}", refresh=False)
            progress.update(100 * min(1, max(len(log) / plan.steps, spent_s / plan.seconds)) - progress.n)
            if resume and now - saved >= plan.save_every_s:
                _save(resume, state, log)
                saved = now
    if resume:
        _save(resume, state, log)
    for variable, value in trainer.optimiser.unpack(state["average"]):
        variable.assign(value)
    model.set_weights(working.get_weights())
    loss, audio_s, _ = np.array(log, np.float64).T
    parts = np.array_split(loss[np.isfinite(loss)], min(_LOSS_POINTS, np.isfinite(loss).sum()))
    return Outcome(
        steps=len(log),
        skipped_steps=len(log) - int(state["updates"]),
        seconds=round(float(spent_s), 1),
        compile_seconds=round(compile_s, 1),
        audio_seconds=round(float(audio_s.sum()), 1),
        times_real_time=round(float(audio_s.sum() / spent_s), 1),
        loss=[round(float(part.mean()), 3) for part in parts],
    )
