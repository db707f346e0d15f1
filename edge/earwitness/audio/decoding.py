"""Decoding with soundfile, and making sure that what it decodes is the whole recording."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import soundfile

from earwitness.arrays import Floats
from earwitness.audio.containers import PAST_THE_END, ambiguous, chunks, flac, mp3, ogg, tags, wav
from earwitness.audio.containers.part import Part
from earwitness.audio.resample import require_usable_rate
from earwitness.errors import AudioError

MAX_CHANNELS = 16
MAX_PIPED_MB = 256  # of formats other than WAV, which can't be decoded as they arrive

_FILE_BLOCK_S = 1.0
_MAX_BLOCK_SAMPLES = 1 << 18
_PIPE_BLOCK_S = 0.1
_UNKNOWN_LENGTH = 2**63 - 1

_START_BYTES = 12
_WAV = re.compile(rb"RIFF....WAVE", re.DOTALL)
_OTHER = re.compile(b"|".join([b"ID3|fLaC|OggS", mp3.START.pattern, chunks.START.pattern]))
_SIZE_MISMATCH = re.compile(r"(?:RIFX|Riff size|riff|FORM|Data Size) *: (\d+) \(should be (\d+)\)")
_MAX_FOREIGN_TAG_BYTES = 1024  # of an MP3's kind of tag, at the end of another kind of file
_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SAMPLE_BYTES |= dict.fromkeys(["PCM_S8", "PCM_U8", "ULAW", "ALAW"], 1)
_NOT_AUDIO = "not audio in WAV, FLAC, MP3 or Ogg format; `ffmpeg -i IN OUT.wav` converts others"


class Block(NamedTuple):
    """A stretch of a recording."""

    samples: Floats  # [frames, channels] on a scale of ±1
    rate: int
    stated_s: float | None = None  # where a WAV says that it ends, which may be too soon


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which fails in a FLAC of unknown length.
        return False


def _blocks(source: int | io.IOBase, held_bytes: int = 0) -> Generator[Block, None, tuple[int, int]]:
    """Decode until the samples run out. The stated length is compared afterwards, and sizes nothing.

    Returns the number of frames and their rate. `held_bytes` is how many bytes of samples the file has.
    """
    frames = 0
    try:
        # libsndfile closes a descriptor that it fails to open, so it gets its own.
        with _Sound(os.dup(source) if isinstance(source, int) else source) as sound:
            rate = sound.samplerate
            require_usable_rate(rate)
            if sound.channels > MAX_CHANNELS:
                raise AudioError(f"has {sound.channels} channels, and the limit is {MAX_CHANNELS}")
            for stated, present in _SIZE_MISMATCH.findall(sound.extra_info):
                if int(present) + 1 < int(stated) < chunks.STAND_IN_BYTES:
                    raise AudioError(f"truncated: only {present} of its {stated} bytes are there")
            sample_bytes = _SAMPLE_BYTES.get(sound.subtype, held_bytes)
            if held_bytes > sound.frames * sound.channels * sample_bytes + chunks.SLACK_BYTES:
                raise ambiguous(PAST_THE_END)
            size = min(round(_FILE_BLOCK_S * rate), _MAX_BLOCK_SAMPLES // sound.channels)
            while len(block := sound.read(size, "float32", always_2d=True)):
                frames += len(block)
                yield Block(block, rate)
            if frames < sound.frames < _UNKNOWN_LENGTH:
                raise AudioError(
                    f"truncated or damaged: only {frames} of its {sound.frames} samples are there"
                )
    except soundfile.LibsndfileError as error:
        if frames:
            raise AudioError(f"truncated or damaged after {frames / rate:.0f} s") from error
        detail = error.error_string.removeprefix("Error : ").rstrip(".")
        raise AudioError(f"truncated, damaged or in an unsupported encoding ({detail})") from error
    return frames, rate


def _wav(file: BinaryIO) -> Iterator[Block]:
    header = wav.read_header(file)
    if file.seekable() and wav.length_is_true(file, header):
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        yield from _blocks(file.fileno(), header.stated_bytes or 0)
        return
    stated_s = header.stated_bytes / header.bytes_per_s if header.stated_bytes else None
    for piece in wav.pieces(file, header, _FILE_BLOCK_S if file.seekable() else _PIPE_BLOCK_S):
        yield from (block._replace(stated_s=stated_s) for block in _blocks(io.BytesIO(piece)))


def _pour(file: Part, descriptor: int) -> None:
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        shutil.copyfileobj(file, pipe)


def _mp3(file: BinaryIO, start: int, tags_at: int, size: int) -> Iterator[Block]:
    """Decode through a pipe. Given a file, libsndfile guesses a length from its size and stops there."""
    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as thread, os.fdopen(reading, "rb"):
        pouring = thread.submit(_pour, Part(file, start, tags_at), writing)
        frames, _ = yield from _blocks(reading)
    pouring.result()
    mp3.require_all_decoded(Part(file, start, size), tags_at - start, frames)


def _flac(file: BinaryIO, start: int, tags_at: int, size: int) -> Iterator[Block]:
    """Decode with the stated length hidden, as libsndfile stops there and ffmpeg doesn't."""
    head, stated = flac.without_length(Part(file, start, tags_at))
    frames, rate = yield from _blocks(Part(file, start, tags_at, head))
    if frames < stated:
        raise AudioError(f"truncated or damaged: only {frames} of its {stated} samples are there")
    if frames > stated > 0:
        raise ambiguous(PAST_THE_END)
    if size - tags_at > _MAX_FOREIGN_TAG_BYTES:
        raise ambiguous("ends with a long tag, which is no part of FLAC")
    flac.require_one_rate(Part(file, start, tags_at), rate)


def _seekable(file: BinaryIO) -> Iterator[Block]:
    start, tags_at = tags.opening_tags_end(file), tags.closing_tags_start(file)
    size = os.fstat(file.fileno()).st_size
    content = Part(file, start, tags_at)
    head = content.bytes_at(0, _START_BYTES)
    if mp3.START.match(head):
        yield from _mp3(file, start, tags_at, size)
    elif head.startswith(b"fLaC"):
        yield from _flac(file, start, tags_at, size)
    elif head.startswith(b"OggS"):
        held_s = ogg.seconds_held(Part(file, start, size))
        frames, rate = yield from _blocks(content)
        ogg.require_all_decoded(held_s, frames / rate)
    elif chunks.START.match(head):
        # A closing tag could hide samples here, so only one too short to hold a word is left out.
        content = Part(file, start, tags_at if size - tags_at <= _MAX_FOREIGN_TAG_BYTES else size)
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        # libsndfile tries impossible seeks in some of these, which only the kernel refuses as it expects.
        yield from _blocks(
            file.fileno() if content.size == size else content, chunks.sample_bytes_held(content)
        )
    elif _WAV.match(head):
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(Part(file, start, size), copy)
            copy.seek(0)
            yield from decode(copy)
    else:
        raise AudioError(_NOT_AUDIO if head else "truncated: it ends inside its tags")


def decode(file: BinaryIO) -> Generator[Block, None, None]:
    """The blocks of an open file or pipe, whatever its name. `AudioError` if it is broken or ambiguous."""
    start = file.read(_START_BYTES)
    if not start:
        raise AudioError("empty")
    if _WAV.match(start):
        yield from _wav(file)
    elif not _OTHER.match(start):
        if len(start) < _START_BYTES and start.startswith(b"RIFF"):
            raise AudioError("truncated: it ends inside its WAV header")
        raise AudioError(_NOT_AUDIO)
    elif file.seekable():
        yield from _seekable(file)
    else:
        with tempfile.TemporaryFile() as copy:
            copy.write(start)
            while block := file.read(1 << 20):
                copy.write(block)
                if copy.tell() > MAX_PIPED_MB << 20:
                    raise AudioError(f"longer than the limit of {MAX_PIPED_MB} MB for a pipe; send WAV")
            copy.flush()
            yield from _seekable(copy)
