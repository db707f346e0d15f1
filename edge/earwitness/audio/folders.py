"""Finding the recordings in a folder."""

import os
from pathlib import Path

from earwitness.errors import AudioError

SUFFIXES = frozenset(
    {
        ".wav",
        ".wave",
        ".flac",
        ".mp3",
        ".ogg",
        ".oga",
        ".opus",
        ".aif",
        ".aiff",
        ".au",
        ".caf",
        ".w64",
        ".rf64",
    }
)
# Listed too, so that each is refused by name and none seems to have passed.
UNREADABLE_SUFFIXES = frozenset({".m4a", ".aac", ".wma", ".amr", ".webm"})


def _refuse(error: OSError) -> None:
    raise AudioError(f"{error.filename}: {error.strerror}") from error


def audio_files_in(folder: str | os.PathLike[str]) -> list[Path]:
    """The audio files at any depth, sorted by path. Hidden files and folders are left out."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    wanted = SUFFIXES | UNREADABLE_SUFFIXES
    files = sorted(path for path in found if path.suffix.lower() in wanted)
    if not files:
        raise AudioError(f"{folder}: no WAV, FLAC, MP3 or Ogg files in this folder")
    return files
