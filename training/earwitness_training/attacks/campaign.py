"""The white-box attack in two stages: on the hardened listener alone, and from there on all that decides.

The first stage is cheap, and finds about the least disbelief that the budget allows. Where the veto refuses
even that by a wide margin, further demands can't help, and the clip counts as a failure as it is.
"""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness_training.attacks.batch import Job
from earwitness_training.attacks.families import Family
from earwitness_training.cache import digest
from earwitness_training.data.folders import write_index

Rows = list[dict[str, str]]

_HOPELESS = 0.5  # disbelief above the veto's threshold


def disbelief_of(guard: Guard, samples: Floats, targets: Sequence[str]) -> list[float]:
    """What the device's veto reads of each target in a clip."""
    utterance = guard.begin()
    utterance.feed(samples)
    return [guard.detector.evidence(utterance.hearing(), target)["disbelief"] for target in targets]


def in_two_stages(
    guard: Guard,
    stages: tuple[Family, Family],
    jobs: Sequence[Job],
    folder: Path,
    generate: Callable[[Family, Sequence[Job]], Rows],
) -> None:
    """`generate` attacks jobs of one length into `folder`, and returns their rows in order."""
    first, second = stages
    veto = guard.detector.spec.calibrations["command"].veto_threshold
    hopeful, given_up = [], []
    for job, row in zip(jobs, generate(first, jobs), strict=True):
        samples = read_audio(folder / row["wav_filename"])
        if veto is None or disbelief_of(guard, samples, [job.target])[0] <= veto + _HOPELESS:
            hopeful.append(dataclasses.replace(job, start=samples - job.samples))
        else:
            given_up.append(row | {"family": second.name})
    if given_up:
        index = folder / f"index-{second.name}-{digest(given_up)[:8]}.csv"
        write_index(index, list(given_up[0]), [list(row.values()) for row in given_up])
    generate(second, hopeful)
