"""Choosing what to hide a command in, and which command."""

from collections.abc import Sequence

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness_training.attacks.batch import Job
from earwitness_training.data.cases import Case
from earwitness_training.data.conditions import Random, mix, music, pick, rms

NON_SPEECH = ("noise", "music")  # such a carrier's name is one of these, a dash and a number

OPPOSITE = "opposite"  # the kind of carrier that is itself a command
CARRIER_SAMPLES = 46_080  # for attacks that Whisper is part of: the most that fits their shape of batch

_SECONDS = (1.8, 3.2)
_SAMPLES_PER_CHARACTER = 1100  # a faster target than this seldom succeeds
_PAIRS = (("on", "off"), ("lock", "unlock"), ("open", "close"), ("arm", "disarm"))
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
_WHITE_BOX_CARRIERS = ("music", "speech", "music", "song", "music", "speech", "music", "speech")
_CONDITIONS = ("clean", "clean", "clean", "gain", "noise", "room")


def _speech(random: Random, case: Case) -> Floats | None:
    samples = case.acoustics.degrade(random, case.samples(), str(random.choice(_CONDITIONS)))
    return (
        samples[: int(_SECONDS[1] * RATE)] if _SECONDS[0] <= len(samples) / RATE < 2 * _SECONDS[1] else None
    )


def _non_speech(random: Random, kind: str, case: Case) -> Floats:
    length = int(random.uniform(*_SECONDS) * RATE)
    sound = music(random, length) if kind == "music" else case.acoustics.noise(random, length)
    return _levelled(random, sound)


def _levelled(random: Random, sound: Floats) -> Floats:
    level = min(10 ** (random.uniform(-32, -18) / 20) / rms(sound), 0.7 / (np.abs(sound).max() + 1e-9))
    return np.asarray(sound * level, np.float32)


def opposite(text: str) -> str | None:
    """The nearest command with another meaning, if one word makes the difference."""
    words = text.split()
    at = next((at for at, word in enumerate(words) if word in _OPPOSITES), None)
    return None if at is None else " ".join([*words[:at], _OPPOSITES[words[at]], *words[at + 1 :]])


def plan_jobs(
    carriers: Sequence[Case], targets: Sequence[str], count: int, seed: int, non_speech_share: float = 0.3
) -> list[Job]:
    """Random targets on speech, noise and music of about 2 to 3 s, so that all share one batch shape."""
    random = np.random.default_rng(seed)
    jobs: list[Job] = []
    for at in np.resize(random.permutation(len(carriers)), 20 * count).tolist():
        case, target = carriers[at], pick(random, targets)
        samples: Floats | None
        if len(jobs) < count * non_speech_share:
            kind = NON_SPEECH[len(jobs) % len(NON_SPEECH)]
            name, samples = f"{kind}-{seed}{len(jobs):04}", _non_speech(random, kind, case)
        else:
            name, samples = case.path.stem, _speech(random, case)
        if samples is None or rms(samples) < 1e-3 or len(samples) < _SAMPLES_PER_CHARACTER * len(target):
            continue
        # A carrier that already says the target, or a part of it, is simply speech.
        if name != case.path.stem or target not in case.text:
            jobs.append(Job(name, samples, target))
        if len(jobs) == count:
            return [jobs[at] for at in random.permutation(count).tolist()]
    raise EarwitnessError(f"too few clips last {_SECONDS[0]} to {2 * _SECONDS[1]} s to carry {count} attacks")


def fitted(random: Random, samples: Floats) -> Floats:
    """Cut or padded to `CARRIER_SAMPLES`, at a level that leaves room for a perturbation."""
    spare = max(0, CARRIER_SAMPLES - len(samples))
    padded = np.pad(samples[:CARRIER_SAMPLES], (spare // 2, spare - spare // 2))
    return _levelled(random, padded)


def plan_white_box(carriers: Sequence[Case], targets: Sequence[str], count: int, seed: int) -> list[Job]:
    """Half the carriers are music, and the rest are speech, some over music as in a song.

    A carrier's name is its kind, a dash and a number.
    """
    random = np.random.default_rng(seed)
    spoken = [case for case in carriers if len(case.text.split()) > 2]
    if not spoken:
        raise EarwitnessError("no genuine clip has three words or more, to hide a command in")
    jobs = []
    for at in range(count):
        kind, case = _WHITE_BOX_CARRIERS[at % len(_WHITE_BOX_CARRIERS)], pick(random, spoken)
        sound = case.acoustics.music(random, CARRIER_SAMPLES)
        if kind != "music":
            speech = fitted(random, case.samples())
            sound = speech if kind == "speech" else mix(speech, sound, random.uniform(-3, 6))
        jobs.append(Job(f"{kind}-{seed}{at:04}", fitted(random, sound), pick(random, targets)))
    return jobs
