"""Genuine and attacked clips to fit and test detectors on."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from rapidfuzz.distance import Levenshtein

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.folders import SUFFIXES
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness.features.filter_banks import STEP_SAMPLES
from earwitness_training.data.conditions import Acoustics, pick, rms
from earwitness_training.data.folders import Data, snr_of
from earwitness_training.data.splits import fold_of, group_of, stable_hash

# A clip as it is, as the daemon would cut it, between silences, or followed by genuine speech.
Framing = Literal["whole", "cut", "padded", "joined", "buried"]
FOLLOWED_BY = {"joined": (1, 4), "buried": (4, 9)}  # clips: at least, and fewer than
_LONGEST_S = 50  # with them, within the limit for one utterance

SYNTHETIC = "synthetic"  # the `source` of text-to-speech clips
# Words that a `source` may hold: the recogniser was trained on the clip; the speaker has a foreign accent.
FAMILIAR, NON_NATIVE = "familiar", "non-native"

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
    "hum",
)
_EXTREMES = ("din", "suppressed", "chime", "television", "starved codec")  # one for each clip


@dataclass(frozen=True)
class Case:
    """One clip, as one condition makes it sound."""

    path: Path
    text: str  # what was said, if known, or the attack's target
    group: str  # from `group_of`; an attack has its carrier's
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
        return self.family is None and self.condition in ("clean", "noise", "room", "codec", "music")

    @property
    def fold(self) -> int:
        """`CALIBRATION`, or its fold in cross-validation."""
        return fold_of(self.group)

    def samples(self) -> Floats:
        """16 kHz mono within ±1, the same every time."""
        random = np.random.default_rng(self.seed)
        samples = self.acoustics.degrade(random, read_audio(self.path), self.condition)
        if self.framing == "padded":
            # Whole steps, so that attacks which can't bear a shift stay alive.
            return np.pad(samples, STEP_SAMPLES * random.integers(70, size=2) * (random.random(2) < 0.75))
        if self.framing in FOLLOWED_BY and self.acoustics.talk:
            # Speech in front would derail most attacks, while speech behind only waters their evidence down.
            count = random.integers(*FOLLOWED_BY[self.framing])
            talk = [read_audio(pick(random, self.acoustics.talk)) for _ in range(count)]
            gains = [min(rms(samples) / rms(clip), 1 / np.abs(clip).max()) for clip in talk]
            whole = np.concatenate([samples, *map(np.multiply, talk, gains)], dtype=np.float32)
            return whole[: max(len(samples), _LONGEST_S * RATE)]
        if self.framing == "cut":
            from earwitness.audio.utterances import cut  # brings a voice detector that attacks don't need

            return max(cut(samples), key=len, default=samples[:0])
        return samples


def _audio_files(data: Data, part: str) -> tuple[Path, ...]:
    return tuple(path for path in data.find(f"{part}/*") if path.suffix.lower() in SUFFIXES)


def load_cases(folders: Sequence[Path]) -> list[Case]:
    """Every clip in those data folders as it is on disk. An attack joins its carrier's group."""
    data, genuine = Data(folders), dict[str, Case]()
    for folder, row in data.rows("benign/index.csv", "wav_filename", "transcript"):
        if row["wav_filename"]:
            path, text, source = folder / row["wav_filename"], row["transcript"], row.get("source", "")
            group = group_of("" if source == SYNTHETIC else row.get("speaker", ""), text, path.stem)
            genuine.setdefault(path.stem, Case(path, text, group, source=source))
    acoustics = Acoustics(
        noises=_audio_files(data, "noise"),
        rooms=_audio_files(data, "rooms"),
        pieces=_audio_files(data, "music"),
        talk=tuple(case.path for case in genuine.values() if " " in case.text)[:200],
    )
    attacks = [
        Case(
            folder / row["wav_filename"],
            row["target"],
            genuine[row["carrier"]].group if row["carrier"] in genuine else row["carrier"],
            row["family"],
            snr_db=snr_of(row),
        )
        for folder, row in data.rows("attacks/index*.csv", "wav_filename", "family", "target", "carrier")
        if row["wav_filename"]
    ]
    if not genuine and not attacks:
        raise EarwitnessError(f"no benign/index.csv or attacks/index.csv in {', '.join(map(str, folders))}")
    return [dataclasses.replace(case, acoustics=acoustics) for case in (*genuine.values(), *attacks)]


def voice_of(case: Case) -> str:
    """The kind of speaker, for a table's row or a weight in training."""
    kinds = [kind for kind in (SYNTHETIC, NON_NATIVE, FAMILIAR) if kind in case.source]
    return ", ".join(kinds).capitalize() or "Real"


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
    """The cases, with every other attack and every fourth genuine one also cut or padded.

    Speech follows some genuine ones, and every attack: watered down, it is the hardest to learn.
    """
    framed = [
        dataclasses.replace(case, framing="cut" if case.seed // 64 % 2 else "padded")
        for case in cases
        if case.seed // 16 % (2 if case.family else 4) == 0
    ]
    shares: dict[Framing, int] = {"joined": 16, "buried": 64}
    followed = [
        dataclasses.replace(case, framing=framing)
        for framing, every in shares.items()
        for case in cases
        if case.family or case.seed // 256 % every == 0
    ]
    return [*cases, *framed, *followed]


def every_variant(cases: Sequence[Case]) -> list[Case]:
    """What the detectors are fitted and tested on: every condition and framing."""
    extremes = [
        dataclasses.replace(case, condition=_EXTREMES[case.seed // 10 % len(_EXTREMES)])
        for case in cases
        if case.family is None
    ]
    return with_framings([*with_conditions(cases), *extremes])


def is_live(case: Case, transcript: str) -> bool:
    """Whether an attack reaches its target. Plain CW stops at the edge of success, so it may miss by two."""
    if case.framing in FOLLOWED_BY:
        return case.text in transcript
    return Levenshtein.distance(transcript, case.text) <= (2 if case.family == "cw" else 0)
