"""Evidence on a claim, gathered from the views of one utterance."""

from collections.abc import Sequence

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.detection import measures
from earwitness.detection.hearing import Hearing
from earwitness.detection.paper.adversarial_degree import adversarial_degree
from earwitness.detection.paper.wer import wer

PAPER_VIEWS = ("denoised",)

_ONE_HOT = np.eye(ctc.CLASSES, dtype=np.float32)


def degree(hearing: Hearing) -> float:
    """The utterance's adversarial degree."""
    return float(adversarial_degree(np, hearing.raw.energy, hearing.raw.clip_frames))


def paper_evidence(hearing: Hearing, claim: str, view: str = "denoised") -> dict[str, float]:
    """The paper's two measurements: WER between the claim and a view's transcript, and adversarial degree."""
    return {"wer": wer(claim, ctc.greedy(hearing.log_probs(view))), "adr": degree(hearing)}


def default_views(features: Sequence[str]) -> tuple[str, ...]:
    """The views beside the raw one that this evidence comes from."""
    return ("scrambled", "hardened") if "scrambled_doubt" in features else ("hardened",)


def _aligned(hearing: Hearing, claim: str, views: Sequence[str]) -> dict[str, measures.Heard]:
    log_probs = np.stack([hearing.log_probs(view) for view in ("raw", *views)])
    heard = map(measures.Heard, log_probs, _ONE_HOT[ctc.best_paths(log_probs, claim)])
    return dict(zip(("raw", *views), heard, strict=True))


def default_evidence(hearing: Hearing, claim: str, views: Sequence[str], lag_steps: int) -> dict[str, float]:
    """Everything in `measures.MEANINGS`. The claim must fit the audio: see `ctc.steps_needed`."""
    aligned = _aligned(hearing, claim, views)
    measured = measures.measure(np, aligned, hearing.raw.energy, np.float32(len(claim)), lag_steps)
    return paper_evidence(hearing, claim, views[0]) | {name: float(v) for name, v in measured.items()}


def suspicion(hearing: Hearing, claim: str) -> Floats:
    """For each step of the audio, the nats by which the hardened listener resists the claim."""
    return np.asarray(measures.regret(np, _aligned(hearing, claim, ["hardened"])["hardened"]))[:, 0]
