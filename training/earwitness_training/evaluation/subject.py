"""An exported recogniser of any preset, as the later stages use it."""

import contextlib
import functools
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from tqdm import tqdm

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import to_16_bit_units
from earwitness.bundle import SHIPPED, Bundle, file_hash
from earwitness.detection.detectors import Calibration, DetectorSpec
from earwitness.detection.paper.adversarial_degree import adversarial_degree
from earwitness.detection.paper.denoise import denoise
from earwitness.detection.paper.wer import wer
from earwitness.features import filter_banks as banks
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness.saving import save
from earwitness.verdict import ClaimKind
from earwitness_training.attacks.batch import Victim, keras_victim
from earwitness_training.attacks.generate import transcribe_with
from earwitness_training.attacks.mozilla import mozilla_victim
from earwitness_training.bundling import Contents, FittedDetector, read_bundle, write_bundle
from earwitness_training.cache import digest
from earwitness_training.data.clips import Clip
from earwitness_training.evaluation.error_rates import error_rates
from earwitness_training.recognisers.deep_speech import checkpoint, host
from earwitness_training.recognisers.deep_speech.export import export_recogniser
from earwitness_training.recognisers.mozilla.preset import export_model

CHECKPOINT, MOZILLA_FILE, DRAFT = "model.npz", "mozilla.tflite", "draft"
_HOST_ONLY, _MODELS = "host-only", (".npz", ".tflite")

# A guard needs a detector before any has been fitted. This one lets no changed character pass.
_UNFITTED = FittedDetector(DetectorSpec(["wer"], None, dict.fromkeys(get_args(ClaimKind), Calibration(0, 0))))


def write_draft(folder: Path, recogniser: bytes, delay_steps: int) -> None:
    """A bundle with only a recogniser, to measure evidence with."""
    write_bundle(folder / DRAFT, Contents(recogniser, delay_steps, {"default": _UNFITTED}, rehearsal=True))


def export(source: Path | None, folder: Path) -> "Subject":
    """Fill `folder` from a checkpoint, from a Mozilla file, or with the shipped recogniser."""
    if source is None:
        shutil.copyfile(checkpoint.shipped_path(), folder / CHECKPOINT)
        shipped = read_bundle(SHIPPED)
        write_draft(folder, shipped.recogniser, shipped.delay_steps)
    elif source.suffix != ".npz":
        MozillaRecogniser(source)  # says what any other file is
        shutil.copyfile(source, folder / MOZILLA_FILE)
    else:
        model = checkpoint.load(source)
        shutil.copyfile(source, folder / CHECKPOINT)
        if (preset := checkpoint.preset_of(model)) == "mozilla":
            save(folder / MOZILLA_FILE, export_model(model))
        elif preset == "edge":
            write_draft(folder, export_recogniser(model), model.delay_steps)
        else:  # the hash stands in for a file, and ties the detectors to these weights
            write_draft(folder, file_hash(source).encode(), model.delay_steps)
            (folder / _HOST_ONLY).touch()
    return Subject(folder)


@contextlib.contextmanager
def exported(source: Path | None) -> Iterator["Subject"]:
    """`export` for the length of a block."""
    with tempfile.TemporaryDirectory() as folder:
        yield export(source, Path(folder))


class Subject:
    """What `export` left in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mozilla = MozillaRecogniser(folder / MOZILLA_FILE) if (folder / MOZILLA_FILE).exists() else None
        self.on_host = (folder / _HOST_ONLY).exists()  # a preset that can't stream has no file for the device

    @functools.cached_property
    def _host_recogniser(self) -> host.HostRecogniser:
        return host.HostRecogniser(checkpoint.load(self.folder / CHECKPOINT))

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the weights."""
        return digest(*(file_hash(file) for file in sorted(self.folder.rglob("*")) if file.suffix in _MODELS))

    def open(self, folder: Path) -> Bundle:
        """A bundle made from this recogniser, ready for `Guard`."""
        bundle = Bundle(folder)
        if self.on_host:
            bundle.recogniser = self._host_recogniser
        return bundle

    @functools.cached_property
    def guard(self) -> Guard:
        """With no fitted detector."""
        return Guard(model=self.open(self.folder / DRAFT))

    def transcribe(self, samples: Floats) -> str:
        """Samples are in 16-bit units."""
        if self._mozilla:
            return self._mozilla.transcribe(samples)
        return transcribe_with(self.guard.recogniser, samples)

    def paper_evidence(self, audio: Floats) -> tuple[str, dict[str, float]]:
        """The transcript of audio within ±1, with its WER after denoising and its adversarial degree."""
        if not self._mozilla:
            verdict = self.guard.check(audio)
            return verdict.transcript, {name: verdict.evidence[name] for name in ("wer", "adr")}
        samples = to_16_bit_units(audio)
        transcript, energy = (
            self.transcribe(samples),
            banks.mel_energy(np, banks.power_spectrogram(np, samples)),
        )
        return transcript, {
            "wer": wer(transcript, self.transcribe(denoise(samples))),
            "adr": float(adversarial_degree(np, energy, len(energy))),
        }

    def victim(self) -> Victim:
        """Gradients come from the float weights, and the exported model judges success."""
        if self._mozilla:
            return mozilla_victim(self.folder / MOZILLA_FILE)
        return keras_victim(checkpoint.load(self.folder / CHECKPOINT), self.transcribe)

    def error_rates(self, clips: Sequence[Clip]) -> dict[str, dict[str, float]]:
        """WER and CER of the float checkpoint and of the exported file, for those that exist."""
        heard = {}
        if (self.folder / CHECKPOINT).exists():
            heard["float"] = host.transcribe_clips(checkpoint.load(self.folder / CHECKPOINT), clips)
        if not self.on_host:
            progress = tqdm(clips, "Transcribing", unit="clip", mininterval=2)
            heard["int8"] = [self.transcribe(to_16_bit_units(read_audio(clip.path))) for clip in progress]
        return {name: error_rates([clip.text for clip in clips], texts) for name, texts in heard.items()}
