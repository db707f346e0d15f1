"""Audio and a claim in, a verdict out. Every interface goes through here."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.audio.cleaning import Cleaner
from earwitness.audio.files import read_recording
from earwitness.audio.recording import Recording
from earwitness.audio.resample import resample
from earwitness.audio.samples import FULL_SCALE, RATE, require_within_limit, to_16_bit_units
from earwitness.bundle import SHIPPED, Bundle
from earwitness.claims.claimant import Claim, Claimant, Refusal
from earwitness.claims.transcript import OwnTranscript
from earwitness.detection.gate import Gate, deciding
from earwitness.detection.hearing import Hearing
from earwitness.errors import AudioError, EarwitnessError
from earwitness.readings import Judged, require_same_speech
from earwitness.recognisers.deep_speech.transcriber import Transcriber
from earwitness.verdict import ClaimKind, Reason, Verdict

if TYPE_CHECKING:
    from earwitness.claims.external import Examiner
    from earwitness.grammar import Grammar

StrPath = str | os.PathLike[str]
TRANSCRIBERS = ("deep-speech", "whisper")

_PIECE_SAMPLES = 8 * RATE  # cleaning takes 1 MB for each second that it is given at once

_blas = ThreadpoolController().select(user_api="blas")
_blas_has_workers = any(library["num_threads"] > 1 for library in _blas.info())
_working = threading.RLock()


@contextmanager
def _blas_held_to_one_thread() -> Iterator[None]:
    """Keep BLAS from spreading our small products over all cores, where its workers would spin."""
    with _working, _blas.limit(limits=1):
        yield


def _on_one_thread() -> AbstractContextManager[object]:
    return _blas_held_to_one_thread() if _blas_has_workers else _working


def names_a_file(model: Path) -> bool:
    """Whether `model` means a Mozilla file rather than a bundle."""
    return model.is_file() or (model.suffix in {".tflite", ".pbmm", ".pb", ".scorer"} and not model.exists())


class Guard:
    """Judges whether audio really says a claim. One guard serves any number of utterances and threads.

    `model` is a bundle folder, or a Mozilla DeepSpeech file whose transcripts the shipped bundle judges.
    `transcriber` is what writes the words: "deep-speech" or "whisper", which Deep Speech then witnesses.
    `commands` is a grammar file, and `wake` a phrase that must come before each of its commands.
    `threshold` replaces the detector's own. `seed` fixes the scrambled view, where a bundle has one.
    """

    def __init__(
        self,
        *,
        model: StrPath | Bundle | None = None,
        detector: str = "default",
        transcriber: str | None = None,
        commands: StrPath | None = None,
        wake: str | None = None,
        threshold: float | None = None,
        seed: int | None = None,
    ) -> None:
        if wake is not None and commands is None:
            raise EarwitnessError("a wake phrase needs a grammar: give commands as well")
        if seed is not None and seed < 0:
            raise EarwitnessError(f"seed must not be negative, and is {seed}")
        self.seed = seed
        file = Path(model) if isinstance(model, str | os.PathLike) and names_a_file(Path(model)) else None
        if transcriber not in (None, *TRANSCRIBERS):
            raise EarwitnessError(f"transcriber must be {' or '.join(TRANSCRIBERS)}, not {transcriber!r}")
        if file and transcriber == "whisper":
            raise EarwitnessError("Whisper and a Mozilla model would both make the claim; choose one")
        self.transcriber = transcriber or "deep-speech"
        if not isinstance(model, Bundle):
            model = Bundle(SHIPPED if model is None or file else Path(model))
        self.bundle = model
        self.grammar: Grammar | None = None
        if commands is not None:
            from earwitness import grammar

            self.grammar = grammar.load_grammar(Path(commands), wake)
        self._model_file = file
        self.claimant = self._claimant(self.grammar)
        self.recogniser = model.recogniser
        self.detector = model.detector(detector)
        self.gate = Gate(self.detector, threshold)

    def _claimant(self, grammar: "Grammar | None") -> Claimant:
        """Each is imported on demand, to keep start-up short without it."""
        if self._model_file:
            from earwitness.claims.external import OtherRecogniser
            from earwitness.recognisers.mozilla import MozillaRecogniser

            return OtherRecogniser(MozillaRecogniser(self._model_file), self.examiner, grammar)
        if self.transcriber == "whisper":
            from earwitness.claims.dictation import Dictation

            return Dictation(self.examiner, grammar)
        if grammar:
            from earwitness.claims.commands import Commands

            return Commands(grammar, self.bundle.decider("choice"))
        return OwnTranscript()

    @cached_property
    def examiner(self) -> "Examiner":
        """What tests another recogniser's text. It loads on first use."""
        from earwitness.claims.external import Examiner

        return Examiner(self.bundle.decider("agreement"), self.bundle.decider("choice"))

    def threshold(self, kind: ClaimKind, strict: bool = False) -> float:
        """The score above which that kind of claim is an attack."""
        return self.gate.threshold(kind, strict)

    def begin(self, *, woken: bool = False) -> "Utterance":
        """Start an utterance, to feed as its audio arrives. If `woken`, the wake phrase came before it."""
        return Utterance(self, *(self._after_waking if woken else (self.grammar, self.claimant)))

    @cached_property
    def _after_waking(self) -> tuple["Grammar | None", Claimant]:
        grammar = self.grammar and self.grammar.without_wake()
        return grammar, self.claimant if grammar is self.grammar else self._claimant(grammar)

    def check(
        self,
        audio: StrPath | Recording | ArrayLike,
        claim: str | None = None,
        *,
        rate: int = RATE,
        channel: int | None = None,
    ) -> Verdict:
        """Judge a whole clip as one utterance: a file, or a mono array (int16, or float within ±1).

        A file whose channels say different things raises `AudioError`, unless `channel` picks one.
        """
        if isinstance(audio, str | os.PathLike):
            audio = read_recording(Path(audio), channel)
        elif channel is not None:
            raise AudioError("only a file has channels to choose from; pass an array's channel itself")
        if isinstance(audio, Recording):
            judged = self._judge_mix(audio, claim)
            require_same_speech(self.begin, audio, judged)
            return judged.verdict
        if rate != RATE:
            samples = to_16_bit_units(audio) / FULL_SCALE
            if rate > 0:
                require_within_limit(len(samples) / rate)
            audio = resample(samples, rate)
        utterance = self.begin()
        utterance.feed(audio)
        return utterance.finish(claim)

    def _judge_mix(self, recording: Recording, claim: str | None) -> Judged:
        utterance = self.begin()
        utterance.feed(recording.mono())
        return Judged.of(utterance, utterance.finish(claim), recording)


class Utterance:
    """One utterance on its way through the guard. Use it from one thread at a time."""

    def __init__(self, guard: Guard, grammar: "Grammar | None", claimant: Claimant) -> None:
        self._guard, self._grammar = guard, grammar
        self._samples = 0
        self._cleaner = Cleaner()
        self._proposed: Claim | Refusal | None = None
        self._transcriber = Transcriber(guard.recogniser)
        self._proposer = claimant.start()
        self._hearing: Hearing | None = None

    @property
    def seconds(self) -> float:
        """How much audio has been fed."""
        return self._samples / RATE

    def feed(self, samples: ArrayLike) -> None:
        """Take the next 16 kHz mono samples (int16, or float within ±1) and transcribe what they complete."""
        block = to_16_bit_units(samples)
        require_within_limit((self._samples + len(block)) / RATE)
        self._samples += len(block)
        self._hearing = None
        for start in range(0, len(block), _PIECE_SAMPLES):
            self._take(self._cleaner.feed(block[start : start + _PIECE_SAMPLES]))

    def _take(self, block: Floats) -> None:
        with _on_one_thread():
            self._transcriber.feed(block)
            self._proposer.feed(block)

    def hearing(self) -> Hearing:
        """The audio so far through each view. It lasts until more is fed."""
        if self._hearing is None:
            self._take(self._cleaner.flush())
            with _on_one_thread():
                raw = self._transcriber.flushed()
            self._hearing = Hearing(
                self._guard.recogniser,
                raw,
                self._guard.seed,
                self._guard.detector.listener,
            )
        return self._hearing

    def prepare(self) -> None:
        """Run the views now, while waiting for another recogniser's claim, so that `finish` is quick."""
        with _on_one_thread():
            if ctc.greedy(self.hearing().raw.log_probs):
                self._guard.gate.prepare(self.hearing())
                self.hearing().second_opinion()

    def propose(self, text: str | None = None) -> Claim | Refusal:
        """What there is to judge in the audio so far: the claimant's words, or another recogniser's."""
        with _on_one_thread():
            if text is None:
                self._proposed = self._proposer.propose(self.hearing())
                return self._proposed
            return self._guard.examiner.hear(text, self.hearing(), self._grammar)

    def may_continue(self) -> bool:
        """Whether, by the grammar, more words could change the meaning of what was last proposed."""
        if self._grammar is None or self._proposed is None:
            return False
        if isinstance(self._proposed, Refusal):
            return self._proposed.reason != "no-speech"
        return self._grammar.goes_on(self._proposed.spoken)

    def judge(self, claim: Claim | Refusal, *, strict: bool = False) -> Verdict:
        """`strict` uses the lower threshold that holds for a while after a blocked attack."""
        if isinstance(claim, Refusal):
            return self._refuse(claim)
        gate = self._guard.gate
        with _on_one_thread():
            findings, evidence = gate.judge(self.hearing(), claim.spoken, claim.kind, strict)
        evidence |= claim.evidence
        finding = deciding(findings)
        accepted, score, threshold = not finding.objects, finding.score, finding.threshold
        if finding is findings.get("veto") and gate.excuses(evidence, claim.kind):
            return Verdict(False, "unsupported", claim.text, score, evidence, None, {}, claim.kind, threshold)
        reason: Reason = "accepted" if accepted else "adversarial"
        if accepted and claim.command and claim.command.confirm:
            accepted, reason = False, "needs-confirmation"
        intent, slots = (claim.command.intent, dict(claim.command.slots)) if claim.command else (None, {})
        doubtful = not finding.objects and gate.doubts(evidence, claim.kind)
        return Verdict(
            accepted, reason, claim.text, score, evidence, intent, slots, claim.kind, threshold, doubtful
        )

    def _refuse(self, refusal: Refusal) -> Verdict:
        for verdict in map(self.judge, refusal.suspects):
            if verdict.reason == "adversarial":
                return verdict
        evidence = self._guard.gate.without_claim(self.hearing()) | refusal.evidence
        if (finding := refusal.finding) is None:
            return Verdict(False, refusal.reason, refusal.text, 0.0, evidence)
        return Verdict(
            False,
            refusal.reason,
            refusal.text,
            finding.score,
            evidence,
            kind="external",
            threshold=finding.threshold,
        )

    def finish(self, claim: str | None = None, *, strict: bool = False) -> Verdict:
        """Judge the audio so far. More can be fed afterwards, so a pause in speech can be judged early."""
        return self.judge(self.propose(claim), strict=strict)
