"""Counts the spellings in the recogniser's training text, for the command decoder."""

import csv
import lzma
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np

from earwitness.ctc import ALPHABET
from earwitness.grammar.familiarity import COUNTS_FILE, LEVELS_PER_NAT, gram_keys

_FEWEST_KEPT = 3


def write_counts(texts: Iterable[str], path: Path) -> None:
    """Store how often each run of up to five characters occurs. Texts outside the alphabet are left out."""
    words = [word for text in texts if set(text) <= set(ALPHABET) for word in text.split()]
    keys, counts = np.unique(gram_keys(" ".join(words))[:, len(words[0]) + 4 :], return_counts=True)
    keys, counts = keys[counts >= _FEWEST_KEPT], counts[counts >= _FEWEST_KEPT]
    np.savez_compressed(
        path,
        key_steps=np.diff(keys, prepend=0).astype(np.uint32),
        levels=np.rint(np.log(counts) * LEVELS_PER_NAT).astype(np.uint8),
    )


def count_spellings(table: Annotated[Path, "corpus.csv.xz, with the columns split and transcript"]) -> None:
    """Count the spellings in the recogniser's training text, and replace the command decoder's table."""
    with lzma.open(table, "rt", encoding="utf-8") as file:
        write_counts(
            (row["transcript"] for row in csv.DictReader(file) if row["split"] == "train"), COUNTS_FILE
        )
