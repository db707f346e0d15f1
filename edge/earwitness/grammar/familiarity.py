"""How unfamiliar a spelling is to the recogniser, by a character 5-gram model of text like its training text.

The recogniser favours spellings that it has often seen: it hears "some milk" for "soy milk" and writes
"moker" for "mocha". Knowing that bias lets the decoder take it out again.
"""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earwitness.ctc import ALPHABET

COUNTS_FILE = Path(__file__).with_name("familiarity.npz")
ORDER = 5
LEVELS_PER_NAT = 8  # the file has the logarithm of each count, in these steps
_BITS = 5
_SMOOTHING = 20  # a context seen this often is trusted as much as the next shorter one
_CODES = bytes.maketrans(ALPHABET.encode(), bytes(range(1, len(ALPHABET) + 1)))


def gram_keys(text: str) -> NDArray[np.uint32]:
    """[ORDER, characters]: a number for the last one, two, ... characters up to each place in a text."""
    codes = np.frombuffer((" " * ORDER + text).encode().translate(_CODES), np.uint8).astype(np.uint32)
    shifted = [codes[ORDER - back : len(codes) - back] << _BITS * back for back in range(ORDER)]
    return np.cumsum(shifted, axis=0, dtype=np.uint32)


@functools.cache
def _table() -> tuple[NDArray[np.uint32], NDArray[np.float32], float]:
    with np.load(COUNTS_FILE) as file:
        keys = np.cumsum(file["key_steps"], dtype=np.uint32)
        counts = np.exp(file["levels"].astype(np.float32) / LEVELS_PER_NAT)
    return keys, counts, float(counts[keys < 1 << _BITS].sum())


def surprises(sentences: list[str]) -> list[float]:
    """The negative log likelihood of each sentence, in nats."""
    keys, table, total = _table()
    # No text has two spaces in a row, so none of a sentence's context reaches into the one before.
    grams = gram_keys("".join(f" {sentence} " for sentence in sentences))
    places = keys.searchsorted(grams)
    counts = table.take(places, mode="clip") * (keys.take(places, mode="clip") == grams)
    likelihood = (counts[0, 1:] + 1) / total
    for seen, context in zip(counts[1:, 1:], counts[:-1, :-1], strict=True):
        likelihood = (seen + _SMOOTHING * likelihood) / (context + _SMOOTHING)
    running = np.concatenate([[0, 0], np.cumsum(-np.log(likelihood))])
    ends = np.cumsum([len(sentence) + 2 for sentence in sentences])
    starts = np.concatenate([[0], ends[:-1]])
    return list((running[ends] - running[starts + 1]).tolist())
