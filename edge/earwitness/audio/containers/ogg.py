"""Walking an Ogg file's pages.

libsndfile plays the first stream only, and stops without a word at a cut or at the stated length.
"""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from earwitness.audio.containers import JOINED, PAST_THE_END, ambiguous
from earwitness.audio.containers.part import Part
from earwitness.errors import AudioError

_PAGE = struct.Struct("<4sxB8xI4xIB")
_CHECKSUM = slice(22, 26)
_FIRST, _LAST = 2, 4
_FULL_SEGMENT = 255
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_NOT_AUDIO = (b"fishead\0", b"\x80theora")  # an index, and cover art
_MAX_PACKET_BYTES = 1 << 20  # more is a comment with a picture, which isn't needed
_MAX_TAIL_BYTES = 1 << 24
_OPUS_FRAME_MS = (10, 20, 40, 60) * 3 + (10, 20) * 2 + (2.5, 5, 10, 20) * 4
_TRIMMED_S = 0.15  # an encoder's delay and padding, which decoders drop


class _Page(NamedTuple):
    flags: int
    stream: int
    segments: bytes  # their lengths
    body: bytes


def _checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits the other way round, and without its inversions."""
    mirrored = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
    return int(f"{mirrored:032b}"[::-1], 2)


def _pages(file: Part) -> Iterator[_Page]:
    at = 0
    while len(head := file.bytes_at(at, _PAGE.size + 255)) >= _PAGE.size and head.startswith(b"OggS"):
        _, flags, stream, checksum, count = _PAGE.unpack_from(head)
        segments = head[_PAGE.size :][:count]
        page = bytearray(file.bytes_at(at, _PAGE.size + count + sum(segments)))
        page[_CHECKSUM] = bytes(4)
        if _checksum(bytes(page)) != checksum:
            raise AudioError("truncated or damaged: an Ogg page fails its checksum")
        yield _Page(flags, stream, segments, bytes(page[_PAGE.size + count :]))
        at += len(page)
    if file.size - at > _MAX_TAIL_BYTES or b"OggS" in file.bytes_at(at, _MAX_TAIL_BYTES)[1:]:
        raise ambiguous("has other data between its Ogg pages")


def _packets(file: Part) -> Iterator[bytes]:
    """Those of the one audio stream."""
    audio, others, ended, packet = None, set(), False, b""
    for page in _pages(file):
        if page.flags & _FIRST and page.stream != audio and page.body.startswith(_NOT_AUDIO):
            others.add(page.stream)
            continue
        if page.flags & _FIRST and (audio is not None or page.stream in others):
            raise ambiguous(JOINED if ended else "holds several audio streams")
        if page.stream in others:
            continue
        if ended or audio not in (None, page.stream):
            raise ambiguous(PAST_THE_END if ended else "holds several audio streams")
        audio, ended, at = page.stream, bool(page.flags & _LAST), 0
        for size in page.segments:
            if len(packet) < _MAX_PACKET_BYTES:
                packet += page.body[at : at + size]
            at += size
            if size < _FULL_SEGMENT:
                yield packet
                packet = b""
    if not ended:
        raise AudioError("truncated or damaged: its last Ogg page is missing")


def _opus_seconds(packet: bytes) -> float:
    frames = packet[1] & 63 if packet[0] & 3 == 3 else (1, 2, 2)[packet[0] & 3]
    return frames * _OPUS_FRAME_MS[packet[0] >> 3] / 1000


def _vorbis_timer(identity: bytes, setup: bytes) -> Callable[[bytes], float]:
    """A packet names a mode, which is of long or short blocks. The modes are the setup's last fields."""
    bits = f"{int.from_bytes(setup[-400:], 'little'):b}"[1:]  # backwards, from before the closing 1
    long_blocks: list[int] = []
    count = 0
    # Each mode, backwards, is 8 bits of mapping, 32 zeros and its flag. Before them stands their number.
    while len(bits) >= 47 and "1" not in bits[8:40]:
        long_blocks.append(int(bits[40]))
        bits = bits[41:]
        count = len(long_blocks) if int(bits[:6], 2) + 1 == len(long_blocks) else count
    rate = int.from_bytes(identity[12:16], "little")
    seconds = [2 ** (identity[28] >> 4 * long & 15) / 2 / rate for long in reversed(long_blocks[:count])]
    mask = (1 << (count - 1).bit_length()) - 1
    return lambda packet: seconds[packet[0] >> 1 & mask]


def seconds_held(file: Part) -> float:
    """How long a whole Ogg file with one audio stream plays, by its packets rather than by what it states."""
    packets = _packets(file)
    with suppress(LookupError, ZeroDivisionError, StopIteration):
        identity, _ = next(packets), next(packets)
        if identity.startswith(b"OpusHead"):
            return sum(_opus_seconds(packet) for packet in packets if packet)
        if identity.startswith(b"\1vorbis"):
            return sum(map(_vorbis_timer(identity, next(packets)), filter(None, packets)))
    raise AudioError(
        "damaged, or an Ogg file of neither Vorbis nor Opus; `ffmpeg -i IN OUT.wav` converts others"
    )


def require_all_decoded(held_s: float, decoded_s: float) -> None:
    """Refuse a file whose stated start or end hides some of its packets."""
    if held_s > decoded_s + _TRIMMED_S:
        raise ambiguous(f"{PAST_THE_END}, or before its stated start")
