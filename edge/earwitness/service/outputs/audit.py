"""The audit log: a line for each utterance, of bounded size, on the disk before the next is written."""

import io
import json
import os
from pathlib import Path

import numpy as np

from earwitness.audio.samples import RATE
from earwitness.service.outcome import Outcome
from earwitness.service.outputs.courier import Message, Output, OutputError

FORMAT_VERSION = 1
MAX_CLIPS = 100


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _require_writable(key: str, path: Path) -> None:
    existing = next(candidate for candidate in (path, *path.parents) if os.path.exists(candidate))  # noqa: PTH110
    if not os.access(existing, os.W_OK) or not (existing == path or existing.is_dir()):
        raise OutputError(f"{key}: can't write to {existing}; choose another place")


class AuditLog(Output):
    """Writes `path` up to half of `max_bytes`, then renames it to `path`.1, replacing the older half."""

    name = "audit"

    def __init__(self, path: Path, max_bytes: int, overheard: bool) -> None:
        if path.exists() and not path.is_file():
            raise OutputError(f"audit.path: {path} is not a plain file; name one, such as audit.jsonl")
        _require_writable("audit.path", path)
        _require_writable("audit.path", path.parent)
        self._path, self._half_bytes, self._overheard = path, max_bytes // 2, overheard

    def takes(self, outcome: Outcome) -> bool:
        return True

    def send(self, message: Message) -> None:
        fields = {"version": FORMAT_VERSION} | message.fields()
        fields.pop("evidence", None)
        # Only a grammar can tell a command from talk. Without one, all words count as overheard.
        if not self._overheard and not fields.get("intent"):
            fields.pop("transcript", None)
        try:
            self._append(json.dumps(fields).encode() + b"\n")
        except OSError as error:
            raise OutputError(f"{self._path}: {error.strerror}") from error

    def _append(self, line: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.exists() and self._path.stat().st_size + len(line) >= self._half_bytes:
            self._path.replace(f"{self._path}.1")
        with open(self._path, "a+b", opener=_private) as file:
            size = file.tell()
            torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"  # by a power cut or a full disk
            file.write(b"\n" + line if torn else line)
            file.flush()
            os.fsync(file.fileno())
        if not size:
            _sync_folder(self._path.parent)


class AttackAudio(Output):
    """Keeps the sound of the latest `MAX_CLIPS` blocked attacks, for `earwitness explain`."""

    name = "attack-audio"

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise OutputError(f"audit.attack_audio: {folder} is not a folder")
        _require_writable("audit.attack_audio", folder)
        self._folder = folder

    def takes(self, outcome: Outcome) -> bool:
        return outcome.reason == "adversarial"

    def send(self, message: Message) -> None:
        import soundfile

        clip = io.BytesIO()
        soundfile.write(clip, np.concatenate(message.outcome.blocks), RATE, "FLOAT", format="WAV")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for old in sorted(self._folder.glob("blocked-*T*Z.wav"))[: 1 - MAX_CLIPS]:
                old.unlink()
            with open(
                self._folder / f"blocked-{message.time:%Y%m%dT%H%M%S.%fZ}.wav", "wb", opener=_private
            ) as file:
                file.write(clip.getbuffer())
        except OSError as error:
            raise OutputError(f"{self._folder}: {error.strerror}") from error
