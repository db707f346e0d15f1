"""Guard a microphone or a stream. Accepted commands go to stdout as JSON lines, the rest to the log."""

import argparse
import os
import stat

from earwitness.audio.files import STDIN, stream_audio
from earwitness.cli.daemon_options import add_microphone_options, add_service_options, in_service
from earwitness.errors import EarwitnessError
from earwitness.service.config import Config
from earwitness.service.listen import sources
from earwitness.service.listen.daemon import Daemon


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", metavar="FILE", help="a recording of any length, or - for standard input")
    parser.add_argument(
        "--raw",
        action="store_true",
        help="the input is bare 16-bit little-endian PCM, by default 16 kHz mono",
    )
    add_microphone_options(parser)
    add_service_options(parser)


def _is_plain_file(name: str) -> bool:
    return stat.S_ISREG(os.stat(0 if name == STDIN else name).st_mode)  # noqa: PTH116


def _source(args: argparse.Namespace, config: Config, daemon: Daemon) -> sources.Source:
    def idle() -> bool:
        # A lock is only seen as a block arrives, so a short hold could fall between two batches.
        return daemon.dialogue.idle and not config.loudspeaker.lock_file

    if args.input is None:
        return sources.from_microphone(config.microphone, daemon.report_microphone, idle)
    if args.raw:
        blocks = sources.stream_raw(args.input, config.microphone)
    else:
        blocks = stream_audio(args.input, config.microphone.channel)
    if _is_plain_file(args.input):
        return sources.from_recording(blocks)
    return sources.batched(sources.from_pipe(blocks), idle)


def run(args: argparse.Namespace) -> int:
    if args.raw and args.input is None:
        raise EarwitnessError("--raw describes --input; give that too, as in `--input - --raw`")
    with in_service(args) as (config, guard):
        daemon = Daemon(guard, config)
        daemon.run(_source(args, config, daemon))
    return 0
