"""A stretch of a file, to give to libsndfile as if it were the whole."""

import io
import os
from typing import Any, BinaryIO


class Part(io.RawIOBase):
    """The bytes from `start` up to `end`, with `head` in place of the first of them."""

    def __init__(self, file: BinaryIO, start: int, end: int, head: bytes = b"") -> None:
        self._descriptor, self._start, self._head = file.fileno(), start, head
        self.size = max(0, end - start)
        self._at = 0

    def bytes_at(self, at: int, count: int) -> bytes:
        """Up to `count` bytes. The position stays as it is."""
        count = max(0, min(count, self.size - at))
        head = self._head[at : at + count]
        return head + os.pread(
            self._descriptor, count - len(head), self._start + min(at + len(head), self.size)
        )

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self.size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self.bytes_at(self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
