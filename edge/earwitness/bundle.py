"""A bundle: a recogniser, the detectors that were fitted to it, and a manifest that ties them together."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from earwitness.detection.detectors import Calibration, Detector, DetectorSpec
from earwitness.errors import BundleError
from earwitness.recognisers.deep_speech.network import LiteRecogniser, Recogniser
from earwitness.runtime import MANIFEST as MANIFEST

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "models"


@dataclass(frozen=True)
class Manifest:
    """The contents of `manifest.json`."""

    files: dict[str, str]  # name -> SHA-256
    recogniser: str  # its file
    delay_steps: int  # how late the recogniser answers
    detectors: dict[str, DetectorSpec]
    fitted_to: str  # SHA-256 of the recogniser that the detectors were fitted to
    rehearsal: bool = False  # trained too briefly to guard anything
    training_data: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION


def file_hash(path: Path) -> str:
    """SHA-256 in hexadecimal."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


def content_hash(fields: dict[str, Any]) -> str:
    """The checksum that a manifest carries of its other fields, whatever their layout in the file."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] != FORMAT_VERSION:
            raise BundleError(
                f"{path}: format version {fields['format_version']} is not one that this release reads; "
                "upgrade Earwitness"
            )
        if fields.pop("checksum") != content_hash(fields):
            raise BundleError(f"{path}: damaged or edited, as its checksum differs; copy the bundle again")
        for name, spec in fields["detectors"].items():
            calibrations = {kind: Calibration(**entry) for kind, entry in spec["calibrations"].items()}
            fields["detectors"][name] = DetectorSpec(**spec | {"calibrations": calibrations})
        return Manifest(**fields)
    except OSError as error:
        raise BundleError(f"{folder}: not a bundle: {MANIFEST}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BundleError(f"{path}: not a bundle's manifest ({error!r}); copy the bundle again") from error


class Bundle:
    """A bundle folder whose files have been checked against its manifest."""

    def __init__(self, folder: Path = SHIPPED) -> None:
        self.folder = folder
        self.manifest = _read_manifest(folder)
        for name, expected in self.manifest.files.items():
            try:
                if file_hash(folder / name) != expected:
                    raise BundleError(
                        f"{folder / name}: damaged, or from another bundle; copy the bundle again"
                    )
            except OSError as error:
                raise BundleError(f"{folder / name}: {error.strerror}; copy the bundle again") from error
        if self.manifest.fitted_to != self.manifest.files.get(self.manifest.recogniser):
            raise BundleError(
                f"{folder}: its detectors were fitted to another recogniser; run `make detectors`"
            )

    @cached_property
    def recogniser(self) -> Recogniser:
        """Loaded on first use."""
        return LiteRecogniser(self.folder / self.manifest.recogniser, self.manifest.delay_steps)

    def detector(self, name: str) -> Detector:
        """Load the detector of that name."""
        if name not in self.manifest.detectors:
            known = ", ".join(sorted(self.manifest.detectors))
            raise BundleError(f"no detector named {name!r} in {self.folder}; it has {known}")
        return Detector(self.manifest.detectors[name], self.folder)
