"""Counts the spellings in the recogniser's training text, for the command decoder."""

import argparse
import csv
import lzma
from collections.abc import Iterable
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with corpus.csv.xz")
    with lzma.open(parser.parse_args().data / "corpus.csv.xz", "rt", encoding="utf-8") as table:
        write_counts(
            (row["transcript"] for row in csv.DictReader(table) if row["split"] == "train"), COUNTS_FILE
        )


if __name__ == "__main__":
    main()
