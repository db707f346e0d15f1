import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt

import builders
from builders import RATE, chime, noise, silence
from earwitness.audio.chimes import ChimeMuter
from rig import at_level, trimmed


def muted(*blocks):
    muter = ChimeMuter()
    return np.concatenate([*map(muter.feed, blocks), muter.flush()])


def beside(speech, kind, over_db=12, gap_s=0.1):
    """A chime on each side, in a little noise."""
    edge = np.concatenate([silence(0.31), at_level(chime(kind), -26 + over_db), silence(gap_s)])
    clip = np.concatenate([edge, at_level(speech, -26), edge])
    return clip + noise(len(clip) / RATE, -65), len(edge)


@pytest.mark.parametrize("kind", ["bell", "beep"])
@pytest.mark.parametrize("over_db", [0, 12])
def test_a_chime_is_muted_and_the_speech_beside_it_is_untouched(genuine, kind, over_db):
    clip, edge = beside(trimmed(genuine.samples), kind, over_db)
    heard = muted(clip)
    np.testing.assert_array_equal(heard[edge:-edge], clip[edge:-edge])
    assert max(np.abs(heard[:edge]).max(), np.abs(heard[-edge:]).max()) < 0.01


@pytest.mark.parametrize("channel", ["plain", "telephone", "hum", "offset"])
def test_no_voice_is_taken_for_a_chime(channel):
    for path, _ in builders.examples("genuine") + builders.examples("attack"):
        clip = builders.samples_of(path)
        if channel == "telephone":
            clip = sosfilt(butter(4, [300, 3400], "bandpass", fs=RATE, output="sos"), clip).astype(np.float32)
        clip = clip + {"hum": builders.tone(len(clip) / RATE, 120), "offset": 0.2}.get(channel, 0)
        np.testing.assert_array_equal(muted(clip), clip)


@given(edges=st.lists(st.integers(0, 3 * RATE), max_size=30))
def test_nothing_depends_on_the_blocks(genuine, edges):
    clip, _ = beside(genuine.samples, "beep")
    np.testing.assert_array_equal(muted(*np.split(clip, sorted(edges))), muted(clip))


@given(at=st.integers(0, RATE))
def test_feeding_goes_on_after_a_flush(genuine, at):
    muter, clip = ChimeMuter(), genuine.samples
    parts = [muter.feed(clip[:at]), muter.flush(), muter.feed(clip[at:]), muter.flush()]
    np.testing.assert_array_equal(np.concatenate(parts), clip)


@pytest.mark.parametrize("kind", ["bell", "beep"])
def test_a_chime_changes_no_verdict(guard, home_guard, genuine, kind):
    clip, _ = beside(genuine.samples, kind)
    verdicts = [home_guard.check(clip), guard.check(clip), guard.check(clip, genuine.text)]
    assert [(each.reason, each.transcript) for each in verdicts] == [("accepted", genuine.text)] * 3
    assert guard.check(chime(kind)).reason == "no-speech"
    for path, target in builders.examples("attack"):
        clip = np.concatenate([chime(kind), silence(0.1), builders.samples_of(path)])
        assert guard.check(clip, target).reason == "adversarial"
