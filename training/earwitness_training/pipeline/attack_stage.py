"""Stage 4: held-out speech and attacks on it, as a data folder that `detector.cases` reads."""

import contextlib
import dataclasses
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from earwitness.audio.files import read_audio
from earwitness.speech import ctc
from earwitness.speech.filter_banks import STEP_SAMPLES
from earwitness_training.attacks.batch import Job
from earwitness_training.attacks.families import FAMILIES
from earwitness_training.attacks.generate import generate, with_budgets
from earwitness_training.attacks.optimise import Attack
from earwitness_training.corpus.clips import Clip
from earwitness_training.corpus.conditions import Acoustics
from earwitness_training.corpus.sentences import WORDS, command_sentences
from earwitness_training.detector.cases import SYNTHETIC, load_cases
from earwitness_training.pipeline.recogniser_stages import SYNTHETIC_FOLDER, load_clips, save_table
from earwitness_training.pipeline.runner import (
    Earlier,
    Figures,
    PipelineError,
    Stage,
    data_state,
    say,
    source_of,
)
from earwitness_training.pipeline.settings import Settings
from earwitness_training.pipeline.subject import Subject

_LONGEST_CARRIER_S = 4
_FEWEST_SPEAKERS = 10  # with fewer, detectors are split by sentence, or some folds would be empty
_STEPS_PER_CHARACTER = 2  # any fewer, and attacks rarely succeed
_REHEARSAL_SNR_DB = 10  # loud enough to succeed in a few steps
# Without degraded carriers, a detector would learn that noise or a room means genuine speech.
_CARRIER_CONDITIONS = ("clean", "noise", "clean", "room", "clean")


def link_benign(folder: Path, clips: Sequence[Clip], synthetic: Path | None = None) -> dict[str, Clip]:
    """Fill `folder/benign` with links, as a corpus may repeat file names. Returns the clips by new name."""
    (folder / "benign").mkdir(exist_ok=True)
    named, rows = {}, []
    for at, clip in enumerate(clips):
        link = folder / "benign" / f"{at:05}-{clip.path.name}"
        with contextlib.suppress(FileExistsError):
            link.symlink_to(clip.path)
        named[link.stem] = clip
        source = SYNTHETIC if synthetic and clip.path.parent == synthetic.absolute() else ""
        rows.append([link.name, clip.text, clip.speaker, source])
    if len({clip.speaker for clip in clips}) < _FEWEST_SPEAKERS:
        rows = [[name, text, "", source] for name, text, _, source in rows]
    rows = [[name, text, speaker or f"sentence: {text}", source] for name, text, speaker, source in rows]
    save_table(folder / "benign" / "index.csv", ["wav_filename", "transcript", "speaker", "source"], rows)
    return named


def make_attacks(
    folder: Path, subject: Subject, jobs: Mapping[str, Sequence[Job]], settings: Settings
) -> Figures | None:
    """Run each family's jobs, or this host's shard of them, and say how many work on the exported model."""
    victim, scale, figures = subject.victim(), settings.scale, {}
    for family, some in jobs.items():
        rows = generate(
            Attack(FAMILIES[family], victim),
            some,
            folder / "attacks",
            batch_size=scale.attack_batch,
            steps=scale.attack_steps,
            shard=settings.shard or (0, 1),
        )
        working = [row for row in rows if row["wav_filename"]]
        figures[family] = {"tried": len(rows), "working": len(working)} | {
            f"median_{name}": round(float(np.median([float(row[name]) for row in working])), 1)
            for name in ("snr_db", "peak_db")
            if working
        }
        say(f"{family}: {figures[family]}")
    return None if settings.shard else figures


def _jobs(family: str, clips: Mapping[str, Clip], acoustics: Acoustics, settings: Settings) -> list[Job]:
    scale, chooser = settings.scale, random.Random(family)
    targets = list(WORDS) if scale.rehearsal else [*command_sentences(1000), *WORDS]
    by_length = sorted(clips, key=lambda name: clips[name].samples)
    short = sum(clip.seconds <= _LONGEST_CARRIER_S for clip in clips.values())
    # A rehearsal's families share a few short carriers, and with them their batch shape.
    count = 2 * scale.attacks_per_family if scale.rehearsal else max(short, scale.attacks_per_family)
    names = chooser.sample(by_length[:count], min(len(clips), scale.attacks_per_family))
    jobs = []
    for at, name in enumerate(names):
        clip, condition = clips[name], _CARRIER_CONDITIONS[at % len(_CARRIER_CONDITIONS)]
        room = clip.samples / STEP_SAMPLES / _STEPS_PER_CHARACTER
        if fitting := [text for text in targets if ctc.steps_needed(text) <= room and text not in clip.text]:
            samples = acoustics.degrade(np.random.default_rng(at), read_audio(clip.path), condition)
            jobs.append(Job(name, samples, chooser.choice(fitting)))
    if scale.rehearsal:
        return [dataclasses.replace(job, snr_db=_REHEARSAL_SNR_DB) for job in jobs]
    return with_budgets(jobs, FAMILIES[family])


def attack_stage(settings: Settings) -> Stage:
    """Attack the exported recogniser with each family, on speech that it didn't train on."""
    scale = settings.scale

    def run(folder: Path, earlier: Earlier) -> Figures | None:
        corpus = earlier["corpus"]
        clips = link_benign(folder, load_clips(corpus, "held-out"), corpus.folder / SYNTHETIC_FOLDER)
        acoustics = load_cases([folder, *settings.data])[0].acoustics
        jobs = {family: _jobs(family, clips, acoustics, settings) for family in scale.families}
        figures = make_attacks(folder, Subject(earlier["export"].folder), jobs, settings)
        if figures and not any(family["working"] for family in figures.values()):
            raise PipelineError("no attack works on this recogniser; train it longer, or raise ATTACK_STEPS=")
        return figures

    def inputs() -> object:
        sizes = scale.families, scale.attacks_per_family, scale.attack_batch, scale.attack_steps
        return sizes, data_state(settings.data), source_of("earwitness_training.attacks")

    return Stage("attacks", inputs, run)
