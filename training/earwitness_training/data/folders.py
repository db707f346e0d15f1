"""Data folders: what studies and detectors are given. docs/training.md describes their parts."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from earwitness.audio.folders import audio_files_in
from earwitness.errors import EarwitnessError
from earwitness.saving import save


def read_index(index: Path, *columns: str) -> list[dict[str, str]]:
    """The rows of a CSV file that must have those columns."""
    try:
        with index.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file, restval="")
            if missing := set(columns) - set(reader.fieldnames or ()):
                raise EarwitnessError(f"{index}: no column named {', '.join(sorted(missing))}")
            return list(reader)
    except UnicodeDecodeError as error:
        raise EarwitnessError(f"{index}: not UTF-8 text; save it as CSV UTF-8") from error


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
            raise EarwitnessError(f"no {pattern} {where}; give a data folder that has it")
        return found

    def audio(self, part: str) -> list[Path]:
        """The recordings in a part such as "noise", which must be there."""
        return [path for folder in self.need(f"{part}/") for path in audio_files_in(folder)]

    def rows(self, pattern: str, *columns: str) -> list[tuple[Path, dict[str, str]]]:
        """Each row of the indexes that match, with the folder that its file name is relative to."""
        return [(index.parent, row) for index in self.find(pattern) for row in read_index(index, *columns)]
