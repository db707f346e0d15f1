"""What a FLAC states twice. libsndfile believes the file's header, and ffmpeg believes the frames."""

import functools
import re
from collections import Counter

from earwitness.audio.containers import ambiguous
from earwitness.audio.containers.part import Part

_LENGTH, _LENGTH_BITS = slice(21, 26), 36
_MAX_METADATA_BLOCKS = 4096
_FRAME = re.compile(rb"\xff[\xf8\xf9]")
_MAX_FRAME_HEADER_BYTES = 16
_RATES = (0, 88_200, 176_400, 192_000, 8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 96_000)
_SPELT_RATES = {12: (1, 1000), 13: (2, 1), 14: (2, 10), 15: (0, 0)}  # code -> bytes, and their unit in Hz
_WINDOW_BYTES = 1 << 20
_BY_CHANCE = 2  # in one window, samples that look like a frame's header of one rate, checksum and all


def without_length(file: Part) -> tuple[bytes, int]:
    """The file's first bytes as they would be with no length stated, and that length in frames."""
    head = file.bytes_at(0, _LENGTH.stop)
    other_bits, stated = divmod(int.from_bytes(head[_LENGTH], "big"), 1 << _LENGTH_BITS)
    return head[: _LENGTH.start] + (other_bits << _LENGTH_BITS).to_bytes(5, "big"), stated


@functools.cache
def _crc_step(crc: int) -> int:
    for _ in range(8):
        crc = crc << 1 ^ (0x107 if crc & 0x80 else 0)
    return crc


def _stated_rate(header: bytes) -> int:
    """0 if it leaves the rate to the file's header, or is no frame's header."""
    header = header.ljust(_MAX_FRAME_HEADER_BYTES + 1, b"\0")
    length_code, rate_code = divmod(header[2], 16)
    number_bytes = max(1, 8 - (header[4] ^ 0xFF).bit_length())
    at = 4 + number_bytes + {6: 1, 7: 2}.get(length_code, 0)
    size, unit = _SPELT_RATES.get(rate_code, (0, 0))
    if functools.reduce(lambda crc, byte: _crc_step(crc ^ byte), header[: at + size + 1], 0):
        return 0
    return (
        _RATES[rate_code] if rate_code < len(_RATES) else unit * int.from_bytes(header[at : at + size], "big")
    )


def require_one_rate(file: Part, rate: int) -> None:
    """At another speed, what we drop as ultrasound would be heard as speech."""
    start = 4
    for _ in range(_MAX_METADATA_BLOCKS):
        kind, length = divmod(int.from_bytes(file.bytes_at(start, 4), "big"), 1 << 24)
        start += 4 + length
        if kind & 0x80:
            break
    differs = _stated_rate(file.bytes_at(start, _MAX_FRAME_HEADER_BYTES)) not in (0, rate)
    for at in range(start, file.size, _WINDOW_BYTES):
        window = file.bytes_at(at, _WINDOW_BYTES)
        # Each counts once, as a steady tone repeats its bytes.
        headers = {window[m.start() : m.start() + _MAX_FRAME_HEADER_BYTES] for m in _FRAME.finditer(window)}
        rates = Counter(map(_stated_rate, headers))
        differs |= any(count > _BY_CHANCE for stated, count in rates.items() if stated not in (0, rate))
    if differs:
        raise ambiguous("states two different sample rates")
