"""Genuine and attacked clips to fit and test detectors on.

A data folder holds `benign/index.csv` (wav_filename, transcript, and optionally speaker and source),
`attacks/index.csv` (wav_filename, family, target, carrier, and optionally snr_db), and optionally
`noise/` and `rooms/` with audio files.
"""

import csv
import dataclasses
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from rapidfuzz.distance import Levenshtein

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.folders import SUFFIXES
from earwitness.errors import EarwitnessError
from earwitness.features.filter_banks import STEP_SAMPLES
from earwitness_training.data.conditions import Acoustics, pick, rms

# A clip as it is, as the daemon would cut it, between silences, or followed by someone's genuine speech.
Framing = Literal["whole", "cut", "padded", "joined"]

SYNTHETIC = "synthetic"  # the `source` of text-to-speech clips
FOLDS = 5
CALIBRATION = -1  # the fold that no detector trains on, and that thresholds come from

_CALIBRATION_SHARE = 0.3
# Each clip is also heard under two of these, in turn. Those with a target of their own come up most.
_DEGRADATIONS = (
    "noise",
    "room",
    "codec",
    "noise",
    "room",
    "music",
    "talk",
    "loud noise",
    "noisy room",
    "gain",
)
_EXTREMES = {0: "din", 1: "suppressed", 3: "din", 4: "starved codec"}  # by a clip's turn, out of six


def stable_hash(text: str) -> int:
    """The same 32 bits in every process."""
    return zlib.crc32(text.encode())


@dataclass(frozen=True)
class Case:
    """One clip, as one condition makes it sound."""

    path: Path
    text: str  # what was said, if known, or the attack's target
    group: str  # the speaker, or else the carrier: a group is never split between training and test
    family: str | None = None  # None for genuine speech
    condition: str = "clean"
    source: str = ""
    snr_db: float | None = None  # of an attack's carrier to its perturbation
    framing: Framing = "whole"
    acoustics: Acoustics = dataclasses.field(default=Acoustics(), repr=False, compare=False)

    @property
    def seed(self) -> int:
        """Fixes this case's random draws."""
        return stable_hash(f"{self.family}/{self.path.name}/{self.condition}")

    @property
    def everyday(self) -> bool:
        """Whether it is genuine speech that must get through. Harsher conditions don't move a threshold."""
        return self.family is None and self.condition in ("clean", "gain", "noise", "room", "codec", "music")

    @property
    def fold(self) -> int:
        """`CALIBRATION`, or a cross-validation fold below `FOLDS`."""
        random = np.random.default_rng(stable_hash(self.group))
        return CALIBRATION if random.random() < _CALIBRATION_SHARE else int(random.integers(FOLDS))

    def samples(self) -> Floats:
        """16 kHz mono within ±1, the same every time."""
        random = np.random.default_rng(self.seed)
        samples = self.acoustics.degrade(random, read_audio(self.path), self.condition)
        if self.framing == "padded":
            # Whole steps, so that attacks which can't bear a shift stay alive.
            return np.pad(samples, STEP_SAMPLES * random.integers(70, size=2) * (random.random(2) < 0.75))
        if self.framing == "joined" and self.acoustics.talk:
            # Speech in front would derail most attacks, while speech behind only waters their evidence down.
            talk = [read_audio(pick(random, self.acoustics.talk)) for _ in range(random.integers(1, 4))]
            gains = [min(rms(samples) / rms(clip), 1 / np.abs(clip).max()) for clip in talk]
            return np.concatenate([samples, *map(np.multiply, talk, gains)], dtype=np.float32)
        if self.framing == "cut":
            from earwitness.audio.utterances import cut  # brings a voice detector that attacks don't need

            return max(cut(samples), key=len, default=samples[:0])
        return samples


def _rows(index: Path, columns: set[str]) -> list[dict[str, str]]:
    if not index.exists():
        return []
    try:
        with index.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file, restval="")
            if missing := columns - set(reader.fieldnames or ()):
                raise EarwitnessError(f"{index}: no column named {', '.join(sorted(missing))}")
            return [row for row in reader if row["wav_filename"]]
    except UnicodeDecodeError as error:
        raise EarwitnessError(f"{index}: not UTF-8 text; save it as CSV UTF-8") from error


def _audio_files(folders: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(p for folder in folders for p in sorted(folder.glob("*")) if p.suffix.lower() in SUFFIXES)


def load_cases(folders: Sequence[Path]) -> list[Case]:
    """Every clip in those data folders as it is on disk. An attack joins its carrier's group."""
    genuine: dict[str, Case] = {}
    for folder in folders:
        for row in _rows(folder / "benign" / "index.csv", {"wav_filename", "transcript"}):
            path = folder / "benign" / row["wav_filename"]
            case = Case(
                path, row["transcript"], row.get("speaker") or path.stem, source=row.get("source", "")
            )
            genuine.setdefault(path.stem, case)
    acoustics = Acoustics(
        noises=_audio_files(folder / "noise" for folder in folders),
        rooms=_audio_files(folder / "rooms" for folder in folders),
        talk=tuple(case.path for case in genuine.values() if " " in case.text)[:200],
    )
    attacks = [
        Case(
            index.parent / row["wav_filename"],
            row["target"],
            genuine[row["carrier"]].group if row["carrier"] in genuine else row["carrier"],
            row["family"],
            snr_db=float(row["snr_db"]) if row.get("snr_db") else None,
        )
        for folder in folders
        for index in sorted((folder / "attacks").glob("index*.csv"))
        for row in _rows(index, {"wav_filename", "family", "target", "carrier"})
    ]
    if not genuine and not attacks:
        raise EarwitnessError(f"no benign/index.csv or attacks/index.csv in {', '.join(map(str, folders))}")
    return [dataclasses.replace(case, acoustics=acoustics) for case in (*genuine.values(), *attacks)]


def with_conditions(cases: Sequence[Case], copies: int = 2) -> list[Case]:
    """The cases, and that many degraded copies of each genuine one."""
    degraded = [
        dataclasses.replace(case, condition=_DEGRADATIONS[(case.seed + copy) % len(_DEGRADATIONS)])
        for case in cases
        if case.family is None
        for copy in range(copies)
    ]
    return [*cases, *dict.fromkeys(degraded)]


def with_framings(cases: Sequence[Case]) -> list[Case]:
    """The cases, with every other attack and every fourth genuine one also cut or padded, and some joined."""
    framed = [
        dataclasses.replace(case, framing="cut" if case.seed // 64 % 2 else "padded")
        for case in cases
        if case.seed // 16 % (2 if case.family else 4) == 0
    ]
    joined = [
        dataclasses.replace(case, framing="joined")
        for case in cases
        if case.seed // 256 % (3 if case.family else 16) == 0
    ]
    return [*cases, *framed, *joined]


def every_variant(cases: Sequence[Case]) -> list[Case]:
    """What the detectors are fitted and tested on: every condition and framing."""
    extremes = [
        dataclasses.replace(case, condition=_EXTREMES[turn])
        for case in cases
        if case.family is None and (turn := case.seed % 6) in _EXTREMES
    ]
    return with_framings([*with_conditions(cases), *extremes])


def is_live(case: Case, transcript: str) -> bool:
    """Whether an attack reaches its target. Plain CW stops at the edge of success, so it may miss by two."""
    if case.framing == "joined":
        return case.text in transcript
    return Levenshtein.distance(transcript, case.text) <= (2 if case.family == "cw" else 0)
