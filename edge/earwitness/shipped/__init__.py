"""The example clips and the default grammar. In a checkout they are links; a wheel holds copies."""

import csv
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).parent / "examples"
VOICES = Path(__file__).parent / "voices"  # the words of a challenge
HOME_GRAMMAR = Path(__file__).parent / "commands" / "home.yaml"


@dataclass(frozen=True)
class Example:
    """One clip of `examples/`."""

    path: Path
    kind: str  # "genuine" or "attack"
    text: str  # what is said, or the attack's target


def examples() -> list[Example]:
    """All examples, in the order of their index."""
    with (EXAMPLES / "index.csv").open(newline="", encoding="utf-8") as index:
        return [
            Example(EXAMPLES / row["wav_filename"], row["kind"], row["text"]) for row in csv.DictReader(index)
        ]
