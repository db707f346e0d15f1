"""Scoring and transcribing with the prepared Whisper."""

import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness.recognisers.whisper import load_whisper
from earwitness.recognisers.whisper.features import MOST_SAMPLES
from earwitness.recognisers.whisper.greedy import _without_loop
from earwitness.recognisers.whisper.passages import passages

WARMER = "Set the temperature to 21 degrees"
TEXTS = [WARMER, "Set the temperature to 25 degrees", "Set the temperature", "Open the garage door", ""]


def example(words):
    return builders.samples_of(builders.EXAMPLES / f"genuine-{words.replace(' ', '-')}.wav")


@pytest.fixture(scope="module")
def warmer():
    return example("set the temperature to twenty one degrees")


@pytest.fixture
def calls(whisper, monkeypatch):
    """The number of tokens in each call of the decoder."""
    counts, decode = [], whisper.model.decode

    def counted(encoding, embedding, *rest):
        counts.append(len(embedding))
        return decode(encoding, embedding, *rest)

    monkeypatch.setattr(whisper.model, "decode", counted)
    return counts


@pytest.mark.parametrize(
    ("text", "tokens"),  # from transformers' WhisperTokenizer
    [
        (" to 21.5%, won't you?", [284, 2310, 13, 20, 7441, 1839, 470, 345, 30]),
        (" I'd like a twelve-ounce macchiato", [314, 1549, 588, 257, 14104, 12, 8652, 8352, 354, 5375, 78]),
        (" café  naïve_x 日本", [40304, 220, 41492, 62, 87, 10545, 245, 98, 17312, 105]),
        (" O'Brien's 1080p TVs", [440, 6, 20118, 338, 17729, 79, 31596]),
    ],
)
def test_tokens_are_the_published_tokenizers(whisper, text, tokens):
    assert whisper.model.tokenizer.encode(text) == tokens


@given(st.text() | st.just("<|endoftext|>"))
def test_any_text_survives_tokenizing(whisper, text):
    assert whisper.model.tokenizer.decode(whisper.model.tokenizer.encode(text)) == text


def test_the_true_text_scores_best_and_a_changed_word_stands_out(whisper, warmer):
    true, changed, *others = whisper.hear(warmer).score(TEXTS)
    assert true.log_prob > -1.5
    assert true.regrets.max() < 0.01
    assert changed.tokens[changed.regrets.argmax()] == " 25"
    assert all(each.regrets.max() > 4 for each in (changed, *others))


def test_texts_share_one_call_and_score_as_they_do_alone(whisper, warmer, calls):
    together = whisper.hear(warmer).score(TEXTS)
    assert calls == [2 + 6 + 1 + 2 + 4]  # the prompt, the first text and its full stop, then what is new
    for scored in together:
        (alone,) = whisper.hear(warmer).score([scored.text])
        np.testing.assert_allclose(scored.log_probs, alone.log_probs, atol=0.4)


@pytest.mark.parametrize(("gain", "offset"), [(1e-3, 0), (32768, 0), (1, 0.2)])
def test_gain_and_offset_make_no_difference(whisper, warmer, gain, offset):
    assert whisper.hear(warmer * gain + offset).transcribe().text == f"{WARMER}."


def test_a_right_draft_that_was_scored_costs_no_call(whisper, warmer, calls):
    hearing = whisper.hear(warmer)
    scored, *_ = hearing.score(TEXTS)
    assert hearing.transcribe(WARMER).log_prob == scored.log_prob
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("draft", "most_calls"),
    [(None, 8), ("Set a temperature to 21 degrees", 2), ("Set the to 21 degrees", 3), ("x [y] " * 300, 8)],
)
def test_a_draft_changes_only_the_number_of_calls(whisper, warmer, calls, draft, most_calls):
    assert whisper.hear(warmer).transcribe(draft).text == f"{WARMER}."
    assert len(calls) <= most_calls


def test_a_transcript_goes_past_the_first_sentence(whisper, warmer):
    both = np.concatenate([example("open the garage door"), builders.silence(0.5), warmer])
    assert re.fullmatch(f"Open the garage door. {WARMER}.", whisper.hear(both).transcribe().text, re.I)


@pytest.mark.parametrize(
    "samples",
    [builders.silence(0), builders.silence(0.01), builders.silence(2), builders.noise(3), builders.tone(2)],
)
def test_no_speech_gives_no_tag_and_fits_no_command(whisper, samples):
    hearing = whisper.hear(samples)
    assert re.fullmatch(r"[\w .,!?'-]{0,40}", hearing.transcribe().text)
    assert hearing.score([WARMER])[0].log_prob < -20


@pytest.mark.parametrize(
    ("tokens", "kept"),
    [([9, *[1, 2] * 8, 1], [9, 1, 2]), ([*range(6)] * 3, [*range(6)]), ([7, 1, 2, 1, 2], [7, 1, 2, 1, 2])],
)
def test_a_loop_is_cut_after_its_first_round(tokens, kept):
    assert _without_loop(tokens) == kept


def test_words_that_were_really_repeated_are_kept(whisper):
    samples = builders.spoken("testing one two three. " * 3)
    assert whisper.hear(samples).transcribe().text.lower().count("testing") >= 3


@pytest.mark.parametrize("level_db", [-200, -45])
def test_a_passage_without_speech_adds_no_word(whisper, warmer, level_db):
    samples = np.concatenate([warmer, builders.noise(52, level_db), example("open the garage door")])
    assert whisper.hear(samples).transcribe().text.lower() == f"{WARMER}. Open the garage door.".lower()


def test_a_text_too_long_to_say_is_impossible(whisper, warmer):
    (scored,) = whisper.hear(warmer).score(["door " * 500])
    assert len(scored.tokens) == len(scored.log_probs) == len(scored.best_log_probs) == 501
    assert scored.regrets[-1] >= 100


@given(st.integers(1, 70 * builders.RATE), st.integers(0, 9))
def test_passages_cover_a_clip_and_fit_whisper(length, seed):
    clip = builders.noise(length / builders.RATE, seed=seed)
    parts = [clip[part] for part in passages(clip)]
    assert sum(map(len, parts)) == len(clip)
    assert all(0 < len(part) <= MOST_SAMPLES for part in parts)


def test_a_clip_over_30_s_is_transcribed_and_scored(whisper, warmer):
    pause = builders.silence(12)
    clips = [
        example("open the garage door"),
        pause,
        warmer,
        pause,
        pause[:80000],
        example("unlock the front door"),
    ]
    hearing = whisper.hear(np.concatenate(clips))
    text = f"Open the garage door. {WARMER}. Unlock the front door"
    heard = hearing.transcribe().text
    assert jiwer.wer(*(re.sub("[.,]", "", each.lower()) for each in (text, heard))) < 0.1
    true, changed = hearing.score([text, text.replace("front", "back")])
    assert "".join(true.tokens) == f" {text}".replace("degrees.", "degrees")
    assert true.regrets.max() < 3 < changed.regrets.max()
    assert changed.tokens[changed.regrets.argmax()] == " back"


def transcript(samples):
    return load_whisper().hear(samples).transcribe().text


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_get_the_same_results(whisper, warmer):
    clips = [warmer, example("open the garage door")] * 4
    expected = list(map(transcript, clips[:2])) * 4
    with ThreadPoolExecutor(4) as threads:
        threaded = threads.map(transcript, clips)
        with multiprocessing.get_context("fork").Pool(2) as forks:  # made while the threads are at work
            assert forks.map_async(transcript, clips).get(120) == list(threaded) == expected
