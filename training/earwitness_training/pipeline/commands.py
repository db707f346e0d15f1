"""What `train`, `detectors` and `paper` run."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from earwitness.bundle import MANIFEST, Bundle
from earwitness.errors import BundleError
from earwitness_training import backend
from earwitness_training.data.cases import load_cases
from earwitness_training.evaluation import subject
from earwitness_training.pipeline import detector_stages, recogniser_stages
from earwitness_training.pipeline.attack_stage import attack_stage
from earwitness_training.pipeline.paper_stages import paper_stages
from earwitness_training.pipeline.runner import PipelineError, Stage, run_stages, say
from earwitness_training.pipeline.settings import REAL, REHEARSAL, Scale, Settings
from earwitness_training.recognisers.deep_speech import checkpoint, replicas

_PAPER_CLIPS, _PAPER_CLIPS_ON_CPU, _ATTACK_BATCH_ON_CPU = 1200, 24, 8
_RUNS = Path("runs")


def _rehearses(args: argparse.Namespace) -> bool:
    if args.command == "train":
        return bool(args.rehearsal == "yes") if args.rehearsal else not replicas.on_gpu()
    # New detectors don't make a rehearsal's recogniser a real one.
    bundle = args.bundle or (args.run or _RUNS / args.command) / "bundle"
    return args.command == "detectors" and (bundle / MANIFEST).exists() and Bundle(bundle).manifest.rehearsal


def _scale(args: argparse.Namespace) -> Scale:
    gpu, rehearsal = replicas.on_gpu(), _rehearses(args)
    scale = REHEARSAL if rehearsal else REAL
    if not gpu and not rehearsal:
        scale = dataclasses.replace(scale, batch_s=32, attack_batch=_ATTACK_BATCH_ON_CPU)
    if args.command == "paper":
        scale = dataclasses.replace(scale, attacks_per_family=_PAPER_CLIPS if gpu else _PAPER_CLIPS_ON_CPU)
    chosen = {
        "attacks_per_family": args.attacks,
        "attack_steps": args.attack_steps,
        "batch_s": args.batch_s,
        "width": args.width,
        "synthetic_clips": args.synthetic,
        "added_synthetic_clips": args.synthetic,
    }
    return dataclasses.replace(scale, **{name: value for name, value in chosen.items() if value is not None})


def _settings(args: argparse.Namespace) -> Settings:
    scale = _scale(args)
    name = "rehearsal" if args.command == "train" and scale.rehearsal else args.command
    run = args.run or _RUNS / (name if args.preset == "edge" else f"{name}-{args.preset}")
    start = args.start or (checkpoint.shipped_path() if args.preset == "edge" else "scratch")
    return Settings(
        run=run.absolute(),
        bundle=args.bundle or run / "bundle",
        scale=scale,
        corpus=args.corpus,
        data=args.data.folders,
        transcribed=args.transcribed.folders if args.transcribed else (),
        preset=args.preset,
        start=None if start == "scratch" else Path(start),
        model=args.model,
        listener=args.listener,
        steps=args.steps,
        shard=args.shard,
    )


def _protect_inputs(settings: Settings) -> None:
    """A run that changed its own inputs would never be skipped or resumed."""
    for folder in filter(None, (settings.corpus, *settings.data)):
        if settings.run.resolve().is_relative_to(folder.resolve()):
            raise PipelineError(
                f"{settings.run}: --run is inside {folder}, which it reads; set --run elsewhere"
            )
    result = settings.run / subject.CHECKPOINT
    if settings.start and result.exists() and result.samefile(settings.start):
        raise PipelineError(f"{settings.start}: this run would replace it; set --run to another folder")


def _check_data(folders: Sequence[Path]) -> None:
    """Name a missing clip now, as the stage that reads it may be hours away."""
    if any(any((folder / part).glob("index*.csv")) for folder in folders for part in ("benign", "attacks")):
        missing = [case.path for case in load_cases(folders) if not case.path.is_file()]
        if missing:
            raise PipelineError(f"{missing[0]}: listed in its index, but not there ({len(missing)} in all)")


def _protect_bundle(settings: Settings) -> None:
    """Refuse now what would otherwise come to light only when the run ends."""
    if settings.bundle.exists() and not settings.bundle.is_dir():
        raise PipelineError(f"{settings.bundle}: --bundle must be a folder")
    if (settings.bundle / MANIFEST).exists():
        try:
            real = not Bundle(settings.bundle).manifest.rehearsal
        except BundleError as error:
            raise PipelineError(f"{error}; or set --bundle to another folder") from error
        if real and settings.scale.rehearsal:
            raise PipelineError(f"{settings.bundle}: a rehearsal won't replace a real bundle; set --bundle")


def _stages(command: str, settings: Settings) -> list[Stage]:
    _protect_inputs(settings)
    _check_data(settings.data)
    if command == "paper":
        return paper_stages(settings)
    _protect_bundle(settings)
    last = [detector_stages.detector_stage(settings), detector_stages.report_stage(settings)]
    if command == "detectors":
        return [detector_stages.existing_recogniser_stage(settings), *last]
    first = [
        recogniser_stages.corpus_stage(settings),
        recogniser_stages.recogniser_stage(settings),
        recogniser_stages.export_stage(settings),
    ]
    if settings.preset == "mozilla":
        say(f"This preset stops at export. Next: `make paper MODEL={settings.run / subject.MOZILLA_FILE}`")
        return first
    return [*first, attack_stage(settings), *last]


def run(args: argparse.Namespace) -> None:
    """Carry out checked arguments."""
    devices = replicas.available()
    say(f"Device: {backend.device_name()}" + (f", {devices.count} replicas" if devices.count > 1 else ""))
    if len(devices.local) < devices.count and args.stage not in ("corpus", "recogniser"):
        raise PipelineError("only training is spread over hosts: set --stage=recogniser, or unset TF_CONFIG")
    settings = _settings(args)
    if args.command == "train" and settings.scale.rehearsal:
        say(
            "This is a rehearsal, on a few short clips with capped steps. --rehearsal=no makes it a real run."
        )
    run_stages(_stages(args.command, settings), settings.run, args.stage, shard=bool(settings.shard))
