"""Making a folder of attacks in batches that survive a kill and can be split between hosts."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness.recognisers.deep_speech.network import Recogniser
from earwitness.recognisers.deep_speech.transcriber import Transcriber
from earwitness.saving import save
from earwitness_training.attacks.batch import Job
from earwitness_training.attacks.families import Family
from earwitness_training.attacks.optimise import Attack, Outcome
from earwitness_training.cache import digest
from earwitness_training.data.folders import read_index, write_index

_COLUMNS = ("wav_filename", "family", "target", "carrier", "snr_db", "peak_db")


def transcribe_with(recogniser: Recogniser, samples: Floats) -> str:
    """The raw view's transcript of samples in 16-bit units. Bind the recogniser to make a `Victim`."""
    transcriber = Transcriber(recogniser)
    transcriber.feed(samples)
    return ctc.greedy(transcriber.flushed().log_probs)


def with_budgets(jobs: Sequence[Job], family: Family) -> list[Job]:
    """The jobs, taking the family's signal-to-perturbation ratios in turn."""
    return [dataclasses.replace(job, snr_db=snr) for job, snr in zip(jobs, itertools.cycle(family.snrs_db))]


def _fingerprint(jobs: Sequence[Job], steps: int | None) -> str:
    return digest(
        steps, *(digest(job.carrier, job.target, job.snr_db, job.samples, job.start is None) for job in jobs)
    )[:8]


def _save(index: Path, family: str, name: str, outcomes: Sequence[Outcome]) -> None:
    (index.parent / family).mkdir(parents=True, exist_ok=True)
    rows = []
    for at, outcome in enumerate(outcomes):
        file = f"{family}/{name}-{at:03}.flac" if outcome.reached else ""
        if file:
            soundfile.write(index.parent / file, outcome.samples.astype(np.int16), RATE)
        job = outcome.job
        rows.append(
            [file, family, job.target, job.carrier, f"{outcome.snr_db:.1f}", f"{outcome.peak_db:.1f}"]
        )
    write_index(index, _COLUMNS, rows)


def generate(
    attack: Attack,
    jobs: Sequence[Job],
    folder: Path,
    *,
    against: str,
    batch_size: int,
    steps: int | None = None,
    shard: tuple[int, int] = (0, 1),
) -> list[dict[str, str]]:
    """Write shard `i` of `n` into a data folder's `attacks/`, and return its rows.

    Each batch gets its own `index-*.csv`, and is skipped if that is there. An attack that fails on the
    exported model has a row with no file name. `against` stands for what is attacked: a folder takes one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if not (mark := folder / ".against").exists():
        save(mark, against.encode())
    if mark.read_text() != against:
        raise EarwitnessError(f"{folder}: holds attacks on another model or bundle; choose another folder")
    ordered = sorted(jobs, key=lambda job: len(job.samples))
    batches = [ordered[at : at + batch_size] for at in range(0, len(ordered), batch_size)]
    family = attack.family.name
    rows: list[dict[str, str]] = []
    for batch in tqdm(batches[shard[0] :: shard[1]], f"Attacks: {family}", unit="batch"):
        name = _fingerprint(batch, steps)
        index = folder / f"index-{family}-{name}.csv"
        if not index.exists():
            _save(index, family, name, attack.run(batch, steps, seed=int(name, 16)))
        rows += read_index(index)
    return rows
