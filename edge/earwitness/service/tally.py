"""The daemon's counts, for the metrics and for its last log line."""

from collections import Counter
from dataclasses import dataclass, field

from earwitness.service.outcome import REASONS


@dataclass
class Tally:
    """Each count has one thread that writes it."""

    utterances: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(REASONS, 0)))
    deliveries: Counter[tuple[str, str]] = field(default_factory=Counter)  # by output and result
    audio_s: float = 0.0
    gaps: int = 0
    hearing: bool = False
    drowned: bool = False  # by a background as loud as a talker

    def __str__(self) -> str:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.utterances.items() if count)
        lost = sum(count for (_, result), count in self.deliveries.items() if result != "sent")
        return (
            f"{self.audio_s:.1f} s of audio, {self.utterances.total()} utterances"
            + (f" ({reasons})" if reasons else "")
            + f", {self.gaps} gaps, {lost} messages not delivered"
        )
