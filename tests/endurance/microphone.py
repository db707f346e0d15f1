"""Measure the daemon and its capture process on real PortAudio: idle, while hearing, and after a replug."""

import re
import time
from pathlib import Path

import numpy as np

import builders
import rig
from earwitness.benchmark.process import Watched

IDLE_S = 20
REPLUGS = 5


def cpu_s_while_playing(server, processes, samples):
    before = [process.cpu_s for process in processes]
    server.play(samples).wait()
    return np.subtract([process.cpu_s for process in processes], before)


def distinct_mb(pids):
    """Resident memory, with the pages of a file that several of the processes map counted once."""
    files, own = {}, 0
    for pid in pids:
        pattern = r"^\S+ \S+ (\S+ \S+ \d+) .*?^Rss: +(\d+).*?^Anonymous: +(\d+)"
        maps = Path(f"/proc/{pid}/smaps").read_text()
        for place, resident, anonymous in re.findall(pattern, maps, re.MULTILINE | re.DOTALL):
            own += int(anonymous)
            files[place] = max(files.get(place, 0), int(resident) - int(anonymous))
    return (own + sum(files.values())) * 1024 / 1e6


def main():
    clips = [builders.samples_of(path) for path, _ in builders.examples("genuine")] * 2
    arguments = "--device=testmic", "--commands", builders.HOME_GRAMMAR
    with rig.PulseAudio() as server, rig.Listening(*arguments, environment=server.environment) as daemon:
        daemon.await_log("listening to")
        print(daemon.log[-1], end="")
        pid = daemon.process.pid
        (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        processes = [Watched(pid), Watched(int(child))]
        room = builders.noise(IDLE_S, -65)
        cpu_s_while_playing(server, processes, room[: 3 * builders.RATE])
        idle = cpu_s_while_playing(server, processes, room) / IDLE_S
        print(f"Idle: {idle.sum():.2%} of a core (daemon {idle[0]:.2%}, capture {idle[1]:.2%})")
        busy_s = cpu_s_while_playing(server, processes, rig.spoken(*clips)).sum()
        print(f"Real-time factor: {busy_s * builders.RATE / sum(map(len, clips)):.4f}, pauses included")
        print(f"Commands: {daemon.commands.qsize()} of {len(clips)}")
        peaks = [process.peak_rss_mb for process in processes]
        print(f"Peak memory: {sum(peaks):.0f} MB (daemon {peaks[0]:.0f}, capture {peaks[1]:.0f})")
        print(f"Memory now, with shared libraries counted once: {distinct_mb([pid, child]):.0f} MB")
        delays_s = []
        for number in range(REPLUGS):
            server.kill()
            time.sleep(0.5 + 0.7 * number)
            server.start()
            plugged_in = time.monotonic()
            daemon.await_log("listening to")
            delays_s.append(time.monotonic() - plugged_in)
        print(f"Hearing again after a replug: {max(delays_s):.1f} s, the worst of {REPLUGS}")


if __name__ == "__main__":
    main()
