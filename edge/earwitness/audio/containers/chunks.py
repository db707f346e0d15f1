"""Files made of named chunks, and those that are a header and then samples.

Of two chunks of samples, or two formats, some decoders take the first, some the last, and some both.
"""

import re
import struct
from dataclasses import dataclass

from earwitness.audio.containers import JOINED, PAST_THE_END, ambiguous
from earwitness.audio.containers.part import Part
from earwitness.errors import AudioError

SECOND_CHUNK = "has a second chunk of samples, or a second format"
STAND_IN_BYTES = 0x7F00_0000  # arecord, sox, ffmpeg and GStreamer state about 2 or 4 GB when they can't know

NAME = re.compile(rb"[ -~]{4}")
MAX_CHUNKS = 4096
SLACK_BYTES = 64  # padding, or a few samples


@dataclass(frozen=True)
class _Layout:
    first_at: int
    header: struct.Struct  # a chunk's name and size
    alignment: int
    once: tuple[bytes, ...]  # the samples' chunk, and then those that describe them
    size_counts_header: bool = False


_RIFF = b"data", b"fmt ", b"ds64"
_LAYOUTS = {
    b"RF64": _Layout(12, struct.Struct("<4sI"), 2, _RIFF),
    b"RIFX": _Layout(12, struct.Struct(">4sI"), 2, _RIFF),
    b"riff": _Layout(40, struct.Struct("<4s12xQ"), 8, _RIFF, size_counts_header=True),
    b"FORM": _Layout(12, struct.Struct(">4sI"), 2, (b"SSND", b"COMM", b"BODY")),
    b"caff": _Layout(8, struct.Struct(">4sQ"), 1, (b"data", b"desc", b"pakt")),
}
START = re.compile(b"|".join([*_LAYOUTS, rb"\.snd", b"NIST"]))


def _walk(file: Part, layout: _Layout) -> int:
    at, seen, sample_bytes, samples_at = layout.first_at, set(), 0, 0
    for _ in range(MAX_CHUNKS):
        if len(head := file.bytes_at(at, layout.header.size)) < layout.header.size or not NAME.match(head):
            break
        name, size = layout.header.unpack(head)
        if name in seen or START.match(name) or name == b"RIFF":
            raise ambiguous(SECOND_CHUNK if name in seen else JOINED)
        seen |= {name} & {*layout.once}
        body_at, size = at + len(head), max(0, size - layout.size_counts_header * len(head))
        if name == layout.once[0]:
            if b"ds64" in seen and (true_size := int.from_bytes(file.bytes_at(28, 8), "little")):
                size = true_size
            sample_bytes, samples_at = min(size, file.size - body_at), body_at
        elif body_at + size > file.size:
            break
        at = body_at + size + -size % layout.alignment
    if file.size - at > SLACK_BYTES and file.bytes_at(at, 1 << 24).strip(b"\0"):
        if sample_bytes:
            raise ambiguous(PAST_THE_END)
        return file.size - samples_at  # written to a pipe, with no length
    return sample_bytes


def sample_bytes_held(file: Part) -> int:
    """How many bytes a decoder could take for samples, in a file that `START` matches."""
    head = file.bytes_at(0, 16)
    if head.startswith(b".snd"):
        return file.size - int.from_bytes(head[4:8], "big")
    if head.startswith(b"NIST"):
        if not head[8:].strip().isdigit():
            raise AudioError("truncated or damaged: its header has no length")
        return file.size - int(head[8:])
    return _walk(file, _LAYOUTS[head[:4]])
