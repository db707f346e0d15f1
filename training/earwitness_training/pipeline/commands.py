"""What each make target runs."""

import argparse
import dataclasses
import tempfile
from pathlib import Path

from earwitness.bundle import MANIFEST, Bundle
from earwitness.errors import BundleError
from earwitness_training import backend
from earwitness_training.corpus.clips import read_corpus
from earwitness_training.deep_speech import checkpoint, replicas
from earwitness_training.pipeline import detector_stages, recogniser_stages, subject
from earwitness_training.pipeline.attack_stage import attack_stage
from earwitness_training.pipeline.paper_stages import paper_stages
from earwitness_training.pipeline.runner import PipelineError, Stage, run_stages, say
from earwitness_training.pipeline.settings import REAL, REHEARSAL, Scale, Settings

_PAPER_CLIPS, _PAPER_CLIPS_ON_CPU, _ATTACK_BATCH_ON_CPU = 1200, 24, 8


def _rehearses(args: argparse.Namespace) -> bool:
    if args.rehearsal:
        return bool(args.rehearsal == "yes")
    if args.command == "detectors" and args.bundle and (args.bundle / MANIFEST).exists():
        return Bundle(args.bundle).manifest.rehearsal  # new detectors don't make its recogniser a real one
    return args.command == "train" and not replicas.on_gpu()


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
        "synthetic_clips": args.synthetic,
        "added_synthetic_clips": args.synthetic,
    }
    return dataclasses.replace(scale, **{name: value for name, value in chosen.items() if value is not None})


def _settings(args: argparse.Namespace) -> Settings:
    scale = _scale(args)
    run = args.run or Path("runs", "rehearsal" if scale.rehearsal else args.command)
    start = args.start or (checkpoint.SHIPPED if args.preset == "edge" else "scratch")
    return Settings(
        run=run.absolute(),
        bundle=args.bundle or run / "bundle",
        scale=scale,
        corpus=args.corpus,
        data=args.data,
        preset=args.preset,
        start=None if start == "scratch" else Path(start),
        model=args.model,
        listener=args.listener,
        steps=args.steps,
        shard=args.shard,
    )


def _protect_bundle(settings: Settings) -> None:
    """Refuse now what would otherwise come to light only when the run ends."""
    if settings.bundle.exists() and not settings.bundle.is_dir():
        raise PipelineError(f"{settings.bundle}: BUNDLE must be a folder")
    if (settings.bundle / MANIFEST).exists():
        try:
            real = not Bundle(settings.bundle).manifest.rehearsal
        except BundleError as error:
            raise PipelineError(f"{error}; or set BUNDLE= to another folder") from error
        if real and settings.scale.rehearsal:
            raise PipelineError(f"{settings.bundle}: a rehearsal won't replace a real bundle; set BUNDLE=")


def _stages(command: str, settings: Settings) -> list[Stage]:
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


def _print_error_rates(args: argparse.Namespace) -> None:
    corpus = read_corpus(args.corpus)
    say(corpus.summary())
    with tempfile.TemporaryDirectory() as folder:
        rates = subject.export(args.model, Path(folder)).error_rates(corpus.clips)
    say(recogniser_stages.rates_table(rates))


def run(args: argparse.Namespace) -> None:
    """Carry out checked arguments."""
    devices = replicas.available()
    say(f"Device: {backend.device_name()}" + (f", {devices.count} replicas" if devices.count > 1 else ""))
    if len(devices.local) < devices.count and args.stage not in ("corpus", "recogniser"):
        raise PipelineError("only training is spread over hosts: set STAGE=recogniser, or unset TF_CONFIG")
    if args.command == "error-rates":
        _print_error_rates(args)
        return
    settings = _settings(args)
    if settings.scale.rehearsal:
        say("This is a rehearsal, on a few short clips with capped steps. REHEARSAL=no makes it a real run.")
    run_stages(_stages(args.command, settings), settings.run, args.stage, shard=bool(settings.shard))
