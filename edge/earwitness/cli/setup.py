"""Get Whisper's weights (150 MB) from the Hugging Face hub, check them, and prepare them for this device."""

import argparse
from pathlib import Path

from earwitness.cli.main import printable
from earwitness.recognisers.whisper.prepare import prepare
from earwitness.recognisers.whisper.source import REPOSITORY, SHA256, TOKENIZER, WEIGHTS, published
from earwitness.recognisers.whisper.store import prepared_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="folder",
        type=Path,
        help=f"download nothing: take {WEIGHTS} and {TOKENIZER} of {REPOSITORY} from this folder",
    )


def run(args: argparse.Namespace) -> int:
    folder = prepared_folder()
    if args.folder:  # even if there is nothing left to do, a wrong folder is worth knowing of
        for name in SHA256:
            published(name, args.folder)
    prepare(folder, args.folder)
    print(printable(f"Whisper is ready in {folder}"))
    return 0
