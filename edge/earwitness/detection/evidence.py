"""Measurements of how well an utterance supports a claim."""

import numpy as np

from earwitness.detection.adversarial_degree import adversarial_degree
from earwitness.detection.hearing import Hearing
from earwitness.detection.wer import wer
from earwitness.speech import ctc


def paper_evidence(hearing: Hearing, claim: str) -> dict[str, float]:
    """The paper's two measurements: WER after denoising, and adversarial degree."""
    return {
        "wer": wer(claim, ctc.greedy(hearing.log_probs("denoised"))),
        "adr": degree(hearing),
    }


def degree(hearing: Hearing) -> float:
    """The utterance's adversarial degree."""
    return float(adversarial_degree(np, hearing.raw.energy, hearing.raw.clip_frames))
