"""Private copies of model files, so that the bytes that were checked are the bytes that run.

LiteRT maps a model into memory. Changing the original would change a running model, and cutting it short
would kill the process.
"""

import ctypes
import hashlib
import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, TypeVar

from earwitness.errors import BundleError

MAX_FILE_MB = 256

_IN_MEMORY_BYTES = 2 << 20
_CLOSE_ON_EXEC = 1

_Loaded = TypeVar("_Loaded")


def file_in_memory() -> int:
    """A new descriptor, from the C library: Pythons built for old systems lack `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"earwitness", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _filled(copy: BinaryIO, source: BinaryIO) -> int:
    source.seek(0)
    shutil.copyfileobj(source, copy)
    copy.flush()
    return os.dup(copy.fileno())


def _nameless_copy(source: BinaryIO) -> int:
    """On disk if it is large and fits: there it costs no memory once LiteRT has packed its weights."""
    if source.seek(0, os.SEEK_END) > _IN_MEMORY_BYTES:
        with suppress(OSError), tempfile.TemporaryFile() as copy:
            return _filled(copy, source)
    with os.fdopen(file_in_memory(), "wb") as copy:
        return _filled(copy, source)


class PrivateCopy:
    """Content that has no name in any folder. `path` opens it while this object lives."""

    def __init__(self, original: Path, content: BinaryIO | bytes) -> None:
        self.original = original  # for messages
        descriptor = _nameless_copy(BytesIO(content) if isinstance(content, bytes) else content)
        weakref.finalize(self, os.close, descriptor)
        self.path = Path(f"/proc/self/fd/{descriptor}")

    def load(self, loader: Callable[[Path], _Loaded]) -> _Loaded:
        """Call `loader` with `path`. A `BundleError` from it names the original."""
        try:
            return loader(self.path)
        except BundleError as error:
            raise BundleError(str(error).replace(str(self.path), str(self.original))) from error


def file_hash(path: Path) -> str:
    """SHA-256 in hexadecimal."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


def open_regular(path: Path) -> BinaryIO:
    """Open to read. A device or a pipe, which might never end, raises `OSError` without being opened."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not an ordinary file")
    if status.st_size > MAX_FILE_MB << 20:
        raise OSError(0, f"larger than the limit of {MAX_FILE_MB} MB")
    return path.open("rb")


def verified_copy(path: Path, sha256: str, remedy: str) -> PrivateCopy:
    """Raises `BundleError`, ending with `remedy`, unless the copy has that hash."""
    try:
        with open_regular(path) as file:
            copy = PrivateCopy(path, file)
    except OSError as error:
        raise BundleError(f"{path}: {error.strerror}; {remedy}") from error
    if file_hash(copy.path) != sha256:
        raise BundleError(f"{path}: damaged or replaced; {remedy}")
    return copy
