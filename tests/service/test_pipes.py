"""Live pipes that stall, and standard output on a full disk."""

import json
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import builders
import rig
from earwitness.service.listen.pace import Pace
from earwitness.service.listen.sources import Block, batched, from_pipe

HOME = "--seed=0", "--commands", str(builders.UNMARKED_GRAMMAR)


def read(waits_s):
    """The lag of each block of 0.1 s, or None in a recording, and which blocks followed a gap."""
    now = [100.0]

    def pipe():
        for wait_s in waits_s:
            now[0] += wait_s
            yield builders.silence(0.1)

    blocks = [(block, now[0]) for block in from_pipe(pipe(), lambda: now[0]) if len(block.samples)]
    lags_s = [block.captured_at and at - block.captured_at for block, at in blocks]
    return lags_s, [n for n, (block, _) in enumerate(blocks) if block.after_gap]


@pytest.mark.parametrize(
    ("live", "idle", "sizes"), [(True, True, [5, 1, 1, 3]), (True, False, [1] * 10), (False, True, [1] * 10)]
)
def test_idle_live_blocks_are_joined_whole_and_never_across_a_gap(live, idle, sizes):
    blocks = [Block(np.float32([at]), 1.0 + at if live else None, after_gap=at == 6) for at in range(10)]
    joined = list(batched(iter(blocks), lambda: idle))
    assert [len(each.samples) for each in joined] == sizes
    assert np.concatenate([each.samples for each in joined]).tolist() == list(range(10))
    assert [each.samples[0] for each in joined if each.after_gap] == [6]
    assert all(each.captured_at == (1 + each.samples[-1] if live else None) for each in joined)


WRITERS = {"steady": [0.1] * 20, "arecord": [0.125, 0.125, 0.125, 0.125, 0] * 4, "parec": [2] + [0] * 19}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("drift", [0.999, 1.001])
def test_a_live_pipe_is_never_late_and_has_no_gaps(writer, drift):
    lags_s, gaps = read([wait_s * drift for wait_s in WRITERS[writer] * 1000])
    assert max(lags_s[100:]) < 0.2 and not gaps


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("kept_blocks", [0, 20, 99], ids=["all lost", "some lost", "none lost"])
def test_what_a_stalled_pipe_held_is_as_old_as_it_is_and_then_it_recovers(writer, kept_blocks):
    before = WRITERS[writer] * 5
    lags_s, gaps = read([*before, 10, *[0] * kept_blocks, *before])
    held = lags_s[len(before) :][: kept_blocks + 1]
    assert all(lag_s >= 7.9 - n / 10 for n, lag_s in enumerate(held))
    assert gaps[0] == len(before) and lags_s[-1] < 0.2


@pytest.mark.parametrize(
    "waits_s",
    [[0] * 500, ([0] * 40 + [10]) * 9, [0.06] * 500, ([0] * 9 + [0.3]) * 50, ([0] * 14 + [2]) * 20],
    ids=["cat", "clips with pauses", "a slow decoder", "a download", "clips with short pauses"],
)
def test_a_recording_is_never_late_however_it_is_piped(waits_s):
    lags_s, gaps = read(waits_s)
    assert max(lag_s or 0 for lag_s in lags_s) < 0.2 and not gaps


@pytest.mark.parametrize("writer", WRITERS)
def test_only_a_writer_that_holds_seconds_back_is_too_coarse_for_a_challenge(writer):
    pace, now = Pace(), 100.0
    for wait_s in WRITERS[writer] * 9:
        pace.read(0.1, now, now := now + wait_s)
    assert pace.coarse == (writer == "parec")


@pytest.mark.parametrize("stopped", ["the daemon", "parec"])
def test_a_command_said_while_a_live_pipe_is_stopped_is_not_delivered_later(stopped):
    (old, _), (new, new_text) = builders.examples("genuine")[-2:]
    record = [rig.program("parec"), "--device=mic.monitor", "--format=s16le", "--rate=16000", "--channels=1"]
    with rig.PulseAudio() as pulse, rig.Listening("--input=-", "--raw", *HOME) as daemon:
        record.append("--latency-msec=100")
        with subprocess.Popen(record, stdout=daemon.process.stdin, env=pulse.environment) as parec:
            victim = parec if stopped == "parec" else daemon.process
            try:
                pulse.play(rig.spoken(builders.samples_of(new))).wait()
                assert daemon.next_command()["transcript"] == new_text
                time.sleep(1.5)
                victim.send_signal(signal.SIGSTOP)
                pulse.play(rig.spoken(builders.samples_of(old), pause_s=0.5)).wait()
                time.sleep(3)
                victim.send_signal(signal.SIGCONT)
                pulse.play(rig.spoken(builders.samples_of(new), pause_s=2)).wait()
                assert daemon.next_command()["transcript"] == new_text
            finally:
                parec.kill()


def test_a_full_disk_under_standard_output_and_the_log_does_not_stop_the_listening(tmp_path):
    clip = builders.samples_of(builders.examples("genuine")[0][0])
    path = builders.write_audio(tmp_path / "in.wav", rig.spoken(clip, clip))
    command = [*builders.EARWITNESS, "listen", "--input", path, *HOME]
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        assert (done.returncode, done.stderr.count("not delivered: No space left")) == (0, 2)
        assert subprocess.run(command, stdout=full, stderr=full).returncode == 0


def test_a_line_that_a_full_disk_cut_short_spoils_no_other(tmp_path):
    path, text = builders.examples("genuine")[0]
    audio, out = builders.to_int16(rig.spoken(builders.samples_of(path))).tobytes(), tmp_path / "out"
    command = [*builders.EARWITNESS, "listen", "--input=-", "--raw", *HOME]
    with out.open("wb") as file, subprocess.Popen(command, stdin=-1, stdout=file, stderr=-1) as daemon:
        daemon.stdin.write(bytes(100_000))  # more than a pipe holds, so it has started
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (30, resource.RLIM_INFINITY))
        daemon.stdin.write(audio)
        daemon.stdin.flush()
        assert any(b"not delivered" in line for line in daemon.stderr)
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        daemon.communicate(audio)
    torn, whole = out.read_text().splitlines()
    assert torn.endswith("(torn)") and json.loads(whole)["transcript"] == text
