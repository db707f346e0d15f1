"""`earwitness-lab attack` and `families`: the attacks on a recogniser, for one clip or for a data folder."""

import dataclasses
import io
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile

from earwitness import ctc
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE, to_16_bit_units
from earwitness.cli.main import report_error
from earwitness.errors import EarwitnessError
from earwitness.features.filter_banks import STEP_SAMPLES
from earwitness.saving import require_other_file, save
from earwitness.text.spelling import Unspeakable, spell
from earwitness_training import options
from earwitness_training.attacks.batch import Job
from earwitness_training.attacks.families import FAMILIES
from earwitness_training.attacks.optimise import Attack
from earwitness_training.data.cases import load_cases
from earwitness_training.data.conditions import rms
from earwitness_training.data.folders import Data
from earwitness_training.data.splits import CALIBRATION
from earwitness_training.evaluation import subject
from earwitness_training.pipeline.attack_stage import jobs_for, make_attacks
from earwitness_training.pipeline.settings import REAL, Settings

EXIT_FAILED = 1

_FORMATS = {".wav": "WAV", ".flac": "FLAC"}
_QUIETEST_RMS = 1e-4

Model = Annotated[
    Path | None, "a checkpoint or a Mozilla .tflite file (default: the shipped recogniser)", options.existing
]


def _job(clip: Path, target: str) -> Job:
    try:
        words = spell(target)
    except Unspeakable as error:
        raise EarwitnessError(f"the target can't be spelled in English: {error}") from error
    if not words:
        raise EarwitnessError("the target has no words")
    samples = read_audio(clip)
    if rms(samples) < _QUIETEST_RMS:
        raise EarwitnessError(f"{clip}: too close to silence to hide anything in")
    if (needed := ctc.steps_needed(words) * STEP_SAMPLES) > len(samples):
        raise EarwitnessError(f"{clip}: too short for that target, which needs over {needed / RATE:.1f} s")
    return Job(clip.stem, samples, words)


def attack(
    clip: Annotated[Path, "the recording to hide the target in; a few seconds is best"],
    *,
    target: Annotated[str, "what the recogniser is to hear"],
    output: Annotated[Path, "the .wav or .flac file to write"],
    family: Annotated[str, f"one of {', '.join(FAMILIES)}", options.one_of(FAMILIES)] = "cw",
    snr: Annotated[float | None, "clip to perturbation in dB (default: the family's); not for cw"] = None,
    steps: Annotated[int, "of the search; more make it surer, and cw quieter"] = 400,
    model: Model = None,
    seed: Annotated[int, "of the search", options.at_least(0)] = 0,
) -> int:
    """Change a clip so that the recogniser hears the target. Exit status 1 means that the search failed."""
    if output.suffix.lower() not in _FORMATS:
        raise EarwitnessError(f"{output}: choose .wav or .flac, as a lossy format would undo the attack")
    if not output.parent.is_dir():
        raise EarwitnessError(f"{output.parent}: no such folder")
    require_other_file(output, clip)
    chosen, job = FAMILIES[family], _job(clip, target)
    if snr is not None and (chosen.budget.shrinks or not -20 <= snr <= 80):
        raise EarwitnessError("--snr must be from -20 to 80, and cw takes none, as it finds its own level")
    job = dataclasses.replace(job, snr_db=min(chosen.snrs_db) if snr is None else snr)
    with subject.exported(model) as recogniser:
        if (before := recogniser.transcribe(to_16_bit_units(job.samples))) == job.target:
            raise EarwitnessError(f"{clip}: the recogniser hears the target in it already")
        (outcome,) = Attack(chosen, recogniser.victim()).run([job], steps, seed)
        after = recogniser.transcribe(outcome.samples)
    if not outcome.reached:
        advice = "more --steps, a shorter target" + ("" if chosen.budget.shrinks else " or a lower --snr")
        report_error(f'the attack failed, as the recogniser hears "{after}"; try {advice}')
        return EXIT_FAILED
    file = io.BytesIO()
    soundfile.write(file, outcome.samples.astype(np.int16), RATE, format=_FORMATS[output.suffix.lower()])
    save(output, file.getvalue())
    print(f'{output}: heard as "{after}" in place of "{before}", at an SNR of {outcome.snr_db:.1f} dB')
    return 0


def families(
    output: Annotated[Path, "the data folder to write attacks/ in"],
    *,
    data: Annotated[Data, "data folders with the carriers, with colons between"],
    family: Annotated[list[str], "as in docs/security.md (default: the first seven)"] = [],  # noqa: B006
    for_training: Annotated[bool, "leave out the speakers that are kept for thresholds and tests"] = False,
    count: Annotated[int, "of each family"] = 96,
    steps: Annotated[int | None, "for each attack (default: the family's)"] = None,
    batch: Annotated[int, "attacks made side by side; 64 or more suit a GPU"] = 8,
    model: Model = None,
) -> None:
    """Hide commands in the data's speech, in noise and in music, with every family. It can be resumed."""
    scale = dataclasses.replace(REAL, attacks_per_family=count, attack_steps=steps, attack_batch=batch)
    options.require_known("family", family, FAMILIES)
    genuine = (case for case in load_cases(data.folders) if case.family is None)
    carriers = [case for case in genuine if not for_training or case.fold != CALIBRATION]
    jobs = {name: jobs_for(name, carriers, scale) for name in family or scale.families}
    with subject.exported(model) as recogniser:
        make_attacks(output, recogniser, jobs, Settings(output, output, scale))
