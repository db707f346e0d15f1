"""Write a clip after the paper's spectral subtraction, as 16 kHz mono. Its first 0.1 s is taken as noise."""

import argparse
import io
import sys
from pathlib import Path

import soundfile

from earwitness.audio.files import STDIN, read_audio
from earwitness.audio.pcm import to_int16
from earwitness.audio.samples import RATE
from earwitness.detection.paper.denoise import denoise
from earwitness.errors import EarwitnessError
from earwitness.runtime.litert import native_log_muted
from earwitness.saving import require_other_file, save

_FORMATS = {"": "WAV", ".wav": "WAV", ".flac": "FLAC", ".mp3": "MP3", ".ogg": "OGG"}
_STDOUT = "-"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="a clip, or - for standard input")
    parser.add_argument("output", metavar="OUT", help="a .wav, .flac, .mp3 or .ogg file, or - for piped WAV")


def run(args: argparse.Namespace) -> int:
    output = Path(args.output)
    if (form := _FORMATS.get(output.suffix.lower())) is None:
        raise EarwitnessError(f"{output}: can't write {output.suffix}; use .wav, .flac, .mp3 or .ogg")
    if args.output == _STDOUT and sys.stdout.isatty():
        raise EarwitnessError("standard output is a terminal; pipe it, or name an output file")
    require_other_file(output, "/dev/stdin" if args.input == STDIN else args.input)
    with native_log_muted():
        samples = read_audio(args.input)
    cleaned = to_int16(denoise(samples))
    encoded = io.BytesIO()
    soundfile.write(encoded, cleaned, RATE, format=form)
    if args.output == _STDOUT:
        sys.stdout.buffer.write(encoded.getvalue())
    else:
        save(output, encoded.getvalue())
    return 0
