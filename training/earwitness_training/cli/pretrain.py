"""`earwitness-lab pretrain`, which needs neither TensorFlow nor LiteRT under KERAS_BACKEND=jax."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import keras

from earwitness.audio.folders import audio_files_in
from earwitness_training import backend
from earwitness_training.data.clips import Clip, read_corpus
from earwitness_training.evaluation.error_rates import error_rates
from earwitness_training.recognisers.deep_speech import checkpoint, host, replicas, training


def _clips(corpus: Path) -> list[Clip]:
    found = read_corpus(corpus)
    print(f"{corpus}: {found.summary()}", file=sys.stderr)
    return found.clips


def pretrain(
    corpus: Annotated[Path, "a folder or table to train on"],
    held_out: Annotated[list[Path], "folders or tables to measure on"],
    *,
    seconds: Annotated[float, "of training, not counting compilation"],
    preset: Annotated[Literal["edge", "paper", "mozilla"], "the network"] = "edge",
    noise: Annotated[Path | None, "a folder of background noise"] = None,
    batch_s: Annotated[float | None, "seconds of audio a step (default: 640 on a GPU, 16 on a CPU)"] = None,
    shapes: Annotated[int, "of batches; each costs a compilation"] = 3,
    float32: Annotated[bool, "no mixed precision on a GPU"] = False,
    save: Annotated[Path | None, "the checkpoint to write, for `make train START=`"] = None,
) -> None:
    """Train a network from scratch for a given time, and print its throughput and error rates as JSON."""
    devices, gpu = replicas.available(), replicas.on_gpu()
    clips, tests = _clips(corpus), {str(path): _clips(path) for path in held_out}
    keras.utils.set_random_seed(0)
    training.fit_standardisation(model := checkpoint.build(preset), clips)
    batch_s, mixed = batch_s or (640 if gpu else 16), gpu and not float32
    plan = training.Plan(10**9, seconds, batch_s=batch_s, shapes=shapes, mixed_precision=mixed)
    outcome = training.train(
        model, clips, plan, noises=audio_files_in(noise) if noise else (), devices=devices
    )
    if save:
        checkpoint.save(save, model)
    everything = [clip for some in tests.values() for clip in some]
    heard = dict(zip(everything, host.transcribe_clips(model, everything, batch_s), strict=True))
    rates = {
        name: {"clips": len(some), **error_rates([c.text for c in some], [heard[c] for c in some])}
        for name, some in (tests | {"all": everything}).items()
    }
    hours = round(sum(clip.seconds for clip in clips) / 3600, 2)
    setting = {"device": backend.device_name(), "mixed_precision": mixed, "corpus_hours": hours}
    print(json.dumps(setting | dataclasses.asdict(outcome) | {"held_out": rates}))
