"""Real PortAudio capture from a private PulseAudio server."""

import importlib.util
import socket
import subprocess
import tempfile
import time
from contextlib import closing

import numpy as np
import pytest
import soxr

import builders
from earwitness.audio import capture
from earwitness.audio.capture import CaptureError, Device
from earwitness.audio.microphone import Microphone, MicrophoneSettings, WedgedError
from rig import PATIENCE_S, Listening, PulseAudio, spoken, trimmed

USB = Device(0, "Snowball: USB Audio (hw:1,0)", 48_000, 2, False)
ARRAY = Device(1, "ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:2,0)", 16_000, 6, False)
DEFAULT = Device(2, "default", 44_100, 32, True)
SYSDEFAULT = Device(3, "sysdefault", 48_000, 128, False)
DEVICES = [USB, ARRAY, DEFAULT, SYSDEFAULT]


@pytest.fixture(scope="module")
def stereo_server():
    with PulseAudio(48_000, 2) as server:
        yield server


@pytest.fixture
def stereo(stereo_server, monkeypatch):
    for name, value in stereo_server.environment.items():
        monkeypatch.setenv(name, value)
    return stereo_server


@pytest.mark.parametrize(
    ("name", "chosen"), [(None, DEFAULT), ("default", DEFAULT), ("respeaker", ARRAY), ("Snowball", USB)]
)
def test_a_device_is_chosen_by_name(name, chosen):
    assert capture.choose(DEVICES, name, []) == chosen


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("USB Audio", "several.*Snowball.*ReSpeaker"),
        ("yeti", "'Yeti Nano' is busy"),
        ("hdmi", "no microphone"),
    ],
)
def test_ambiguous_busy_and_absent_are_told_apart(name, words, tmp_path):
    (tmp_path / "cards").write_text(
        " 0 [vc4hdmi        ]: vc4-hdmi - vc4-hdmi\n                      vc4-hdmi\n"
        " 3 [Nano           ]: USB-Audio - Yeti Nano\n                      Blue Yeti Nano at usb-1.3\n"
    )
    (tmp_path / "card0/pcm0p").mkdir(parents=True)
    (tmp_path / "card3/pcm0c").mkdir(parents=True)
    with pytest.raises(CaptureError, match=words):
        capture.choose(DEVICES, name, capture.recording_cards(tmp_path))


def test_a_device_opens_with_its_own_channels_and_wrong_ones_are_named():
    assert [capture.layout(device, None, 0) for device in (USB, ARRAY, DEFAULT)] == [2, 6, 2]
    with pytest.raises(CaptureError, match="has 2 channels, not 6"):
        capture.layout(USB, 6, 0)
    with pytest.raises(CaptureError, match="no channel 2"):
        capture.layout(USB, None, 2)


def test_the_callbacks_queue_is_bounded_and_marks_each_gap():
    blocks = capture.Blocks()

    def gaps():
        return [capture.BLOCK_HEADER.unpack(blocks.queue.get())[1] for _ in range(blocks.queue.qsize())]

    for _ in range(capture.QUEUE_BLOCKS + 5):
        blocks.deliver(b"", False)
    assert gaps() == [False] * capture.QUEUE_BLOCKS
    for overflowed in (False, False, True, False):
        blocks.deliver(b"", overflowed)
    assert gaps() == [True, False, True, False]


@pytest.mark.parametrize("backend", capture.BACKENDS)
def test_capture_is_bit_for_bit(stereo, backend):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    sound = np.stack([builders.noise(0.2, -20, seed, 48_000) for seed in (1, 2)], axis=1)
    wanted, heard = builders.to_int16(sound).tobytes(), b""
    with closing(Microphone(MicrophoneSettings("testmic", 48_000, backend=backend))) as microphone:
        microphone.read()
        with stereo.play(sound):
            while wanted not in heard and len(heard) < 5 * 4 * 48_000:
                heard += microphone.read().samples.tobytes()
    assert wanted in heard


def test_a_driver_that_never_lets_go_ends_the_daemon(stereo, cli, monkeypatch):
    wait = subprocess.Popen.wait

    def hang(process, timeout=None):
        wait(process)
        raise subprocess.TimeoutExpired(process.args, timeout)

    microphone = Microphone(MicrophoneSettings("testmic"))
    monkeypatch.setattr(subprocess.Popen, "wait", hang)
    with pytest.raises(WedgedError):
        microphone.close()
    done = cli("listen", "--device", "absent")
    assert (done.returncode, "driver hangs" in done.stderr) == (2, True)


def test_a_missing_microphone_is_named_with_those_that_are_there(stereo, cli):
    done = cli("listen", "--device", "absent")
    assert done.returncode == 2
    assert done.stderr == "earwitness: no microphone named 'absent'; choose one of 'testmic'\n"


def test_one_channel_is_heard_at_the_devices_own_rate(stereo, genuine):
    speech = soxr.resample(spoken(genuine.samples, pause_s=0.2), builders.RATE, 48_000)
    with Listening(
        "--device=testmic", "--channel=1", "--seed=0", "--commands", builders.UNMARKED_GRAMMAR
    ) as daemon:
        daemon.await_log("at 44100 Hz, channel 1 of 2")
        with stereo.play(np.stack([-speech, speech], axis=1)):  # their average is silence
            assert daemon.next_command()["transcript"] == genuine.text


@pytest.mark.parametrize(
    ("amplitudes", "status", "words"),
    [
        ((0.3, 0.3), 0, "the peak was -10 dBFS"),
        ((0, 0.3), 1, "set microphone.channel to 1"),
        ((3, 0), 1, "clipping"),
    ],
)
def test_doctor_lists_microphones_and_judges_the_level(stereo, cli, amplitudes, status, words):
    sound = np.stack([builders.tone(PATIENCE_S, amplitude=each, rate=48_000) for each in amplitudes], axis=1)
    with stereo.play(sound) as player:
        done = cli("doctor", "--device=testmic", "--rate=48000", "--seconds=0.6")
        player.kill()
    assert "'testmic': 44100 Hz" in done.stdout
    assert words in done.stdout
    assert done.returncode == status


def test_the_daemon_outlives_an_unplug_and_a_wedge_and_stops_cleanly(genuine):
    speech = trimmed(genuine.samples)
    with (
        PulseAudio() as server,
        tempfile.TemporaryDirectory() as state,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"{state}/notify")
        systemd.settimeout(PATIENCE_S)
        unit = {"NOTIFY_SOCKET": f"{state}/notify", "WATCHDOG_USEC": "30000000", "STATE_DIRECTORY": state}
        arguments = "--device=testmic", "--seed=0", "--commands", builders.UNMARKED_GRAMMAR
        with Listening(*arguments, environment=server.environment | unit) as daemon:
            assert [systemd.recv(99) for _ in range(3)] == [b"STATUS=listening", b"READY=1", b"WATCHDOG=1"]

            with server.play(np.tile(speech, 3)):
                time.sleep(len(speech) / builders.RATE)
                server.kill()
            daemon.await_log("refused as gap")
            daemon.await_log("no microphone named")
            server.start()
            plugged_in = time.monotonic()
            daemon.await_log("listening to")
            assert time.monotonic() - plugged_in < 5

            server.freeze()
            daemon.await_log("sends no audio")
            server.thaw()
            daemon.await_log("listening to")
            with server.play(spoken(speech, pause_s=0.5)):
                assert daemon.next_command()["transcript"] == genuine.text

            daemon.process.terminate()
            assert daemon.wait() == 0
            assert daemon.commands.empty()
            assert "2 utterances (1 accepted, 1 gap)" in daemon.log[-1]
        with open(f"{state}/audit.jsonl") as audit:  # noqa: PTH123
            assert len(audit.readlines()) == 2
