"""`metadata: {confirm: true}`, from the grammar to the verdict."""

import pytest

import builders
from earwitness import Guard
from earwitness.grammar import GrammarError, load_grammar


def grammar_of(tmp_path, *blocks, lists="{}"):
    (tmp_path / "g.yaml").write_text(f"intents: {{Open: {{data: [{', '.join(blocks)}]}}}}\nlists: {lists}")
    return load_grammar(tmp_path / "g.yaml")


def test_the_default_grammar_marks_unlocking_the_garage_and_the_alarm_in_every_wording():
    commands = load_grammar(builders.HOME_GRAMMAR).sample(2000)
    risky = {(each.intent, each.slots.get("name")) for each in commands if each.confirm}
    assert risky == {
        ("Unlock", "front door"),
        ("Unlock", "back door"),
        ("Open", "garage door"),
        ("HassTurnOff", "alarm"),
    }
    assert all(each.confirm for each in commands if (each.intent, each.slots.get("name")) in risky)


@pytest.mark.parametrize("order", [1, -1])
def test_a_sentence_that_an_unmarked_block_also_spells_is_still_risky(tmp_path, order):
    marked = "{sentences: ['open {name}'], metadata: {confirm: true}}"
    plain = "{sentences: [open safe], slots: {name: safe}}"
    grammar = grammar_of(tmp_path, *[marked, plain][::order], lists="{name: {values: [safe]}}")
    assert grammar.parse("Open safe.").confirm


def test_a_value_can_be_marked(tmp_path):
    lists = "{name: {values: [blinds, {in: safe, metadata: {confirm: true}}]}}"
    grammar = grammar_of(tmp_path, "{sentences: ['open {name}'], metadata: {note: true}}", lists=lists)
    assert [grammar.parse(f"open {name}").confirm for name in ("blinds", "safe")] == [False, True]


@pytest.mark.parametrize(
    "metadata",
    [
        "{confirm: 'true'}",
        "{confirm: 1}",
        "{confirm: }",
        "{Confirm: true}",
        "{confrim: true}",
        "{confirm:true}",
        "confirm",
    ],
)
def test_a_slip_in_the_mark_is_refused(tmp_path, metadata):
    with pytest.raises(GrammarError, match="confirm"):
        grammar_of(tmp_path, f"{{sentences: [open], metadata: {metadata}}}")


@pytest.mark.parametrize("claim", [None, "Unlock the front door."])
def test_a_genuine_risky_command_keeps_its_meaning_and_does_not_pass(genuine, claim):
    guard = Guard(commands=builders.HOME_GRAMMAR, seed=0)
    verdict = guard.check(genuine.samples, claim)
    assert (verdict.accepted, verdict.reason) == (False, "needs-confirmation")
    assert (verdict.intent, verdict.slots) == ("Unlock", {"name": "front door"})
    assert guard.check(builders.EXAMPLES / "attack-unlock-the-front-door.wav", claim).reason == "adversarial"
