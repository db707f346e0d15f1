"""Draw why a clip got its verdict. Exit status: 0 once the picture is written, whatever the verdict."""

import argparse
from pathlib import Path

from earwitness.audio.files import STDIN, read_recording
from earwitness.cli.main import printable
from earwitness.cli.options import add_channel_option, add_guard_options, guard_from
from earwitness.errors import EarwitnessError
from earwitness.explain.explanation import explain
from earwitness.runtime.litert import native_log_muted
from earwitness.saving import require_other_file, save

_FORMATS = ("png", "svg", "pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a clip, or - for standard input")
    parser.add_argument("--claim", metavar="TEXT", help="judge this text, such as another recogniser's")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="PICTURE",
        help="a .png, .svg or .pdf file (default: NAME.explain.png in the current folder)",
    )
    add_channel_option(parser)
    add_guard_options(parser)


def run(args: argparse.Namespace) -> int:
    source = Path("/dev/stdin" if args.file == STDIN else args.file)
    output = args.output or Path(f"{source.stem}.explain.png")
    if (form := output.suffix[1:].lower()) not in _FORMATS:
        raise EarwitnessError(f"{output}: a picture's name must end in .png, .svg or .pdf")
    require_other_file(output, source)
    try:
        from earwitness.explain.picture import draw
    except ModuleNotFoundError as error:
        raise EarwitnessError(f"drawing needs matplotlib ({error}); run `pip install matplotlib`") from error
    with native_log_muted():
        recording = read_recording(args.file, args.channel)
    explanation = explain(guard_from(args), recording, args.claim)
    save(output, draw(explanation, source.name, form))
    print(printable(f"{explanation.verdict.reason}: {explanation.summary}"))
    print(printable(f"Wrote {output}"))
    return 0
