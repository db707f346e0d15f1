"""Decoding with soundfile, and making sure that what it decodes is the whole recording."""

import io
import os
import re
import shutil
import struct
import tempfile
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

import soundfile

from earwitness.arrays import Floats
from earwitness.audio import wav
from earwitness.audio.resample import require_usable_rate
from earwitness.errors import AudioError

MAX_CHANNELS = 16
MAX_PIPED_MB = 256  # of formats other than WAV, which can't be decoded as they arrive

Block = tuple[Floats, int]  # [frames, channels] on a scale of ±1, and the sample rate

_FILE_BLOCK_S = 1.0
_PIPE_BLOCK_S = 0.1
_UNKNOWN_LENGTH = 2**63 - 1

_START_BYTES = 12
_WAV = re.compile(rb"RIFF....WAVE", re.DOTALL)
_MP3 = re.compile(rb"ID3|\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")
_OTHER = re.compile(rb"fLaC|OggS|RF64|RIFX|riff|FORM|\.snd|caff|NIST")
_SIZE_MISMATCH = re.compile(r"(?:RIFX|Riff size|riff|FORM|Data Size) *: (\d+) \(should be (\d+)\)")
_OGG_PAGE = struct.Struct("<4sxB20xB")
_OGG_FIRST_PAGE, _OGG_LAST_PAGE = 2, 4
_MP3_CLOSING_TAGS = re.compile(rb"\A(APETAGEX|LYRICSBEGIN).*|TAG.{125}\Z", re.DOTALL)
_MAX_MP3_FRAME_BYTES = 1441

_JOINED = "holds several recordings joined end to end; convert it to one, as with `ffmpeg -i IN OUT.wav`"


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which fails in a FLAC of unknown length.
        return False


def _blocks(source: int | BinaryIO) -> Iterator[Block]:
    """Decode until the samples run out. The stated length is compared afterwards, and sizes nothing."""
    frames = 0
    try:
        # libsndfile closes a descriptor that it fails to open, so it gets its own.
        with _Sound(os.dup(source) if isinstance(source, int) else source) as sound:
            rate = sound.samplerate
            require_usable_rate(rate)
            if sound.channels > MAX_CHANNELS:
                raise AudioError(f"has {sound.channels} channels, and the limit is {MAX_CHANNELS}")
            for stated, present in _SIZE_MISMATCH.findall(sound.extra_info):
                if int(present) + 1 < int(stated) < wav.STAND_IN_BYTES:
                    raise AudioError(f"truncated: only {present} of its {stated} bytes are there")
            while len(block := sound.read(round(_FILE_BLOCK_S * rate), "float32", always_2d=True)):
                frames += len(block)
                yield block, rate
            if frames < sound.frames < _UNKNOWN_LENGTH:
                raise AudioError(
                    f"truncated or damaged: only {frames} of its {sound.frames} samples are there"
                )
    except soundfile.LibsndfileError as error:
        if frames:
            raise AudioError(f"truncated or damaged after {frames / rate:.0f} s") from error
        detail = error.error_string.removeprefix("Error : ").rstrip(".")
        raise AudioError(f"truncated, damaged or in an unsupported encoding ({detail})") from error


def _from_start(file: BinaryIO) -> Iterator[Block]:
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    return _blocks(file.fileno())


def _wav(file: BinaryIO) -> Iterator[Block]:
    header = wav.read_header(file)
    if file.seekable() and wav.length_is_true(file, header):
        yield from _from_start(file)
        return
    for piece in wav.pieces(file, header, _FILE_BLOCK_S if file.seekable() else _PIPE_BLOCK_S):
        yield from _blocks(io.BytesIO(piece))


def _skip_id3(file: BinaryIO) -> bytes:
    """Move past any ID3v2 tags and their padding, and peek at what follows."""
    while len(tag := file.read(10)) == 10 and tag.startswith(b"ID3"):
        file.seek(sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:]))), os.SEEK_CUR)
    following = (tag + file.read(1 << 16)).lstrip(b"\0")
    file.seek(-len(following), os.SEEK_CUR)
    return following[:_START_BYTES]


def _pour(file: BinaryIO, descriptor: int) -> None:
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        shutil.copyfileobj(file, pipe)


def _mp3(file: BinaryIO) -> Iterator[Block]:
    """Decode through a pipe. Given a file, libsndfile guesses a length from its size and stops there."""
    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as thread, os.fdopen(reading, "rb") as pipe:
        pouring = thread.submit(_pour, file, writing)
        yield from _blocks(reading)
        undecoded = pipe.read(1 << 20)
    pouring.result()
    if len(_MP3_CLOSING_TAGS.sub(b"", undecoded).strip(b"\0")) > _MAX_MP3_FRAME_BYTES:
        raise AudioError(_JOINED)


def _require_one_whole_ogg(file: BinaryIO) -> None:
    """libsndfile stops without a word at a cut, and at the end of the first of several recordings."""
    size, at, flags = os.fstat(file.fileno()).st_size, 0, 0
    while len(page := os.pread(file.fileno(), _OGG_PAGE.size + 255, at)) >= _OGG_PAGE.size:
        if not page.startswith(b"OggS"):
            break
        ended = flags & _OGG_LAST_PAGE
        _, flags, segments = _OGG_PAGE.unpack_from(page)
        if ended and flags & _OGG_FIRST_PAGE:
            raise AudioError(_JOINED)
        at += _OGG_PAGE.size + segments + sum(page[_OGG_PAGE.size :][:segments])
    if at > size or not flags & _OGG_LAST_PAGE:
        raise AudioError("truncated or damaged: its last Ogg page is missing")


def _seekable(file: BinaryIO) -> Iterator[Block]:
    file.seek(0)
    start = _skip_id3(file)
    if _MP3.match(start):
        yield from _mp3(file)
        return
    yield from _from_start(file)
    if start.startswith(b"OggS"):
        _require_one_whole_ogg(file)


def decode(file: BinaryIO) -> Generator[Block, None, None]:
    """The blocks of an open file or pipe, whatever its name. Raises `AudioError` if any are missing."""
    start = file.read(_START_BYTES)
    if not start:
        raise AudioError("empty")
    if _WAV.match(start):
        yield from _wav(file)
    elif not _MP3.match(start) and not _OTHER.match(start):
        if len(start) < _START_BYTES and start.startswith(b"RIFF"):
            raise AudioError("truncated: it ends inside its WAV header")
        raise AudioError("not audio in WAV, FLAC, MP3 or Ogg format; `ffmpeg -i IN OUT.wav` converts others")
    elif file.seekable():
        yield from _seekable(file)
    else:
        with tempfile.TemporaryFile() as copy:
            copy.write(start)
            while block := file.read(1 << 20):
                copy.write(block)
                if copy.tell() > MAX_PIPED_MB << 20:
                    raise AudioError(f"longer than the limit of {MAX_PIPED_MB} MB for a pipe; send WAV")
            yield from _seekable(copy)
