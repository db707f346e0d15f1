"""Compare published detectors with ours: the attacks that each misses at equal false rejections."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from earwitness import Guard
from earwitness.bundle import Bundle
from earwitness_training import options
from earwitness_training.cache import CACHE, Cache, source_of
from earwitness_training.data.cases import load_cases, with_conditions
from earwitness_training.data.folders import Data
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
from earwitness_training.evaluation.tables import Table
from earwitness_training.recognisers.deep_speech.checkpoint import checkpoint_of

_SEVERAL = options.at_least(2)


def run(
    data: Data,
    bundle: Bundle,
    *,
    genuine: Annotated[int, "genuine cases", _SEVERAL] = 1180,
    attacks: Annotated[int | None, "live attacks (default: all)", _SEVERAL] = None,
    seed: Annotated[int, "chooses the subset", options.at_least(0)] = 0,
    dropout_passes: Annotated[int, "for each clip", _SEVERAL] = 8,
    cnn_updates: Annotated[int, "in each fold", _SEVERAL] = 500,
    checkpoint: Annotated[Path | None, "the one that the bundle's recogniser was exported from"] = None,
    cache: Annotated[Path, "a folder for measurements (default: runs/cache)"] = CACHE,
) -> Iterator[Table]:
    """Published detectors and ours face the same recogniser, clips and folds."""
    guard, probe = Guard(model=bundle), Probe(checkpoint_of(bundle, checkpoint))
    baselines = [
        *distriblock.baselines(),
        *waveguard.baselines(),
        *temporal_dependency.baselines(),
        *dropout_uncertainty.baselines(probe, dropout_passes),
        *subset_scanning.baselines(probe),
        *cnn.baselines(cnn_updates),
    ]
    comparison = Comparison(
        guard.recogniser, Cache(cache, "baselines", bundle.manifest.fitted_to, source_of(__name__))
    )
    cases = comparison.choose(with_conditions(load_cases(data.folders)), genuine, attacks, seed)
    scores = comparison.scores(cases, baselines)
    theirs = [Result(each.name, each.passes, its) for each, its in zip(baselines, scores, strict=True)]
    results, tables = [*theirs, *our_results(guard, cases, cache, ["paper", "default"])], Tables(cases)
    yield from (tables.overall(results), tables.by_family(results))
