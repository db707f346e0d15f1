"""Compare published detectors with ours: the attacks that each misses at equal false rejections."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from earwitness import Guard
from earwitness.cli.main import EXIT_ERROR, report_error
from earwitness.errors import EarwitnessError
from earwitness_training.cache import CACHE, Cache
from earwitness_training.data.cases import load_cases, with_conditions
from earwitness_training.evaluation.baselines import (
    cnn,
    distriblock,
    dropout_uncertainty,
    subset_scanning,
    temporal_dependency,
    waveguard,
)
from earwitness_training.evaluation.baselines.comparison import Comparison
from earwitness_training.evaluation.baselines.ours import our_results
from earwitness_training.evaluation.baselines.probe import Probe
from earwitness_training.evaluation.baselines.tables import Result, Tables
from earwitness_training.recognisers.deep_speech import checkpoint


def _several(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError(f"must be a whole number from 2 up, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m earwitness_training.evaluation.baselines", description=__doc__
    )
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="FOLDER", help="with benign/, attacks/, noise/ or rooms/")
    add("--genuine", type=_several, default=1180, metavar="N", help="genuine cases (%(default)s)")
    add("--attacks", type=_several, metavar="N", help="live attacks (all)")
    add("--seed", type=int, default=0, metavar="N", help="chooses the subset (%(default)s)")
    add("--dropout-passes", type=_several, default=8, metavar="N", help="for each clip (%(default)s)")
    add("--cnn-updates", type=_several, default=500, metavar="N", help="in each fold (%(default)s)")
    add("--model", type=Path, metavar="FOLDER", help="a bundle (the shipped one)")
    add(
        "--checkpoint", type=Path, metavar="FILE", help="the checkpoint that its recogniser was exported from"
    )
    add("--cache", type=Path, default=CACHE, metavar="FOLDER", help="for measurements (%(default)s)")
    return parser


def _compare(args: argparse.Namespace) -> str:
    if args.model and not args.checkpoint:
        raise EarwitnessError("--model needs --checkpoint: dropout and activations come from the checkpoint")
    for folder in args.data:
        if not folder.is_dir():
            raise EarwitnessError(f"{folder}: no such folder")
    guard, probe = Guard(model=args.model), Probe(args.checkpoint or checkpoint.SHIPPED)
    baselines = [
        *distriblock.baselines(),
        *waveguard.baselines(),
        *temporal_dependency.baselines(),
        *dropout_uncertainty.baselines(probe, args.dropout_passes),
        *subset_scanning.baselines(probe),
        *cnn.baselines(args.cnn_updates),
    ]
    cache = Cache(args.cache, "baselines", guard.bundle.manifest.fitted_to)
    comparison = Comparison(guard.recogniser, cache)
    cases = comparison.choose(with_conditions(load_cases(args.data)), args.genuine, args.attacks, args.seed)
    scores = comparison.scores(cases, baselines)
    theirs = [Result(each.name, each.passes, its) for each, its in zip(baselines, scores, strict=True)]
    return Tables(cases).report([*theirs, *our_results(guard, cases, args.cache, ["paper", "default"])])


def main(argv: Sequence[str] | None = None) -> int:
    """Print the comparison as Markdown."""
    try:
        print(_compare(_parser().parse_args(argv)))
    except (EarwitnessError, OSError) as error:
        report_error(error)
        return EXIT_ERROR
    return 0


if __name__ == "__main__":
    sys.exit(main())
