"""What a voice alone must not do: let someone in, open a valve, or disarm an alarm.

Home Assistant has no intent for unlocking. It is `HassTurnOff`, as for a lamp, so risk goes by the entity.
"""

import re
from collections.abc import Collection
from typing import Any

from earwitness.errors import EarwitnessError
from earwitness.home_assistant.automations import mappings, texts
from earwitness.home_assistant.home import Entity, Home

# A cover of no class may well be a door.
_HARMLESS_COVERS = {"awning", "blind", "curtain", "damper", "shade", "shutter"}
_OPENING = frozenset({"HassTurnOn", "HassSetPosition"})
_RISKY_INTENTS = {"lock": frozenset({"HassTurnOff"}), "cover": _OPENING, "valve": _OPENING}
_DOMAINS = {*_RISKY_INTENTS, "alarm_control_panel"}
_SECURING = re.compile(r"lock\.lock|(cover|valve)\.(close|stop)\w*|alarm_control_panel\.(alarm_)?arm\w*")
_INDIRECT_TARGETS = {"area_id", "device_id", "floor_id", "label_id"}
_QUESTIONS = {"HassGetState", "HassClimateGetTemperature"}
# Home Assistant's general actions work on every domain but these.
_BEYOND = {
    "homeassistant.toggle": {"lock", "alarm_control_panel", "automation", "scene"},
    "homeassistant.turn_on": {*_DOMAINS, "automation"},
    "homeassistant.turn_off": {*_DOMAINS, "automation", "scene", "script"},
}


def _is_risky_kind(entity: Entity) -> bool:
    harmless = entity.domain == "cover" and entity.device_class in _HARMLESS_COVERS
    return entity.domain in _DOMAINS and not harmless and not entity.members


def _action(step: dict[str, Any]) -> str | None:
    if "device_id" in step and "type" in step and not step.keys() & {"trigger", "platform", "condition"}:
        return f"{step.get('domain')}.{step['type']}"
    action = step.get("action", step.get("service", step.get("service_template", step.get("scene"))))
    return action if isinstance(action, str) else None


def _may_work_on(action: str, domain: str) -> bool:
    own = action.partition(".")[0]
    return domain not in _BEYOND[action] if action in _BEYOND else own == domain or "{" in own


def _reaches(step: dict[str, Any], risky: set[str], known: set[str]) -> bool:
    """Whether one step of an automation or script may work on something risky, other than to secure it."""
    if (action := _action(step)) is None or _SECURING.fullmatch(action):
        return False
    parts = list(mappings(step))
    named = {
        name
        for part in parts
        for item in (*part, *part.values())
        for text in texts(item)
        for name in text.replace(",", " ").split()
    }
    if named & risky:
        return True
    # With a template or a whole area for its target, it may be any entity of the action's domain.
    targets = {target for part in parts for target in texts(part.get("entity_id"))}
    indirect = "type" not in step and any(part.keys() & _INDIRECT_TARGETS for part in parts)
    templated = "{" in action or any(isinstance(step.get(key), str) for key in ("target", "data"))
    unsure = indirect or targets - known or (not targets and (templated or action.split(".")[0] in _DOMAINS))
    return bool(unsure) and any(_may_work_on(action, name.partition(".")[0]) for name in risky)


def risky_entities(home: Home, risky: Collection[str] = (), harmless: Collection[str] = ()) -> set[str]:
    """The risky ones by kind or by the owner's word, and the groups, scenes and automations that use one."""
    ids = {entity.id for entity in home.entities}
    if unknown := sorted({*risky, *harmless} - ids):
        raise EarwitnessError(f"Home Assistant has no entity {unknown[0]!r:.80}")
    known = ids | {entity.registry_id for entity in home.entities if entity.registry_id}
    waiting = [entity for entity in home.entities if entity.id in risky or entity.id not in harmless]
    found = [entity for entity in waiting if entity.id in risky or _is_risky_kind(entity)]
    names: set[str] = set()
    while found:
        names |= {name for entity in found for name in (entity.id, entity.registry_id) if name}
        waiting = [entity for entity in waiting if entity.id not in names]
        found = [
            entity
            for entity in waiting
            if names.intersection(entity.members)
            or any(_reaches(step, names, known) for step in mappings(entity.config))
        ]
    return names & ids


def is_risky_intent(intent: str, domain: str) -> bool:
    """Whether it must not be done to a risky entity. Locking, closing and asking are left to any voice."""
    return intent in _RISKY_INTENTS[domain] if domain in _RISKY_INTENTS else intent not in _QUESTIONS
