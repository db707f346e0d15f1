"""The loop over backgrounds, across pauses and after a wake phrase. The examples stand in for each part."""

import fcntl
import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt import publish

import builders
import rig
from builders import RATE, noise, silence
from earwitness import EarwitnessError, Guard
from earwitness.guard import Utterance
from earwitness.service.listen.loop import Loop
from earwitness.service.session import AWAKE_S
from rig import at_level, trimmed

DOOR, GARAGE, LIGHTS = "unlock the front door", "open the garage door", "turn on the kitchen lights"
WARMTH = "set the temperature to twenty one degrees"
SAID = {
    text: at_level(trimmed(builders.samples_of(path)), -26) for path, text in builders.examples("genuine")
}
WAKE = "open the garage [door]"


def scene(*parts, background=None, down_db=20):
    """Texts and pauses in seconds, in turn."""
    clips = [
        SAID[part] if isinstance(part, str) else silence(part) if np.isscalar(part) else part
        for part in parts
    ]
    stream = np.concatenate(clips)
    seconds = len(stream) / RATE
    if background:
        stream += at_level(builders.background(background, seconds), -26 - down_db)
    return stream + noise(seconds, -75)


def heard(guard, stream):
    outcomes = Loop(guard, strict_s=0).hear(np.array_split(stream, len(stream) // 1600))
    return [
        each.verdict.transcript if each.accepted else "wake"
        for each in outcomes
        if each.accepted or each.reason == "wake"
    ]


@pytest.fixture(scope="module")
def longer(tmp_path_factory):
    """Its first command is the beginning of another."""
    path = tmp_path_factory.mktemp("grammar") / "longer.yaml"
    path.write_text(f"intents:\n  Do:\n    data:\n      - sentences: ['{DOOR} [{GARAGE}]', '{LIGHTS}']\n")
    return Guard(commands=path, seed=0)


@pytest.fixture(scope="module")
def sleeper():
    return Guard(commands=builders.UNMARKED_GRAMMAR, wake=WAKE, seed=0)


@pytest.mark.parametrize("background", ["talk", "notes", "ticks"])
def test_commands_are_heard_over_a_background_however_long_it_goes_on(home_guard, background):
    stream = scene(3, DOOR, 24, GARAGE, 3, DOOR, 2, background=background, down_db=25)
    assert heard(home_guard, stream) == [DOOR, GARAGE, DOOR]


@pytest.mark.parametrize("background", [None, "talk"])
def test_attacks_are_blocked_between_other_sounds_and_over_a_background(home_guard, background):
    attacks = [at_level(builders.samples_of(path), -26) for path, _ in builders.examples("attack")]
    parts = [part for attack in attacks for part in (2, builders.chime(), 0.2, attack, 2, GARAGE)]
    assert heard(home_guard, scene(*parts, 2, background=background, down_db=30)) == [GARAGE] * 3


def test_a_background_as_loud_as_the_talker_is_reported_for_as_long_as_it_lasts(home_guard):
    loop, levels = Loop(home_guard), []
    for stream in scene(2, background="talk", down_db=0), scene(22, background="talk", down_db=0), scene(2):
        loop.feed(stream)
        levels.append(loop.din_db)
    assert levels == [None, pytest.approx(-24, abs=6), None]
    assert [each.accepted for each in loop.feed(scene(DOOR, 1))] == [True]
    loop.feed(noise(3, -15))
    assert loop.din_db is not None


@pytest.mark.parametrize("background", [None, "notes"])
def test_a_pause_does_not_change_the_meaning(longer, background):
    over = functools.partial(scene, background=background, down_db=25)
    assert heard(longer, over(3, DOOR, 0.8, GARAGE, 2)) == [f"{DOOR} {GARAGE}"]
    assert heard(longer, over(3, WARMTH, 0.8, LIGHTS, 2)) == []
    assert heard(longer, over(3, DOOR, 0.8, WARMTH, 2)) == []
    assert heard(longer, over(3, WARMTH, 2, LIGHTS, 2)) == [LIGHTS]


@pytest.mark.parametrize("last_s", [0, 2])
def test_two_commands_are_two_though_the_first_could_have_gone_on(longer, last_s):
    assert heard(longer, scene(2, DOOR, 1, DOOR, 1, LIGHTS, last_s)) == [DOOR, DOOR, LIGHTS]


@pytest.mark.parametrize("negation", ["please don't", "do not", "never"])
def test_a_long_command_does_not_outweigh_a_negation(home_guard, negation):
    before = at_level(trimmed(builders.spoken(negation)), -26)
    assert heard(home_guard, scene(2, before, 0.8, WARMTH, 2)) == []


def test_last_words_as_soft_as_the_background_count_if_they_complete_a_command(home_guard):
    first, last = (
        at_level(trimmed(builders.spoken(words)), -26) for words in ("set the temperature to twenty", "five")
    )
    stream = scene(8, first, 0.6, last / 4.5, 3)
    stream[: 7 * RATE] += at_level(builders.background("talk", 7), -42)
    assert heard(home_guard, stream) == ["set the temperature to twenty five"]


def test_only_a_command_that_could_go_on_waits_longer(longer):
    assert [len(Loop(longer).feed(scene(2, text, 0.9))) for text in (LIGHTS, DOOR)] == [1, 0]


@pytest.mark.parametrize("background", [None, "talk"])
@pytest.mark.parametrize("pause_s", [0.05, 0.8, 3])
def test_the_wake_phrase_opens_a_window_for_one_command(sleeper, pause_s, background):
    stream = scene(3, DOOR, 2, GARAGE, pause_s, DOOR, 2, DOOR, 2, background=background, down_db=25)
    assert heard(sleeper, stream) == ["wake", DOOR]


def test_a_phrase_from_the_background_opens_no_window_for_the_talker(sleeper):
    television = scene(*[WARMTH] * 3, GARAGE, *[WARMTH] * 3) / 15
    television[8 * RATE :][: len(SAID[DOOR])] += SAID[DOOR]
    assert heard(sleeper, television) == ["wake"]


def test_the_window_closes(sleeper):
    assert heard(sleeper, scene(1, GARAGE, AWAKE_S + 1, DOOR, 2)) == ["wake"]


def test_the_phrase_is_found_in_running_speech_and_at_the_end_of_a_stream(sleeper):
    assert heard(sleeper, scene(1, *[WARMTH] * 16, GARAGE, 0.3, DOOR, 1, GARAGE)) == ["wake", DOOR, "wake"]


def test_a_command_may_hold_the_phrase():
    guard = Guard(commands=builders.UNMARKED_GRAMMAR, wake="(open the garage door|one degrees)", seed=0)
    assert heard(guard, scene(1, GARAGE, 0.5, WARMTH, 3)) == ["wake", WARMTH]


def test_before_the_phrase_nothing_is_judged_or_reported(sleeper, monkeypatch):
    monkeypatch.setattr(Utterance, "feed", None)
    assert list(Loop(sleeper).hear([scene(2, DOOR, 25, LIGHTS, 2, background="talk")])) == []


@settings(max_examples=5)
@given(edges=st.lists(st.integers(0, 12 * RATE), max_size=40))
def test_waking_does_not_depend_on_the_blocks(sleeper, edges):
    stream = scene(2, GARAGE, 0.4, DOOR, 2, GARAGE, 1, DOOR, 1, background="talk", down_db=30)
    whole, pieces = (list(Loop(sleeper).hear(np.split(stream, at))) for at in ([], sorted(edges)))
    assert pieces == whole and len(whole) >= 4


def test_one_clip_may_hold_the_phrase_and_the_command(sleeper):
    verdicts = [sleeper.check(scene(*parts, 0.2)) for parts in ([GARAGE, 0.2, DOOR], [DOOR])]
    assert [each.accepted for each in verdicts] == [True, False]


@pytest.mark.parametrize(("wake", "limit"), [("(a|b) " * 7, "64 ways"), ("computer " * 9, "64 letters")])
def test_a_phrase_past_a_limit_is_refused(wake, limit):
    with pytest.raises(EarwitnessError, match=f"the limit of {limit}"):
        Loop(Guard(commands=builders.UNMARKED_GRAMMAR, wake=wake))


def test_the_loudspeaker_neither_wakes_nor_commands(sleeper):
    loop = Loop(sleeper)
    parts = [(GARAGE, True), (GARAGE, False), (DOOR, True), (DOOR, False)]
    outcomes = []
    for text, loudspeaker in parts:
        outcomes += loop.feed(scene(text), loudspeaker=loudspeaker) + loop.feed(scene(1.5))
    assert [each.reason for each in outcomes if each.reason != "no-speech"] == [
        "wake",
        "loudspeaker",
        "accepted",
    ]


def test_waking_is_an_event_on_mqtt_and_on_no_other_output(tmp_path):
    with rig.Mosquitto(tmp_path) as broker, rig.subscribed(broker) as receive:
        mqtt = f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}"
        with rig.listening_to_a_pipe(tmp_path, mqtt, "--wake", WAKE) as daemon:
            daemon.await_log("is connected")
            daemon.send(scene(1, GARAGE, 1.5))
            assert receive() == ("earwitness/wake", None)
            daemon.send(scene(DOOR, 2))
            assert receive() == ("earwitness/command", DOOR)
            assert daemon.next_command()["transcript"] == DOOR


def obeys_only_after(daemon, stop_talking):
    daemon.send(scene(2, DOOR, 2))
    daemon.await_log("loudspeaker")
    stop_talking()
    rig.wait_until(lambda: daemon.send(scene(2, GARAGE, 2)) or not daemon.commands.empty())
    return daemon.next_command()["transcript"] == GARAGE


def test_a_locked_file_says_that_the_loudspeaker_is_talking(tmp_path):
    with (tmp_path / "talking").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with rig.listening_to_a_pipe(tmp_path, "[loudspeaker]\nlock_file = 'talking'") as daemon:
            assert obeys_only_after(daemon, lock.close)


def test_a_topic_says_that_the_loudspeaker_is_talking(tmp_path):
    with rig.Mosquitto(tmp_path) as broker:
        say = functools.partial(
            publish.single, "talking", qos=1, retain=True, hostname="127.0.0.1", port=broker.port
        )
        say("maybe")
        both = f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\n[loudspeaker]\ntopic = 'talking'"
        with rig.listening_to_a_pipe(tmp_path, both) as daemon:
            daemon.await_log('counts as "on"')
            assert obeys_only_after(daemon, lambda: say("OFF"))


@pytest.mark.parametrize(
    ("key", "words"), [("lock_file = 'no/file'", "no folder"), ("topic = 'x'", "needs a broker")]
)
def test_a_loudspeaker_that_cannot_be_followed_stops_the_start(cli, tmp_path, genuine, key, words):
    (tmp_path / "earwitness.toml").write_text(f"[loudspeaker]\n{key}")
    done = cli("listen", "--config", tmp_path / "earwitness.toml", "--input", genuine.path)
    assert (done.returncode, done.stdout, words in done.stderr) == (2, "", True)


def test_the_log_and_the_metrics_say_when_the_background_drowns_speech(tmp_path):
    with rig.listening_to_a_pipe(tmp_path, f"[metrics]\nport = {(port := rig.free_port())}") as daemon:
        daemon.send(scene(25, background="talk", down_db=0))
        daemon.await_log("drowned")
        assert "earwitness_drowned 1.0" in rig.metrics(port)
        daemon.send(scene(3))
        rig.wait_until(lambda: "earwitness_drowned 0.0" in rig.metrics(port))
