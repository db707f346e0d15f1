"""Evidence on a claim, gathered from the views of one utterance."""

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.detection import measures
from earwitness.detection.hearing import Hearing
from earwitness.detection.paper.adversarial_degree import adversarial_degree
from earwitness.detection.paper.wer import wer

PAPER_VIEWS = ("denoised",)
DEFAULT_VIEWS = ("scrambled", "hardened")

_ONE_HOT = np.eye(ctc.CLASSES, dtype=np.float32)


def degree(hearing: Hearing) -> float:
    """The utterance's adversarial degree."""
    return float(adversarial_degree(np, hearing.raw.energy, hearing.raw.clip_frames))


def paper_evidence(hearing: Hearing, claim: str, view: str = "denoised") -> dict[str, float]:
    """The paper's two measurements: WER between the claim and a view's transcript, and adversarial degree."""
    return {"wer": wer(claim, ctc.greedy(hearing.log_probs(view))), "adr": degree(hearing)}


def _aligned(hearing: Hearing, claim: str) -> list[measures.Heard]:
    log_probs = np.stack([hearing.log_probs(view) for view in ("raw", *DEFAULT_VIEWS)])
    return list(map(measures.Heard, log_probs, _ONE_HOT[ctc.best_paths(log_probs, claim)]))


def default_evidence(hearing: Hearing, claim: str, lag_steps: int) -> dict[str, float]:
    """Everything in `measures.MEANINGS`. The claim must fit the audio: see `ctc.steps_needed`."""
    raw, scrambled, hardened = _aligned(hearing, claim)
    measured = measures.measure(
        np, raw, scrambled, hardened, hearing.raw.energy, np.float32(len(claim)), lag_steps
    )
    return paper_evidence(hearing, claim, "scrambled") | {name: float(v) for name, v in measured.items()}


def suspicion(hearing: Hearing, claim: str, lag_steps: int) -> Floats:
    """For each step of the audio, the nats by which the other views resist the claim."""
    raw, scrambled, hardened = (measures.regret(np, heard) for heard in _aligned(hearing, claim))
    return np.asarray(measures.earlier(np, np.maximum(scrambled - raw, 0), lag_steps) + hardened)[:, 0]
