"""Stage 4: held-out speech and attacks on it, as a data folder that `detector.cases` reads."""

import contextlib
import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from earwitness_training.attacks.batch import Job
from earwitness_training.attacks.families import FAMILIES
from earwitness_training.attacks.generate import generate, with_budgets
from earwitness_training.attacks.jobs import plan_jobs
from earwitness_training.attacks.optimise import Attack
from earwitness_training.cache import source_of
from earwitness_training.data.cases import SYNTHETIC, Case, load_cases
from earwitness_training.data.clips import Clip
from earwitness_training.data.folders import write_index
from earwitness_training.data.sentences import WORDS, command_sentences
from earwitness_training.data.splits import stable_hash
from earwitness_training.evaluation.subject import Subject
from earwitness_training.pipeline.recogniser_stages import SYNTHETIC_FOLDER, load_clips
from earwitness_training.pipeline.runner import (
    Earlier,
    Figures,
    PipelineError,
    Stage,
    data_state,
    say,
)
from earwitness_training.pipeline.settings import Scale, Settings

ATTACK_CODE = (generate.__module__, plan_jobs.__module__)

_FEWEST_SPEAKERS = 10  # with fewer, detectors are split by sentence, or some folds would be empty
_REHEARSAL_SNR_DB = 10  # loud enough to succeed in a few steps


def link_benign(folder: Path, clips: Sequence[Clip], synthetic: Path | None = None) -> dict[str, Clip]:
    """Fill `folder/benign` with links, as a corpus may repeat file names. Returns the clips by new name."""
    (folder / "benign").mkdir(exist_ok=True)
    named, rows, enough = {}, [], len({clip.speaker for clip in clips}) >= _FEWEST_SPEAKERS
    for at, clip in enumerate(clips):
        link = folder / "benign" / f"{at:05}-{clip.path.name}"
        with contextlib.suppress(FileExistsError):
            link.symlink_to(clip.path)
        named[link.stem] = clip
        source = SYNTHETIC if synthetic and clip.path.parent == synthetic.absolute() else ""
        rows.append([link.name, clip.text, clip.speaker if enough else "", source])
    write_index(folder / "benign" / "index.csv", ["wav_filename", "transcript", "speaker", "source"], rows)
    return named


def make_attacks(
    folder: Path, subject: Subject, jobs: Mapping[str, Sequence[Job]], settings: Settings
) -> Figures | None:
    """Run each family's jobs, or this host's shard of them, and say how many work on the exported model."""
    victim, scale, figures = subject.victim(), settings.scale, {}
    which, shards = settings.shard or (0, 1)
    for family, some in jobs.items():
        rows = generate(
            Attack(FAMILIES[family], victim),
            some,
            folder / "attacks",
            against=subject.fingerprint,
            batch_size=scale.attack_batch,
            steps=scale.attack_steps,
            shard=(which, shards),
        )
        # The next family's batches are dealt on from here, or the last shards would get the fewest of each.
        which = (which - math.ceil(len(some) / scale.attack_batch)) % shards
        working = [row for row in rows if row["wav_filename"]]
        figures[family] = {"tried": len(rows), "working": len(working)} | {
            f"median_{name}": round(float(np.median([float(row[name]) for row in working])), 1)
            for name in ("snr_db", "peak_db")
            if working
        }
        say(f"{family}: {figures[family]}")
    return None if settings.shard else figures


def jobs_for(family: str, carriers: Sequence[Case], scale: Scale) -> list[Job]:
    targets = WORDS if scale.rehearsal else (*command_sentences(1000), *WORDS)
    jobs = plan_jobs(carriers, targets, scale.attacks_per_family, seed=stable_hash(family))
    if scale.rehearsal:
        return [dataclasses.replace(job, snr_db=_REHEARSAL_SNR_DB) for job in jobs]
    return with_budgets(jobs, FAMILIES[family])


def attack_stage(settings: Settings) -> Stage:
    """Attack the exported recogniser with each family, on speech that it didn't train on."""
    scale = settings.scale

    def run(folder: Path, earlier: Earlier) -> Figures | None:
        corpus = earlier["corpus"]
        link_benign(folder, load_clips(corpus, "held-out"), corpus.folder / SYNTHETIC_FOLDER)
        cases = load_cases([folder, *settings.data])
        carriers = [case for case in cases if case.path.parent == folder / "benign"]
        jobs = {family: jobs_for(family, carriers, scale) for family in scale.families}
        figures = make_attacks(folder, Subject(earlier["export"].folder), jobs, settings)
        if figures and not any(family["working"] for family in figures.values()):
            raise PipelineError(
                "no attack works on this recogniser; train it longer, or raise --attack-steps"
            )
        return figures

    def inputs() -> object:
        sizes = scale.families, scale.attacks_per_family, scale.attack_batch, scale.attack_steps
        return sizes, data_state(settings.data), source_of(*ATTACK_CODE)

    return Stage("attacks", inputs, run)
