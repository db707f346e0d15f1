"""The challenge's rules, on the stream's own clock."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import fftconvolve

import builders
from earwitness import Guard
from earwitness.benchmark.workload import in_blocks
from earwitness.ctc.trellis import Trellis
from earwitness.guard import Utterance
from earwitness.service.challenge import throttle, words
from earwitness.service.challenge.answers import likeliest
from earwitness.service.challenge.clips import clip, in_turn, spoken_prompt
from earwitness.service.listen import dialogue
from earwitness.service.listen.loop import Loop
from earwitness.service.session import STRICT_S

ASKED = ("left", "yes", "down", "stop", "right")
LIGHTS = builders.samples_of(builders.EXAMPLES / "genuine-turn-on-the-kitchen-lights.wav")
DOOR = builders.samples_of(builders.EXAMPLES / "genuine-unlock-the-front-door.wav")


def said(*spoken, pause_s=0.0):
    return in_turn(np.pad(clip(word, "owner"), (0, round(pause_s * builders.RATE))) for word in spoken)


def quiet(seconds):
    return builders.silence(seconds)


class Room:
    def __init__(self, guard):
        self.prompts, self.outcomes = [], []
        self.loop = Loop(guard)
        self.dialogue = dialogue.Dialogue(self.loop, self.prompts.append)

    def hear(self, *parts, **options):
        stream = np.concatenate(parts)
        for block in in_blocks(stream + builders.noise(len(stream) / builders.RATE, -65)):
            self.outcomes += self.dialogue.feed(block, **options)
        return self

    def command(self, samples=DOOR):
        """Say it, and let the prompt play, if there is one."""
        before = len(self.prompts)
        self.hear(quiet(1), samples, quiet(1.4))
        return self.hear(spoken_prompt(self.prompts[-1]), loudspeaker=True) if self.prompts[before:] else self

    @property
    def results(self):
        return [(each.reason, each.challenge and each.challenge.result) for each in self.outcomes]

    @property
    def passed(self):
        return [
            each.verdict.intent
            for each in self.outcomes
            if each.accepted or (each.verdict and each.verdict.accepted)
        ]


@pytest.fixture(scope="module")
def marked_guard():
    return Guard(commands=builders.HOME_GRAMMAR, seed=0)


@pytest.fixture
def room(marked_guard, monkeypatch):
    monkeypatch.setattr(dialogue, "draw", lambda count: ASKED[:count])
    return Room(marked_guard)


@pytest.fixture
def doubted(monkeypatch):
    judge = Utterance.judge
    monkeypatch.setattr(
        Utterance, "judge", lambda *given, **more: replace(judge(*given, **more), doubtful=True)
    )


def test_there_are_over_ten_thousand_answers_and_all_are_drawn_alike():
    every = [
        each for each in itertools.product(words.WORDS, repeat=5) if all(map(str.__ne__, each, each[1:]))
    ]
    assert len(every) == words.possible_answers(words.RISKY_WORDS) > 10_000
    pairs = Counter(words.draw(2) for _ in range(11_200))
    assert len(pairs) == words.possible_answers(2) and all(100 < count < 300 for count in pairs.values())


def test_a_seeded_guard_does_not_fix_the_draw(marked_guard):
    assert len({Room(marked_guard).command().prompts[0] for _ in range(3)}) > 1


def test_the_search_finds_what_trying_every_answer_does():
    odds = np.random.default_rng(0).normal(-2, 3, (26, 40))
    trellis = Trellis(odds)
    every = {
        each: trellis.extend(trellis.silence, "".join(each))[-1]
        for each in itertools.product(words.WORDS, repeat=3)
    }
    assert likeliest(odds, words.WORDS, 3, 9) == pytest.approx(dict(Counter(every).most_common(9)))


@pytest.mark.parametrize(("delay_s", "pause_s"), [(0, 0), (4, 0), (0.5, 0.9)])
def test_the_right_answer_releases_the_command_once(room, delay_s, pause_s):
    answer = said(*ASKED, pause_s=pause_s)
    room.command().hear(quiet(delay_s), answer, quiet(2), answer, quiet(2))
    asked, confirmed = room.outcomes[:2]
    assert room.results[:2] == [("needs-confirmation", "asked"), ("accepted", "confirmed")]
    assert asked.challenge.asked is None and confirmed.challenge.asked == confirmed.challenge.heard == ASKED
    assert room.passed == ["Unlock"] and confirmed.verdict.slots == {"name": "front door"}


def test_an_answer_may_stop_for_thought(room):
    assert room.command().hear(said(*ASKED[:3]), quiet(1.6), said(*ASKED[3:]), quiet(2)).passed == ["Unlock"]


def across_a_room(samples):
    response = builders.noise(0.4, -36) * np.exp(-np.arange(6400) / 1000, dtype=np.float32) * 4
    response[0] = 0.5
    return fftconvolve(samples, response)


NEVER = {
    "absent": [],
    "stale": [quiet(dialogue.BEGIN_WITHIN_S + 0.5), said(*ASKED)],
    "another": [said("up", "no", "go", "left", "yes")],
    "one word changed": [said(*ASKED[:4], "go")],
    "out of order": [said(*ASKED[::-1])],
    "wrong, then right": [said(*ASKED[::-1]), quiet(1.5), said(*ASKED)],
    "partial, then whole": [said(*ASKED[:3]), quiet(1.5), said(*ASKED)],
    **{f"without word {n}": [said(*ASKED[:n], *ASKED[n + 1 :])] for n in range(5)},
    **{
        f"{word} added at {n}": [said(*ASKED[:n], word, *ASKED[n:])]
        for n, word in [(0, "up"), (2, "no"), (5, "right")]
    },
    "a word added after a pause": [said(*ASKED), quiet(0.4), said("go")],
    "twice": [said(*ASKED, *ASKED)],
    "after talk": [LIGHTS, said(*ASKED)],
    "before talk": [said(*ASKED), LIGHTS],
    "the prompt, late": [spoken_prompt(ASKED)],
    "the prompt's words": [in_turn(map(clip, ASKED))],
    "their echo": [across_a_room(in_turn(map(clip, ASKED)))],
}


@pytest.mark.parametrize("reply", NEVER)
def test_no_other_reply_releases_it(room, reply):
    room.command().hear(*NEVER[reply], quiet(6))
    assert room.passed == [] and room.results[1][0] == "unconfirmed"


@pytest.mark.parametrize(("added", "passed"), [((), ["Unlock"]), (("go",), [])])
def test_a_last_word_that_the_cutter_misses_counts_and_so_does_what_follows(room, monkeypatch, added, passed):
    room.command().hear(said(*ASKED[:4]), quiet(0.2))
    with monkeypatch.context() as deaf:
        deaf.setattr("webrtcvad.Vad.is_speech", lambda *_: False)
        room.hear(said(ASKED[4]))
    assert room.hear(quiet(0.3), said(*added), quiet(4)).passed == passed


def test_an_answer_made_during_the_prompt_is_not_heard(room):
    assert room.command().hear(said(*ASKED), loudspeaker=True).hear(quiet(6)).results[1] == (
        "unconfirmed",
        "absent",
    )


def test_the_owner_can_answer_after_a_prompt_that_came_late(room):
    assert room.command().hear(in_turn(map(clip, ASKED))[-16_000:], quiet(1.3), said(*ASKED), quiet(2)).passed


@pytest.mark.parametrize("fault", ["gap", "break_off", "close", "lag"])
def test_a_fault_in_the_stream_ends_the_challenge(room, fault):
    room.command().hear(said(*ASKED[:2]))
    room.outcomes += (
        room.dialogue.feed(quiet(0.1), 3.0) if fault == "lag" else getattr(room.dialogue, fault)()
    )
    room.hear(said(*ASKED[2:]), quiet(2), said(*ASKED), quiet(2))
    assert room.results[1] == ("unconfirmed", "interrupted") and room.passed == []


def test_a_right_answer_that_the_gate_blocks_releases_nothing_and_is_an_attack(room, monkeypatch):
    room.command()
    judge = Utterance.judge
    blocked = {"accepted": False, "reason": "adversarial"}
    monkeypatch.setattr(Utterance, "judge", lambda *given, **more: replace(judge(*given, **more), **blocked))
    last = room.hear(said(*ASKED), quiet(2)).outcomes[-1]
    assert (last.reason, last.alert, room.passed, room.loop.session.strict) == ("adversarial", True, [], True)


def test_a_right_answer_that_is_narrowly_vetoed_fails_with_no_alarm(room, monkeypatch):
    room.command()
    judge = Utterance.judge
    vetoed = {"accepted": False, "reason": "unsupported"}
    monkeypatch.setattr(Utterance, "judge", lambda *given, **more: replace(judge(*given, **more), **vetoed))
    last = room.hear(said(*ASKED), quiet(2)).outcomes[-1]
    assert (last.reason, last.alert, room.passed, room.loop.session.strict) == (
        "unconfirmed",
        False,
        [],
        False,
    )


def test_an_answer_that_only_the_strict_gate_blocks_does_not_prolong_the_strict_time(room, monkeypatch):
    room.command().loop.session.alarm()
    due_s, judge = room.loop.seconds + STRICT_S, Utterance.judge

    def blocked_if_strict(self, claim, strict=False):
        return replace(judge(self, claim), **({"accepted": False, "reason": "adversarial"} if strict else {}))

    monkeypatch.setattr(Utterance, "judge", blocked_if_strict)
    assert room.hear(said(*ASKED), quiet(2)).results[-1] == ("adversarial", "adversarial")
    room.loop.skip(round((due_s + 0.1 - room.loop.seconds) * builders.RATE))
    assert not room.loop.session.strict


def test_repeated_failures_raise_an_alert_and_a_wait_that_ordinary_commands_do_not_share(room):
    for _ in range(3):
        room.command().hear(said(*ASKED[::-1]), quiet(1.5))
    assert [each.alert for each in room.outcomes[1::2]] == [False, False, True]
    assert room.command().results[-1] == ("needs-confirmation", "throttled") and len(room.prompts) == 3
    assert room.command(LIGHTS).passed == ["HassTurnOn"]
    room.hear(quiet(throttle.FIRST_WAIT_S - 5)).command().hear(said(*ASKED), quiet(2))
    assert room.passed[-1] == "Unlock" and room.loop.session.throttle.failures == 0


@pytest.mark.parametrize("tries_before_a_rest", [3, 6, 10**6])
def test_no_schedule_gets_more_tries_in_a_day_than_the_manual_says(tries_before_a_rest):
    now, tries = [0.0], 0
    slow = throttle.Throttle(lambda: now[0])
    while now[0] < 86_400:
        slow.fail()
        tries += 1
        assert slow.wait_s <= 120
        now[0] += slow.wait_s if tries % tries_before_a_rest else throttle.FORGOTTEN_AFTER_S
    assert tries <= 725 and "725 tries" in (builders.ROOT / "docs/security.md").read_text()


def test_where_nobody_can_be_asked_a_risky_command_is_held_and_a_doubtful_one_passes(room, doubted):
    room.hear(quiet(1), DOOR, quiet(2), LIGHTS, quiet(2), can_ask=False)
    assert (room.results, room.prompts) == ([("needs-confirmation", None), ("accepted", None)], [])


@pytest.mark.parametrize(("reply", "passed"), [(ASKED[:3], ["HassTurnOn"]), (ASKED[2:], [])])
def test_a_doubtful_command_gets_a_shorter_challenge(room, doubted, reply, passed):
    assert room.command(LIGHTS).hear(said(*reply), quiet(2)).passed == passed
    assert room.command().prompts == [ASKED[:3], ASKED]


def test_a_doubtful_command_does_not_pass_by_a_wait_or_by_the_end_of_the_stream(room, doubted):
    room.hear(quiet(1), LIGHTS)
    room.outcomes += room.dialogue.close(can_ask=True)
    for _ in range(3):
        room.loop.session.throttle.fail()
    assert room.command(LIGHTS).results == [("needs-confirmation", None), ("needs-confirmation", "throttled")]


@pytest.mark.parametrize(
    ("command", "can_ask", "passes"), [(DOOR, False, False), (LIGHTS, True, False), (LIGHTS, False, True)]
)
def test_a_failed_prompt_passes_only_a_doubtful_command_on_a_mute_device(
    room, doubted, command, can_ask, passes
):
    (outcome,) = room.hear(quiet(1), command, quiet(1.4)).dialogue.unspoken(can_ask)
    assert outcome.accepted == outcome.verdict.accepted == passes
