"""The folder where the prepared Whisper is kept, and opening its files so that only whole ones run."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from earwitness.errors import BundleError
from earwitness.recognisers.whisper.source import SHA256

GRAPHS = Path(__file__).with_name("graphs")
VOCABULARY, ENCODER, DECODER = MODELS = "vocabulary.tflite", "encoder.tflite", "decoder.tflite"
TAIL_GRAPH = "tail.tflite"  # runs only while preparing
EMBEDDING, POSITIONS, TAIL = ARRAYS = "embedding.i8", "positions.f16", "tail.f32"  # read as they are needed
TABLES = "tables.npz"
CHECKSUMS = "SHA256SUMS"

_RECIPE = 3  # raise it whenever the same graphs and weights would be prepared differently


def prepared_folder() -> Path:
    """Where this version keeps its Whisper. Versions that prepare it differently can share a cache."""
    recipe = hashlib.sha256(repr((_RECIPE, SHA256)).encode())
    for name in (*MODELS, TAIL_GRAPH):
        recipe.update((GRAPHS / name).read_bytes())
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "earwitness")
    cache = Path(os.path.expanduser(os.environ.get("EARWITNESS_CACHE") or caches))  # noqa: PTH111 (never raises)
    return cache.absolute() / f"whisper-{recipe.hexdigest()[:8]}"


class OpenFile:
    """A file that stays the same one whatever is renamed, and that threads and forks can read at once."""

    def __init__(self, path: Path) -> None:
        self.file = path.open("rb", buffering=0)
        self._stamp = self._current_stamp()
        self.sha256 = self._current_sha256()

    def __del__(self) -> None:
        if hasattr(self, "file"):
            self.file.close()

    def read(self, starts: Iterable[int], size: int) -> bytes:
        """That many bytes from each of those places. Unlike a mapping, this keeps nothing in our memory."""
        descriptor = self.file.fileno()
        content = b"".join([os.pread(descriptor, size, start) for start in starts])
        self.require_unchanged()
        return content

    def require_unchanged(self) -> None:
        """Refuse to go on with other content than was opened. Touching or deleting the file changes none."""
        if (stamp := self._current_stamp()) != self._stamp:
            if self._current_sha256() != self.sha256:
                raise BundleError(f"{self.file.name}: it was changed while in use; start Earwitness again")
            self._stamp = stamp

    def _current_stamp(self) -> tuple[int, int, int]:
        status = os.fstat(self.file.fileno())
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns  # `cp -p` puts the second back

    def _current_sha256(self) -> str:
        digest, start = hashlib.sha256(), 0
        while block := os.pread(self.file.fileno(), 1 << 16, start):
            digest.update(block)
            start += len(block)
        return digest.hexdigest()


def checksum_line(name: str, sha256: str) -> bytes:
    """A line as `sha256sum` prints it."""
    return f"{sha256}  {name}\n".encode()


def open_verified(folder: Path) -> dict[str, OpenFile] | None:
    """Every prepared file by name, or None if one is missing or damaged."""
    try:
        expected = (folder / CHECKSUMS).read_bytes()
        files = {name: OpenFile(folder / name) for name in (*MODELS, *ARRAYS, TABLES)}
        found = b"".join(checksum_line(name, file.sha256) for name, file in files.items())
    except OSError:
        return None
    return files if found == expected else None
