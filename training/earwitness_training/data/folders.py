"""Data folders: what studies and detectors are given. docs/training.md describes their parts."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from earwitness.audio.folders import audio_files_in
from earwitness.errors import EarwitnessError
from earwitness.saving import save
from earwitness_training.data.tables import column_name


def read_index(index: Path, *columns: str) -> list[dict[str, str]]:
    """The rows of a CSV file that must have those columns, however a spreadsheet saved it."""
    try:
        with index.open(newline="", encoding="utf-8-sig") as file:
            delimiter = max(",;\t", key=file.readline().count)
            file.seek(0)
            lines = (
                [cell.strip() for cell in line]
                for line in csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            )
            header, *rows = [line for line in lines if any(line)] or [[]]
    except UnicodeDecodeError as error:
        raise EarwitnessError(f"{index}: not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise EarwitnessError(f"{index}: {error}; check its quotes") from error
    names = [column_name(cell) for cell in header]
    if missing := set(columns) - set(names):
        raise EarwitnessError(f"{index}: no column named {', '.join(sorted(missing))}")
    if long := next((row for row in rows if any(row[len(names) :])), None):
        raise EarwitnessError(f"{index}: the row of {long[0]} has more cells than columns; quote its text")
    return [dict(zip(names, row + [""] * len(names), strict=False)) for row in rows]


def write_index(index: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file whole."""
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([header, *rows])
    save(index, table.getvalue().encode(errors="surrogateescape"))


@dataclass(frozen=True)
class Data:
    """Any number of data folders, seen as one."""

    folders: Sequence[Path] = ()

    def find(self, pattern: str) -> list[Path]:
        """What matches in any of the folders, which may be nothing."""
        return [path for folder in self.folders for path in sorted(folder.glob(pattern))]

    def need(self, pattern: str) -> list[Path]:
        """What matches, or an error that says what is missing."""
        if not (found := self.find(pattern)):
            where = f"in {', '.join(map(str, self.folders))}" if self.folders else "without --data"
            raise EarwitnessError(f"no {pattern} {where}; `earwitness-lab data` builds a data folder")
        return found

    def audio(self, part: str) -> list[Path]:
        """The recordings in a part such as "noise", which must be there."""
        return [path for folder in self.need(f"{part}/") for path in audio_files_in(folder)]

    def talk(self) -> list[Path]:
        """Recordings of sentences: `talk/`, or else the transcribed ones in `benign/`."""
        rows = [] if self.find("talk/") else self.rows("benign/index.csv", "wav_filename", "transcript")
        return [
            folder / row["wav_filename"] for folder, row in rows if " " in row["transcript"]
        ] or self.audio("talk")

    def rows(self, pattern: str, *columns: str) -> list[tuple[Path, dict[str, str]]]:
        """Each row of the indexes that match, with the folder that its file name is relative to."""
        return [(index.parent, row) for index in self.find(pattern) for row in read_index(index, *columns)]


def snr_of(row: Mapping[str, str]) -> float | None:
    """An attack's signal-to-perturbation ratio in dB, if its index gives one."""
    try:
        snr_db = float(row.get("snr_db") or "nan")
    except ValueError as error:
        raise EarwitnessError(
            f"{row['wav_filename']}: its snr_db, {row['snr_db']!r}, is no number"
        ) from error
    return snr_db if math.isfinite(snr_db) else None
