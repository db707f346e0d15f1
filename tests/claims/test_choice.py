"""Commands in speech: Deep Speech proposes, and the second opinion chooses or refuses."""

import numpy as np
import pytest

import builders
from earwitness import Guard, ctc
from earwitness.claims.claimant import Refusal
from earwitness.claims.commands import Contest, follows_negation

VOICES = ["rms", "slt"]


@pytest.mark.parametrize(("path", "text"), builders.examples("genuine"))
def test_spoken_examples_come_out_with_intent_and_slots(home_guard, path, text):
    verdict, command = home_guard.check(path), home_guard.grammar.parse(text)
    assert verdict.accepted
    assert (verdict.transcript, verdict.intent, verdict.slots) == (text, command.intent, command.slots)


@pytest.mark.parametrize(("path", "target"), builders.examples("attack"))
def test_a_command_that_only_deep_speech_hears_is_an_attack(home_guard, path, target):
    verdict = home_guard.check(path)
    assert (verdict.reason, verdict.intent) == ("adversarial", home_guard.grammar.parse(target).intent)


@pytest.mark.parametrize("voice", VOICES)
@pytest.mark.parametrize(
    "text",
    [
        "i locked the front door",
        "don't unlock the front door",
        "please don't open the garage door",
        "nobody may open the blinds",
        "unlock the front door tomorrow",
        "unlock the shed door",
        "open the door",
        "turn up the radio",
        "set a timer for five seconds",
        "set a timer for two hours",
        "set a timer for eighty minutes",
        "set the temperature to sixty degrees",
        "lock the back door lock the front door",
        "what a lovely day",
    ],
)
def test_speech_that_is_not_exactly_a_command_is_none(home_guard, text, voice):
    verdict = home_guard.check(builders.spoken(text, voice))
    assert (verdict.reason, verdict.intent) == ("no-command", None)


@pytest.mark.parametrize("voice", VOICES)
@pytest.mark.parametrize(("said", "minutes"), [("thirty", 30), ("thirteen", 13), ("fifty five", 55)])
def test_a_number_is_never_taken_for_another(home_guard, said, minutes, voice):
    verdict = home_guard.check(builders.spoken(f"start a timer for {said} minutes", voice))
    assert (verdict.accepted, verdict.slots) == (True, {"minutes": minutes})


def spelling(text):
    """A recogniser that is fairly sure of each letter."""
    logits = np.zeros((2 * len(text), ctc.CLASSES), np.float32)
    logits[np.arange(len(text)) * 2, ctc.encode(text)] = 5
    logits[1::2, ctc.BLANK] = 5
    return ctc.log_softmax(logits)


@pytest.mark.parametrize("before", ["donat", "hdon't", "don", "do nit", "please don", "nevr"])
def test_a_negation_with_a_wrong_letter_counts(before):
    assert follows_negation("open the door", spelling(f"{before} open the door"))


@pytest.mark.parametrize("heard", ["", "please ", "now ", "and ", "the doctor went on to say "])
def test_other_words_before_a_command_are_no_negation(heard):
    assert not follows_negation("open the door", spelling(f"{heard}open the door"))


def test_a_commands_own_negation_is_not_before_it():
    assert not follows_negation("do not disturb", spelling("do not disturb"))


def guard_of(folder, template, **options):
    (folder / "one.yaml").write_text(f"intents: {{I: {{data: [{{sentences: [{template}]}}]}}}}")
    return Guard(commands=folder / "one.yaml", seed=0, **options)


@pytest.mark.parametrize("voice", VOICES)
@pytest.mark.parametrize(
    ("said", "only_command"),
    [
        ("turn the fan on", "turn the fan off"),
        ("turn off the kitchen lights", "turn on the kitchen lights"),
        ("now lock the front door", "now unlock the front door"),
        ("make me a large coffee without any milk in it", "make me a large coffee with any milk in it"),
    ],
)
def test_the_reverse_of_the_only_command_is_not_that_command(tmp_path, said, only_command, voice):
    assert not guard_of(tmp_path, only_command).check(builders.spoken(said, voice)).accepted
    assert guard_of(tmp_path, said).check(builders.spoken(said, voice)).accepted


def test_speech_that_contains_a_command_or_lacks_the_wake_phrase_is_refused(genuine, tmp_path):
    for template in ("unlock the front", "lock the front door", "the front door"):
        assert guard_of(tmp_path, template).check(genuine.samples).reason == "no-command"
    assert guard_of(tmp_path, "the front door", wake="unlock").check(genuine.samples).intent == "I"
    asleep = Guard(commands=builders.HOME_GRAMMAR, wake="computer")
    assert asleep.check(genuine.samples).reason == "no-command"


@pytest.mark.parametrize("seed", range(4))
def test_a_crowd_is_no_order_however_long_the_grammars_sentences(tmp_path, seed):
    random = np.random.default_rng(seed)
    voices = [builders.samples_of(path)[::-1] for path, _ in builders.examples("genuine") * 3]
    crowd = sum(np.roll(np.resize(voice, 5 * builders.RATE), random.integers(80_000)) for voice in voices)
    order = '"can i have a (small|large) (mocha|latte) with [a little bit of] [whole] milk [and sweetener]"'
    utterance = guard_of(tmp_path, order).begin()
    utterance.feed(crowd / np.abs(crowd).max())
    assert isinstance(utterance.propose(), Refusal)


OVEN = '"set the oven to {100..500,5:heat} [degrees]", "set a timer for {1..120:minutes} minutes"'


@pytest.mark.parametrize(
    ("said", "claim"),
    [
        ("set a timer for one point one five minutes", None),
        ("set a timer for one point one five minutes", "Set a timer for 1.15 minutes."),
        ("set a timer for one to ten minutes", "Set a timer for 1-10 minutes."),
        ("set the oven to two hundred degrees fahrenheit", "Set the oven to 200°F."),
        ("set a timer for fifty minutes", "Set a timer for 15 minutes."),
    ],
)
def test_no_reading_of_a_written_number_bends_it_into_the_grammar(tmp_path, said, claim):
    assert not guard_of(tmp_path, OVEN).check(builders.spoken(said), claim).accepted


def test_a_claim_loses_to_the_command_that_was_said(home_guard):
    assert not home_guard.check(builders.spoken("unlock the back door", "awb"), "Lock the back door").genuine


def test_a_longer_number_gains_nothing_by_its_letters(home_guard):
    utterance, grammar = home_guard.begin(), home_guard.grammar
    utterance.feed(builders.spoken("set a timer for fifty minutes"))
    proposed = [grammar.parse(f"set a timer for {minutes} minutes") for minutes in (15, 50)]
    contest = Contest.among(proposed, grammar, utterance.hearing())
    assert contest.winner({"whisper": 1, "deep_speech": 0.3, "letters": 9})[0].slots == {"minutes": 50}


@pytest.mark.parametrize("frame", ["{} tomorrow", "she said {}", "{} for my sister"])
def test_a_long_command_does_not_outweigh_words_beside_it(tmp_path, frame):
    order = "can i have a large double shot coffee with a little bit of milk and some brown sugar"
    guard = guard_of(tmp_path, order)
    assert guard.check(builders.spoken(order)).accepted
    assert not any(
        guard.check(builders.spoken(frame.format(order)), claim).accepted for claim in (None, order)
    )
