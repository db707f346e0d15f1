"""Judge audio files or folders. Exit status: 0 if all are accepted, 1 if some are not, 2 after any error."""

import argparse
import dataclasses
import functools
import json
import os
from contextlib import closing, suppress
from pathlib import Path

from earwitness.audio.files import STDIN, read_recording
from earwitness.audio.folders import audio_files_in
from earwitness.cli.main import EXIT_ERROR, printable, report_error
from earwitness.cli.options import add_channel_option, add_guard_options, guard_from
from earwitness.cli.parallel import map_on_cores, usable_cores
from earwitness.errors import AudioError
from earwitness.guard import Guard
from earwitness.runtime.litert import native_log_muted
from earwitness.verdict import Verdict

EXIT_REJECTED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a clip, a folder, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON line for each file")
    parser.add_argument("--claim", metavar="TEXT", help="judge this text, such as another recogniser's")
    add_channel_option(parser)
    add_guard_options(parser)


def _files_named_by(argument: str, errors: list[AudioError]) -> list[str]:
    if argument != STDIN and os.path.isdir(argument):  # noqa: PTH112 (Path("") is the current folder)
        return [str(path) for path in audio_files_in(argument, errors.append)]
    return [argument]


def _is_pipe(argument: str) -> bool:
    with suppress(OSError):
        return argument == STDIN or Path(argument).is_fifo()
    return False


def _judge(guard: Guard, claim: str | None, channel: int | None, file: str) -> Verdict | AudioError:
    try:
        with native_log_muted():  # the MP3 decoder prints its own account of a damaged file
            recording = read_recording(file, channel)
        return guard.check(recording, claim)
    except AudioError as error:
        return error


def _line(file: str, verdict: Verdict, as_json: bool) -> str:
    if as_json:
        return json.dumps({"file": file} | dataclasses.asdict(verdict))
    heard = f'  "{verdict.transcript}"' if verdict.transcript else ""
    intent = f"  {verdict.intent} {json.dumps(verdict.slots, ensure_ascii=False)}" if verdict.intent else ""
    return printable(f"{verdict.reason:<11}  {verdict.score:.3f}  {file}{heard}{intent}")


def run(args: argparse.Namespace) -> int:
    judge = functools.partial(_judge, guard_from(args), args.claim, args.channel)
    errors: list[AudioError] = []
    files = [file for argument in args.files for file in _files_named_by(argument, errors)]
    for error in errors:
        report_error(error)
    status = EXIT_ERROR if errors else 0
    # Pipes are read here, in turn: a worker that waited on one couldn't be interrupted.
    piped = any(map(_is_pipe, files))
    with closing(map_on_cores(judge, files, 1 if piped else usable_cores())) as outcomes:
        for file, outcome in zip(files, outcomes, strict=True):
            if isinstance(outcome, AudioError):
                report_error(outcome)
                status = EXIT_ERROR
            else:
                print(_line(file, outcome, args.json), flush=True)
                status = max(status, 0 if outcome.accepted else EXIT_REJECTED)
    return status
