"""The tables that corpora come with: Common Voice's TSV and CSV, LibriSpeech's lists and Mozilla's CSV."""

import csv
import glob
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO

from earwitness.errors import EarwitnessError

# The columns for the audio file and its text: Mozilla's CSV, Common Voice's scripted speech, its version 1,
# and its spontaneous speech.
_LAYOUTS = (
    ("wav_filename", "transcript"),
    ("path", "sentence"),
    ("filename", "text"),
    ("audio_file", "transcription"),
)
_AUDIO_FOLDERS = {"path": "clips", "audio_file": "audios"}  # Common Voice's, by the column
# Transcribers of spontaneous speech mark what isn't a word, as in "[noise]".
_TAG = re.compile(r"[\[<]([\w -]+)[\]>]")
_SPEAKER_COLUMNS = ("speaker", "client_id")
_HEADER_WITHIN_LINES = 20
_LIBRISPEECH = ".trans.txt"
_NOT_VALIDATED = re.compile(r"(invalidated|other|reported)\.tsv|cv-(invalid|other-\w+)\.csv")
_NOT_CLIPS = re.compile(r"(clip_durations|(un)?validated_sentences|ss-reported-.*)\.tsv")
_PART_OF_VALIDATED = re.compile(r"(train|dev|test)\.tsv")


class CorpusError(EarwitnessError):
    """A corpus that can't be used as it is."""


@dataclass(frozen=True)
class Row:
    """One line of a table, as written."""

    place: str  # table and line
    audio: Path
    text: str
    speaker: str  # "" if unknown


@dataclass(frozen=True)
class Unusable:
    """A row or a whole table that is left out."""

    place: str
    cause: str  # one of a few, to count by
    detail: str = ""


def _librispeech_rows(table: Path, file: TextIO) -> Iterator[Row]:
    for number, line in enumerate(file, 1):
        if words := line.split():
            name, *text = words
            audio = table.with_name(f"{name}.flac")
            if not audio.exists():  # converted copies keep the name and change the suffix
                audio = next(table.parent.glob(f"{glob.escape(name)}.*"), audio)
            yield Row(f"{table}:{number}", audio, " ".join(text), f"librispeech-{name.split('-')[0]}")


def column_name(cell: str) -> str:
    return "_".join(cell.strip().strip('"').lower().split())


def _header(file: TextIO) -> tuple[int, str, list[str], tuple[str, str]] | None:
    """Read up to the header, and return its line number, delimiter, columns and layout."""
    for number, line in enumerate(itertools.islice(file, _HEADER_WITHIN_LINES), 1):
        for delimiter, layout in itertools.product(",\t;", _LAYOUTS):
            columns = [column_name(cell) for cell in line.split(delimiter)]
            if set(layout) <= set(columns):
                return number, delimiter, columns, layout
    return None


def _delimited_rows(table: Path, file: TextIO) -> Iterator[Row | Unusable]:
    if (header := _header(file)) is None:
        wanted = ", or ".join(" and ".join(layout) for layout in _LAYOUTS)
        yield Unusable(str(table), "not a corpus table", f"it needs a header with the columns {wanted}")
        return
    header_line, delimiter, columns, (audio_column, text_column) = header
    for name in (audio_column, text_column, *_SPEAKER_COLUMNS):
        if columns.count(name) > 1:
            raise CorpusError(f"{table}:{header_line}: two columns are named {name}; remove one")
    # Common Voice escapes nothing, so there a sentence may open a quote and never close it.
    quoting: Literal[0, 3] = (
        csv.QUOTE_NONE if delimiter == "\t" and audio_column in _AUDIO_FOLDERS else csv.QUOTE_MINIMAL
    )
    reader = csv.reader(file, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    audio_folder = table.parent / _AUDIO_FOLDERS.get(audio_column, "")
    line = header_line + 1
    try:
        for written in reader:
            place, line = f"{table}:{line}", header_line + reader.line_num + 1
            cells = [cell.strip().strip('"') for cell in written]
            if not any(cells):
                continue
            named = dict(zip(columns, cells, strict=False))
            name = named.get(audio_column, "").replace("\\", "/")
            text = named.get(text_column, "")
            if any(cells[len(columns) :]) or named.get(""):
                yield Unusable(place, "more cells than columns", f"quote any text that has {delimiter!r}")
            elif len(cells) < len(columns) and written[-1].startswith('"') and written[-1].count('"') == 1:
                yield Unusable(place, "row breaks off inside quotes", "remove the line break")
            elif not name:
                yield Unusable(place, "no audio file named")
            elif text_column == "transcription" and "unclear" in _TAG.findall(text.lower()):
                yield Unusable(place, "transcript has unclear words")
            else:
                text = _TAG.sub(" ", text) if text_column == "transcription" else text
                audio = audio_folder / name if audio_folder.is_dir() else table.parent / name
                speaker = next(filter(None, map(named.get, _SPEAKER_COLUMNS)), "")
                yield Row(place, audio, text, speaker)
    except csv.Error as error:
        raise CorpusError(f"{table}:{line}: {error}; check this row's quotes") from error


def read_table(table: Path) -> Iterator[Row | Unusable]:
    """Every row that isn't empty."""
    read = _librispeech_rows if table.name.endswith(_LIBRISPEECH) else _delimited_rows
    try:
        with table.open(newline="", encoding="utf-8-sig") as file:
            yield from read(table, file)
    except UnicodeDecodeError as error:
        raise CorpusError(f"{table}: not UTF-8 text; save it as CSV UTF-8") from error
    except OSError as error:
        raise CorpusError(f"{table}: {error.strerror}") from error


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def find_tables(corpus: Path) -> tuple[list[Path], list[Unusable]]:
    """The tables to read in a folder, at any depth, and those to leave out. A file stands for itself."""
    if not corpus.is_dir():
        return [corpus], []
    tables, left_out = [], []
    for path in _files_in(corpus):
        name = path.name.lower()
        if not name.endswith((".csv", ".tsv", _LIBRISPEECH)) or _NOT_CLIPS.fullmatch(name):
            continue
        if _NOT_VALIDATED.fullmatch(name):
            left_out.append(Unusable(str(path), "table of unvalidated clips", "give its own path to use it"))
        elif not (_PART_OF_VALIDATED.fullmatch(name) and path.with_name("validated.tsv").exists()):
            tables.append(path)
    if not tables:
        raise CorpusError(f"{corpus}: no Common Voice, LibriSpeech or Mozilla CSV table in this folder")
    return tables, left_out
