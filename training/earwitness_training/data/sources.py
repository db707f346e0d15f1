"""Building a data folder from public files, each of which is listed with its address and SHA-256."""

import collections
import csv
import hashlib
import http.client
import io
import json
import lzma
import shutil
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import soundfile
from tqdm import tqdm

from earwitness.audio.pcm import to_int16
from earwitness.audio.resample import resample
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness.saving import save
from earwitness_training.data.folders import write_index
from earwitness_training.shipped import RECIPES

SOURCES = RECIPES / "sources.csv.xz"
HOST = "https://raw.githubusercontent.com"

_LONGEST_S = 45  # of a noise or a piece of music; no speech is this long
_LABELS = ("benign/index.csv", "train/index.csv", "coffee/slots.json")
_AT_ONCE = 8
_PAUSES_S = (1, 5, 20)  # before each further try


class Source(NamedTuple):
    """One file of a data folder."""

    file: str  # its place there
    corpus: str
    speaker: str
    label: str  # its transcript, or a coffee order's slots as JSON
    address: str  # under the host: owner, repository, commit and path
    sha256: str  # of the file at that address

    @property
    def part(self) -> str:
        """Such as "benign"."""
        return self.file.partition("/")[0]


def read_sources(listing: Path = SOURCES) -> list[Source]:
    """Everything in a list such as `training/recipes/sources.csv.xz`."""
    try:
        with lzma.open(listing, "rt", encoding="utf-8", newline="") as file:
            sources = [Source(**row) for row in csv.DictReader(file)]
    except FileNotFoundError as error:
        advice = "run this in a clone, or give --sources with a clone's training/recipes/sources.csv.xz"
        raise EarwitnessError(f"a wheel has no list of sources; {advice}") from error
    except (lzma.LZMAError, EOFError, TypeError, ValueError) as error:
        columns = ", ".join(Source._fields)
        raise EarwitnessError(
            f"{listing}: not an xz-compressed CSV file with the columns {columns}"
        ) from error
    for path in (PurePosixPath(source.file) for source in sources):
        if len(path.parts) < 2 or path.is_absolute() or ".." in path.parts:
            raise EarwitnessError(f"{listing}: {path} is not a file in a part of a data folder")
    return sources


class _Host:
    """Downloads for any thread. Once it has failed to answer through all the tries, it is asked no more."""

    def __init__(self, url: str) -> None:
        self._url, self._trouble = url.rstrip("/"), ""

    def get(self, source: Source) -> bytes:
        url, pauses_s = f"{self._url}/{urllib.parse.quote(source.address)}", list(_PAUSES_S)
        while not self._trouble:
            try:
                with urllib.request.urlopen(url, timeout=60) as answer:
                    content: bytes = answer.read()
            except (OSError, http.client.HTTPException) as error:
                if isinstance(error, urllib.error.HTTPError) and error.code in (404, 410, 451):
                    raise EarwitnessError(f"{url}: {error}") from error
                if pauses_s:
                    time.sleep(pauses_s.pop(0))
                else:
                    self._trouble = f"{self._url}: {getattr(error, 'reason', error)}"
            else:
                if hashlib.sha256(content).hexdigest() != source.sha256:
                    raise EarwitnessError(f"{url}: its SHA-256 is not the listed one")
                return content
        raise EarwitnessError(self._trouble)


def _original(source: Source, on_disk: Iterable[Path], host: _Host) -> bytes:
    for content in map(Path.read_bytes, on_disk):
        if hashlib.sha256(content).hexdigest() == source.sha256:
            return content
    return host.get(source)


def _converted(source: Source, content: bytes) -> bytes:
    """Audio as 16 kHz mono FLAC, and CLINC150's splits of [sentence, intent] as lines."""
    if source.part == "text":
        return "".join(f"{text}\n" for split in json.loads(content).values() for text, _ in split).encode()
    with soundfile.SoundFile(io.BytesIO(content)) as file:
        if (file.format, file.samplerate, file.channels) == ("FLAC", RATE, 1):
            return content
        samples = file.read(_LONGEST_S * file.samplerate, "float32", always_2d=True).mean(axis=1)
        soundfile.write(
            flac := io.BytesIO(), to_int16(resample(samples, file.samplerate)), RATE, format="FLAC"
        )
    return flac.getvalue()


def _write_labels(folder: Path, sources: Sequence[Source]) -> None:
    for part in {source.part for source in sources}:
        some = {Path(source.file).name: source for source in sources if source.part == part}
        if part == "coffee":
            slots = {name: json.loads(source.label) for name, source in some.items()}
            save(folder / part / "slots.json", json.dumps(slots, indent=1).encode())
            if not (grammar := folder / part / "commands.yaml").exists():
                shutil.copyfile(RECIPES / "coffee.yaml", grammar)
        elif part in ("benign", "train"):
            rows = [[name, each.label, each.corpus, each.speaker] for name, each in some.items()]
            write_index(
                folder / part / "index.csv", ["wav_filename", "transcript", "source", "speaker"], rows
            )


def _claim(folder: Path) -> None:
    """Indexes are written anew each time, so somebody's own data folder is no place to build in."""
    mark = folder / ".built"
    if not mark.exists() and (own := [path for name in _LABELS if (path := folder / name).exists()]):
        raise EarwitnessError(f"{own[0]}: would be replaced; build in another folder, and give --data both")
    folder.mkdir(parents=True, exist_ok=True)
    mark.touch()


def build(
    folder: Path, sources: Sequence[Source], on_disk: Sequence[Path] = (), host: str = HOST
) -> list[str]:
    """Add the files that `folder` lacks, and index those that it then has. Returns why each other is missing.

    A file under `on_disk` with a source's name and hash is used in place of a download.
    """
    _claim(folder)
    missing = [source for source in sources if not (folder / source.file).exists()]
    local = collections.defaultdict(list)
    for path in (path for root in on_disk if missing for path in root.rglob("*") if path.is_file()):
        local[path.name].append(path)
    server = _Host(host)

    def add(source: Source) -> str | None:
        try:
            content = _original(source, local.get(PurePosixPath(source.address).name, ()), server)
        except EarwitnessError as error:
            return str(error)
        (folder / source.file).parent.mkdir(parents=True, exist_ok=True)
        save(folder / source.file, _converted(source, content))
        return None

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        done = len(sources) - len(missing)
        results = list(tqdm(pool.map(add, missing), "Fetching", len(sources), initial=done, unit="file"))
    finally:
        pool.shutdown(cancel_futures=True)
    _write_labels(folder, [source for source in sources if (folder / source.file).exists()])
    return list(filter(None, results))
