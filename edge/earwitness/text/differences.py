"""Where a sentence differs from a transcript in its words, however either is spelt or punctuated."""

import re
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from earwitness.text.spelling import Piece
from earwitness.text.written import capitalised, written

_SEPARATOR = re.compile(r"[ ,.!?;:-]*\Z")


class Difference(NamedTuple):
    """The sentence's words from `start` up to `stop`, and what the transcript has in their place."""

    start: int
    stop: int
    heard: str  # in the CTC alphabet; empty if the transcript leaves those words out
    characters: range  # where `heard` stands in the transcript


class Comparison(NamedTuple):
    """A sentence beside a transcript."""

    differences: list[Difference]
    heard: str  # the transcript in the CTC alphabet, read like the sentence wherever it can be
    restyled: str  # the sentence as the transcript's author would have written it


def _letters(words: list[str]) -> str:
    return "".join(words).replace(" ", "").replace("'", "")


def compare(sentence: str, transcript: list[Piece]) -> Comparison:
    """Compare words in the CTC alphabet with the `spelling.pieces` of a transcript."""
    spaced = f" {sentence} "
    heard = [
        max((way for way in piece.ways if f" {way} " in spaced), key=len, default=piece.ways[0])
        for piece in transcript
    ]
    # A piece such as "21" is several words, which match or differ together.
    phrases = sorted({way for way in heard if " " in way}, key=len, reverse=True)
    said = re.findall("|".join([*(f"{phrase}(?![^ ])" for phrase in phrases), "[^ ]+"]), sentence)
    runs: list[list[int]] = []
    for edit in Levenshtein.opcodes(said, heard):
        if edit.tag == "equal":
            continue
        if not runs or runs[-1][1::2] != [edit.src_start, edit.dest_start]:
            runs.append([edit.src_start, 0, edit.dest_start, 0])
        runs[-1][1::2] = edit.src_end, edit.dest_end

    differences, parts = [], [piece.written for piece in transcript]
    for start, stop, first, last in reversed(runs):
        if _letters(said[start:stop]) == _letters(heard[first:last]):
            continue
        at, replaced = len("".join(parts[:first])), "".join(parts[first:last])
        words = (len(" ".join(said[:end]).split()) for end in (start, stop))
        differences.append(
            Difference(next(words), next(words), " ".join(heard[first:last]), range(at, at + len(replaced)))
        )
        separator = _SEPARATOR.findall(replaced)[0] or " "
        if stop > start and last == 0 < len(parts) and parts[0].istitle() and not heard[0].startswith("i"):
            parts[0] = parts[0].lower()
        parts[first:last] = [f" {written(' '.join(said[start:stop]))}{separator}"] if stop > start else []
        if stop > start and first == last == len(transcript) > 0:  # the full stop moves to the new end
            parts[first - 1] = _SEPARATOR.sub("", parts[first - 1])
    restyled = _SEPARATOR.sub("", " ".join("".join(parts).split()))
    return Comparison(differences[::-1], " ".join(heard), capitalised(restyled))
