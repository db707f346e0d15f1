"""The challenge through the running daemon, with real PortAudio and a real broker."""

import contextlib
import sys
import threading
import time

import pytest

import builders
import rig
from earwitness.service.challenge.clips import clip, holds_prompt, in_turn
from earwitness.service.challenge.words import WORDS

HOME = "--seed=0", "--commands", builders.HOME_GRAMMAR
# `earwitness`, but for a draw that the test knows.
KNOWN_DRAW = (
    "import sys; from earwitness.service.listen import dialogue; from earwitness.cli.main import main; "
    "dialogue.draw = lambda count: ('go', 'left', 'yes', 'down', 'stop'); sys.exit(main())"
)


def said(words):
    return in_turn(clip(word, "owner") for word in words)


def with_loudspeaker(pulse):
    """Give ALSA a default output, which the microphone hears."""
    server = pulse.environment["PULSE_SERVER"]
    with open(pulse.environment["ALSA_CONFIG_PATH"], "a") as file:  # noqa: PTH123
        file.write(f'pcm.default {{ type pulse; server "{server}"; device "mic" }}\n')
    return pulse.environment


def test_the_prompt_is_heard_by_the_microphone_and_only_the_owner_answers_it(genuine, tmp_path, monkeypatch):
    monkeypatch.setattr(builders, "EARWITNESS", [sys.executable, "-c", KNOWN_DRAW])
    asked, command = ["go", "left", "yes", "down", "stop"], rig.spoken(genuine.samples, pause_s=0.5)
    (tmp_path / "c.toml").write_text("audit.path = 'log'")
    options = "--device=testmic", "--config", tmp_path / "c.toml", *HOME
    with rig.PulseAudio() as pulse, rig.Listening(*options, environment=with_loudspeaker(pulse)) as daemon:
        daemon.await_log("listening to")
        with pulse.recording() as microphone:
            pulse.play(command).wait()
            daemon.await_log("no answer came")
        assert holds_prompt(microphone()) and daemon.commands.empty()

        pulse.play(command).wait()
        daemon.await_log("listening for the answer")
        pulse.play(said(asked)).wait()
        released = daemon.next_command()
        daemon.process.terminate()
        assert daemon.wait() == 0
    assert (released["accepted"], released["reason"], released["intent"]) == (True, "accepted", "Unlock")
    exchange = [
        (line["reason"], line["intent"], *map(line["challenge"].get, ("result", "asked", "heard")))
        for line in rig.json_lines((tmp_path / "log").read_text())
        if "challenge" in line
    ]
    assert exchange == [
        ("needs-confirmation", "Unlock", "asked", None, None),
        ("unconfirmed", "Unlock", "absent", asked, None),
        ("needs-confirmation", "Unlock", "asked", None, None),
        ("accepted", "Unlock", "confirmed", asked, asked),
    ]


@pytest.fixture
def live(tmp_path):
    """Start the daemon on a pipe that keeps pace with the clock. Its `say` queues audio."""
    stop, waiting = threading.Event(), bytearray()

    def pour(daemon):
        due = time.monotonic()
        while not stop.wait(max(0, (due := due + 0.1) - time.monotonic())):
            block = bytes(waiting[:3200])
            del waiting[: len(block)]
            daemon.send(block.ljust(3200, b"\0"))

    with contextlib.ExitStack() as stack:

        def start(config):
            (tmp_path / "c.toml").write_text(config)
            (tmp_path / "alsa.conf").write_text("pcm.unusable { type null_missing }")
            options = "--input=-", "--raw", "--config", tmp_path / "c.toml", *HOME
            nothing = {"ALSA_CONFIG_PATH": f"{tmp_path}/alsa.conf", "PULSE_SERVER": f"unix:{tmp_path}/none"}
            daemon = stack.enter_context(rig.Listening(*options, environment=nothing))
            daemon.send(bytes(200_000))  # more than a pipe holds, so it has started
            (thread := threading.Thread(target=pour, args=(daemon,))).start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            daemon.say = lambda samples: waiting.extend(builders.to_int16(samples).tobytes())
            return daemon

        yield start


def test_a_program_can_speak_the_prompt_and_nothing_is_heard_until_it_exits(live, genuine, tmp_path):
    script = f"cd {tmp_path}; cat > new; mv new asked; until [ -e end ]; do sleep 0.1; done"
    daemon = live(f"prompt.command = ['sh', '-c', '{script}']")
    daemon.say(rig.spoken(genuine.samples))
    rig.wait_until((tmp_path / "asked").exists)
    (prompt,) = rig.json_lines((tmp_path / "asked").read_text())
    assert len(prompt["words"]) == 5 and set(prompt["words"]) <= set(WORDS)
    assert ", ".join(prompt["words"]) in prompt["text"]
    daemon.say(answer := said(prompt["words"]))
    time.sleep(len(answer) / builders.RATE + 2.5)
    assert daemon.commands.empty()
    (tmp_path / "end").touch()
    daemon.await_log("listening for the answer")
    daemon.say(answer)
    assert daemon.next_command()["challenge"]["heard"] == prompt["words"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("", "there is no loudspeaker"),
        ("prompt.command = ['false']", "status 1"),
        ("prompt.ask = false", "nobody can be asked"),
    ],
)
def test_without_a_prompt_a_risky_command_does_not_pass_and_the_next_one_does(live, genuine, config, words):
    daemon = live(config)
    daemon.say(rig.spoken(genuine.samples))
    daemon.await_log(words)
    daemon.say(rig.spoken(builders.samples_of(builders.EXAMPLES / "genuine-turn-on-the-kitchen-lights.wav")))
    assert daemon.next_command()["intent"] == "HassTurnOn"


def test_a_recording_is_never_asked(cli, genuine, tmp_path):
    (tmp_path / "c.toml").write_text(f"prompt.command = ['touch', '{tmp_path}/asked']")
    path = builders.write_audio(tmp_path / "in.wav", rig.spoken(genuine.samples))
    done = cli("listen", "--input", path, "--config", tmp_path / "c.toml", *HOME)
    assert (done.stdout, "needs-confirmation" in done.stderr, (tmp_path / "asked").exists()) == (
        "",
        True,
        False,
    )
