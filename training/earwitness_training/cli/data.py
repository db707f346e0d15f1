"""`earwitness-lab data` and `select`."""

import contextlib
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Annotated

from earwitness.cli.main import EXIT_ERROR, report_error
from earwitness.errors import EarwitnessError
from earwitness_training import options
from earwitness_training.data.folders import Data, read_index, write_index
from earwitness_training.data.sources import HOST, SOURCES, build, read_sources

STUDY_PARTS = ("benign", "coffee", "noise", "music", "text", "wake", "chimes")

_NAMED = 5


def _address(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise ArgumentTypeError(f"{text!r} doesn't begin with http:// or https://")
    return text


def data(
    folder: Annotated[Path, "the data folder to build"] = Path("data"),
    *,
    parts: Annotated[str, "with commas between, or `all`, which adds train"] = ",".join(STUDY_PARTS),
    on_disk: Annotated[
        Path | None, "a folder that holds some of the sources already", options.existing
    ] = None,
    host: Annotated[str, "where to download from", _address] = HOST,
    sources: Annotated[Path, "another list of files, addresses and hashes", options.existing] = SOURCES,
) -> int:
    """Build a data folder from public files, each checked against its SHA-256. The same command resumes."""
    listed = read_sources(sources)
    known = {source.part for source in listed}
    wanted = known if parts == "all" else {part.strip() for part in parts.split(",")}
    if unknown := wanted - known - set(STUDY_PARTS):
        raise EarwitnessError(f"no part named {min(unknown)!r}; there are {', '.join(sorted(known))}")
    chosen = [source for source in listed if source.part in wanted]
    failures = build(folder, chosen, [on_disk] if on_disk else [], host)
    for failure in list(dict.fromkeys(failures))[:_NAMED]:
        report_error(failure)
    print(f"{folder} has {len(chosen) - len(failures)} of {len(chosen)} files.")
    if failures:
        report_error(f"{len(failures)} files are missing; the same command tries only those again")
        return EXIT_ERROR
    if not (folder / "attacks").exists():
        print(f"For the studies that need attacks: earwitness-lab families {folder} --data {folder}")
    return 0


def select(
    clips: Annotated[Path, "a CSV file whose column `file` has such as noise/rain.flac", options.existing],
    output: Annotated[Path, "the data folder to write"],
    *,
    data: Annotated[Data, "the data folder that has them"],
) -> None:
    """Make a data folder of links to the listed clips. Speech from train/ joins that of benign/. The list's
    columns `source` and `speaker`, where filled, replace the data's.
    """
    names = {Path(row["file"]): row for row in read_index(clips, "file")}
    paths = {path.relative_to(folder): path for folder in data.folders for path in folder.glob("*/*")}
    if missing := [name for name in names if name not in paths]:
        advice = "`earwitness-lab data --parts all` fetches them"
        raise EarwitnessError(f"the data lacks {len(missing)} listed clips, such as {missing[0]}; {advice}")
    if any(not path.is_symlink() for path in output.glob("benign/*") if path.name != "index.csv"):
        raise EarwitnessError(f"{output}: already a data folder; choose a new one")
    indexes = [*data.rows("benign/index.csv", "wav_filename"), *data.rows("train/index.csv", "wav_filename")]
    labels, rows = {folder / row["wav_filename"]: row for folder, row in indexes}, []
    for name, listed in names.items():
        row = labels.get(paths[name])
        link = output / ("benign" if row else name.parent) / name.name
        link.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(paths[name])
        if row:
            labelled = row | {column: value for column, value in listed.items() if value}
            rows.append([name.name, *(labelled.get(key, "") for key in ("transcript", "source", "speaker"))])
    if rows:
        write_index(
            output / "benign" / "index.csv", ["wav_filename", "transcript", "source", "speaker"], rows
        )
