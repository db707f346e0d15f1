"""The attack families, each a loss, a channel and a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from earwitness.arrays import Tensor
from earwitness_training.attacks import channels
from earwitness_training.attacks.budgets import Budget, FixedSnr, ShrinkingPeak, quiet_pauses, under_mask
from earwitness_training.attacks.losses import Loss, Transcribes


@dataclass(frozen=True)
class Family:
    """A way to attack."""

    name: str
    loss: Loss
    channel: channels.Channel
    budget: Budget
    snrs_db: tuple[float, ...] = (0,)  # the budgets that its clips take in turn
    steps: int = 1000
    tokens: Callable[[Sequence[str]], Tensor] | None = None  # the targets for a loss that Whisper is part of
    exact: bool = True  # whether a clip is kept only if Deep Speech reads just the target in it


FAMILIES = {
    family.name: family
    for family in (
        Family("cw", Transcribes(), channels.file, ShrinkingPeak()),
        Family("confident", Transcribes(), channels.file, FixedSnr(), (35, 30, 25, 20)),
        Family("masked", Transcribes(), channels.file, FixedSnr(under_mask), (25, 20, 15, 10)),
        Family("robust", Transcribes(), channels.microphone, FixedSnr(), (30, 25, 20, 15)),
        Family("air", Transcribes(), channels.room, FixedSnr(), (20, 15, 10, 5)),
        Family("paper", Transcribes(("denoised",)), channels.file, FixedSnr(quiet_pauses), (35, 30, 25, 20)),
        Family(
            "secret",
            Transcribes(("denoised", "scrambled", "scrambled"), enough_nats_per_character=0.1),
            channels.file,
            FixedSnr(),
            (25, 20, 15, 10, 5, 0),
        ),
    )
}
