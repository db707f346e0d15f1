"""A bundle: a recogniser, the detectors that were fitted to it, and a manifest that ties them together."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from earwitness.detection.detectors import Calibration, Detector, DetectorSpec
from earwitness.errors import BundleError
from earwitness.recognisers.deep_speech.network import LiteRecogniser, Recogniser
from earwitness.runtime import MANIFEST as MANIFEST
from earwitness.runtime.verified import file_hash as file_hash
from earwitness.runtime.verified import open_regular, verified_copy

FORMAT_VERSION = 2
_READABLE_VERSIONS = (1, FORMAT_VERSION)  # version 2 only added keys
SHIPPED = Path(__file__).parent / "models"

_MAX_DELAY_STEPS = 100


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


def content_hash(fields: dict[str, Any]) -> str:
    """The checksum that a manifest carries of its other fields, whatever their layout in the file."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _flaws(manifest: Manifest) -> Iterator[str]:
    """What a checksum can't rule out, as anyone can compute one."""
    for name in manifest.files:
        if "/" in name or name in ("", ".", "..") or not name.isprintable():
            yield f"{name!r} is not the name of a file in its folder"
    used: list[str | None] = [manifest.recogniser or ""]
    delays = [manifest.delay_steps]
    for name, spec in manifest.detectors.items():
        used += [spec.network, spec.listener, spec.source]
        delays.append(spec.lag_steps)
        if not name.isprintable() or not all(isinstance(feature, str) for feature in spec.features):
            yield f"the detector {name!r} has a name or evidence that is not plain text"
        if not all(type(value) in (int, float) and math.isfinite(value) for value in spec.settings.values()):
            yield f"a setting of {name!r} is not a number"
        for calibration in spec.calibrations.values():
            for threshold in calibration.threshold, calibration.strict_threshold:
                # No score is above 1, so a threshold of 1 would pass even evidence that isn't a number.
                if type(threshold) not in (int, float) or not 0 <= threshold < 1:
                    yield f"a threshold of {name!r} is {threshold!r}, not at least 0 and less than 1"
            for limit in calibration.ask_threshold, calibration.veto_threshold, calibration.alarm_threshold:
                if limit is not None and not (
                    spec.listener and type(limit) in (int, float) and 0 <= limit < 1e6
                ):
                    yield f"{limit!r} is not a possible threshold for the hardened listener of {name!r}"
    for file in used:
        if file is not None and file not in manifest.files:
            yield f"it has no hash for {file!r}"
    for steps in delays:
        if type(steps) is not int or abs(steps) > _MAX_DELAY_STEPS or manifest.delay_steps < 0:
            yield f"{steps!r} is not a possible delay"


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        with open_regular(path) as file:
            fields = json.loads(file.read())
        if fields["format_version"] not in _READABLE_VERSIONS:
            raise BundleError(
                f"{path}: format version {fields['format_version']!r} is not one that this release reads; "
                "upgrade Earwitness"
            )
        if fields.pop("checksum") != content_hash(fields):
            raise BundleError(f"{path}: damaged or edited, as its checksum differs; copy the bundle again")
        for name, spec in fields["detectors"].items():
            calibrations = {kind: Calibration(**entry) for kind, entry in spec["calibrations"].items()}
            fields["detectors"][name] = DetectorSpec(**spec | {"calibrations": calibrations})
        manifest = Manifest(**fields)
        if flaw := next(_flaws(manifest), None):
            raise BundleError(f"{path}: {flaw}; copy the bundle again")
        return manifest
    except OSError as error:
        raise BundleError(f"{folder}: not a bundle: {MANIFEST}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BundleError(f"{path}: not a bundle's manifest ({error!r}); copy the bundle again") from error


class Bundle:
    """Private copies of a bundle's files, checked against its manifest. The folder is never read again."""

    def __init__(self, folder: Path = SHIPPED) -> None:
        self.folder = folder
        self.manifest = _read_manifest(folder)
        self.files = {
            name: verified_copy(folder / name, sha256, "copy the bundle again")
            for name, sha256 in self.manifest.files.items()
        }
        if self.manifest.fitted_to != self.manifest.files[self.manifest.recogniser]:
            raise BundleError(
                f"{folder}: its detectors were fitted to another recogniser; run `make detectors`"
            )

    @cached_property
    def recogniser(self) -> Recogniser:
        """Loaded on first use."""
        return self.files[self.manifest.recogniser].load(
            partial(LiteRecogniser, delay_steps=self.manifest.delay_steps)
        )

    def decider(self, name: str) -> Detector:
        """Load "choice" or "agreement". A bundle without them, as any of format 1, uses the shipped ones."""
        return (self if name in self.manifest.detectors else Bundle()).detector(name)

    def detector(self, name: str) -> Detector:
        """Load the detector of that name."""
        if name not in self.manifest.detectors:
            known = ", ".join(sorted(self.manifest.detectors))
            raise BundleError(f"no detector named {name!r} in {self.folder}; it has {known}")
        return Detector(self.manifest.detectors[name], self.files)
