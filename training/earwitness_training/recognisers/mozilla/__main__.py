"""Move weights between checkpoints and Mozilla's format, and check that format against its own clients."""

import argparse
import sys
from pathlib import Path

from earwitness import saving, shipped
from earwitness.audio.folders import audio_files_in
from earwitness.errors import EarwitnessError
from earwitness_training.evaluation.mozilla import check
from earwitness_training.recognisers.deep_speech import checkpoint
from earwitness_training.recognisers.mozilla.preset import MozillaDeepSpeech, export_model, import_model


def _import(args: argparse.Namespace) -> bool:
    saving.require_other_file(args.checkpoint, args.model)
    imported, sizes = import_model(args.model)
    model = checkpoint.build("mozilla", **sizes)
    model.set_weights(imported.get_weights())
    checkpoint.save(args.checkpoint, model)
    return True


def _export(args: argparse.Namespace) -> bool:
    saving.require_other_file(args.model, args.checkpoint)
    model = checkpoint.load(args.checkpoint)
    if not isinstance(model, MozillaDeepSpeech):
        raise EarwitnessError(
            f"{args.checkpoint}: holds the {checkpoint.preset_of(model)} preset, "
            "and only the mozilla preset fits Mozilla's format"
        )
    saving.save(args.model, export_model(model, int8=not args.float))
    return True


def _check(args: argparse.Namespace) -> bool:
    if args.model is None:
        if args.clips:
            raise EarwitnessError("clips are for checking a model of your own: give that as well")
        return check.check_narrow_model(args.python, args.out)
    files = audio_files_in(args.clips) if args.clips else [example.path for example in shipped.examples()]
    return check.compare(args.python, args.model, files)


def main(argv: list[str] | None = None) -> int:
    """Exit 0 on success, 1 if transcripts differ, and 2 on an error."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("import", help="a .tflite file to a checkpoint of the mozilla preset")
    command.add_argument("model", type=Path)
    command.add_argument("checkpoint", type=Path)
    command.set_defaults(run=_import)
    command = commands.add_parser("export", help="a checkpoint of the mozilla preset to a .tflite file")
    command.add_argument("checkpoint", type=Path)
    command.add_argument("model", type=Path)
    command.add_argument("--float", action="store_true", help="keep the weights in float32, not int8")
    command.set_defaults(run=_export)
    command = commands.add_parser("check", help="compare our transcripts with the real clients'")
    command.add_argument("python", type=Path, help="a Python 3.9 that has deepspeech-tflite and stt")
    command.add_argument("--model", type=Path, help="a file to check; by default, train a narrow one")
    command.add_argument(
        "--clips", type=Path, help="a folder of audio for that file; by default the examples"
    )
    command.add_argument("--out", type=Path, default=Path("runs/mozilla"), help="where narrow models go")
    command.set_defaults(run=_check)
    args = parser.parse_args(argv)
    try:
        return 0 if args.run(args) else 1
    except EarwitnessError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
