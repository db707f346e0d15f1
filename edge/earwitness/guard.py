"""Audio and a claim in, a verdict out. Every interface goes through here."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from earwitness.audio.samples import RATE, require_within_limit, to_16_bit_units
from earwitness.bundle import SHIPPED, Bundle
from earwitness.detection import evidence as measure
from earwitness.detection.hearing import Hearing
from earwitness.detection.views import draw_secret
from earwitness.errors import EarwitnessError
from earwitness.speech import ctc
from earwitness.speech.transcriber import Transcriber
from earwitness.verdict import ClaimKind, Verdict

StrPath = str | os.PathLike[str]

_blas = ThreadpoolController().select(user_api="blas")
_working = threading.RLock()


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """Keep BLAS from spreading our small products over all cores, where its workers would spin."""
    with _working, _blas.limit(limits=1):
        yield


class Guard:
    """Judges whether audio really says a claim. One guard serves any number of utterances and threads.

    `model` is a bundle folder, `detector` one of its detectors, and `commands` a grammar file. `seed` fixes
    the secret views, for tests only. `threshold` replaces the bundle's, as `earwitness calibrate` proposes.
    """

    def __init__(
        self,
        *,
        model: StrPath | Bundle | None = None,
        detector: str = "default",
        commands: StrPath | None = None,
        seed: int | None = None,
        threshold: float | None = None,
    ) -> None:
        if threshold is not None and not 0 <= threshold < 1:
            raise EarwitnessError(f"threshold must be at least 0 and less than 1, not {threshold}")
        self.bundle = model if isinstance(model, Bundle) else Bundle(Path(model or SHIPPED))
        self.recogniser = self.bundle.recogniser
        self.detector = self.bundle.detector(detector)
        self.seed = seed
        self._threshold = threshold

    def threshold(self, kind: ClaimKind, strict: bool = False) -> float:
        """The score above which that kind of claim is an attack."""
        calibration = self.detector.spec.calibrations[kind]
        usual = calibration.threshold if self._threshold is None else self._threshold
        return min(usual, calibration.strict_threshold) if strict else usual

    def begin(self) -> "Utterance":
        """Start an utterance, to feed as its audio arrives."""
        return Utterance(self)

    def check(self, audio: StrPath | ArrayLike, claim: str | None = None, *, rate: int = RATE) -> Verdict:
        """Judge a whole clip as one utterance: a file, or a mono array (int16, or float within ±1)."""
        utterance = self.begin()
        utterance.feed(audio)  # type: ignore[arg-type]
        return utterance.finish(claim)


class Utterance:
    """One utterance on its way through the guard. Use it from one thread at a time."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._transcriber = Transcriber(guard.recogniser)
        self._hearing: Hearing | None = None

    @property
    def seconds(self) -> float:
        """How much audio has been fed."""
        return self._transcriber.samples / RATE

    def feed(self, samples: ArrayLike) -> None:
        """Take the next 16 kHz mono samples (int16, or float within ±1) and transcribe what they complete."""
        block = to_16_bit_units(samples)
        require_within_limit((self._transcriber.samples + len(block)) / RATE)
        self._hearing = None
        with _on_one_thread():
            self._transcriber.feed(block)

    def hearing(self) -> Hearing:
        """The audio so far through each view, with secret draws that last until more is fed."""
        if self._hearing is None:
            with _on_one_thread():
                raw = self._transcriber.flushed()
            secret = draw_secret(np.random.default_rng(self._guard.seed), len(raw.energy))
            self._hearing = Hearing(self._guard.recogniser, raw, secret)
        return self._hearing

    def prepare(self) -> None:
        """Run the views now, while waiting for another recogniser's claim, so that `finish` is quick."""
        with _on_one_thread():
            self.hearing().log_probs("denoised")

    def finish(self, claim: str | None = None, *, strict: bool = False) -> Verdict:
        """Judge the audio so far. More can be fed afterwards, so a pause in speech can be judged early.

        `strict` uses the lower threshold that holds for a while after a blocked attack.
        """
        with _on_one_thread():
            hearing = self.hearing()
            text = ctc.greedy(hearing.raw.log_probs) if claim is None else claim
            if not text:
                return Verdict(False, "no-speech", "", 0.0, {"wer": 0.0, "adr": measure.degree(hearing)})
            evidence = measure.paper_evidence(hearing, text)
            score = self._guard.detector.score(evidence)
        accepted = score <= self._guard.threshold("transcript", strict)
        return Verdict(accepted, "accepted" if accepted else "adversarial", text, score, evidence)
