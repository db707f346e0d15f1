"""What one utterance went through on its way to a verdict, laid out along time."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from earwitness import ctc
from earwitness.arrays import Floats, Tensor
from earwitness.audio.recording import Recording
from earwitness.audio.samples import RATE
from earwitness.claims.claimant import Refusal
from earwitness.claims.meanings import SUPPORT_MEANINGS
from earwitness.detection.evidence import suspicion
from earwitness.detection.gate import deciding
from earwitness.detection.hearing import Hearing
from earwitness.detection.measures import MEANINGS, SCRAMBLED_MEANINGS
from earwitness.detection.pieces import PIECE_MEANINGS
from earwitness.features import filter_banks as banks
from earwitness.guard import Guard
from earwitness.readings import Judged, require_same_speech
from earwitness.verdict import Verdict

FRAME_S = banks.HOP_SAMPLES / RATE
STEP_S = banks.STEP_SAMPLES / RATE

# Suspicion is averaged over about half a second. Genuine speech seldom rises above this.
SUSPECT_NATS = 1.5
_SMOOTHING_STEPS = 15

_NOT_JUDGED = {
    "no-speech": "No words were heard or claimed, so there was nothing to judge.",
    "no-command": "The words are none of the grammar's commands, so there was nothing to judge.",
    "unreadable-claim": "The claim can't be read out in English, or is too long for the audio.",
}
_NOT_SUPPORTED = {
    "no-command": "The words come near a command, but the second opinion finds that they are not it.",
    "unsupported": "The words aren't quite those of the claim. That looks like a mishearing, not an attack.",
    "adversarial": "The words have little to do with those of the claim.",
}
_PAPER_MEANINGS = MEANINGS | {"wer": "characters that denoising changes"}


class Letter(NamedTuple):
    """A character of a view's transcript, and when it was heard."""

    text: str
    start_s: float


@dataclass(frozen=True)
class Reading:
    """One piece of evidence."""

    name: str
    meaning: str
    value: float
    benign: list[float] | None  # the 1st, 50th and 99th centile on genuine speech

    @property
    def unusual(self) -> bool:
        """Whether it lies outside the range of genuine speech."""
        return self.benign is not None and not self.benign[0] <= self.value <= self.benign[-1]


@dataclass(frozen=True)
class Explanation:
    """Everything in the picture. Its parts come from one hearing."""

    verdict: Verdict
    seconds: float
    spectrogram_db: Floats  # [frames, BINS], after pre-emphasis, against one 16-bit unit
    transcripts: dict[str, list[Letter]]  # by view
    summary: str  # why, in a sentence or two
    suspicion: Floats | None  # nats around each step, if the detector measured any
    readings: list[Reading]


def seconds_of_step(step: Tensor) -> Tensor:
    """When the middle frames of a step's window begin."""
    return (step + 1) * STEP_S


def letters_in(log_probs: Floats, lag_steps: int = 0) -> list[Letter]:
    """The greedy transcript, moved back by the steps that the recogniser writes it late."""
    path = log_probs.argmax(axis=-1)
    steps = np.flatnonzero((np.diff(path, prepend=ctc.BLANK) != 0) & (path != ctc.BLANK))
    # A letter that would fall off the front stays on the earliest step that is still free.
    heard = np.maximum(steps - lag_steps, np.arange(len(steps)) - 1)
    return [
        Letter(ctc.ALPHABET[path[step]], seconds_of_step(at)) for step, at in zip(steps, heard, strict=True)
    ]


def _transcripts(guard: Guard, hearing: Hearing) -> dict[str, list[Letter]]:
    views, lag_steps = ("raw", *guard.detector.views), guard.detector.spec.lag_steps
    if not len(hearing.raw.log_probs):
        return {view: [] for view in views}
    return {
        view: letters_in(hearing.log_probs(view), 0 if view == "hardened" else lag_steps) for view in views
    }


def _readings(guard: Guard, verdict: Verdict) -> list[Reading]:
    ranges = guard.detector.spec.benign_ranges
    meanings = (MEANINGS if guard.detector.listener else _PAPER_MEANINGS) | SUPPORT_MEANINGS | PIECE_MEANINGS
    if "scrambled" in guard.detector.views:
        meanings |= SCRAMBLED_MEANINGS
    if verdict.evidence.keys() & SUPPORT_MEANINGS:
        decider = "choice" if "support_lead" in verdict.evidence else "agreement"
        ranges = ranges | guard.bundle.decider(decider).spec.benign_ranges
    return [
        Reading(name, meanings.get(name, ""), v, ranges.get(name)) for name, v in verdict.evidence.items()
    ]


def _summary(guard: Guard, verdict: Verdict) -> str:
    side = "within" if verdict.genuine else "above"
    summary = f"The score, {verdict.score:.3f}, is {side} the threshold of {verdict.threshold:.3f}."
    if verdict.kind and "disbelief" in verdict.evidence:
        findings = guard.gate.findings(verdict.evidence, verdict.kind)
        if deciding(findings) is findings.get("veto"):
            return f"{summary} That is the veto: the hardened listener doesn't hear these words in the audio."
    return summary


def _smooth_suspicion(guard: Guard, hearing: Hearing, spoken: str) -> Floats | None:
    if guard.detector.listener is None:
        return None
    nats = np.pad(suspicion(hearing, spoken), _SMOOTHING_STEPS // 2)
    return np.asarray(np.convolve(nats, np.ones(_SMOOTHING_STEPS), "valid") / _SMOOTHING_STEPS, np.float32)


def explain(guard: Guard, audio: Recording | ArrayLike, claim: str | None = None) -> Explanation:
    """Judge a recording or 16 kHz mono audio exactly as `guard.check` does, and keep the working."""
    utterance = guard.begin()
    utterance.feed(audio.mono() if isinstance(audio, Recording) else audio)
    proposed = utterance.propose(claim)
    verdict, hearing = utterance.judge(proposed), utterance.hearing()
    if isinstance(audio, Recording):
        require_same_speech(guard.begin, audio, Judged.of(utterance, verdict, audio))
    decibels = 10 * np.log10(hearing.raw.power[: hearing.raw.clip_frames] + 1e-6)
    heard = partial(Explanation, verdict, utterance.seconds, decibels, _transcripts(guard, hearing))
    if isinstance(proposed, Refusal):
        if not proposed.evidence:
            return heard(_NOT_JUDGED[verdict.reason], None, [])
        blocked = [each for each in proposed.suspects if utterance.judge(each).reason == "adversarial"]
        if not blocked:
            return heard(_NOT_SUPPORTED[verdict.reason], None, _readings(guard, verdict))
        proposed = blocked[0]
    suspicion = _smooth_suspicion(guard, hearing, proposed.spoken)
    return heard(_summary(guard, verdict), suspicion, _readings(guard, verdict))
