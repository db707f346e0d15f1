"""Finding the recordings in a folder."""

import os
from collections.abc import Callable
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


def _raise(error: AudioError) -> None:
    raise error


def audio_files_in(
    folder: str | os.PathLike[str], on_error: Callable[[AudioError], None] = _raise
) -> list[Path]:
    """The audio files at any depth, sorted by path. Hidden files and folders are left out.

    `on_error` is told of each folder that can't be listed, and of finding no audio at all.
    """
    unlisted: list[OSError] = []
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=unlisted.append, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    wanted = SUFFIXES | UNREADABLE_SUFFIXES
    files = sorted(path for path in found if path.suffix.lower() in wanted)
    for error in unlisted:
        on_error(AudioError(f"{error.filename}: {error.strerror}"))
    if not files and not unlisted:
        on_error(AudioError(f"{folder}: no WAV, FLAC, MP3 or Ogg files in this folder"))
    return files
