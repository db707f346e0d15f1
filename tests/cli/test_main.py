import subprocess
import sys
from pathlib import Path

import pytest

from builders import EARWITNESS
from earwitness.cli import check
from earwitness.cli.main import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    result = cli(command, "--help")
    assert result.returncode == 0
    assert result.stdout.startswith(f"usage: earwitness {command}")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "COMMAND"),
        (["chekc"], "invalid choice"),
        (["check"], "FILE"),
        (["check", "a.wav", "--jsno"], "--jsno"),
        (["check", "a.wav", "--seed", "-1"], "whole number"),
        (["check", "a.wav", "--detector", "best"], "no detector named 'best'"),
        (["check", "a.wav", "--model", "gone"], "gone"),
        (["check", "a.wav", "--commands", "gone.yaml"], "gone.yaml"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(cli, arguments, cause):
    result = cli(*arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


def test_a_bug_is_not_mistaken_for_a_verdict(cli, monkeypatch):
    monkeypatch.setattr(check, "run", lambda args: 1 / 0)
    result = cli("check", "a.wav")
    assert result.returncode == 2
    assert "ZeroDivisionError" in result.stderr


def test_a_full_disk_is_named(genuine):
    with Path("/dev/full").open("wb") as full:
        result = subprocess.run([*EARWITNESS, "check", genuine.path], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (2, b"earwitness: No space left on device\n")


def test_the_daemon_leaves_the_file_decoder_unloaded_for_a_microphone():
    code = "import sys, earwitness.cli.listen; sys.exit('soundfile' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_numpy_is_not_loaded_before_its_threads_are_set():
    code = "import sys, earwitness.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
