"""Running stages. Each works in a folder named after its inputs, so no run overwrites another's work."""

import fcntl
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earwitness.bundle import file_hash
from earwitness.errors import EarwitnessError
from earwitness.saving import save
from earwitness_training.cache import digest, file_state

Figures = dict[str, Any]

_RECORD = "done.json"


class PipelineError(EarwitnessError):
    """A run that can't start or go on."""


@dataclass(frozen=True)
class Done:
    """A finished stage."""

    folder: Path
    figures: Figures
    digest: str  # of its files and figures


Earlier = dict[str, Done]


@dataclass(frozen=True)
class Stage:
    """One step of a pipeline."""

    name: str
    inputs: Callable[[], object]  # all that it depends on besides the earlier stages; its repr is hashed
    # Fills its folder, which may hold a killed attempt. None means that only a shard of the work was done.
    run: Callable[[Path, Earlier], Figures | None]
    publish: Callable[[Done], None] = lambda done: None  # called after a skip too


def contents_of(paths: Iterable[Path]) -> list[str]:
    """Stands for those files in a stage's inputs."""
    try:
        return [file_hash(path) for path in paths]
    except OSError as error:
        raise PipelineError(f"{error.filename}: {error.strerror}") from error


def data_state(folders: Iterable[Path]) -> list[str]:
    """Stands for every file in those folders."""
    return [file_state(path) for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]


def say(message: object) -> None:
    """Tell the user, in order with the progress bars."""
    print(message, flush=True)


def _files(folder: Path) -> dict[str, int]:
    """A stage's results and their sizes. Hidden files are scratch."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith("."))
    return {str(path.relative_to(folder)): path.stat().st_size for path in paths if path.name != _RECORD}


def _finished(folder: Path) -> Done | None:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    whole = record["files"].items() <= _files(folder).items()
    return Done(folder, record["figures"], record["digest"]) if whole else None


def _record(folder: Path, figures: Figures) -> Done:
    files, figures = _files(folder), json.loads(json.dumps(figures, allow_nan=False))
    whole = digest(contents_of(folder / name for name in files), figures)
    save(
        folder / _RECORD,
        json.dumps({"figures": figures, "digest": whole, "files": files}, indent=1).encode(),
    )
    return Done(folder, figures, whole)


@contextmanager
def _locked(run: Path, shared: bool) -> Iterator[None]:
    try:
        run.mkdir(parents=True, exist_ok=True)
        file = (run / ".lock").open("a+")
    except OSError as error:
        raise PipelineError(f"{run}: can't be written: {error.strerror}") from error
    with file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise PipelineError(f"{run}: another run is using this folder; wait, or set --run") from error
        yield


def run_stages(stages: Sequence[Stage], run: Path, only: str | None = None, shard: bool = False) -> Earlier:
    """Run what isn't finished, or `only` that stage. Shards of one stage may share the folder `run`."""
    names = [stage.name for stage in stages]
    if only and only not in names:
        raise PipelineError(f"no stage named {only!r}; there are {', '.join(names)}")
    earlier: Earlier = {}
    with _locked(run, shared=shard):
        for number, stage in enumerate(stages[: names.index(only) + 1] if only else stages, 1):
            title = f"[{number}/{len(stages)}] {stage.name}"
            inputs = digest(stage.inputs(), [done.digest for done in earlier.values()])
            folder = run / "stages" / f"{stage.name}-{inputs[:10]}"
            if done := _finished(folder):
                say(f"{title}: skipped, as its inputs haven't changed")
            elif only and stage.name != only:
                raise PipelineError(
                    f"{only} needs the stage {stage.name}, which hasn't run with these settings"
                )
            else:
                say(f"{title}: {'resuming' if folder.exists() else 'starting'} in {folder}")
                folder.mkdir(parents=True, exist_ok=True)
                began = time.monotonic()
                if (figures := stage.run(folder, dict(earlier))) is None:
                    break
                done = _record(folder, figures)
                say(f"{title}: done in {time.monotonic() - began:.0f} s")
            stage.publish(done)
            earlier[stage.name] = done
    return earlier
