"""What Home Assistant knows of a home, as far as it bears on what can be said there."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from earwitness.home_assistant.websocket import Ask, HomeAssistantError

_Record = dict[str, Any]


@dataclass(frozen=True)
class Entity:
    """Anything with a state, whether Assist may use it or not."""

    id: str
    names: tuple[str, ...] = ()  # by which Assist knows it; none if it isn't exposed
    area: str | None = None  # a key of `Home.areas`
    device_class: str | None = None
    members: tuple[str, ...] = ()  # of a group or a scene
    registry_id: str | None = None  # device actions name it by this
    config: _Record = field(default_factory=dict)  # of an automation or a script
    exposed: bool = False  # to Assist, which then reaches it through its area, even if it has no name

    @property
    def domain(self) -> str:
        """Its kind, such as "light"."""
        return self.id.partition(".")[0]


@dataclass(frozen=True)
class Home:
    """Areas and floors are given by id, each with its name and then its aliases."""

    entities: tuple[Entity, ...]
    areas: dict[str, tuple[str, ...]]
    floors: dict[str, tuple[str, ...]]
    triggers: tuple[str, ...]  # the templates of the sentence triggers that are switched on


def _owners(entry: _Record, devices: dict[str, _Record]) -> list[_Record]:
    """An entity's registry entry, its device and that device's parent, as far as it has them."""
    device = devices.get(entry.get("device_id") or "", {})
    return [owner for owner in (entry, device, devices.get(device.get("parent_device_id") or "")) if owner]


def _names(shown: str, owners: list[_Record]) -> tuple[str, ...]:
    if not owners:
        return (shown,)
    entry, aliases = owners[0], owners[0].get("aliases") or []
    if "next_name_part" not in entry:  # an older Home Assistant
        return (shown, *filter(None, aliases))
    # Assist's name isn't always the one shown: it leaves out the device of an entity with an area of its own.
    parts = [entry["name"] or entry["original_name"]]
    for owned, owner in pairwise(owners):
        if owned.get("next_name_part") not in ("device", "parent_device"):
            break
        parts.insert(0, owner["name_by_user"] or owner["name"])
    own = " ".join(filter(None, parts))
    return tuple(filter(None, (own if alias is None else alias for alias in aliases)))


def _places(records: list[_Record], key: str) -> dict[str, tuple[str, ...]]:
    return {record[key]: (record["name"], *sorted(record.get("aliases") or [])) for record in records}


def read_home(ask: Ask) -> Home:
    """Only reads. The result is in a fixed order, so the same home gives the same grammar."""
    if ask("get_config").get("state", "RUNNING") != "RUNNING":
        raise HomeAssistantError("it is still starting, so entities would be missing; try again in a minute")
    exposure = ask("homeassistant/expose_entity/list")["exposed_entities"]
    states = {state["entity_id"]: state for state in ask("get_states")}
    entries = ask("config/entity_registry/get_entries", entity_ids=list(states))
    devices = {device["id"]: device for device in ask("config/device_registry/list")}
    entities = []
    for entity_id, state in sorted(states.items()):
        (domain, _, object_id), attributes = entity_id.partition("."), state["attributes"]
        owners = _owners(entries.get(entity_id) or {}, devices)
        shown = str(attributes.get("friendly_name") or object_id.replace("_", " "))
        members = attributes.get("entity_id") or attributes.get("group_entities")
        runs = domain in ("automation", "script") and state["state"] != "unavailable"
        exposed = bool(exposure.get(entity_id, {}).get("conversation"))
        entities.append(
            Entity(
                entity_id,
                _names(shown, owners) if exposed else (),
                next(filter(None, (owner.get("area_id") for owner in owners)), None),
                attributes.get("device_class"),
                tuple(members) if isinstance(members, list) else (),
                owners[0].get("id") if owners else None,
                ask(f"{domain}/config", entity_id=entity_id)["config"] or {} if runs else {},
                exposed,
            )
        )
    return Home(
        tuple(entities),
        _places(ask("config/area_registry/list"), "area_id"),
        _places(ask("config/floor_registry/list"), "floor_id"),
        tuple(sorted(set(ask("conversation/sentences/list")["trigger_sentences"]))),
    )
