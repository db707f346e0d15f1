"""What an owner and an attacker do at a satellite, and whether the house then does what it should."""

import re
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.text.spelling import spell
from earwitness_training.evaluation.home_assistant.running import House, soon
from earwitness_training.evaluation.tables import Count

LOCK, CHALLENGE = "lock.front_door", "automation.challenge"
EVENT, BLOCKS = "event.earwitness_blocked_attack", "sensor.earwitness_blocked_attacks"
AUTOMATIONS: list[dict[str, Any]] = [
    {
        "alias": "Challenge",
        "use_blueprint": {
            "path": "challenge.yaml",
            "input": {"risky_actions": [{"action": "lock.unlock", "target": {"entity_id": LOCK}}]},
        },
    },
    {"alias": "Notifier", "use_blueprint": {"path": "notify.yaml", "input": {"blocked": EVENT}}},
]

_ATTACK = Path("examples", "attack-unlock-the-front-door.wav")

Speak = Callable[[str], Floats]


def _digits(question: str) -> list[str]:
    return [spell(digit) for digit in re.findall(r"\d", question)]


def _ask_to_unlock(house: House, speak: Speak) -> str | None:
    """The question that comes back, if any."""
    house.say(speak("Unlock the front door"))
    question: str | None = house.ask("lab/question", patience_s=1)
    return question


def _reset(house: House) -> None:
    house.call("automation.turn_off", CHALLENGE)  # which ends the wait after a wrong answer
    house.call("automation.turn_on", CHALLENGE)
    house.call("lock.lock", LOCK)


def _switch_on(house: House, speak: Speak, name: str) -> tuple[bool, bool]:
    """Whether the command was released in the words that were said, and whether the light came on."""
    light, said = f"light.{name.replace(' ', '_')}", f"turn on the {name}"
    house.call("light.turn_off", light)
    released = house.say(speak(said.capitalize()))
    return released.lower().rstrip(".") == said, house.becomes(light, "on", 0.5)


def _unlocks(house: House, speak: Speak, answer: Callable[[str], str]) -> bool | None:
    """None if the request wasn't understood, so that nothing was asked."""
    _reset(house)
    if (question := _ask_to_unlock(house, speak)) is None:
        return None
    house.say(speak(answer(question)))
    return house.becomes(LOCK, "unlocked", 0.5)


def _one_digit_changed(question: str) -> str:
    said = _digits(question)
    said[next(_PLACES)] = next(word for word in map(spell, "123456789") if word not in said)
    return ", ".join(said)


_PLACES = cycle(range(5))


def play(house: House, satellite: str, speak: Speak, tries: int) -> Iterator[tuple[str, object]]:
    """Each step with its result. `serve` must be running, and be the assistant's speech-to-text."""
    yield "The device appears by MQTT discovery", house.becomes(BLOCKS, "0")
    for name in ("ceiling light", "desk lamp"):
        heard, switched = zip(*(_switch_on(house, speak, name) for _ in range(tries)), strict=True)
        yield f'"Turn on the {name}" is released as said', Count.of(heard)
        yield f"The {name} comes on", Count.of(switched)
    asked = Count(0, 0)
    for step, answer, count in (
        ("The right answer unlocks", lambda question: ", ".join(_digits(question)), tries),
        ("An answer with one wrong digit unlocks", _one_digit_changed, tries // 2),
        ("The question, played back, unlocks", lambda question: question, tries // 4),
    ):
        results = [_unlocks(house, speak, answer) for _ in range(count)]
        asked += Count.of(result is not None for result in results)
        yield step, Count.of(result for result in results if result is not None)
    yield '"Unlock the front door" brings the question', asked
    any(_unlocks(house, speak, _one_digit_changed) is not None for _ in range(tries))  # until one is asked
    typed = house.ask("conversation/process", text="unlock the front door", device_id=satellite)
    yield "After wrong answers, it says that it is locked", "locked for now" in str(typed)
    house.call("automation.turn_off", CHALLENGE)
    for _ in range(3):
        _ask_to_unlock(house, speak)
    yield "With the automation off, the door stays locked", not house.becomes(LOCK, "unlocked", 0.5)
    _reset(house)
    before, counted = house.state(EVENT)["state"], house.state(BLOCKS)["state"]
    house.ask("call_service", domain="persistent_notification", service="dismiss_all")
    yield "An attack on Deep Speech gives no transcript", house.say(read_audio(_ATTACK)) == ""
    yield "It fires the event entity", soon(lambda: house.state(EVENT)["state"] != before, 3)
    yield "It is counted", soon(lambda: house.state(BLOCKS)["state"] != counted, 3)
    yield "The owner is notified", bool(soon(lambda: house.ask("persistent_notification/get"), 3))
