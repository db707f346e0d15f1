"""Home Assistant's own English sentences, filled with a home's names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import home_assistant_intents

from earwitness.grammar.document import read_document
from earwitness.home_assistant.home import Home
from earwitness.home_assistant.names import Names, risks_by_name
from earwitness.home_assistant.risk import is_risky_intent

_MORE_SENTENCES = Path(__file__).with_name("sentences.yaml")
_DOMAINS_BY_INTENT = {  # by how it begins, for sentences that have neither a name nor a domain
    "HassClimate": "climate",
    "HassFan": "fan",
    "HassMedia": "media_player",
    "HassSetVolume": "media_player",
}


@dataclass
class Block:
    """Templates that share an intent, on their way into the file."""

    intent: str
    sentences: list[str]
    slots: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    lists: dict[str, Any] = field(default_factory=dict)


def _templates(english: dict[str, Any]) -> Iterator[tuple[Block, list[str]]]:
    """Each block with the domains of its names. It may need the satellite's area, which Assist adds later."""
    for intent, body in english["intents"].items():
        for block in body["data"]:
            domains = block.get("requires_context", {}).get("domain", [])
            yield Block(intent, block["sentences"], block.get("slots", {})), domains
    for intent, blocks in read_document(_MORE_SENTENCES).items():
        for block in blocks:
            yield Block(str(intent), list(map(str, block["sentences"]))), block.get("domains", [])


class BuiltIn:
    """`blocks`, and the `lists`, `rules` and `skip_words` that they use."""

    def __init__(self, home: Home, risky: set[str], left_out: list[str]) -> None:
        english = home_assistant_intents.get_speech_to_phrase_intents("en")
        assert english is not None
        self.rules: dict[str, str] = english["expansion_rules"]
        self.skip_words: list[str] = english["skip_words"]
        self.lists: dict[str, Any] = dict(english["lists"])
        self._home, self._risks = home, risks_by_name(home, risky)
        self._risky = [entity for entity in home.entities if entity.exposed and entity.id in risky]
        templates = list(_templates(english))
        spoken_of = {domain for _, domains in templates for domain in domains}
        self._entities = [entity for entity in home.entities if entity.names and entity.domain in spoken_of]
        left_out += [
            f"entity {entity.id}: there is no sentence with the name of a {entity.domain}"
            for entity in home.entities
            if entity.names and entity.domain not in spoken_of
        ]
        self._names, self._areas = Names("name", left_out), Names("area", left_out)
        self._names.choose((entity.id, name) for entity in self._entities for name in entity.names)
        for places, names in ((home.areas, self._areas), (home.floors, Names("floor", left_out))):
            owned = [(place, name) for place in places for name in places[place]]
            names.choose(owned)
            self.lists[names.kind] = {"values": names.values(name for _, name in owned)}
        self.blocks = [filled for block, domains in templates for filled in self._filled(block, domains)]

    def _filled(self, block: Block, domains: list[str]) -> Iterator[Block]:
        absent = [f"{{{kind}}}" for kind in ("area", "floor") if not self.lists[kind]["values"]]
        sentences = [sentence for sentence in block.sentences if not any(kind in sentence for kind in absent)]
        if not sentences:
            return
        if not domains:
            yield from self._nameless(Block(block.intent, sentences, block.slots))
        elif any("{area}" in sentence for sentence in sentences):
            # A block for each area, as a name with any other area would only be a way to mishear.
            for area, names in self._home.areas.items():
                if values := self._areas.values(names):
                    for named in self._named(block.intent, sentences, domains, area):
                        named.lists["area"] = {"values": values}
                        yield named
        else:
            yield from self._named(block.intent, sentences, domains, None)

    def _nameless(self, block: Block) -> Iterator[Block]:
        """The block, and a risky one to take precedence where "the lights" may include a risky entity."""
        yield block
        domains = [domain for start, domain in _DOMAINS_BY_INTENT.items() if block.intent.startswith(start)]
        reached = [
            entity
            for entity in self._risky
            if entity.domain in (block.slots.get("domain"), *domains)
            and is_risky_intent(block.intent, entity.domain)
        ]
        in_an_area = [sentence for sentence in block.sentences if "{area}" in sentence]
        areas = self._areas.values(name for e in reached for name in self._home.areas.get(e.area or "", ()))
        if in_an_area and areas:
            yield Block(block.intent, in_an_area, block.slots, {"confirm": True}, {"area": {"values": areas}})
        # The rest are for a floor, or for wherever the satellite is, which speech-to-text isn't told.
        if reached and (anywhere := [s for s in block.sentences if s not in in_an_area]):
            yield Block(block.intent, anywhere, block.slots, {"confirm": True})

    def _named(
        self, intent: str, sentences: list[str], domains: list[str], area: str | None
    ) -> Iterator[Block]:
        """A block for the harmless names of those domains and one for the risky, where there are any."""
        groups: dict[bool, dict[str, list[str]]] = {}
        for entity in self._entities:
            if entity.domain in domains and area in (None, entity.area):
                for name in entity.names:
                    risks = self._risks[name]
                    # Each name is in one list, whatever the intent, so that the file holds it once.
                    key = "name" if area else "_as_risky_".join([entity.domain, *sorted(risks)])
                    confirm = any(is_risky_intent(intent, domain) for domain in risks)
                    groups.setdefault(confirm, {}).setdefault(key, []).append(name)
        for confirm, group in groups.items():
            lists = {key: {"values": values} for key in group if (values := self._names.values(group[key]))}
            if lists:
                metadata = {"confirm": True} if confirm else {}
                if area:
                    yield Block(intent, sentences, {}, metadata, lists)
                    continue
                self.lists |= lists
                either = "|".join(f"{{{key}:name}}" for key in lists)
                named = [s.replace("{name}", f"({either})" if len(lists) > 1 else either) for s in sentences]
                yield Block(intent, named, {}, metadata)

    def used_by(self, blocks: list[Block]) -> dict[str, Any]:
        """The file's `expansion_rules` and `lists` that those blocks refer to."""
        waiting = [sentence for block in blocks for sentence in block.sentences]
        rules: dict[str, str] = {}
        lists: dict[str, Any] = {}
        for template in waiting:
            for name in re.findall(r"<(\w+)>", template):
                if name not in rules:
                    rules[name] = self.rules[name]
                    waiting.append(rules[name])
            lists |= {
                name: self.lists[name] for name in re.findall(r"\{(\w+)", template) if name in self.lists
            }
        return {"expansion_rules": rules, "lists": lists}
