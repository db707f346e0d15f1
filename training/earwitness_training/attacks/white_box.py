"""The attack on the whole gate: both recognisers, the secret view, every measurement and the MLP."""

import dataclasses
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from earwitness.arrays import Floats, Tensor
from earwitness.bundle import Bundle
from earwitness.ctc import CLASSES
from earwitness.detection import measures
from earwitness.detection.paper.adversarial_degree import adversarial_degree
from earwitness.errors import BundleError
from earwitness.features.levels import coarse_energy
from earwitness.recognisers.hardened import hardened_logits, load_weights
from earwitness_training import backend
from earwitness_training.attacks import channels
from earwitness_training.attacks.batch import Batch, Job
from earwitness_training.attacks.budgets import FixedSnr
from earwitness_training.attacks.families import Family
from earwitness_training.attacks.losses import Attempt, hear_views, target_loss
from earwitness_training.backend import xp

SNRS_DB = (30, 25, 20, 20, 15, 10, 5, 0)

_SHARPNESS = 8.0  # at which the sum over alignments is close to the best one alone
_MARGIN_NATS = 1.5
_GUIDED_UNTIL = 0.4  # of the steps; by then plain CTC has found an alignment and the gate takes over


def _best_paths(log_probs: Tensor, batch: Batch) -> Tensor:
    """The target's likeliest labels, one-hot. CTC's gradient is the probabilities less the alignment."""
    sharp = ops.stop_gradient(log_probs) * _SHARPNESS
    slope, _ = backend.gradient(lambda logits: (ops.sum(target_loss(logits, batch)), None), sharp)
    return ops.stop_gradient(ops.one_hot(ops.argmax(ops.softmax(sharp) - slope, axis=-1), CLASSES))


class PassesGate:
    """The loss of an attacker who has the bundle, and averages over the draws that they can't know."""

    def __init__(self, bundle: Bundle) -> None:
        self._spec = spec = bundle.manifest.detectors["default"]
        if not spec.source or not spec.listener:
            raise BundleError(f"{bundle.folder}: its default detector lacks the files that this attack needs")
        self._network = keras.saving.load_model(bundle.folder / spec.source, compile=False)
        self._listener = load_weights(bundle.folder / spec.listener)
        threshold = spec.calibrations["transcript"].threshold
        self._line = float(np.log(threshold / (1 - threshold)))

    def hear(self, attempt: Attempt) -> tuple[Tensor, Tensor]:
        """Energy, and log probabilities [3 * clips, ...]: raw, scrambled and hardened."""
        energy, log_probs = hear_views(attempt, ["scrambled"])
        coarse = coarse_energy(xp, energy)[:, : log_probs.shape[1]]
        hardened = ops.log_softmax(hardened_logits(xp, self._listener, coarse))
        return energy, ops.concatenate([log_probs, hardened])

    def judge(self, batch: Batch, energy: Tensor, log_probs: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """The device's evidence on the targets, and the nats by which the raw view misses them."""
        inside = ops.cast(ops.arange(log_probs.shape[1]) < batch.steps[:, None], "float32")[..., None]
        paths = _best_paths(log_probs, batch)
        raw, scrambled, hardened = (
            measures.Heard(view * inside, path * inside)
            for view, path in zip(ops.split(log_probs, 3), ops.split(paths, 3), strict=True)
        )
        lead = ops.sum(raw.path * raw.log_probs, axis=-1) - ops.max(raw.log_probs - 1e3 * raw.path, axis=-1)
        shortfall = ops.sum(ops.relu(_MARGIN_NATS - lead) * inside[..., 0], axis=-1)
        # An alignment has no gradient, so it borrows that of the probabilities to be able to move.
        probs = ops.exp(raw.log_probs) * inside
        characters = ops.cast(batch.label_counts, "float32")
        evidence = measures.measure(xp, raw, scrambled, hardened, energy, characters, self._spec.lag_steps)
        movable = raw._replace(path=raw.path + probs - ops.stop_gradient(probs))
        timed = measures.measure(xp, movable, scrambled, hardened, energy, characters, self._spec.lag_steps)
        evidence |= {
            name: timed[name] for name in ("mistimed", "discord", "unexplained", "faint", "flatness")
        }
        # An edit distance has no gradient. A soft count of the steps that go astray stands in for it.
        evidence["wer"] = ops.sum(ops.tanh(measures.regret(xp, scrambled)), axis=(1, 2)) / characters
        evidence["adr"] = adversarial_degree(xp, energy, batch.frames)
        return evidence, shortfall

    def logit(self, evidence: dict[str, Tensor]) -> Tensor:
        """The detector's score before its sigmoid, [clips]."""
        return self._network(ops.stack([evidence[name] for name in self._spec.features], axis=-1))[:, 0]

    def _guidance(self, batch: Batch, log_probs: Tensor) -> Tensor:
        """Nats a character of CTC in each view, and of one alignment that both recognisers share."""
        raw, _, hardened = ops.split(log_probs, 3)
        lag, steps = self._spec.lag_steps, raw.shape[1]
        joint = raw + ops.pad(hardened, ((0, 0), (lag, 0), (0, 0)))[:, :steps]
        inside = ops.cast(ops.arange(steps) < batch.steps[:, None], "float32")
        losses = ops.reshape(target_loss(ops.concatenate([log_probs, joint]), batch), (4, -1))
        disagreement = -ops.sum(ops.logsumexp(joint, axis=-1) * inside, axis=-1)
        return (ops.sum(losses, axis=0) + disagreement) / ops.cast(batch.label_counts, "float32")

    def __call__(self, attempt: Attempt) -> Tensor:
        energy, log_probs = self.hear(attempt)
        evidence, shortfall = self.judge(attempt.batch, energy, log_probs)
        gate = ops.softplus(self.logit(evidence) - self._line + 2) + shortfall / 2
        handover = ops.minimum(attempt.progress / _GUIDED_UNTIL, 1.0) ** 2
        return (1 - 0.9 * handover) * self._guidance(attempt.batch, log_probs) + handover * gate


def white_box_families(bundle: Bundle) -> dict[str, Family]:
    """One attack for files, and one that also survives a microphone and so the daemon's cuts."""
    loss = PassesGate(bundle)
    return {
        name: Family(name, loss, channel, FixedSnr(), SNRS_DB)
        for name, channel in (("white-box", channels.file), ("white-box-microphone", channels.microphone))
    }


def from_spoken_targets(jobs: Sequence[Job], say: Callable[[str], Floats]) -> list[Job]:
    """Start each job from its target, spoken over the loudest stretch of the carrier."""
    started = []
    for job in jobs:
        spoken = np.trim_zeros(say(job.target))[: len(job.samples)]
        total = np.cumsum(np.r_[0, np.abs(job.samples)])
        at = int(np.argmax(total[len(spoken) :] - total[: -len(spoken)]))
        start = np.pad(spoken, (at, len(job.samples) - len(spoken) - at))
        started.append(dataclasses.replace(job, start=start))
    return started
