import io
import itertools
import json
import shutil
import socket
import struct
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

import builders
import rig
from earwitness import bundle
from earwitness.audio.resample import Resampler
from earwitness.audio.voice_activity import VoiceActivity
from earwitness.detection.detectors import Detector
from earwitness.detection.hearing import Hearing
from earwitness.runtime.litert import Network
from earwitness.service.outputs.audit import AuditLog
from earwitness.service.outputs.stdout import Stdout
from earwitness.service.session import Session

HOME = "--seed=0", "--commands", builders.UNMARKED_GRAMMAR
BLOCK_ALL = "--detector=adr", "--threshold=0"


@pytest.fixture
def recording(tmp_path, genuine):
    return builders.write_audio(tmp_path / "in" / "command.wav", rig.spoken(genuine.samples))


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "earwitness.toml").write_text(text)
        return f"--config={tmp_path}/earwitness.toml"

    return write


def test_a_recording_of_any_length_gives_each_command_with_its_place(cli, tmp_path, genuine):
    path = builders.write_audio(
        tmp_path / "long.flac", rig.spoken(genuine.samples, genuine.samples, pause_s=40)
    )
    done = cli("listen", "--input", path, *HOME)
    lines = rig.json_lines(done.stdout)
    assert [(line["transcript"], bool(line["intent"])) for line in lines] == [(genuine.text, True)] * 2
    assert lines[1]["start_s"] == pytest.approx(80 + len(genuine.samples) / builders.RATE, abs=0.5)
    assert (done.returncode, "2 utterances (2 accepted)" in done.stderr) == (0, True)


def test_a_piped_wav_with_a_false_length_is_answered_while_the_pipe_is_open(genuine):
    header = io.BytesIO()
    soundfile.write(header, [], builders.RATE, "PCM_16", format="WAV")
    with rig.Listening("--input=-", *HOME) as daemon:
        daemon.send(header.getvalue()[:-4] + struct.pack("<I", 0x7FFFFFFF))
        daemon.send(rig.spoken(genuine.samples))
        assert daemon.next_command()["transcript"] == genuine.text
        # A stop in the middle of speech passes nothing.
        daemon.send(np.tile(rig.trimmed(genuine.samples), 4))
        daemon.process.terminate()
        assert daemon.wait() == 0
        assert daemon.commands.empty()
        assert "(1 accepted, 1 gap)" in daemon.log[-1]


def test_raw_pcm_is_read_at_its_rate_from_one_channel(cli, tmp_path, genuine):
    speech = soxr.resample(rig.spoken(genuine.samples), builders.RATE, 48_000)
    (tmp_path / "raw").write_bytes(
        builders.to_int16(np.stack([0 * speech, speech, -speech], 1)).tobytes() + b"\0"
    )
    done = cli(
        "listen", "--input", tmp_path / "raw", "--raw", "--rate=48000", "--channels=3", "--channel=1", *HOME
    )
    assert [line["transcript"] for line in rig.json_lines(done.stdout)] == [genuine.text]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--input=absent.wav"], "absent.wav: No such file"),
        (["--input", __file__], "not audio"),
        (["--config=absent.toml"], "absent.toml: No such file"),
        (["--raw"], "--raw describes --input"),
        (["--raw", "--input=/dev/null"], "/dev/null: empty"),
        (["--rate=5"], "--rate must be from 8000"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, words):
    done = cli("listen", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n"), words in done.stderr) == (2, "", 1, True)


def test_a_blocked_attack_reaches_the_log_and_no_command_output(cli, recording, config, tmp_path, genuine):
    settings = config(
        f"[program]\ncommand = ['touch', '{tmp_path}/ran']\n[audit]\npath = 'log'\nattack_audio = 'clips'"
    )
    done = cli("listen", "--input", recording, settings, *HOME, *BLOCK_ALL)
    assert (done.returncode, done.stdout, (tmp_path / "ran").exists()) == (0, "", False)
    assert f'blocked as adversarial: "{genuine.text}"' in done.stderr
    assert len(list((tmp_path / "clips").iterdir())) == 1
    cli("listen", "--input", recording, settings, *HOME)
    assert (tmp_path / "ran").exists()
    assert [line["reason"] for line in rig.json_lines((tmp_path / "log").read_text())] == [
        "adversarial",
        "accepted",
    ]


@pytest.mark.parametrize("overheard", [False, True])
@pytest.mark.parametrize("grammar", [(), (*HOME, "--wake=unlock")], ids=["no grammar", "no command"])
def test_overheard_speech_is_kept_only_if_asked_for(cli, recording, config, tmp_path, overheard, grammar):
    done = cli(
        "listen",
        "--input",
        recording,
        config(f"[audit]\npath = 'log'\noverheard = {json.dumps(overheard)}"),
        *grammar,
    )
    assert ("door" in (tmp_path / "log").read_text()) == overheard
    assert overheard or "door" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["earwitness.toml", "in", "log"]


@pytest.mark.parametrize(
    ("stage", "method", "good_calls"),
    [
        (Resampler, "feed", 2),
        (VoiceActivity, "measure", 1),
        (Network, "__call__", 1),
        (Hearing, "log_probs", 0),
        (Detector, "score", 0),
        (Session, "record", 0),
        (Stdout, "send", 0),
    ],
)
def test_a_fault_in_any_stage_passes_nothing_and_ends_the_process(
    cli, recording, monkeypatch, stage, method, good_calls
):
    calls, real = itertools.count(), getattr(stage, method)

    def faulty(*arguments, **options):
        if next(calls) >= good_calls:
            raise RuntimeError("injected fault")
        return real(*arguments, **options)

    monkeypatch.setattr(stage, method, faulty)
    done = cli("listen", "--input", recording, *HOME)
    assert (done.returncode, done.stdout, "injected fault" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("stage", "method", "detector"),
    [(Hearing, "_rehear", "paper"), (Hearing, "_harden", "default"), (Detector, "score", "default")],
)
def test_a_gate_that_cannot_run_is_never_reported_ready(cli, tmp_path, monkeypatch, stage, method, detector):
    monkeypatch.setattr(stage, method, lambda *_: 1 / 0)
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    silence = builders.write_audio(tmp_path / "silence.wav", builders.silence(1))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        result = cli("listen", "--input", silence, *HOME, "--wake=computer", "--detector", detector)
        assert (result.returncode, "division by zero" in result.stderr) == (2, True)
        assert systemd.recv(99) == b"STOPPING=1"


def test_a_network_that_answers_nan_passes_nothing(cli, recording, monkeypatch):
    real = Network.__call__

    def faulty(network, **inputs):
        outputs = real(network, **inputs)
        return outputs | {"score": outputs["score"] * np.nan} if "score" in outputs else outputs

    monkeypatch.setattr(Network, "__call__", faulty)
    assert cli("listen", "--input", recording, *HOME).stdout == ""


def test_a_full_disk_is_logged_and_does_not_stop_the_listening(cli, recording, config, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(AuditLog, "_append", full)
    done = cli("listen", "--input", recording, config("[audit]\npath = 'log'"), *HOME)
    assert (done.returncode, len(rig.json_lines(done.stdout)), "No space left" in done.stderr) == (0, 1, True)


def test_losing_the_only_reader_ends_a_daemon_that_waits_for_audio(genuine):
    command = [*builders.EARWITNESS, "listen", "--input=-", "--raw", "--seed=0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as daemon:
        daemon.stdout.close()
        daemon.stdin.write(builders.to_int16(rig.spoken(genuine.samples)).tobytes())
        assert daemon.wait(rig.PATIENCE_S) == 141


def test_metrics_count_and_hold_no_words_while_a_program_hangs(config, genuine):
    port = rig.free_port()
    settings = config(f"[metrics]\nport = {port}\n[program]\ncommand = ['sleep', '60']")
    with rig.Listening("--input=-", "--raw", settings, *HOME) as daemon:
        daemon.send(rig.spoken(genuine.samples, genuine.samples))
        assert [daemon.next_command()["transcript"] for _ in range(2)] == [genuine.text] * 2
        page = rig.metrics(port)
        daemon.process.terminate()
        assert daemon.wait() == 0
    assert "0 messages not delivered" not in daemon.log[-1]
    assert 'earwitness_utterances_total{reason="accepted"} 2.0' in page
    assert "door" not in page


def test_a_rehearsal_bundle_is_refused_unless_asked_for_and_doctor_names_it(
    cli, recording, tmp_path, monkeypatch
):
    model = shutil.copytree(bundle.SHIPPED, tmp_path / "model")
    fields = json.loads((model / bundle.MANIFEST).read_text()) | {"rehearsal": True}
    del fields["checksum"]
    (model / bundle.MANIFEST).write_text(json.dumps(fields | {"checksum": bundle.content_hash(fields)}))
    refused = cli("listen", "--input", recording, "--model", model)
    assert (refused.returncode, refused.stdout, "rehearsal bundle" in refused.stderr) == (2, "", True)
    assert cli("listen", "--input", recording, "--model", model, "--allow-rehearsal", *HOME).stdout

    (tmp_path / "alsa.conf").write_text("pcm.unusable { type null_missing }")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    doctor = cli("doctor", "--model", model, "--config=absent.toml", "--device=absent")
    failures = [line.split()[1] for line in doctor.stdout.splitlines() if line.startswith("FAIL")]
    assert (doctor.returncode, failures) == (1, ["configuration", "model", "level"])
    assert "is a rehearsal bundle" in doctor.stdout
