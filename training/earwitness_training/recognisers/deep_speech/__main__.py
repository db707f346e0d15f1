"""Train a preset from scratch for a given time, and print its throughput and error rates as JSON.

This needs neither TensorFlow nor LiteRT under KERAS_BACKEND=jax. Continue with `make train START=`.
"""

import argparse
import dataclasses
import json
import sys
from pathlib import Path

import keras

from earwitness.audio.folders import audio_files_in
from earwitness.errors import EarwitnessError
from earwitness_training import backend
from earwitness_training.data.clips import Clip, read_corpus
from earwitness_training.evaluation.error_rates import error_rates
from earwitness_training.recognisers.deep_speech import checkpoint, host, replicas, training


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m earwitness_training.recognisers.deep_speech", description=__doc__
    )
    parser.add_argument("corpus", type=Path, help="folder or table to train on")
    parser.add_argument("held_out", type=Path, nargs="+", help="folders or tables to measure on")
    parser.add_argument("--seconds", type=float, required=True, help="of training, not counting compilation")
    parser.add_argument("--preset", choices=checkpoint.PRESETS, default="edge")
    parser.add_argument("--noise", type=Path, help="folder of background noise")
    parser.add_argument("--batch-s", type=float, help="seconds of audio a step (640 on a GPU, 16 on a CPU)")
    parser.add_argument("--shapes", type=int, default=3, help="batch shapes; each costs a compilation")
    parser.add_argument("--float32", action="store_true", help="no mixed precision on a GPU")
    parser.add_argument("--save", type=Path, help="checkpoint to write")
    return parser.parse_args()


def _clips(corpus: Path) -> list[Clip]:
    found = read_corpus(corpus)
    print(f"{corpus}: {found.summary()}", file=sys.stderr)
    return found.clips


def _run(args: argparse.Namespace) -> None:
    devices, gpu = replicas.available(), replicas.on_gpu()
    print(backend.device_name(), file=sys.stderr)
    clips, held_out = _clips(args.corpus), {str(path): _clips(path) for path in args.held_out}
    keras.utils.set_random_seed(0)
    model = checkpoint.build(args.preset)
    training.fit_standardisation(model, clips)
    plan = training.Plan(
        steps=10**9,
        seconds=args.seconds,
        batch_s=args.batch_s or (640 if gpu else 16),
        shapes=args.shapes,
        mixed_precision=gpu and not args.float32,
    )
    noises = audio_files_in(args.noise) if args.noise else ()
    outcome = training.train(model, clips, plan, noises=noises, devices=devices)
    figures = {
        "device": backend.device_name(),
        "mixed_precision": plan.mixed_precision,
        "corpus_hours": round(sum(clip.seconds for clip in clips) / 3600, 2),
        **dataclasses.asdict(outcome),
    }
    print(figures, file=sys.stderr, flush=True)
    if args.save:
        checkpoint.save(args.save, model)
    everything = [clip for some in held_out.values() for clip in some]
    heard = dict(zip(everything, host.transcribe_clips(model, everything, plan.batch_s), strict=True))
    rates = {
        name: {
            "clips": len(some),
            **error_rates([clip.text for clip in some], [heard[clip] for clip in some]),
        }
        for name, some in (held_out | {"all": everything}).items()
    }
    print(json.dumps(figures | {"held_out": rates}))


if __name__ == "__main__":
    try:
        _run(_arguments())
    except EarwitnessError as error:
        sys.exit(f"error: {error}")
