"""What a run is asked to do, and how large it is."""

from dataclasses import dataclass
from pathlib import Path

from earwitness_training.attacks.families import FAMILIES


@dataclass(frozen=True)
class Scale:
    """The sizes that tell a real run from a rehearsal."""

    rehearsal: bool
    synthetic_clips: int  # when there is no corpus
    added_synthetic_clips: int  # beside a corpus: clear commands and single words
    held_out_share: float
    held_out_clips: int
    longest_s: float
    steps_from_scratch: int
    steps_from_checkpoint: int
    width: int | None  # of a network trained from scratch; None for the preset's own
    batch_s: float
    shapes: int
    families: tuple[str, ...]
    attacks_per_family: int
    attack_batch: int
    attack_steps: int | None  # None for each family's own


REAL = Scale(
    rehearsal=False,
    synthetic_clips=4000,
    added_synthetic_clips=600,
    held_out_share=0.15,
    held_out_clips=4000,
    longest_s=float("inf"),
    steps_from_scratch=20_000,
    steps_from_checkpoint=4000,
    width=None,
    batch_s=640,
    shapes=4,
    families=tuple(FAMILIES),
    attacks_per_family=384,
    attack_batch=64,
    attack_steps=None,
)
REHEARSAL = Scale(
    rehearsal=True,
    synthetic_clips=100,
    added_synthetic_clips=0,
    held_out_share=0.7,
    held_out_clips=80,
    longest_s=4,
    steps_from_scratch=8,
    steps_from_checkpoint=8,
    width=256,
    batch_s=12,
    shapes=1,
    families=("cw", "confident", "robust"),
    attacks_per_family=8,
    attack_batch=8,
    attack_steps=80,
)


@dataclass(frozen=True)
class Settings:
    """One run. None leaves a choice to the scale or the preset."""

    run: Path
    bundle: Path  # where the result goes
    scale: Scale
    corpus: Path | None = None
    data: tuple[Path, ...] = ()
    transcribed: tuple[Path, ...] = ()  # data folders for the second opinion's detectors
    preset: str = "edge"
    start: Path | None = None  # None trains from scratch
    model: Path | None = None
    listener: Path | None = None  # None takes the shipped hardened listener
    steps: int | None = None
    shard: tuple[int, int] | None = None
