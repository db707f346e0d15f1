"""What a grammar file means, and how a bad one is refused."""

import hassil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import builders
from earwitness.grammar import GrammarError, automaton, load_grammar
from earwitness.grammar.automaton import STOP, Automaton


def sentences_of(grammar):
    """Everything that the automaton spells."""
    templates = grammar.templates
    machine = Automaton(templates)

    def endings(state):
        for arc in machine.arcs[state]:
            yield from [""] if arc == STOP else (arc[0] + rest for rest in endings(arc[1]))

    return sorted(endings(machine.start))


def meaning(grammar, text):
    command = grammar.parse(text)
    return command and (command.intent, command.slots)


TEMPLATES = st.recursive(
    st.sampled_from(["go", "goal", "all", "on", "{thing}", "<rule>"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} {}", "{}{}", "({}|{})", "[{}] {}", "{}[ {}]", "({};{})"]),
        inner,
        inner,
    ),
    max_leaves=5,
)


@given(TEMPLATES)
def test_the_graph_and_the_parser_have_the_sentences_that_hassil_lists(grammar_of, template):
    shared = {
        "lists": {"thing": {"values": ["one", "one more", {"in": "[the] (on|in)e", "out": "x"}]}},
        "expansion_rules": {"rule": "a[n] [old]"},
    }
    intents = hassil.Intents.from_dict(
        {"language": "en", "intents": {"I": {"data": [{"sentences": [template]}]}}, **shared}
    )
    expected = sorted({" ".join(text.split()) for _, text in hassil.sample_intents(intents)})
    grammar = grammar_of({"I": template.replace("{thing}", "{@thing}")}, **shared)
    assert sentences_of(grammar) == expected
    assert all(meaning(grammar, sentence) == ("I", {}) for sentence in expected[:20])
    assert grammar.parse(expected[0] + " zebra") is None


@pytest.mark.parametrize(
    ("text", "intent", "slots"),
    [
        ("Unlock the front door.", "Unlock", {"name": "front door"}),
        ("open the garage door", "Open", {"name": "garage door"}),
        (
            "Could you please turn on the kitchen lights?",
            "HassTurnOn",
            {"domain": "light", "area": "kitchen"},
        ),
        ("turn off the alarm", "HassTurnOff", {"name": "alarm"}),
        ("Set the temperature to 21°", "HassClimateSetTemperature", {"temperature": 21}),
        ("dim the lights to 100%", "HassLightSet", {"brightness": 100}),
        ("switch the T.V. on", "HassTurnOn", {"name": "TV"}),
    ],
)
def test_the_default_grammar(home, text, intent, slots):
    assert meaning(home, text) == (intent, slots)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "please",
        "don't unlock the front door",
        "unlock the front door later",
        "dim the lights to 55%",
        "开门",
    ],
)
def test_other_text_is_no_command(home, text):
    assert home.parse(text) is None


@pytest.mark.parametrize(
    ("template", "sentence"),
    [
        ("Turn on the Café's TV!", "turn on the cafe's t v"),
        ("heat to 21 °C", "heat to twenty one degrees celsius"),
        ("light[s] (de|re)activate[d]", "lights reactivated"),
        ("{1..9:n}% up", "five percent up"),
        ("what['s| is] up", "what's up"),
        ("wake-up, Dr. No", "wake up doctor no"),
    ],
)
def test_written_forms_are_spoken(grammar_of, template, sentence):
    assert sentence in sentences_of(grammar_of({"I": template}))


@pytest.mark.parametrize(
    ("settings", "text", "value"),
    [
        ({"from": 0, "to": 200, "step": 5}, "a hundred and five", 105),
        ({"from": -5, "to": 5}, "-3", -3),
        ({"from": 18, "to": 22, "fractions": "halves"}, "twenty and a half", 20.5),
        ({"from": 0, "to": 2, "fractions": "tenths"}, "1.3", 1.3),
        ({"from": 1, "to": 9, "multiplier": -1}, "7", -7),
    ],
)
def test_ranges(grammar_of, settings, text, value):
    slots = grammar_of({"I": "to {n:level}"}, lists={"n": {"range": settings}}).parse(f"to {text}").slots
    assert slots == {"level": value}
    assert type(slots["level"]) is type(value)


def test_context_picks_the_values_of_each_block(grammar_of):
    names = [
        {"in": "door", "out": "lock.front", "context": {"domain": "lock"}},
        {"in": "lamp", "out": "light.desk", "context": {"domain": "light"}},
    ]
    blocks = {
        "Lock": {
            "sentences": ["lock {name}"],
            "requires_context": {"domain": {"value": "lock", "slot": True}},
        },
        "Start": {"sentences": ["start {name}"], "excludes_context": {"domain": "lock"}},
        "Dim": {"sentences": ["dim {name}"], "name_domains": ["light"]},
    }
    grammar = grammar_of(blocks, lists={"name": {"values": names}})
    assert sentences_of(grammar) == ["dim lamp", "lock door", "start lamp"]
    assert meaning(grammar, "lock door") == ("Lock", {"name": "lock.front", "domain": "lock"})


def test_a_block_overrides_lists_and_rules_and_a_heard_slot_overrides_a_fixed_one(grammar_of):
    block = {
        "sentences": ["<verb> [{thing}]"],
        "slots": {"thing": "all"},
        "lists": {"thing": {"values": ["Tea"]}},
        "expansion_rules": {"verb": "brew"},
    }
    shared = {"lists": {"thing": {"values": ["toast"]}}, "expansion_rules": {"verb": "make"}}
    grammar = grammar_of({"Local": block, "Global": "<verb> {thing}"}, **shared)
    assert sentences_of(grammar) == ["brew", "brew tea", "make toast"]
    assert meaning(grammar, "brew") == ("Local", {"thing": "all"})
    assert meaning(grammar, "brew tea") == ("Local", {"thing": "Tea"})


def test_fixed_words_win_over_values_and_a_sentence_with_two_meanings_has_none(grammar_of):
    intents = {"Any": "play {song}", "Radio": "play radio", "Stop": "enough", "Pause": "enough"}
    grammar = grammar_of(intents, lists={"song": {"values": ["radio", "jazz"]}})
    assert meaning(grammar, "play radio") == ("Radio", {})
    assert grammar.parse("enough") is None


def test_a_value_that_is_repeated_in_another_case_is_one_value(grammar_of):
    grammar = grammar_of({"On": "start {name}"}, lists={"name": {"values": ["Desk Fan", "desk  fan"]}})
    assert meaning(grammar, "start desk fan") == ("On", {"name": "Desk Fan"})


def test_a_sentence_needs_one_of_its_blocks_keywords_as_a_whole_word(grammar_of):
    block = {"sentences": ["start [the] [fan|fans|TV|lamp]"], "required_keywords": ["Fan", "TV"]}
    grammar = grammar_of({"On": block})
    texts = ["start the fan", "start t v", "start the fans", "start the lamp", "start"]
    assert [bool(grammar.parse(text)) for text in texts] == [True, True, False, False, False]


def test_changing_a_commands_slots_leaves_the_grammar_alone(grammar_of):
    grammar = grammar_of({"I": {"sentences": ["go"], "slots": {"rooms": ["hall"]}}})
    grammar.parse("go").slots["rooms"].clear()
    assert grammar.parse("go").slots == {"rooms": ["hall"]}


def test_samples_are_seeded_commands_of_every_intent():
    grammar = load_grammar(builders.HOME_GRAMMAR, wake="(hey|hello) house")
    commands = grammar.sample(100, seed=3)
    assert commands == grammar.sample(100, seed=3) != grammar.sample(100, seed=4)
    assert {each.intent for each in commands} == {each.intent for each in grammar.templates.commands}
    assert {each.sentence.split()[0] for each in commands} == {"hey", "hello"}


TRAPS = """\
language: en-GB
intents:
  Switch:
    data:
      - &block
        sentences: ["power {state}", no]
        slots: {code: 007, at: 7:30, level: 2, quoted: "2", fast: true, state: off}
      - <<: *block
        sentences: [911]
lists:
  state:
    values: [on, 21, {in: yes, out: 1.5}]
"""


@pytest.mark.parametrize(
    "content", [TRAPS, "\ufeff" + TRAPS, TRAPS.replace("\n", "\r\n"), f"---\n{TRAPS}---\n"], ids=range(4)
)
def test_yaml_never_changes_what_was_written(grammar_of, content):
    grammar = grammar_of(content)
    fixed = {"code": "007", "at": "7:30", "level": 2, "quoted": "2", "fast": True, "state": "off"}
    assert meaning(grammar, "no") == meaning(grammar, "nine one one") == ("Switch", fixed)
    states = [grammar.parse(f"power {said}").slots["state"] for said in ("on", "twenty one", "yes")]
    assert states == ["on", "21", 1.5]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("turn (on|off", "never closed"),
        ("turn on] it", "closes nothing"),
        ("turn () on", "empty"),
        ("[turn] [on]", "optional"),
        ("?!", "optional"),
        ("open 门", "no reading"),
        ("open {missing}", "{missing}: it is not defined"),
        ("open <missing>", "<missing>: it is not defined"),
        ("play {anything}", "wildcard"),
        ("go <loop>", "<loop> refers to itself"),
        ("go {nested}", "refers to itself"),
        ("go {empty}", "no values"),
        ("go {backwards}", "`from` at most `to`"),
        ("go {huge}", "limit of 10,000"),
        ("(a;b;c;d;e;f;g;h;i)", "limit of 8"),
    ],
)
def test_a_bad_template_is_named_with_its_cause(grammar_of, template, cause):
    lists = {
        "anything": {"wildcard": True},
        "nested": {"values": ["on {nested}"]},
        "empty": {"values": []},
        "backwards": {"range": {"from": 5, "to": 1}},
        "huge": {"range": {"from": 0, "to": 10**9}},
    }
    with pytest.raises(GrammarError) as raised:
        grammar_of({"Good": "fine", "Bad": template}, lists=lists, expansion_rules={"loop": "on [<loop>]"})
    assert f"intent Bad: template {template!r}" in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no `intents`"),
        ("- a\n- b", "must be a mapping"),
        ("language: de\nintents: {}", "only English"),
        ("intents:\n  A: {data: [{sentences: [a]}]}\n  A: {data: [{sentences: [b]}]}", "'A' appears twice"),
        ("intents: {A: {data: [{sentences: [a], slot: {b: c}}]}}", "unknown key 'slot'"),
        ("intents: {A: {data: [{sentences: [{name}]}]}}", "put it in quotes"),
        ("intents: {A: {data: [{sentences: [a], requires_context: {area: x}}]}}", "context 'area'"),
        ("intents:\n  A:\n    data:\n      - sentences:\n          - [the] light", "line 5"),
        ("intents: !include more.yaml", "tag !include"),
        ("intents: {}\n---\nlists: {}", "several YAML documents"),
        ("intents: café".encode("cp1252"), "UTF-8"),
        ("intents: {}".encode("utf-16-le"), "UTF-8"),
        pytest.param("[" * 60 + "]" * 60, "too deeply", id="deep"),
        pytest.param("#" * 1_000_001, "limit of 1,000,000 bytes", id="large"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_cause(grammar_of, content, cause):
    with pytest.raises(GrammarError, match=r"^grammar .*\.yaml: [^\n]*$") as raised:
        grammar_of(content)
    assert cause in str(raised.value)


def test_a_missing_file_and_an_empty_wake_phrase_are_refused(tmp_path):
    with pytest.raises(GrammarError, match="No such file"):
        load_grammar(tmp_path / "none.yaml")
    for wake in ("", " ", "[hey]"):
        with pytest.raises(GrammarError, match="wake phrase"):
            load_grammar(builders.HOME_GRAMMAR, wake)


def test_size_follows_the_templates_and_not_their_sentences(grammar_of):
    small, large = (grammar_of({"I": "go" + " (left|right|up|down)" * turns}) for turns in (4, 40))
    assert large.graph.num_states < 10 * small.graph.num_states
    assert large.parse("go" + " left down" * 20)


def test_a_grammar_past_the_limit_is_refused(grammar_of, monkeypatch):
    monkeypatch.setattr(automaton, "MAX_STATES", 5000)
    doubling = {f"r{level}": f"<r{level + 1}> <r{level + 1}>" for level in range(40)} | {"r40": "on"}
    with pytest.raises(GrammarError, match="limit of 5,000 states"):
        grammar_of({"I": "<r0>"}, expansion_rules=doubling)
