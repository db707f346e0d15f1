from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from builders import RATE, noise, silence
from earwitness.audio.tape import Tape
from earwitness.audio.utterances import Cutter, Timing, cut
from earwitness.audio.voice_activity import FRAME_SAMPLES
from rig import at_level, spoken, trimmed


@pytest.fixture(scope="module")
def speech(genuine):
    return at_level(trimmed(genuine.samples), -26)


def cuts_of(*blocks, timing=None, gap_before=None, finished=True):
    """With positions in samples."""
    tape, cuts = Tape(), []
    cutter = Cutter(tape, timing, lambda _: finished)
    for number, block in enumerate(blocks):
        if number == gap_before:
            tape.spoil("gap")
        tape.add(block)
        cuts += cutter.advance(tape.end)
        tape.forget(cutter.oldest_needed)
    tape.close()
    return [
        replace(
            each,
            start=each.start * FRAME_SAMPLES,
            stop=each.stop * FRAME_SAMPLES,
            level_db=0,
            background_db=0,
        )
        for each in [*cuts, *cutter.close()]
    ]


def fits(found, start, speech):
    return covers(found, start, speech) and found.stop - found.start < len(speech) + RATE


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
    assert cuts_of(*np.split(stream, sorted(edges))) == cuts_of(stream)


@pytest.mark.parametrize(("pause_s", "utterances"), [(0.3, 1), (0.6, 1), (0.85, 2)])
def test_only_a_long_pause_ends_an_utterance(speech, pause_s, utterances):
    assert len(cut(spoken(speech, speech, pause_s=pause_s))) == utterances


def vowel(seconds, level_db):
    return at_level(sum(builders.tone(seconds, 140 * n) / n for n in range(1, 25)), level_db)


@pytest.mark.parametrize("louder_db", [-3, 3])
@pytest.mark.parametrize(("pause_s", "utterances"), [(1.35, 1), (1.7, 2)])
def test_soft_sounds_around_a_pause_do_not_lengthen_it(louder_db, pause_s, utterances):
    first = np.concatenate([vowel(0.4, -26), vowel(0.3, -51)])
    second = np.concatenate([vowel(0.15, -60), vowel(0.4, -26 + louder_db)])
    stream = np.concatenate([silence(2), first, silence(pause_s), second, silence(2)])
    assert len(cuts_of(stream, finished=False)) == utterances


def test_faint_sound_holds_an_utterance_open_only_briefly(speech):
    tape = Tape()
    tape.add(np.concatenate([silence(2), speech, silence(1.2), vowel(0.7, -62)]))
    assert len(list(Cutter(tape, finished=lambda _: False).advance(tape.end))) == 1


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


@pytest.mark.parametrize("kind", ["talk", "notes", "ticks"])
@pytest.mark.parametrize("down_db", [20, 30])
def test_each_command_is_cut_out_of_a_background_that_never_pauses(speech, kind, down_db):
    room = at_level(builders.background(kind, 70), -26 - down_db) + noise(70, -80)
    starts = [round(at_s * RATE) for at_s in (2, 7, 35, 64)]
    for start in starts:
        room[start : start + len(speech)] += speech
    cuts = cuts_of(*np.array_split(room, 100))
    assert all(any(fits(found, start, speech) for found in cuts) for start in starts)


def test_a_murmur_is_not_judged_and_speech_over_it_is(speech):
    swells = np.tile(np.concatenate([speech[::-1], silence(0.9)]), 12)
    room = noise(len(swells) / RATE, -45) + swells / 8
    start = len(room) - 3 * RATE
    room[start : start + len(speech)] += speech
    late = [found for found in cuts_of(room) if found.start > 12 * RATE]
    assert [covers(found, start, speech[: -RATE // 5]) for found in late if found.flaw != "noise"] == [True]
    assert len(late) > 1


def test_a_loud_talker_does_not_deafen_it_to_a_soft_one(speech):
    stream = spoken(np.tile(at_level(speech, -10), 20), at_level(speech, -45), pause_s=1.5)
    assert fits(cuts_of(stream)[-1], len(stream) - len(speech) - round(1.5 * RATE), speech)


@pytest.mark.parametrize("order", [1, -1])
def test_softer_words_of_the_same_talker_belong_to_the_utterance(speech, order):
    first, second = [speech, at_level(speech, -41)][::order]
    words = np.concatenate([first, silence(0.5), second])
    (found,) = cuts_of(spoken(words, pause_s=2))
    assert covers(found, 2 * RATE, words[: -RATE // 10])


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
