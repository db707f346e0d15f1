"""The one cache for costly results, and the stand-ins for files and code that its keys are made of."""

import ast
import functools
import hashlib
import pickle
import sqlite3
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

import earwitness
from earwitness.errors import EarwitnessError

CACHE = Path("runs", "cache")

Value = TypeVar("Value")

_PACKAGES = {"earwitness": Path(earwitness.__file__).parent, "earwitness_training": Path(__file__).parent}


def digest(*parts: object) -> str:
    """SHA-256 of the parts: of arrays by their content, and of anything else by its repr."""
    whole = (hashlib.sha256(p.tobytes()).digest() if isinstance(p, np.ndarray) else p for p in parts)
    return hashlib.sha256(repr(list(whole)).encode()).hexdigest()


def file_state(path: Path) -> str:
    """Changes whenever the file does, without the cost of reading it."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return f"{path} missing"
    return f"{path.absolute()} {status.st_size} {status.st_mtime_ns}"


def _files_of(module: str) -> list[Path]:
    package, *names = module.split(".")
    path = _PACKAGES[package].joinpath(*names) if package in _PACKAGES else None
    return [file for file in (path / "__init__.py", path.with_suffix(".py")) if file.exists()] if path else []


@functools.cache
def _imports(code: bytes) -> list[tuple[str, str]]:
    nodes = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom))
    return [(node.module or "", alias.name) for node in nodes for alias in node.names]


def source_of(*modules: str) -> str:
    """Stands for the code of those modules, and of all of ours that they import at any depth."""
    files = [_files_of(module)[0] for module in modules]
    for file in files:
        for module, name in _imports(file.read_bytes()):
            files += [new for new in _files_of(f"{module}.{name}") or _files_of(module) if new not in files]
    return digest(*(file.read_bytes() for file in files))


class Cache:
    """Results by key, for any number of threads and runs. A kill loses only the one under way.

    `setting` is all that every result depends on, such as a model's hash and `source_of` the code.
    Values are pickled, so use no folder that others can write to. Open a new one after a fork.
    """

    def __init__(self, folder: Path, name: str, *setting: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path, self._lock = folder / f"{name}-{digest(*setting)[:12]}.sqlite", threading.Lock()
        self._store = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._store.close)
        self._run("PRAGMA synchronous = OFF")
        self._run("CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, value)")

    def _run(self, statement: str, *values: object) -> Any:
        try:
            with self._lock:
                return self._store.execute(statement, values).fetchone()
        except sqlite3.DatabaseError as error:
            raise EarwitnessError(f"{self._path}: {error}; this is a cache, which can be deleted") from error

    def get(self, compute: Callable[[], Value], *key: object) -> Value:
        """The result that is kept under that key, which is computed first if there is none."""
        if kept := self._run("SELECT value FROM results WHERE key = ?", name := digest(*key)):
            return cast(Value, pickle.loads(kept[0]))
        value = compute()
        self._run("REPLACE INTO results VALUES (?, ?)", name, pickle.dumps(value))
        return value
