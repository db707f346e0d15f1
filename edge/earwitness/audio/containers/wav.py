"""Where a WAV's samples really end.

A program that writes to a pipe can't go back to fill in the length, so it states none, too little or far too
much. That must be told from a file that was cut short. libsndfile does neither.
"""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from earwitness.audio.containers import JOINED, PAST_THE_END, ambiguous
from earwitness.audio.containers.chunks import MAX_CHUNKS, NAME, SECOND_CHUNK, SLACK_BYTES, STAND_IN_BYTES
from earwitness.audio.containers.tags import APE_FRAME_BYTES, ID3V1_BYTES, id3_bytes
from earwitness.errors import AudioError

_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_MAX_CHUNK_BYTES = 1 << 24

_STAND_IN_S = 3600  # sox scales a stand-in length down when it converts a stream
_UNCOMPRESSED = {1, 3, 6, 7, 0xFFFE}  # integers, floats, A-law, µ-law and "extensible"
_MP3_INSIDE = {0x50, 0x55}

# The end of the file, another chunk, or a tag. The first byte may pad samples of odd length.
_AFTER_SAMPLES = re.compile(rb".{0,7}\Z|\0?(data|[A-Za-z_][\w ]{3}...\0|ID3[\2-\4]|TAG|APETAGEX)", re.DOTALL)
_PEEK_BYTES = 9


@dataclass(frozen=True)
class Header:
    """What a WAV states before its samples."""

    format_chunk: bytes
    frame_bytes: int  # the least that can be decoded
    bytes_per_s: int
    stated_bytes: int | None  # None for a writer's stand-in

    def around(self, samples: bytes) -> bytes:
        """A whole WAV that holds these bytes."""
        form = _CHUNK.pack(b"fmt ", len(self.format_chunk)) + self.format_chunk
        body = b"WAVE" + form + _CHUNK.pack(b"data", len(samples)) + samples
        return _CHUNK.pack(b"RIFF", len(body)) + body

    def truncated(self, present: int) -> AudioError:
        return AudioError(f"truncated: only {present} of its {self.stated_bytes} bytes of samples are there")


def _header_bytes(file: BinaryIO, count: int) -> bytes:
    if count > _MAX_CHUNK_BYTES:
        raise AudioError("its WAV header is damaged")
    if len(data := file.read(count)) < count:
        raise AudioError("truncated: it ends inside its WAV header")
    return data


def read_header(file: BinaryIO) -> Header:
    """Read from just after "RIFF....WAVE" up to the first sample."""
    form = b""
    while True:
        name, size = _CHUNK.unpack(_header_bytes(file, _CHUNK.size))
        if name == b"data":
            break
        if not name.isascii() or not name.decode().isprintable():
            raise AudioError("its WAV header is damaged")
        body = _header_bytes(file, size + size % 2)
        if name == b"fmt ":
            if form:
                raise ambiguous(SECOND_CHUNK)
            form = body
    coding, channels, rate, bytes_per_s, frame_bytes, bits = _FORMAT.unpack_from(
        form.ljust(_FORMAT.size, b"\0")
    )
    if not frame_bytes or not bytes_per_s:
        raise AudioError("its WAV header is damaged")
    if coding in _MP3_INSIDE:
        raise ambiguous("is an MP3 inside a WAV")
    if coding in _UNCOMPRESSED:
        if frame_bytes != channels * -(-bits // 8):
            raise ambiguous("states two different sizes for a sample")
        bytes_per_s = max(rate, 1) * frame_bytes
    stand_in = size >= min(STAND_IN_BYTES, _STAND_IN_S * bytes_per_s)
    return Header(form, frame_bytes, bytes_per_s, None if stand_in else size)


def _require_only_tags(following: bytes, file: BinaryIO) -> None:
    """Read what comes after the samples, which begins with `following` and matches `_AFTER_SAMPLES`."""
    tail = following + file.read(_MAX_CHUNK_BYTES)
    at = 0
    for _ in range(MAX_CHUNKS):
        at += tail.startswith(b"\0", at)
        if len(tail) - at < _CHUNK.size or (
            not NAME.match(tail, at) and not tail.startswith((b"ID3", b"TAG"), at)
        ):
            break
        name, size = _CHUNK.unpack_from(tail, at)
        if name in (b"data", b"fmt ", b"RIFF"):
            raise ambiguous(JOINED if name == b"RIFF" else SECOND_CHUNK)
        if name == b"APET":  # a header, which states the length of the rest
            at += APE_FRAME_BYTES + int.from_bytes(tail[at + 12 : at + 16], "little")
        elif name.startswith(b"TAG"):
            at += ID3V1_BYTES
        elif name.startswith(b"ID3") and name != b"ID3 ":
            at += id3_bytes(tail[at : at + 10])
        elif at + _CHUNK.size + size <= len(tail):
            at += _CHUNK.size + size
        else:
            break
    if len(tail[at:].strip(b"\0")) > SLACK_BYTES or file.read(1):
        raise ambiguous(PAST_THE_END)


def length_is_true(file: BinaryIO, header: Header) -> bool:
    """Whether a seekable file's samples end where it says. It is at its first sample, before and after."""
    if header.stated_bytes is None:
        return False
    start = file.tell()
    present = file.seek(0, os.SEEK_END) - start
    if present < header.stated_bytes:
        raise header.truncated(present)
    file.seek(start + header.stated_bytes)
    following = file.read(_PEEK_BYTES)
    if ends := _AFTER_SAMPLES.match(following) is not None:
        _require_only_tags(following, file)
    file.seek(start)
    return ends


def _sample_bytes(file: BinaryIO, header: Header, size: int) -> Iterator[bytes]:
    if header.stated_bytes is not None:
        left = header.stated_bytes
        while left:
            if not (block := file.read(min(size, left))):
                raise header.truncated(header.stated_bytes - left)
            left -= len(block)
            yield block
        if _AFTER_SAMPLES.match(following := file.read(_PEEK_BYTES)):
            _require_only_tags(following, file)
            return
        yield following
    while block := file.read(size):
        yield block


def pieces(file: BinaryIO, header: Header, seconds: float) -> Iterator[bytes]:
    """The samples up to their real end, as they arrive, each piece a WAV of its own with a true length."""
    size = min(max(header.frame_bytes, round(seconds * header.bytes_per_s)), _MAX_CHUNK_BYTES)
    waiting = b""
    for block in _sample_bytes(file, header, size):
        waiting += block
        if whole := len(waiting) - len(waiting) % header.frame_bytes:
            yield header.around(waiting[:whole])
            waiting = waiting[whole:]
