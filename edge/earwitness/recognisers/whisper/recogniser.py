"""Loading Whisper, and giving it audio."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np

from earwitness.arrays import Floats
from earwitness.errors import BundleError
from earwitness.recognisers.whisper import store
from earwitness.recognisers.whisper.hearing import Hearing, Passage, Passages
from earwitness.recognisers.whisper.model import Model
from earwitness.recognisers.whisper.passages import passages

_PREPARE = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from earwitness.recognisers.whisper.prepare import prepare_for_parent; prepare_for_parent(sys.argv[1])"
)


class Whisper:
    """whisper-tiny.en in 8 bits. Thread-safe and fork-safe."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def hear(self, samples: Floats) -> Hearing:
        """Encode an utterance of 16 kHz samples, at any gain."""
        samples = np.asarray(samples, np.float32) if len(samples) else np.zeros(1, np.float32)
        heard = [Passage.of(self.model, samples[part]) for part in passages(samples)]
        return heard[0] if len(heard) == 1 else Passages(heard)


_loaded: list[Whisper] = []
_loading = threading.Lock()
os.register_at_fork(
    before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
)


def load_whisper() -> Whisper:
    """The process's one Whisper. If its files are missing or damaged, they are prepared first."""
    with _loading:
        if not _loaded:
            folder = store.prepared_folder()
            _loaded.append(Whisper(Model(store.open_verified(folder) or _prepared(folder))))
        return _loaded[0]


def _prepared(folder: Path) -> dict[str, store.OpenFile]:
    # In a process of its own, as it takes more memory than a daemon should ever hold.
    command = [sys.executable, "-c", _PREPARE, str(folder), *map(str, sys.path)]
    child = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if files := store.open_verified(folder):
        return files
    raise BundleError(child.stdout.decode() or f"{folder}: Whisper is not set up; run `earwitness setup`")
