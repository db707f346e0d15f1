"""Stages 1 to 3: the corpus, the recogniser and its export."""

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import keras

from earwitness.audio.folders import audio_files_in
from earwitness.saving import save
from earwitness_training.cache import file_state
from earwitness_training.data.clips import Clip, corpus_state, read_corpus, shuffled, split
from earwitness_training.data.folders import write_index
from earwitness_training.evaluation import subject
from earwitness_training.evaluation.accuracy import rates_table
from earwitness_training.evaluation.error_rates import error_rates
from earwitness_training.pipeline.runner import Done, Earlier, Figures, PipelineError, Stage, contents_of, say
from earwitness_training.pipeline.settings import Settings
from earwitness_training.recognisers.deep_speech import checkpoint, host, replicas, training

SYNTHETIC_FOLDER = "synthetic"

_SCORED_CLIPS = 2000
_FINE_TUNING_RATE = 2e-4


def save_clips(folder: Path, name: str, clips: Sequence[Clip]) -> None:
    """Keep a list for later stages. A file's state is there so that changed audio reruns them."""
    rows = [[str(clip.path), clip.text, clip.speaker, clip.samples, file_state(clip.path)] for clip in clips]
    save(folder / f"{name}.json", json.dumps(rows).encode())


def load_clips(stage: Done, name: str) -> list[Clip]:
    """A list that an earlier stage kept."""
    rows = json.loads((stage.folder / f"{name}.json").read_bytes())
    return [Clip(Path(path), text, speaker, samples) for path, text, speaker, samples, _ in rows]


def read_and_account(corpus: Path, folder: Path, settings: Settings) -> tuple[list[Clip], Figures]:
    """A corpus's clips. Every row that is left out goes in the stage's `unusable.csv`."""
    found = read_corpus(corpus, settings.run / "cache")
    write_index(
        folder / "unusable.csv", ["place", "cause", "detail"], map(dataclasses.astuple, found.unusable)
    )
    say(found.summary() + (f"\n  All are named in {folder / 'unusable.csv'}" if found.unusable else ""))
    hours = round(sum(clip.seconds for clip in found.clips) / 3600, 2)
    left_out = Counter(row.cause for row in found.unusable)
    return found.clips, {
        "name": corpus.resolve().name,
        "clips": len(found.clips),
        "hours": hours,
        "left_out": left_out,
    }


def corpus_stage(settings: Settings) -> Stage:
    """Read the corpus, synthesise commands, and split both."""
    scale = settings.scale
    synthetic = scale.added_synthetic_clips if settings.corpus else scale.synthetic_clips
    sizes = (synthetic, scale.held_out_share, scale.held_out_clips, scale.longest_s)

    def run(folder: Path, earlier: Earlier) -> Figures:
        parts, figures = [], Figures()
        if settings.corpus:
            clips, figures["corpus"] = read_and_account(settings.corpus, folder, settings)
            parts.append(clips)
        if synthetic:
            from earwitness_training.data.synthesis import VOICES, synthesise_corpus

            parts.append(read_corpus(synthesise_corpus(folder / SYNTHETIC_FOLDER, synthetic)).clips)
            figures["synthetic"] = {"clips": synthetic, "voices": VOICES}
        for_training, held_out = [], []
        for clips in parts:
            # A rehearsal takes the short clips, or the shortest if there are few.
            by_length = sorted(clips, key=lambda clip: clip.samples)
            count = max(sum(clip.seconds <= scale.longest_s for clip in clips), 2 * scale.held_out_clips)
            most = len(clips) if scale.rehearsal else scale.held_out_clips
            ours, theirs = split(by_length[:count], scale.held_out_share, most)
            for_training += ours
            held_out += theirs[: scale.held_out_clips]
        save_clips(folder, "training", for_training)
        save_clips(folder, "held-out", shuffled(held_out))
        return figures | {"training_clips": len(for_training), "held_out_clips": len(held_out)}

    return Stage("corpus", lambda: (settings.corpus and corpus_state(settings.corpus), sizes), run)


def recogniser_stage(settings: Settings) -> Stage:
    """Train. Weights to start from are kept unless the new ones are better on held-out speech."""
    scale, start = settings.scale, settings.start
    plan = training.Plan(
        steps=settings.steps or (scale.steps_from_checkpoint if start else scale.steps_from_scratch),
        learning_rate=_FINE_TUNING_RATE if start else training.Plan.learning_rate,
        batch_s=scale.batch_s,
        shapes=scale.shapes,
        mixed_precision=replicas.on_gpu(),
    )
    sizes = {"width": scale.width} if scale.width and not start else {}
    folders = [folder / "noise" for folder in settings.data if (folder / "noise").is_dir()]
    noises = [path for folder in folders for path in audio_files_in(folder)]

    def run(folder: Path, earlier: Earlier) -> Figures:
        clips = load_clips(earlier["corpus"], "training")
        held_out = load_clips(earlier["corpus"], "held-out")[:_SCORED_CLIPS]

        def rates(model: keras.Model) -> dict[str, float]:
            return error_rates([clip.text for clip in held_out], host.transcribe_clips(model, held_out))

        keras.utils.set_random_seed(plan.seed)
        model = checkpoint.load(start) if start else checkpoint.build(settings.preset, **sizes)
        if (preset := checkpoint.preset_of(model)) != settings.preset:
            raise PipelineError(f"{start} holds the preset {preset}; set --preset={preset}")
        if not start:
            training.fit_standardisation(model, clips)
        before, state = rates(model) if start else None, folder / ".state.npz"
        outcome = training.train(model, clips, plan, noises=noises, resume=state)
        after = rates(model)
        improved = after["cer"] < (before["cer"] if before else math.inf)
        checkpoint.save(folder / "trained.npz", model)
        checkpoint.save(
            folder / subject.CHECKPOINT, model if improved or not start else checkpoint.load(start)
        )
        say(f"Held-out CER {after['cer']:.1%}" + (f", from {before['cer']:.1%}" if before else ""))
        if not improved:
            say("That is no better, so the starting weights go on to the next stage")
        return {
            "preset": preset,
            "started_from": start.name if start else "scratch",
            **dataclasses.asdict(outcome),
            "held_out": {"before": before, "after": after},
            "weights": "trained" if improved else "kept",
        }

    def inputs() -> object:
        weights = contents_of([start]) if start else sizes
        return settings.preset, plan, weights, list(map(file_state, noises))

    return Stage("recogniser", inputs, run)


def export_stage(settings: Settings) -> Stage:
    """Quantise and export, and measure what that costs."""

    def run(folder: Path, earlier: Earlier) -> Figures:
        exported = subject.export(earlier["recogniser"].folder / subject.CHECKPOINT, folder)
        clips = load_clips(earlier["corpus"], "held-out")[:_SCORED_CLIPS]
        say(rates_table(rates := exported.error_rates(clips)))
        return {"clips": len(clips), **rates}

    def publish(done: Done) -> None:
        for name in (subject.CHECKPOINT, subject.MOZILLA_FILE):
            if (done.folder / name).exists():
                save(settings.run / name, (done.folder / name).read_bytes())

    return Stage("export", lambda: None, run, publish)
