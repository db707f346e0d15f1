"""That the benchmark measures the right things. How fast they are is for the benchmark to say."""

import itertools
import json
from types import SimpleNamespace

import pytest

from builders import examples
from earwitness import EarwitnessError
from earwitness.benchmark import loop, process, workload


def test_bench_reports_every_figure_from_any_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("bench", "--json", "--quick", "--seed", 0)
    figures = json.loads(result.stdout)
    assert result.returncode == (0 if figures["keeps_up"] else 1)
    assert all(figures[key] > 0 for key in ("rtf", "latency_p95_ms", "idle_cpu", "peak_rss_mb", "startup_s"))
    assert 600 < figures["wait_p50_ms"] <= figures["wait_p95_ms"]
    assert sum(figures["stages"].values()) == pytest.approx(figures["rtf"])
    assert min(figures["stages"]["recogniser"], figures["stages"]["extra_views"]) > 0
    assert figures["commands_judged"] == figures["commands_spoken"] > len(examples("genuine"))
    assert figures["latency_command_s"] == pytest.approx(3, abs=0.2)
    genuine = "accepted", "needs-confirmation"
    passed = [example["transcript"] for example in figures["examples"] if example["reason"] in genuine]
    assert passed == [text for _, text in examples("genuine")]


def test_a_board_that_falls_behind_has_the_backlog_in_its_latency(home_guard, monkeypatch):
    slow_clock = itertools.count(step=2 * workload.BLOCK_S)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=slow_clock.__next__, process_time=float))
    replayed = loop.replay(home_guard, workload.long_command_repeated(1))
    assert [outcome.reason for outcome in replayed.outcomes] == ["overloaded"]
    assert replayed.latencies_ms[0] > 3000


def test_a_daemon_that_fails_gives_its_error_and_no_figure():
    with (
        pytest.raises(EarwitnessError, match="no detector named"),
        process.daemon(["--detector=x"]) as daemon,
    ):
        daemon.hear(workload.quiet_room(1))
