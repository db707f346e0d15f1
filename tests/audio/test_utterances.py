import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from builders import RATE, noise, silence
from earwitness.audio.utterances import Cut, Cutter, Timing, cut
from rig import at_level, spoken, trimmed


@pytest.fixture(scope="module")
def speech(genuine):
    return at_level(trimmed(genuine.samples), -26)


def events_of(blocks, timing=None, gap_before=None):
    cutter, events = Cutter(timing), []
    for number, block in enumerate(blocks):
        if number == gap_before:
            cutter.gap()
        events += cutter.push(block)
    return events + cutter.close()


def cuts_of(*blocks, **options):
    return [event for event in events_of(blocks, **options) if isinstance(event, Cut)]


def covers(found, start, speech):
    return found.flaw is None and found.start <= start and found.stop >= start + len(speech)


def test_an_utterance_is_the_streams_own_samples_with_pre_roll_and_a_short_tail(speech):
    stream = spoken(speech, pause_s=2)
    (found,) = cuts_of(stream)
    assert (2 * RATE - found.start) / RATE == pytest.approx(0.3, abs=0.1)
    assert (found.stop - 2 * RATE - len(speech)) / RATE == pytest.approx(0.24, abs=0.05)
    np.testing.assert_array_equal(*cut(stream), stream[found.start : found.stop])


@given(edges=st.lists(st.integers(0, 7 * RATE), max_size=40))
def test_no_cut_depends_on_the_blocks(speech, edges):
    stream = np.concatenate([speech, silence(0.5), speech, silence(1), speech])
    stream += noise(len(stream) / RATE, -45)
    events = events_of(np.split(stream, sorted(edges)))
    cuts = [event for event in events if isinstance(event, Cut)]
    assert cuts == cuts_of(stream)
    passed = np.concatenate([event for event in events if not isinstance(event, Cut)])
    np.testing.assert_array_equal(
        np.trim_zeros(passed), np.concatenate([stream[c.start : c.stop] for c in cuts])
    )


@pytest.mark.parametrize(("pause_s", "utterances"), [(0.3, 1), (0.6, 1), (0.85, 2)])
def test_only_a_long_pause_ends_an_utterance(speech, pause_s, utterances):
    assert len(cut(spoken(speech, speech, pause_s=pause_s))) == utterances


@pytest.mark.parametrize("level_db", [-10, -40, -55])
@pytest.mark.parametrize("lead_s", [0, 2])
def test_speech_is_heard_whole_at_any_level_and_from_the_first_sample(speech, level_db, lead_s):
    (found,) = cuts_of(np.concatenate([silence(lead_s), at_level(speech, level_db), silence(lead_s)]))
    assert covers(found, lead_s * RATE, speech)


def test_a_clip_of_one_syllable_is_heard(speech):
    assert len(cut(speech[: RATE // 5])) == 1


@pytest.mark.parametrize(
    "room",
    [silence(30), noise(30, -20), noise(30, -60), builders.tone(30, 100), silence(30) + 0.2, silence(0)],
    ids=["silence", "loud noise", "faint noise", "hum", "offset", "nothing"],
)
def test_a_steady_room_is_no_utterance(room):
    assert cuts_of(room) == []


def test_a_click_is_no_utterance():
    assert cuts_of(spoken(noise(0.01, -10))) == []


def test_noise_that_is_switched_on_is_not_judged_and_speech_over_it_is(speech):
    loud = noise(10, -20)
    loud[5 * RATE :][: len(speech)] += at_level(speech, -10)
    fan, command = cuts_of(silence(2), loud)
    assert fan.flaw == "noise"
    assert covers(command, 7 * RATE, speech)


def test_no_part_of_speech_that_runs_past_the_cap_is_judged_but_the_next_command_is(speech):
    endless = np.tile(speech, 12)
    cuts = cuts_of(spoken(endless, speech), timing=Timing(max_utterance_s=3))
    assert [found.flaw for found in cuts] == ["too-long", None]
    assert covers(cuts[1], 2 * RATE + len(endless), speech)


def test_a_ticking_that_never_pauses_does_not_deafen(speech):
    room = np.tile(np.concatenate([noise(0.1, -45), silence(0.4)]), 60) + noise(30, -70)
    room[25 * RATE :][: len(speech)] += speech
    ticking, command = cuts_of(room)
    assert ticking.flaw == "too-long"
    assert covers(command, 25 * RATE, speech)


@pytest.mark.parametrize(
    ("after_onset_s", "flaws"),
    [
        (-1, [None, None]),
        (-0.1, ["gap", None]),
        (0.5, ["gap", None]),
        (1.7, ["gap", None]),
        (2.5, [None, None]),
    ],
)
def test_a_gap_spoils_the_utterance_that_it_touches_and_no_other(speech, after_onset_s, flaws):
    blocks = np.split(
        spoken(speech[: round(1.2 * RATE)], speech, pause_s=2), [round((2 + after_onset_s) * RATE)]
    )
    assert [found.flaw for found in cuts_of(*blocks, gap_before=1)] == flaws
