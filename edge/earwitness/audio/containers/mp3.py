"""Counting MPEG audio frames as ffmpeg finds them: anywhere, even inside a tag or after the stated end."""

import re
from collections import Counter

from earwitness.audio.containers import JOINED, PAST_THE_END, ambiguous
from earwitness.audio.containers.part import Part

START = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")

_HEADER = re.compile(START.pattern + rb"[\x10-\xef]")
_RATES = (44_100, 48_000, 32_000, 0)
_KILOBITS = {  # by whether it is MPEG-1, and layer
    (True, 1): range(0, 480, 32),
    (True, 2): (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_WINDOW_BYTES = 1 << 18
_UNPLAYED_FRAMES = 5  # the frame that states the length, and the encoder's delay and padding
_CHANCE_SHARE = 0.2  # a picture's bytes look like a frame now and then, but of all kinds alike
_MAX_JUNK_BYTES = 4096

Kind = tuple[int, int]  # sample rate, and samples in a frame


def _frame(header: bytes) -> tuple[Kind, int] | None:
    """A frame's kind and its length in bytes."""
    version, layer = header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3)
    if not (rate := _RATES[header[2] >> 2 & 3] >> {3: 0, 2: 1, 0: 2}[version]):
        return None
    samples, slot = (384, 4) if layer == 1 else (576 if layer == 3 and version != 3 else 1152, 1)
    slots = samples * 125 * _KILOBITS[version == 3, layer][header[2] >> 4] // (rate * slot)
    return (rate, samples), (slots + (header[2] >> 1 & 1)) * slot


def require_all_decoded(audio_and_tags: Part, tags_at: int, decoded_samples: int) -> None:
    """Refuse an MP3 that holds more than was decoded. Its closing tags begin at `tags_at`."""
    frames, in_tags, junk, at = Counter[Kind](), Counter[Kind](), 0, 0
    while len(window := audio_and_tags.bytes_at(at, _WINDOW_BYTES)) > 2:
        done = 0
        while found := _HEADER.search(window, done):
            junk += _junk(window[done : found.start()], tags_at - at - done)
            frame = _frame(found[0])
            done = found.start() + (frame[1] if frame else 1)
            if frame:
                (frames if at + found.start() < tags_at else in_tags)[frame[0]] += 1
        junk += _junk(window[done:-2], tags_at - at - done)
        at += max(done, len(window) - 2)
    if not frames:
        raise ambiguous("has a free bit rate")
    (_, samples), _ = frames.most_common(1)[0]
    if frames.total() > decoded_samples / samples + _UNPLAYED_FRAMES:
        raise ambiguous(f"{JOINED}, or {PAST_THE_END}")
    if max(in_tags.values(), default=0) > _UNPLAYED_FRAMES + _CHANCE_SHARE * in_tags.total():
        raise ambiguous("has audio inside a tag")
    if junk > _MAX_JUNK_BYTES:
        raise ambiguous("has data that is neither MP3 audio nor a tag")


def _junk(skipped: bytes, before_tags: int) -> int:
    return len(skipped[: max(0, before_tags)].strip(b"\0"))
