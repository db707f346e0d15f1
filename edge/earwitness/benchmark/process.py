"""Measuring `earwitness listen` from outside, as a process of its own."""

import ctypes
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from earwitness.arrays import Floats
from earwitness.audio.pcm import to_int16
from earwitness.benchmark.workload import BLOCK_S, in_blocks, quiet_room, seconds_of
from earwitness.errors import EarwitnessError

EARWITNESS = [sys.executable, "-m", "earwitness"]

_MORE_THAN_IS_BUFFERED_S = 5.0
_SETTLING_BLOCKS = 5


def _failure(status: int | None, log: bytes) -> EarwitnessError:
    last_line = log.decode(errors="replace").strip().rpartition("\n")[2]
    return EarwitnessError(f"`earwitness listen` ended with status {status}: {last_line}")


def listen_to(path: Path, options: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    """Start the daemon on one recording, and wait for it to end."""
    done = subprocess.run([*EARWITNESS, "listen", "--input", path, *options], capture_output=True)
    if done.returncode:
        raise _failure(done.returncode, done.stderr)
    return done


def cold_start_s(path: Path, options: Sequence[str]) -> float:
    """From starting a new process to its having judged one clip and exited."""
    started = time.perf_counter()
    listen_to(path, options)
    return time.perf_counter() - started


class Watched:
    """A running process's use of the machine."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(self._clock))

    @property
    def cpu_s(self) -> float:
        """Over all its threads."""
        return time.clock_gettime(self._clock.value)

    @property
    def peak_rss_mb(self) -> float:
        """Since it started. The figure that `wait4` gives would include its parent's memory."""
        (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())
        return int(kilobytes) * 1024 / 1e6


class Daemon(Watched):
    """`earwitness listen --input -`, with its standard input as the microphone."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        super().__init__(process.pid)
        assert process.stdin
        self._microphone = process.stdin

    def _send(self, samples: Floats) -> None:
        self._microphone.write(to_int16(samples).tobytes())
        self._microphone.flush()

    def hear(self, stream: Floats) -> None:
        """Send a stream at once, and return when the daemon has got past its end."""
        self._send(stream)
        self._send(quiet_room(_MORE_THAN_IS_BUFFERED_S))

    def share_while(self, stream: Floats) -> float:
        """The share of a core that it takes while a stream arrives in real time."""
        readings = []
        for block in [*in_blocks(quiet_room(_SETTLING_BLOCKS * BLOCK_S)), *in_blocks(stream)]:
            self._send(block)
            time.sleep(BLOCK_S)
            readings.append(self.cpu_s)
        return (readings[-1] - readings[_SETTLING_BLOCKS - 1]) / seconds_of([stream])


@contextmanager
def daemon(options: Sequence[str]) -> Iterator[Daemon]:
    """Run the daemon until the block ends, which ends its input."""
    command = [*EARWITNESS, "listen", "--input", "-", "--raw", *options]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log)
        stopped_early = True
        with suppress(BrokenPipeError), process:
            yield Daemon(process)
            stopped_early = False
        if stopped_early or process.returncode:
            log.seek(0)
            raise _failure(process.returncode, log.read())
