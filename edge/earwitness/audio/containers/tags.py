"""The ID3, APE and Lyrics3 tags that taggers put around any kind of audio file."""

import os
import re
from typing import BinaryIO

from earwitness.errors import AudioError

_ID3_HEADER = re.compile(rb"ID3[^\xff]{2}(.)([\0-\x7f]{4})", re.DOTALL)
_ID3_HEADER_BYTES = 10
_ID3_HAS_FOOTER = 0x10
ID3V1_BYTES = 128
APE_FRAME_BYTES = 32  # its header, and its footer
_APE_HAS_HEADER = 0x80
_MAX_PADDING_BYTES = 1 << 16
_MAX_CLOSING_TAGS = 4


def _seven_bit_number(digits: bytes) -> int:
    return sum(byte << 7 * place for place, byte in enumerate(reversed(digits)))


def id3_bytes(start: bytes) -> int:
    """The whole length of the ID3v2 tag that begins with these bytes."""
    if not (header := _ID3_HEADER.match(start)):
        raise AudioError("truncated or damaged: its ID3 tag has no valid length")
    return _ID3_HEADER_BYTES * (2 if header[1][0] & _ID3_HAS_FOOTER else 1) + _seven_bit_number(header[2])


def opening_tags_end(file: BinaryIO) -> int:
    """Where a seekable file's leading tags and their padding end."""
    at = 0
    while (following := os.pread(file.fileno(), _MAX_PADDING_BYTES, at)).startswith(b"ID3"):
        at += id3_bytes(following)
    return at + len(following) - len(following.lstrip(b"\0"))


def _last_tag_bytes(tail: bytes) -> int:
    if (footer := tail[-APE_FRAME_BYTES:]).startswith(b"APETAGEX") and len(footer) == APE_FRAME_BYTES:
        header_bytes = APE_FRAME_BYTES if footer[23] & _APE_HAS_HEADER else 0
        return int.from_bytes(footer[12:16], "little") + header_bytes
    if tail[-_ID3_HEADER_BYTES:].startswith(b"3DI"):
        return 2 * _ID3_HEADER_BYTES + _seven_bit_number(tail[-4:])
    if lyrics := re.search(rb"(\d{6})LYRICS200\Z", tail):
        return int(lyrics[1]) + len(lyrics[0])
    return ID3V1_BYTES if tail.startswith(b"TAG") else 0


def closing_tags_start(file: BinaryIO) -> int:
    """Where a seekable file's closing tags begin, or else its size."""
    end = os.fstat(file.fileno()).st_size
    for _ in range(_MAX_CLOSING_TAGS):
        if end > ID3V1_BYTES:
            end -= _last_tag_bytes(os.pread(file.fileno(), ID3V1_BYTES, end - ID3V1_BYTES))
    return max(end, 0)
