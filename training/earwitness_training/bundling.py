"""Writing a bundle, so that a failed or killed run leaves the one before it whole."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earwitness.bundle import MANIFEST, Bundle, Manifest, content_hash, file_hash
from earwitness.detection.detectors import DetectorSpec
from earwitness.saving import save


@dataclass(frozen=True)
class FittedDetector:
    """A detector on its way into a bundle."""

    spec: DetectorSpec  # its file names are filled in when the bundle is written
    network: bytes | None = None
    listener: bytes | None = None
    source: bytes | None = None


@dataclass(frozen=True)
class Contents:
    """Everything that a bundle holds."""

    recogniser: bytes
    delay_steps: int
    detectors: Mapping[str, FittedDetector] = field(default_factory=dict)
    rehearsal: bool = False
    training_data: Mapping[str, Any] = field(default_factory=dict)
    figures: Mapping[str, Any] = field(default_factory=dict)


def read_bundle(folder: Path) -> Contents:
    """A bundle's contents, to change with `dataclasses.replace` and write again."""
    manifest = Bundle(folder).manifest
    detectors = {
        name: FittedDetector(
            spec,
            *(
                (folder / file).read_bytes() if file else None
                for file in (spec.network, spec.listener, spec.source)
            ),
        )
        for name, spec in manifest.detectors.items()
    }
    return Contents(
        (folder / manifest.recogniser).read_bytes(),
        manifest.delay_steps,
        detectors,
        manifest.rehearsal,
        manifest.training_data,
        manifest.figures,
    )


def write_bundle(folder: Path, contents: Contents) -> Bundle:
    """Create or replace a bundle.

    Files are named after their content, so new ones never overwrite those in use, and replacing the
    manifest switches from the old bundle to the new in one step.
    """
    folder.mkdir(parents=True, exist_ok=True)
    files: dict[str, str] = {}

    def store(stem: str, content: bytes, suffix: str = ".tflite") -> str:
        digest = hashlib.sha256(content).hexdigest()
        name = f"{stem}-{digest[:8]}{suffix}"
        save(folder / name, content)
        files[name] = digest
        return name

    recogniser = store("recogniser", contents.recogniser)
    specs = {
        name: dataclasses.replace(
            fitted.spec,
            network=store(name, fitted.network) if fitted.network else None,
            listener=store("hardened", fitted.listener, ".npz") if fitted.listener else None,
            source=store(name, fitted.source, ".keras") if fitted.source else None,
        )
        for name, fitted in contents.detectors.items()
    }
    manifest = Manifest(
        files=files,
        recogniser=recogniser,
        delay_steps=contents.delay_steps,
        detectors=specs,
        fitted_to=files[recogniser],
        rehearsal=contents.rehearsal,
        training_data=dict(contents.training_data),
        figures=dict(contents.figures),
    )
    fields = json.loads(json.dumps(dataclasses.asdict(manifest), allow_nan=False))
    save(folder / MANIFEST, json.dumps(fields | {"checksum": content_hash(fields)}, indent=1).encode())
    for stale in folder.glob("*-" + "[0-9a-f]" * 8 + ".*"):
        # Only a file that is named after its own content is ours: a user's may end in a date.
        if stale.name not in files and stale.is_file() and stale.stem.endswith(file_hash(stale)[:8]):
            stale.unlink()
    return Bundle(folder)
