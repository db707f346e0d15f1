import io
import sys
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness import Guard, ctc
from earwitness.explain import picture
from earwitness.explain.explanation import STEP_S, SUSPECT_NATS, explain, letters_in


def spelt(letters):
    return " ".join("".join(letter.text for letter in letters).split())


def texts_in(svg):
    """Matplotlib draws text as paths, and names each line of it in a comment."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    return [node.text.strip() for node in ElementTree.fromstring(svg, parser).iter(ElementTree.Comment)]


@pytest.fixture(scope="module")
def attack():
    return builders.samples_of(builders.examples("attack")[0][0])


@given(st.lists(st.sampled_from([ctc.SPACE, 1, 2, ctc.BLANK]), max_size=30), st.integers(0, 8))
def test_letters_spell_the_transcript_in_order_and_never_overlap(path, lag_steps):
    log_probs = np.eye(ctc.CLASSES)[np.array(path, int)]
    letters = letters_in(log_probs, lag_steps)
    assert spelt(letters) == ctc.greedy(log_probs)
    assert np.all(np.diff([-STEP_S, *(letter.start_s for letter in letters)]) > 0.99 * STEP_S)


@pytest.mark.parametrize("claim", [None, "Unlock the front door.", "Open the garage door."])
def test_the_verdict_is_that_of_check_and_all_its_evidence_has_a_range(guard, genuine, claim):
    explanation = explain(guard, genuine.samples, claim)
    assert explanation.verdict == guard.check(genuine.samples, claim)
    assert {r.name: r.value for r in explanation.readings if r.benign} == explanation.verdict.evidence


def test_words_lie_where_they_were_spoken(guard, genuine):
    samples = np.pad(genuine.samples, 2 * builders.RATE)
    loud_s = np.flatnonzero(np.abs(samples) > 0.05 * samples.max()) / builders.RATE
    for letters in explain(guard, samples).transcripts.values():
        times = [letter.start_s for letter in letters if letter.text != " "]
        assert (times[0], times[-1]) == pytest.approx((loud_s[0], loud_s[-1]), abs=0.3)


def test_suspicion_lies_on_the_attacked_part_of_a_clip(guard, genuine, attack):
    suspicion = explain(guard, np.concatenate([attack, genuine.samples])).suspicion
    attacked, spoken = np.split(suspicion, [round(len(attack) / builders.RATE / STEP_S) + 7])
    assert attacked.max() > SUSPECT_NATS > spoken.max()


def test_the_picture_names_the_verdict_every_word_and_all_evidence(guard, attack):
    explanation = explain(guard, attack)
    texts = texts_in(picture.draw(explanation, "clip.wav", "svg"))
    words = [word for letters in explanation.transcripts.values() for word in spelt(letters).split()]
    assert {"Rejected: adversarial", "raw", *guard.detector.views, *words} <= set(texts)
    assert set(explanation.verdict.evidence) <= set(texts)
    assert any(reading.unusual for reading in explanation.readings)


def test_the_papers_detector_is_shown_with_its_own_view_and_evidence(genuine):
    explanation = explain(Guard(detector="paper"), genuine.samples)
    assert list(explanation.transcripts) == ["raw", "denoised"]
    assert [reading.name for reading in explanation.readings] == ["wer", "adr"]
    assert "not measured" in texts_in(picture.draw(explanation, "clip.wav", "svg"))


@pytest.mark.parametrize(
    ("claim", "why"), [("音", "can't be read out"), ("la " * 20, "too long"), (" ", "No words")]
)
def test_a_claim_that_was_not_scored_is_explained(guard, genuine, claim, why):
    explanation = explain(guard, genuine.samples, claim)
    assert why in explanation.summary
    assert explanation.readings == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seconds", [0, 0.001, 0.1, 12])
def test_silence_of_any_length_is_drawn(guard, seconds):
    texts = texts_in(picture.draw(explain(guard, builders.silence(seconds)), "quiet.wav", "svg"))
    assert "Rejected: no-speech" in texts
    assert texts.count("looks attacked") == (3 if seconds == 12 else 1)


@pytest.mark.filterwarnings("error")
def test_names_and_claims_stay_text(cli, genuine, tmp_path):
    clip = builders.write_audio(tmp_path / "$\\x^$ <b>\n音.wav", genuine.samples)
    with matplotlib.rc_context({"text.usetex": True}):
        done = cli("explain", clip, "--claim", "$_$ --> door", "--output", tmp_path / "out.svg")
    assert (done.returncode, done.stderr) == (0, "")
    texts = texts_in((tmp_path / "out.svg").read_bytes())
    assert any(text.startswith("$\\x^$ &lt;b&gt;\\n\\u97f3.wav") for text in texts)


def test_the_default_picture_is_a_png_in_the_current_folder(cli, genuine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("explain", genuine.path, "--seed", 0)
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "accepted")
    pixels = matplotlib.image.imread(io.BytesIO((tmp_path / f"{genuine.path.stem}.explain.png").read_bytes()))
    assert pixels.shape[1] > 1000


@pytest.mark.parametrize(
    ("clip", "output", "message"),
    [
        ("clip.wav", "clip.wav", "must end in .png, .svg or .pdf"),
        ("clip.png", "clip.png", "this is the input"),
        ("absent.wav", "out.png", "absent.wav"),
        ("clip.wav", "absent/out.pdf", "can't be written"),
    ],
)
def test_bad_paths_get_one_line_and_lose_nothing(cli, tmp_path, clip, output, message):
    for name in ("clip.wav", "clip.png"):
        builders.write_audio(tmp_path / name, builders.silence(0.2), format="WAV")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli("explain", tmp_path / clip, "--output", tmp_path / output)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_without_matplotlib_the_message_says_what_to_install(cli, genuine, monkeypatch):
    monkeypatch.delitem(sys.modules, picture.__name__)
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    done = cli("explain", genuine.path)
    assert done.returncode == 2
    assert "pip install matplotlib" in done.stderr
