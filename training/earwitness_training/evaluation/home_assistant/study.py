"""The study."""

import random
import resource
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any

from earwitness.benchmark.process import EARWITNESS
from earwitness.bundle import Bundle
from earwitness.grammar import Command, Grammar, load_grammar
from earwitness.guard import Guard
from earwitness_training.data.cases import load_cases
from earwitness_training.data.folders import Data
from earwitness_training.data.synthesis import VOICES, say
from earwitness_training.evaluation.home_assistant import running, scenes
from earwitness_training.evaluation.home_assistant.running import House
from earwitness_training.evaluation.tables import Count, Table

_TEN = [
    {"domain": "light", "name": "Desk lamp", "area": "Office"},
    {"domain": "light", "name": "Ceiling light", "area": "Kitchen"},
    {"domain": "light", "name": "Bob's lamp (left)", "area": "Bedroom"},
    {"domain": "light", "name": "Spot 2", "area": "Living room"},
    {"domain": "switch", "name": "TV", "area": "Living room"},
    {"domain": "switch", "name": "Café machine", "area": "Kitchen"},
    {"domain": "climate", "name": "Thermostat", "area": "Hall"},
    {"domain": "cover", "name": "Blinds", "area": "Bedroom", "device_class": "blind"},
    {"domain": "cover", "name": "Garage door", "area": "Garage", "device_class": "garage"},
    {"domain": "lock", "name": "Front door", "area": "Hall"},
]
_DEFAULT_NAMES = {
    "switch": "alarm, fan, heating, radio, coffee machine, TV",
    "lock": "front door, back door",
    "cover": "garage door, blinds, curtains",
    "climate": "thermostat",
}
_OWNERS = "north south east west upper lower main spare old new"
_KINDS = "reading ceiling corner window garden table floor wall night work"
_THINGS = "lamp light spot strip socket heater blind shade fan radio"


def _thousand() -> list[dict[str, str]]:
    domains = cycle(["light"] * 4 + ["switch"] * 2 + ["cover"] * 2 + ["switch"] * 2)
    names = [f"{a} {b} {c}" for a in _OWNERS.split() for b in _KINDS.split() for c in _THINGS.split()]
    return [{"domain": next(domains), "name": name, "area": f"Room {n % 31}"} for n, name in enumerate(names)]


def _serving(folder: Path, port: int, *options: object) -> AbstractContextManager[object]:
    command = [*EARWITNESS, "serve", "--uri", f"tcp://127.0.0.1:{port}", *map(str, options)]
    return running.server(command, port, folder / "serve.log")


def _agrees(command: Command, parsed: dict[str, Any] | None, slots: list[str]) -> bool:
    if not (parsed and parsed["match"] and parsed.get("intent", {}).get("name") == command.intent):
        return False
    theirs = {slot: detail["value"] for slot, detail in parsed["details"].items()}
    return all(theirs.get(slot) == command.slots[slot] for slot in slots if slot in command.slots)


def _sampled(house: House, satellite: str, grammar: Grammar, speak: scenes.Speak, count: int) -> Table:
    commands = [command for command in grammar.sample(count) if command.intent.startswith("Hass")]
    texts = [house.say(speak(command.sentence)) for command in commands]
    results = house.ask("conversation/agent/homeassistant/debug", sentences=texts, device_id=satellite)
    trials = list(zip(commands, texts, results["results"], strict=True))
    released = [(command, parsed) for command, text, parsed in trials if text]
    same = [_agrees(command, parsed, ["name", "area", "floor"]) for command, parsed in released]
    rows = [
        ("Harmless commands released", Count.of(text for command, text, _ in trials if not command.confirm)),
        ("Risky commands released", Count.of(text for command, text, _ in trials if command.confirm)),
        ("Released, and parsed to the intent and the entity or area that were said", Count.of(same)),
        (
            "The same, of those that name an entity",
            Count.of(s for s, (c, _) in zip(same, released, strict=True) if "name" in c.slots),
        ),
        ("The same in every slot, numbers too", Count.of(_agrees(c, p, list(c.slots)) for c, p in released)),
    ]
    return Table("Sampled commands, with ten entities", ["Commands", "Share"], rows)


def _default_grammar(python: Path, folder: Path) -> Table:
    rooms = "kitchen, living room, dining room, bedroom, bathroom, hallway, office, garage"
    entities = [{"domain": "light", "name": f"{room} spot", "area": room} for room in rooms.split(", ")]
    for domain, names in _DEFAULT_NAMES.items():
        entities += [{"domain": domain, "name": name, "area": "kitchen"} for name in names.split(", ")]
    grammar = load_grammar(Path("firmware_configs", "commands", "home.yaml"))
    commands = grammar.sample(300)
    with running.home_assistant(python, folder, entities, []) as house:
        satellite = house.ask("lab/add_satellite")

        def is_understood(text: str) -> bool:
            answer = house.ask("conversation/process", text=text, device_id=satellite)["response"]
            return answer["data"].get("code") not in ("no_intent_match", "no_valid_targets")

        rows = [
            ("As it is spelled for the recogniser", Count.of(is_understood(c.sentence) for c in commands)),
            ("As it is released", Count.of(is_understood(grammar.written(c)) for c in commands)),
        ]
    return Table(
        "The default grammar, as text", ["Wording", "Home Assistant finds an intent and a target"], rows
    )


def _enhancement(house: House, data: Data, bundle: Bundle, clips: int) -> Table:
    guard, rows = Guard(model=bundle, seed=0), []
    cases = [case for case in load_cases(data.folders) if case.family is None and case.text]
    cases = random.Random(0).sample(cases, min(clips, len(cases)))
    for condition in ("clean", "noise"):
        chosen = [(replace(case, condition=condition).samples(), case.text) for case in cases]
        raw = Count.of(not guard.check(samples, text).accepted for samples, text in chosen)
        enhanced = Count.of(
            not guard.check(house.enhanced(samples), text).accepted for samples, text in chosen
        )
        rows.append((condition.capitalize(), raw, enhanced))
    return Table("True claims refused, by what the satellite sends", ["Speech", "Raw", "Enhanced"], rows)


def _timed_grammar(house: House) -> tuple[Path, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    path = house.write_grammar()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return path, f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f} s"


def run(
    data: Data,
    bundle: Bundle,
    *,
    python: Annotated[Path, "the Python of Home Assistant's environment; see docs/home-assistant.md"],
    commands: Annotated[int, "how many to sample"] = 200,
    tries: Annotated[int, "at each light, and at the challenge with the right answer"] = 20,
    clips: Annotated[int, "for each row of the table on enhancement"] = 150,
) -> Iterator[Table]:
    """The `homeassistant` package runs on loopback, with Mosquitto, both blueprints and pretend devices.

    It is offered `serve` as the Supervisor offers an app. Clips go through its Assist pipeline from a pretend
    satellite, which gives its questions as text. Two Piper voices speak, so expect more misses from people.
    Their "desk lamp" is a hard case: Whisper often hears "desk plan" or "disk lamp" in it.
    With the home's grammar, the lock is exposed to Assist; with any words it is not, as the manual asks.
    "Enhanced" is Home Assistant's own Speex noise suppression and gain control, on real speech.
    """
    voices = cycle(VOICES[:2])

    def speak(text: str) -> Any:
        return say(text, next(voices))

    with tempfile.TemporaryDirectory() as scratch, running.broker(folder := Path(scratch)) as broker:
        settings = folder / "serve.toml"
        settings.write_text(f"mqtt = {{host = '127.0.0.1', port = {broker}, name = 'Earwitness'}}")
        options, port = ["--config", settings, "--model", bundle.folder], running.free_port()
        with running.home_assistant(python, folder / "ten", _TEN, scenes.AUTOMATIONS) as house:
            version = house.ask("get_config")["version"]
            house.ask("lab/add_mqtt", port=broker)
            grammar, small_cost = _timed_grammar(house)
            with _serving(folder, port, *options, "--commands", grammar):
                house.ask("lab/add_wyoming", uri=f"tcp://127.0.0.1:{port}")
                satellite = house.ask("lab/add_satellite")
                sampled = _sampled(house, satellite, load_grammar(grammar), speak, commands)
            columns = []
            for mode in (["--commands", grammar], []):
                hidden = {"assistants": ["conversation"], "entity_ids": [scenes.LOCK]}
                house.ask("homeassistant/expose_entity", **hidden, should_expose=bool(mode))
                with _serving(folder, port, *options, *mode):
                    steps = dict(scenes.play(house, satellite, speak, tries))
                steps["Killed, it shows as unavailable"] = house.becomes(scenes.EVENT, "unavailable")
                columns.append(steps)
            words: dict[object, str] = {True: "Yes", False: "No"}
            rows = [
                (step, *(words.get(steps[step], steps[step]) for steps in columns)) for step in columns[0]
            ]
            yield Table(f"In Home Assistant {version}", ["Step", "The home's grammar", "Any words"], rows)
            yield sampled
            yield _enhancement(house, data, bundle, clips)
        yield _default_grammar(python, folder / "default")
        with running.home_assistant(python, folder / "thousand", _thousand(), []) as house:
            costs = [("10", small_cost), ("1,000", _timed_grammar(house)[1])]
            yield Table("`earwitness grammar`", ["Exposed entities", "CPU time, with start-up"], costs)
