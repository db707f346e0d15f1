"""A model's alphabet, as its file stores it. The blank is one more class after the last symbol."""

import struct
from collections.abc import Iterable, Sequence

# Bytes rather than text: in Mozilla's UTF-8 mode, each label is a single byte of a character.
Alphabet = tuple[bytes, ...]

_COUNT = struct.Struct("<H")
_ENTRY = struct.Struct("<HH")  # the label, and the length of the symbol that follows


def unpack_alphabet(packed: bytes) -> Alphabet:
    """The symbols in the order of their labels, which is not the order that they are stored in."""
    (count,), at = _COUNT.unpack_from(packed), _COUNT.size
    symbols = {}
    for _ in range(count):
        label, length = _ENTRY.unpack_from(packed, at)
        (symbols[label],) = struct.unpack_from(f"{length}s", packed, at + _ENTRY.size)
        at += _ENTRY.size + length
    if sorted(symbols) != list(range(count)):
        raise ValueError("its alphabet skips or repeats a label")
    return tuple(symbols[label] for label in range(count))


def pack_alphabet(alphabet: Sequence[bytes]) -> bytes:
    """The inverse of `unpack_alphabet`."""
    entries = (_ENTRY.pack(label, len(symbol)) + symbol for label, symbol in enumerate(alphabet))
    return _COUNT.pack(len(alphabet)) + b"".join(entries)


def spell(alphabet: Alphabet, labels: Iterable[int]) -> str:
    """The text of a row of labels, with its spaces tidied."""
    return " ".join(b"".join(alphabet[label] for label in labels).decode(errors="replace").split())
