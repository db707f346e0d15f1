from types import SimpleNamespace

import numpy as np
import pytest

import builders
from builders import RATE, silence
from earwitness import Verdict
from earwitness.guard import Utterance
from earwitness.service.listen.loop import MAX_LAG_S, Loop
from earwitness.service.session import Session
from rig import at_level, spoken, trimmed

BLOCK = RATE // 10


def blocks_of(stream):
    return [stream[at : at + BLOCK] for at in range(0, len(stream), BLOCK)]


def live(loop, stream, lag_s=0.0):
    return [outcome for block in blocks_of(stream) for outcome in loop.feed(block, lag_s)]


@pytest.fixture
def judgements(monkeypatch):
    """How many seconds had been fed at each call of `judge`."""
    calls, judge = [], Utterance.judge

    def counted(self, *arguments, **options):
        calls.append(self.seconds)
        return judge(self, *arguments, **options)

    monkeypatch.setattr(Utterance, "judge", counted)
    return calls


@pytest.mark.parametrize("snr_db", [None, 10])
def test_twenty_commands_in_a_row_give_twenty_verdicts(home_guard, snr_db):
    examples = (builders.examples("genuine") * 20)[:20]
    clips = [at_level(trimmed(builders.samples_of(path)), -26) for path, _ in examples]
    # In noise one may be refused, and what follows a refusal within a second is a part of it.
    stream = spoken(*clips, pause_s=2 if snr_db else 1)
    if snr_db:
        stream += builders.noise(len(stream) / RATE, -26 - snr_db)
    outcomes = list(Loop(home_guard, strict_s=0).hear(blocks_of(stream)))
    meant = [home_guard.grammar.meaning(text) for _, text in examples]
    pairs = [(o.verdict, m) for o, m in zip(outcomes, meant, strict=True) if o.accepted]
    assert all((heard.intent, heard.slots) == (said.intent, said.slots) for heard, said in pairs)
    assert len(pairs) >= (18 if snr_db else 20)


def test_a_live_verdict_is_ready_before_the_end_is_declared(guard, genuine, judgements):
    loop, stream = Loop(guard), spoken(genuine.samples)
    for block in blocks_of(stream):
        ready = len(judgements)
        if outcomes := loop.feed(block, 0.0):
            break
    assert ready == len(judgements) == 1
    assert outcomes == list(Loop(guard).hear([stream]))


def test_only_the_last_judgement_of_an_utterance_counts(guard, genuine, judgements):
    speech = trimmed(genuine.samples)
    stream = spoken(np.concatenate([speech, silence(0.6), speech]))
    (outcome,) = live(Loop(guard), stream)
    assert len(judgements) == 2
    assert [outcome] == list(Loop(guard).hear([stream]))


def test_a_loop_that_falls_behind_refuses_whole_utterances_and_then_recovers(guard, genuine):
    loop, stream = Loop(guard), spoken(genuine.samples)
    half = len(stream) // 2
    outcomes = live(loop, stream[:half], MAX_LAG_S + 1) + live(loop, stream[half:]) + live(loop, stream)
    assert [(o.reason, o.verdict is None) for o in outcomes] == [("overloaded", True), ("accepted", False)]


def test_a_gap_in_the_wait_for_the_end_voids_the_early_verdict(guard, genuine, judgements):
    loop = Loop(guard)
    assert live(loop, np.concatenate([silence(1), trimmed(genuine.samples), silence(0.6)])) == []
    assert judgements
    loop.gap()
    assert [outcome.reason for outcome in live(loop, silence(1))] == ["gap"]


def test_speech_on_either_side_of_a_break_is_refused(guard, genuine):
    loop, speech = Loop(guard), trimmed(genuine.samples)
    outcomes = live(loop, np.concatenate([silence(1), speech])) + loop.break_off()
    outcomes += live(loop, np.concatenate([speech, spoken(speech)]))
    assert [outcome.reason for outcome in outcomes] == ["gap", "gap", "accepted"]
    assert outcomes[2].start_s == pytest.approx(2 + 2 * len(speech) / RATE - 0.3, abs=0.1)


class Scored:
    """An utterance with that score. The thresholds are 0.5, and 0.2 when strict."""

    def __init__(self, score):
        self._score = score

    def propose(self, text):
        return text

    def judge(self, claim, *, strict=False):
        accepted = self._score <= (0.2 if strict else 0.5)
        return Verdict(accepted, "accepted" if accepted else "adversarial", "open", self._score, {})


def test_an_attack_makes_the_gate_strict_for_a_while_and_the_owners_retries_do_not_prolong_it():
    clock = SimpleNamespace(now=0)
    session = Session(None, 300, lambda: clock.now)
    passed = []
    for clock.now, score in [(0, 0.3), (1, 0.9), (2, 0.1), (200, 0.9), (499, 0.3), (501, 0.3)]:
        passed.append(session.judge(Scored(score)).accepted)
    assert passed == [True, False, True, False, False, True]
