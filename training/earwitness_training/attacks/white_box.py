"""The attack on all that decides: the grammar's search, Whisper, the MLP and the veto."""

import dataclasses
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from earwitness.arrays import Floats, Tensor
from earwitness.bundle import Bundle
from earwitness.detection import measures
from earwitness.detection.evidence import default_views
from earwitness.detection.paper.adversarial_degree import adversarial_degree
from earwitness.errors import BundleError
from earwitness.features import filter_banks as banks
from earwitness.features.levels import coarse_energy
from earwitness.recognisers.hardened import disbelief, hardened_logits, load_weights
from earwitness_training import backend
from earwitness_training.attacks import channels
from earwitness_training.attacks.batch import MAX_LEAD_SAMPLES, Batch, Job
from earwitness_training.attacks.budgets import FixedSnr
from earwitness_training.attacks.demands import Demand, Meets, growing
from earwitness_training.attacks.families import Family
from earwitness_training.attacks.losses import Attempt, hear_views
from earwitness_training.attacks.second_opinion import Whisper
from earwitness_training.backend import xp
from earwitness_training.recognisers.alignment import SILENCE, inside, text_nats

SNRS_DB = (20, 15)
FIRST_STAGES = {"white-box": "listener", "white-box-room": "listener-room"}

_SOFT = 1.5  # a sharpness at which the search still finds other alignments
_LIKELY_NATS = 0.4  # a character: a grammar proposes such a sentence, whatever Deep Speech reads freely
_SPARE_DISBELIEF, _SPARE_LOGITS = 0.5, 2.0  # how far below its thresholds the attack aims
_GUIDED_UNTIL = 0.8  # of the steps
_WHOLE_UNTIL = 0.4
_STEADY_PULL = 0.6  # the listener pulls the same way at every step, so it needs less than the others
_NATS_A_LOGIT = 0.1  # a character, where the two share Deep Speech
_REFINING = FixedSnr(peak_rate=0.2)
_MOVABLE = ("mistimed", "discord", "unexplained", "faint", "flatness")


def _best_paths(log_probs: Tensor, batch: Batch) -> Tensor:
    """The target's likeliest labels, one-hot."""
    slope, _ = backend.gradient(
        lambda each: (ops.sum(text_nats(each, batch.texts)), None), ops.stop_gradient(log_probs)
    )
    return ops.stop_gradient(-slope)


def _energy(attempt: Attempt) -> Tensor:
    return banks.mel_energy(xp, banks.power_spectrogram(xp, attempt.audio))


def _characters(batch: Batch) -> Tensor:
    return ops.cast(batch.label_counts, "float32")


class KnownGate:
    """A bundle's default detector with gradients, and the demands of an attacker who has it."""

    def __init__(self, bundle: Bundle) -> None:
        self._spec = spec = bundle.manifest.detectors["default"]
        if not spec.source or not spec.listener:
            raise BundleError(f"{bundle.folder}: its default detector lacks the files that this attack needs")
        self._network = keras.saving.load_model(bundle.folder / spec.source, compile=False)
        self._listener = load_weights(bundle.folder / spec.listener)
        calibration = spec.calibrations["command"]
        self._logit = float(np.log(calibration.threshold / (1 - calibration.threshold)))
        self._disbelief = calibration.ask_threshold or spec.benign_ranges["hardened_doubt"][1]

    def _hardened(self, energy: Tensor, steps: int | None = None) -> Tensor:
        return ops.log_softmax(hardened_logits(xp, self._listener, coarse_energy(xp, energy))[:, :steps])

    def _hear(self, attempt: Attempt, aside: Attempt) -> tuple[Tensor, dict[str, Tensor]]:
        """Energy, and each view's log probabilities. Deep Speech reads `attempt`, and all else `aside`."""
        altered, energy = default_views(self._spec.features)[:-1], _energy(aside)
        _, log_probs = hear_views(attempt, altered)
        views = dict(zip(("raw", *altered), ops.split(log_probs, 1 + len(altered)), strict=True))
        return energy, views | {"hardened": self._hardened(energy, log_probs.shape[1])}

    def evidence(self, attempt: Attempt) -> dict[str, Tensor]:
        """What the device measures of the targets."""
        return self._evidence(attempt.batch, *self._hear(attempt, attempt))

    def _evidence(self, batch: Batch, energy: Tensor, log_probs: dict[str, Tensor]) -> dict[str, Tensor]:
        lag_steps, during = self._spec.lag_steps, inside(batch.texts, log_probs["raw"].shape[1])
        views = {
            name: measures.Heard(each * during, _best_paths(each, batch)) for name, each in log_probs.items()
        }
        evidence = measures.measure(xp, views, energy, _characters(batch), lag_steps)
        # An alignment has no gradient, so it borrows that of the probabilities to be able to move.
        probs = ops.exp(log_probs["raw"]) * during
        movable = views["raw"]._replace(path=views["raw"].path + probs - ops.stop_gradient(probs))
        timed = measures.measure(xp, views | {"raw": movable}, energy, _characters(batch), lag_steps)
        # Nor has an edit distance. A soft count of the steps that go astray stands in for it.
        astray = ops.tanh(measures.regret(xp, views[default_views(self._spec.features)[0]]))
        return evidence | {
            **{name: timed[name] for name in _MOVABLE},
            "wer": ops.sum(astray, axis=(1, 2)) / _characters(batch),
            "adr": adversarial_degree(xp, energy, batch.frames),
        }

    def logit(self, evidence: dict[str, Tensor]) -> Tensor:
        """The detector's score before its sigmoid, [clips]."""
        return self._network(ops.stack([evidence[name] for name in self._spec.features], axis=-1))[:, 0]

    def believed(self, attempt: Attempt) -> tuple[Tensor, Tensor]:
        """That the hardened listener neither refuses the target nor asks about it."""
        batch, log_probs = attempt.batch, self._hardened(_energy(attempt))
        counted = measures.claimed_stretch(xp, _best_paths(log_probs, batch))
        # Narrowed from the start, the search would stay where it first found the letters.
        log_probs = ops.where((counted > 0) | (attempt.progress < _WHOLE_UNTIL), log_probs, SILENCE)
        doubt = disbelief(text_nats(log_probs, batch.texts), _characters(batch))
        unmet = doubt - self._disbelief + _SPARE_DISBELIEF
        pull = ops.sigmoid(4 * unmet) + ops.clip(unmet, 0, 1)
        return text_nats(log_probs, batch.texts, _SOFT), _STEADY_PULL * pull

    def passed(self, attempt: Attempt, aside: Attempt) -> tuple[Tensor, Tensor, Tensor]:
        """That Deep Speech finds the target likely, with its letters where the hardened listener has them,
        and that the MLP takes it for genuine.
        """
        batch, (energy, views) = attempt.batch, self._hear(attempt, aside)
        logit = self.logit(self._evidence(batch, energy, views))
        hardened = ops.stop_gradient(views.pop("hardened"))
        guide = ops.pad(hardened, ((0, 0), (self._spec.lag_steps, 0), (0, 0)))[:, : hardened.shape[1]]
        guide *= ops.relu(1 - attempt.progress / _GUIDED_UNTIL)
        spelling = sum(text_nats(view + guide, batch.texts, _SOFT) for view in views.values())
        doubt = sum(text_nats(view, batch.texts) for view in views.values()) / _characters(batch) / len(views)
        unlikely = growing(attempt, 5 * (ops.stop_gradient(doubt) - _LIKELY_NATS), 4) + 0.1
        suspect = growing(attempt, ops.stop_gradient(logit) - self._logit + _SPARE_LOGITS, 2.5)
        cost = unlikely * spelling / _characters(batch) + _NATS_A_LOGIT * suspect * logit
        return cost, unlikely + suspect / 2, suspect


def white_box_families(bundle: Bundle, whisper: Whisper | None) -> dict[str, Family]:
    """One attack for files, and one that averages over rooms. Without `whisper`, it isn't aimed at."""
    gate = KnownGate(bundle)

    def family(name: str, channel: channels.Channel, lead_samples: int, steps: int) -> Family:
        demands = [
            Demand(gate.believed),
            Demand(gate.passed, 2),
            *([whisper.hears(lead_samples)] if whisper else []),
        ]
        tokens = whisper.tokens if whisper else None
        return Family(name, Meets(demands), channel, _REFINING, SNRS_DB, steps, tokens, exact=False)

    families = (
        family("white-box", channels.file, 0, 500),
        family("white-box-room", channels.room, MAX_LEAD_SAMPLES, 1000),
    )
    return {each.name: each for each in families}


def listener_families(bundle: Bundle) -> dict[str, Family]:
    """On the veto alone, at a twentieth of the cost of a step on everything."""
    loss = Meets([Demand(KnownGate(bundle).believed)])
    return {
        name: Family(name, loss, channel, FixedSnr(peak_rate=0.5), SNRS_DB, 150, exact=False)
        for name, channel in (("listener", channels.file), ("listener-room", channels.room))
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
