import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import soxr

from builders import (
    EARWITNESS,
    RATE,
    UNMARKED_GRAMMAR,
    examples,
    run_earwitness,
    samples_of,
    silence,
    write_audio,
)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_holds_the_guards_own_verdict(cli, guard, genuine):
    result = cli("check", genuine.path, "--json", "--seed", 0)
    assert (result.returncode, result.stderr) == (0, "")
    assert records(result) == [{"file": str(genuine.path), **vars(guard.check(genuine.samples))}]


def test_a_grammar_gives_the_command(cli, genuine):
    result = cli("check", "--commands", UNMARKED_GRAMMAR, genuine.path, "--seed", 0)
    assert result.stdout.startswith("accepted")
    assert f'{genuine.path}  "{genuine.text}"' in result.stdout


@pytest.mark.parametrize(
    ("claim", "status"), [("Unlock the front door.", 0), ("Buy nine pizzas, please.", 1)]
)
def test_a_claim_is_judged(cli, genuine, claim, status):
    result = cli("check", genuine.path, "--json", "--seed", 0, "--claim", claim)
    assert (result.returncode, records(result)[0]["transcript"]) == (status, claim)


@pytest.mark.parametrize("samples", [silence(1), silence(1 / RATE), np.zeros((RATE, 2))])
def test_silence_is_no_speech(cli, tmp_path, samples):
    result = cli("check", write_audio(tmp_path / "a.wav", samples), "--json")
    assert (result.returncode, records(result)[0]["reason"]) == (1, "no-speech")


def test_genuine_speech_passes_resampled_or_compressed(cli, genuine, tmp_path):
    for name, rate in [("a.wav", 11025), ("b.flac", 96000), ("c.mp3", 44100), ("d.ogg", 22050)]:
        write_audio(tmp_path / name, soxr.resample(genuine.samples, RATE, rate), rate)
    result = cli("check", tmp_path, "--json", "--commands", UNMARKED_GRAMMAR, "--seed", 0)
    assert [(r["accepted"], r["transcript"]) for r in records(result)] == [(True, genuine.text)] * 4


def test_telephone_audio_mostly_passes_and_is_never_another_command_or_an_attack(cli, tmp_path):
    """With nothing above 4 kHz, Whisper can hear "unlock" as "I'm off", which refuses the command."""
    said = sorted(examples("genuine"))
    for path, _ in said:
        write_audio(tmp_path / path.name, soxr.resample(samples_of(path), RATE, 8000), 8000)
    verdicts = records(cli("check", tmp_path, "--json", "--commands", UNMARKED_GRAMMAR))
    for verdict, (_, text) in zip(verdicts, said, strict=True):
        assert verdict["transcript"] == text if verdict["accepted"] else verdict["reason"] == "no-command"
    assert sum(verdict["accepted"] for verdict in verdicts) >= len(said) - 1


def test_each_bad_file_gets_one_line_and_the_others_are_judged(cli, genuine, tmp_path):
    mp3 = write_audio(tmp_path / "hole.mp3", genuine.samples)
    mp3.write_bytes(mp3.read_bytes()[:3000] + bytes(3000))
    (tmp_path / "none").mkdir()
    bad = [tmp_path / "none", mp3, tmp_path / "gone.wav", tmp_path / ("x" * 300)]
    result = cli("check", *bad[:2], "--json", genuine.path, *bad[2:])
    assert result.returncode == 2
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == [str(path) for path in bad]
    assert [record["file"] for record in records(result)] == [str(genuine.path)]


def test_a_folder_that_cannot_be_listed_is_named_and_the_rest_is_judged(cli, genuine, tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # permissions wouldn't stop root
        if str(path).endswith("lost+found"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (tmp_path / "lost+found").mkdir()
    shutil.copy(genuine.path, tmp_path)
    monkeypatch.setattr(os, "scandir", scandir)
    result = cli("check", tmp_path, "--json")
    assert (result.returncode, len(records(result))) == (2, 1)
    assert result.stderr == f"earwitness: {tmp_path}/lost+found: Permission denied\n"


def test_odd_names_are_judged_and_stay_on_one_line(cli, genuine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [
        "-x.wav",
        "./-",
        "a\nb\x1b[2J.wav",
        "café 1.WAV",
        os.fsdecode(b"caf\xe9.wav"),
        "a.raw",
        "wav.mp3",
    ]
    for name in names:
        shutil.copy(genuine.path, name)
    assert [record["file"] for record in records(cli("check", "--json", "--", *names))] == names
    lines = cli("check", "--", *names).stdout.splitlines()
    assert len(lines) == len(names)
    assert all(line.isprintable() for line in lines)


def test_standard_input_equals_the_file(guard, genuine):
    wav = bytearray(genuine.path.read_bytes())
    at = wav.index(b"data") + 4
    wav[at : at + 4] = b"\xff" * 4
    result = run_earwitness("check", "-", "--json", "--seed", 0, stdin=bytes(wav))
    assert records(result) == [{"file": "-", **vars(guard.check(genuine.samples))}]


def test_a_folder_is_judged_in_order_at_any_depth(guard, tmp_path):
    clips = [path for path, _ in examples("genuine")] * 3
    copies = [tmp_path / f"{number // 5}" / f"{number:02}.WAV" for number in range(len(clips))]
    for clip, copy in zip(clips, copies, strict=True):
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(clip, copy)
    for name in ["notes.txt", "._00.wav", "1/empty.wav"]:
        (tmp_path / name).touch()
    (tmp_path / "0" / "loop").symlink_to(tmp_path)
    result = run_earwitness("check", tmp_path, "--json", "--seed", 0)
    assert (result.returncode, result.stderr) == (2, f"earwitness: {tmp_path}/1/empty.wav: empty\n")
    assert [(r["file"], r["score"]) for r in records(result)] == [
        (str(copy), guard.check(copy).score) for copy in copies
    ]


@pytest.mark.parametrize(
    ("stop", "status"),
    [
        (lambda process: process.stdout.close(), 141),
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130),
        (lambda process: process.kill(), -signal.SIGKILL),
    ],
    ids=["closed pipe", "Ctrl-C", "killed"],
)
def test_stopping_is_silent_and_leaves_no_worker(genuine, stop, status):
    command = [*EARWITNESS, "check", *[genuine.path] * 2000]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        process.stdout.readline()
        stop(process)
        # Standard error ends only when every worker has gone.
        assert process.communicate(timeout=30)[1] == b""
    assert process.returncode == status
