"""`earwitness grammar`, judged by hassil with all of Home Assistant's English sentences."""

import hashlib
import re

import hassil
import home_assistant_intents
import pytest
from hassil.util import remove_punctuation
from websockets.datastructures import Headers
from websockets.http11 import Response

import builders
import rig
from earwitness.cli.main import main
from earwitness.grammar import load_grammar

ENGLISH = hassil.Intents.from_dict(home_assistant_intents.get_intents("en"))
UNLOCK = {"action": "lock.unlock", "target": {"entity_id": "lock.front"}}
ODD_NAMES = [
    "Bob\u2019s lamp (left)",
    "[a] b @ home; c",
    "Café #2",
    "off",
    "007",
    "Wi-Fi  TV",
    "Dr. No",
    "50% lamp",
]


def furnish(assistant):
    assistant.add("light.desk", "Desk lamp", "Office")
    assistant.add("lock.front", "Front door", "Hall")
    assistant.add("cover.garage", "Garage door", "Garage", device_class="garage")
    assistant.add("cover.blinds", "Blinds", "Office", device_class="blind")


def parsed_by_home_assistant(assistant, text):
    names = [(state["attributes"]["friendly_name"], state["entity_id"]) for state in assistant.states]
    listed = [(remove_punctuation(name), name, {"domain": id.partition(".")[0]}) for name, id in names]
    lists = {
        "name": hassil.TextSlotList.from_tuples(listed, allow_template=False),
        "area": hassil.TextSlotList.from_strings(assistant.areas),
        "floor": hassil.TextSlotList.from_strings(["Upstairs", "top"]),
    }
    found = hassil.recognize_best(
        text, ENGLISH, lists, intent_context={"area": "Here"}, best_slot_name="name"
    )
    name = found and found.entities.get("name")
    return found and (found.intent.name, name and " ".join(name.value.split()))


def test_home_assistant_parses_what_is_released_to_the_same_intent_and_entity(assistant, generate):
    furnish(assistant)
    for number, name in enumerate(ODD_NAMES):
        assistant.add(f"switch.odd_{number}", name, "Office")
    for domain in (
        "fan",
        "media_player",
        "climate",
        "valve",
        "scene",
        "script",
        "vacuum",
        "sensor",
        "binary_sensor",
    ):
        assistant.add(f"{domain}.it", f"Blue {domain.replace('_', ' ')} thing", "Hall")
    grammar, report = generate()
    assert "left out" not in report
    commands = grammar.sample(250) + [grammar.parse(f"turn on {' '.join(n.split())}") for n in ODD_NAMES]
    wrong = [
        (text, parsed)
        for command in commands
        if (parsed := parsed_by_home_assistant(assistant, text := grammar.written(command)))
        != (command.intent, command.slots.get("name"))
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("please turn on the tee vee", "turn on the TV"),
        ("could you switch the television off please", "switch the TV off"),
        ("dim the kitchen lights to fifty per cent", "dim the kitchen lights to 50%"),
        ("set a timer for twenty one minutes", "set a timer for 21 minutes"),
    ],
)
def test_the_default_grammar_is_released_in_its_written_words(said, written):
    grammar = load_grammar(builders.HOME_GRAMMAR, wake="[hey house]  computer")
    assert grammar.written(grammar.meaning(f"computer {said}")) == written


def test_home_assistant_parses_the_default_grammars_commands(assistant):
    for name in ("alarm", "fan", "heating", "radio", "coffee machine", "TV"):
        assistant.add("switch.it", name)
    for domain, name in ("lock", "front door"), ("lock", "back door"), ("cover", "garage door"):
        assistant.add(f"{domain}.it", name)
    rooms = "kitchen, living room, dining room, bedroom, bathroom, hallway, office, garage"
    assistant.areas = dict.fromkeys(rooms.split(", "))
    assistant.add("climate.it", "thermostat")
    grammar = load_grammar(builders.HOME_GRAMMAR)
    # Home Assistant has no template for "dim the lights", and leaves that to its looser matcher.
    texts = {grammar.written(command) for command in grammar.sample(254) if command.intent != "HassLightSet"}
    assert [text for text in texts if not parsed_by_home_assistant(assistant, text)] == []


def test_what_it_cannot_express_is_counted_and_listed_and_the_rest_loads(assistant, generate):
    furnish(assistant)
    unsayable = [
        "客厅",
        "💡 lamp",
        "{name}",
        "a|b",
        "<turn>",
        "...",
        "x\x1b[2J",
        "long " * 50,
        "Lamp 2",
        "Lamp two",
    ]
    for number, name in enumerate(unsayable):
        assistant.add(f"light.odd_{number}", name)
    assistant.add("todo.shopping", "Shopping")
    assistant.automate("party", ["party [time]", "play {album}", "[maybe]", "<rule>", "dim to {1..9:level}"])
    grammar, report = generate()
    assert f"{len(unsayable) + 4} left out:" in report and "\x1b" not in report
    assert all(f"light.odd_{number}:" in report for number in range(len(unsayable)))
    assert "todo.shopping" in report and "'play {album}': a wildcard" in report
    assert grammar.parse("turn on lamp two") is None
    assert grammar.parse("turn on the desk lamp").slots == {"name": "Desk lamp"}
    assert grammar.parse("party").slots == {"automation": "automation.party", "trigger": 1}
    assert grammar.written(grammar.parse("dim to three")) == "dim to 3"


def test_names_are_those_that_assist_knows(assistant, generate):
    assistant.devices = [{"id": "d", "name": "Plug", "name_by_user": "Socket", "area_id": "Office"}]
    assistant.add("switch.a", "Left", entry={"device_id": "d", "next_name_part": "device"})
    assistant.add("switch.b", "Right", "Office", entry={"device_id": "d", "next_name_part": "area"})
    assistant.add("switch.c", "Shown", entry={"aliases": ["Kettle"]})
    assistant.add("switch.d", "Hidden", exposed=False)
    assistant.add("switch.e", "Unregistered")
    assistant.entries["switch.e"] = None
    grammar, _ = generate()
    tried = [
        "socket left in the office",
        "left",
        "right",
        "socket right",
        "kettle",
        "shown",
        "hidden",
        "unregistered",
    ]
    heard = [name for name in tried if grammar.parse(f"turn on {name}")]
    assert heard == ["socket left in the office", "right", "kettle", "unregistered"]


def test_an_empty_home_has_a_grammar(generate):
    assert generate()[0].parse("what time is it").intent == "HassGetCurrentTime"


@pytest.mark.parametrize(
    ("options", "risky", "harmless"),
    [
        (
            [],
            "unlock the front door, open the garage door, close the garage door to 50 percent, open hatch, "
            "open the water, open both, activate welcome, run let in, "
            "turn off the front door, open the shed door",
            "lock the front door, close the garage door, open the blinds, is the front door locked, "
            "turn on the front door, turn on the relay, open all shades, run lock up, close the water",
        ),
        (["--risky", "switch.relay", "--harmless=cover.hatch"], "turn on the relay, relay off", "open hatch"),
    ],
)
def test_risk_goes_by_what_the_entity_is(assistant, generate, options, risky, harmless):
    furnish(assistant)
    assistant.add("cover.hatch", "Hatch")
    assistant.add("cover.shed", "Shed door", device_class="shade")
    assistant.add("valve.water", "Water")
    assistant.add("light.porch", "front door")
    assistant.add("switch.relay", "Relay")
    assistant.add("cover.both", "Both", entity_id=["cover.blinds", "cover.garage"])
    assistant.add("cover.shades", "All shades", group_entities=["cover.blinds"])
    assistant.add("scene.welcome", "Welcome", group_entities=["light.desk", "lock.front"])
    for name, action in ("let in", UNLOCK), ("lock up", UNLOCK | {"action": "lock.lock"}):
        assistant.add(script := f"script.{name.replace(' ', '_')}", name)
        assistant.configs[script] = {"sequence": [action]}
    grammar, report = generate(*options)
    marked = {text: grammar.parse(text).confirm for text in f"{risky}, {harmless}".split(", ")}
    assert marked == dict.fromkeys(risky.split(", "), True) | dict.fromkeys(harmless.split(", "), False)
    assert "lock.front" in report and "cover.blinds" not in report


def test_no_sentence_works_an_entity_that_the_owner_calls_risky(assistant, generate):
    """Relays for gates often appear as lights, and "the lights" are all those of an area."""
    furnish(assistant)
    domains = "light", "fan", "climate", "media_player", "vacuum"
    for domain in domains:
        assistant.add(f"{domain}.it", f"Odd {domain.replace('_', ' ')}", "Garage")
    assistant.add("light.nameless", "Nameless", "Hall", entry={"aliases": []})
    assistant.add("light.hidden", "Hidden", "Office", exposed=False)
    risky = [f"{domain}.it" for domain in domains] + ["light.nameless", "light.hidden"]
    grammar, _ = generate(*(f"--risky={entity}" for entity in risky))
    free = [command for command in grammar.sample(400) if not command.confirm]
    working = [command for command in free if not re.search("Get|Timer|Nevermind", command.intent)]
    targets = {command.slots.get("name") or command.slots.get("area") for command in working}
    assert {"Desk lamp"} < targets <= {"Desk lamp", "Blinds", "Front door", "Garage door", "Office", "Hall"}
    assert grammar.parse("turn on the hall lights").confirm
    for text in "turn on the office lights", "turn on the hall fans", "is the odd light on":
        assert not grammar.parse(text).confirm


def test_a_trigger_may_have_any_kind_of_space(assistant, generate):
    assistant.automate("party", [f"party{space}{n}" for n, space in enumerate("\t\n\x0b\x0c\x1c\x85\xa0")])
    grammar, report = generate()
    assert "left out" not in report and grammar.parse("party five").intent == "Trigger"


@pytest.mark.parametrize(
    ("action", "risky"),
    [
        (UNLOCK, True),
        ({"service": "lock.open", "entity_id": "light.desk, lock.front"}, True),
        ({"if": [], "then": [{"action": "cover.open_cover", "target": {"area_id": "garage"}}]}, True),
        ({"action": "homeassistant.toggle", "target": {"entity_id": "{{ which }}"}}, True),
        ({"action": "{{ which }}", "target": {"entity_id": ["lock.front"]}}, True),
        ({"device_id": "d", "domain": "lock", "type": "unlock", "entity_id": "id-lock-front"}, True),
        ({"action": "scene.apply", "data": {"entities": {"lock.front": "unlocked"}}}, True),
        ({"action": "script.outer"}, True),
        ({"action": "lock.unlock", "target": "{{ which }}"}, True),
        ({"action": "homeassistant.toggle", "target": {"area_id": "garage"}}, True),
        ({"action": "alarm_control_panel.alarm_disarm", "target": {"entity_id": "all"}}, True),
        ({"action": "{{ which }}", "target": {"entity_id": "{{ what }}"}}, True),
        ({"service_template": "script.{{ which }}"}, True),
        ({"action": "homeassistant.turn_off", "target": {"label_id": "outside"}}, True),
        ({"action": "switch.turn_on", "target": "{{ which }}"}, True),
        ({"action": "{{ which }}", "target": {"entity_id": "light.desk"}}, False),
        ({"action": "notify.{{ who }}", "data": "{{ what }}"}, False),
        ({"device_id": "d", "domain": "cover", "type": "open", "entity_id": "id-cover-blinds"}, False),
        ({"action": "cover.close_cover", "target": {"area_id": "garage"}}, False),
        ({"action": "light.turn_on", "target": {"area_id": "garage"}}, False),
        ({"condition": "state", "entity_id": "lock.front", "state": "locked"}, False),
    ],
)
def test_a_trigger_is_as_risky_as_what_it_does(assistant, generate, action, risky):
    furnish(assistant)
    assistant.add("alarm_control_panel.house", "Alarm", exposed=False)
    for name, step in ("inner", UNLOCK), ("outer", {"action": "script.turn_on", "entity_id": "script.inner"}):
        assistant.add(f"script.{name}", name, exposed=False)
        assistant.configs[f"script.{name}"] = {"sequence": [step]}
    assistant.automate("it", "what time is it", action)
    assistant.add("switch.gate", "Gate", exposed=False)
    command = generate("--risky=switch.gate")[0].parse("what time is it")
    assert (command.intent, command.confirm) == ("Trigger", risky)


def test_only_a_challenge_takes_a_risky_sentence_and_its_words_never_reach_home_assistant(
    assistant, generate
):
    furnish(assistant)
    assistant.challenge("door", ["unlock [the] front door"], UNLOCK)
    assistant.automate("joke", ["open the garage door", "unlock the front door"])
    asked = [{"id": "y", "sentences": ["yes [please]", "open it"]}]
    assistant.automate(
        "ask", "ask me", {"action": "assist_satellite.ask_question", "data": {"answers": asked}}
    )
    grammar, report = generate()
    request = grammar.parse("please unlock the front door")
    assert not request.confirm and "automation.door" not in report
    released = grammar.written(request)
    assert released == f"earwitness challenge {hashlib.sha256(b'automation.door').hexdigest()[:8]}"
    assert parsed_by_home_assistant(assistant, released) is None
    assert grammar.parse("open the garage door").confirm
    assert grammar.written(grammar.meaning("four seven one nine two")) == "4 7 1 9 2"
    assert grammar.parse("yes").intent == "Answer" and grammar.parse("open it") is None


def test_the_manuals_lines_let_a_challenge_through_the_default_grammar(tmp_path):
    manual = (builders.ROOT / "docs" / "home-assistant.md").read_text()
    lines = re.search(r"```yaml\n(intents:\n.*?)```", manual, re.S)[1]
    (tmp_path / "mine.yaml").write_text(builders.HOME_GRAMMAR.read_text().replace("intents:\n", lines))
    grammar = load_grammar(tmp_path / "mine.yaml")
    assert grammar.parse("unlock the front door").confirm and not grammar.parse("let me in").confirm
    assert grammar.written(grammar.meaning("four seven one nine two")) == "4 7 1 9 2"


def refusal(capsys, url, *options):
    assert main(["grammar", "--home-assistant", url, *map(str, options)]) == 2
    captured = capsys.readouterr()
    assert "secret" not in captured.err and not captured.out and captured.err.count("\n") == 1
    return captured.err


def test_each_failure_names_its_cause_and_never_the_token(assistant, capsys, monkeypatch):
    assert "no entity 'lock.typo'" in refusal(capsys, assistant.url, "--risky", "lock.typo")
    assert "can't be reached" in refusal(capsys, f"http://127.0.0.1:{rig.free_port()}")
    for url in assistant.token, assistant.url.replace("//", "//me:secret@"), f"{assistant.url}?token=secret":
        assert "must be like http://" in refusal(capsys, url)
    assistant.state = "STARTING"
    assert "still starting" in refusal(capsys, f"{assistant.url}/api/")
    assistant.error = {"code": "unauthorized"}
    assert "an administrator's" in refusal(capsys, assistant.url)
    assistant.error = {"code": "odd", "message": assistant.token}
    assert "can't answer get_config" in refusal(capsys, assistant.url)
    monkeypatch.setenv("EARWITNESS_HOME_ASSISTANT_TOKEN", "another-secret")
    assert "refuses the token" in refusal(capsys, assistant.url)
    monkeypatch.delenv("EARWITNESS_HOME_ASSISTANT_TOKEN")
    assert "set EARWITNESS_HOME_ASSISTANT_TOKEN" in refusal(capsys, assistant.url)


def test_the_token_follows_no_redirect(assistant, capsys):
    moved = Response(302, "Found", Headers(Location=f"{assistant.url.replace('http', 'ws')}/elsewhere"))
    assistant.http = lambda request: None if request.path == "/elsewhere" else moved
    assert "doesn't answer as Home Assistant does" in refusal(capsys, assistant.url)


def test_it_replaces_only_its_own_file_and_only_with_one_that_loads(assistant, generate, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("intents: {}")
    assert "not written by this command" in refusal(capsys, assistant.url, "-o", tmp_path / "mine.yaml")
    generate()
    before = (tmp_path / "home.yaml").read_bytes()
    generate()
    assistant.add("light.many", "Many", entry={"aliases": [f"lamp {number}" for number in range(10_001)]})
    assert "expose fewer entities" in refusal(capsys, assistant.url, "-o", tmp_path / "home.yaml")
    assert (tmp_path / "home.yaml").read_bytes() == before
