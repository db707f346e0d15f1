"""A home's names as the values of lists. They are the owner's text, and never a template."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from hassil.util import is_template, remove_punctuation

from earwitness.home_assistant.home import Entity, Home
from earwitness.text.spelling import Unspeakable, spell

MAX_NAME_CHARACTERS = 200


@dataclass
class Names:
    """Names of one kind that can be said and told apart. `left_out` gets a line for each other one."""

    kind: str
    left_out: list[str]
    _written: dict[str, str] = field(default_factory=dict)  # by its key, which Home Assistant matches by

    def choose(self, owned: Iterable[tuple[str, str]]) -> None:
        """Take each owner's id with one of its names."""
        by_sound: dict[str, dict[str, str]] = {}
        owners: dict[str, set[str]] = {}
        for owner, name in owned:
            try:
                if len(name) > MAX_NAME_CHARACTERS:
                    raise Unspeakable(f"it is longer than the limit of {MAX_NAME_CHARACTERS} characters")
                if not (sound := spell(" ".join(name.split()))):
                    raise Unspeakable("there is nothing to say")
            except Unspeakable as error:
                self.left_out.append(f"{self.kind} {name!r:.80} of {owner}: {error}")
                continue
            by_sound.setdefault(sound, {}).setdefault(_key(name), " ".join(name.split()))
            owners.setdefault(_key(name), set()).add(owner)
        for alike in by_sound.values():
            if len({frozenset(owners[key]) for key in alike}) == 1:
                self._written |= dict.fromkeys(alike, next(iter(alike.values())))
                continue
            self.left_out += [
                f"{self.kind} {name!r:.80} of {min(owners[key])}: it sounds the same as another"
                for key, name in alike.items()
            ]

    def values(self, names: Iterable[str]) -> list[Any]:
        """The entries of a list for those of `names` that were chosen."""
        chosen = dict.fromkeys(filter(None, (self._written.get(_key(name)) for name in names)))
        return [
            {"in": re.sub(r"[][(){}<>|@;]", r"\\\g<0>", name), "out": name} if is_template(name) else name
            for name in chosen
        ]


def _key(name: str) -> str:
    return " ".join(remove_punctuation(name).casefold().split())


def risks_by_name(home: Home, risky: set[str]) -> dict[str, frozenset[str]]:
    """For each name that Assist knows, the domains of the risky entities that it may mean.

    Assist is told a name, not an entity, so a lamp that is called as the lock is shares its risk. And it may
    take "open the kitchen window" for the kitchen's windows, even if a blind has that name.
    """
    exposed = [entity for entity in home.entities if entity.names]
    openings = [entity for entity in exposed if entity.domain == "cover" and entity.id in risky]
    classes = {"door" if cover.device_class == "garage" else cover.device_class for cover in openings}

    def is_risky(entity: Entity, key: str) -> bool:
        last_word = key.rpartition(" ")[2].removesuffix("s")
        return entity.id in risky or (entity.domain == "cover" and last_word in classes)

    risks: dict[str, frozenset[str]] = {}
    for entity in exposed:
        for key in map(_key, entity.names):
            if is_risky(entity, key):
                risks[key] = risks.get(key, frozenset()) | {entity.domain}
    return {name: risks.get(_key(name), frozenset()) for entity in exposed for name in entity.names}
