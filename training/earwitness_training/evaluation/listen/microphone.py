"""The daemon and its capture process on a real microphone."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
from unittest import mock

from earwitness.benchmark.process import Watched
from earwitness.bundle import Bundle
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.running import running
from earwitness_training.evaluation.tables import Table

_SETTLING_S, _IDLE_S = 3, 20


def _distinct_mb(pids: list[int]) -> float:
    """Resident memory, with the pages of a file that several of the processes map counted once."""
    files, own = dict[str, int](), 0
    for pid in pids:
        pattern = r"^\S+ \S+ (\S+ \S+ \d+) .*?^Rss: +(\d+).*?^Anonymous: +(\d+)"
        maps = Path(f"/proc/{pid}/smaps").read_text()
        for place, resident, anonymous in re.findall(pattern, maps, re.MULTILINE | re.DOTALL):
            own += int(anonymous)
            files[place] = max(files.get(place, 0), int(resident) - int(anonymous))
    return (own + sum(files.values())) * 1024 / 1e6


@contextmanager
def _as_under_systemd() -> Iterator[None]:
    name = f"earwitness-lab-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        with mock.patch.dict(os.environ, NOTIFY_SOCKET=f"@{name}"):
            yield


def run(
    data: Data, bundle: Bundle, *, device: Annotated[str, "the microphone, as `earwitness doctor` names it"]
) -> Iterator[Table]:
    """`earwitness listen` hears a quiet room for 20 s through PortAudio, with the default grammar. As under
    systemd, it first judges one example command, so every network is in memory.
    """
    options = f"--device={device}", f"--model={bundle.folder}", "--commands", HOME_GRAMMAR
    with _as_under_systemd(), running("listen", *options) as daemon:
        daemon.await_log("listening to")
        pid = daemon.process.pid
        pids = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        time.sleep(_SETTLING_S)
        before = {process: process.cpu_s for process in map(Watched, pids)}
        time.sleep(_IDLE_S)
        rows = [
            [name, f"{(process.cpu_s - before[process]) / _IDLE_S:.2%}", f"{process.peak_rss_mb:.0f}"]
            for name, process in zip(("Daemon", "Capture"), before, strict=True)
        ]
        note = f"Together they hold {_distinct_mb(pids):.0f} MB, with shared libraries counted once."
    yield Table("Idle", ["Process", "Share of a core", "Peak memory, MB"], rows, note)
