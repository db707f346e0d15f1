"""A home's grammar as a file."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import yaml

from earwitness.grammar import Grammar, GrammarError
from earwitness.grammar.document import parse_document
from earwitness.grammar.lists import MAX_VALUES
from earwitness.grammar.reading import templates_of
from earwitness.grammar.templates import naming
from earwitness.home_assistant import own_sentences
from earwitness.home_assistant.built_in import Block, BuiltIn
from earwitness.home_assistant.home import Home
from earwitness.home_assistant.risk import risky_entities

HEADER = (
    b"# Written by `earwitness grammar`, which replaces this file for as long as this line is its first.\n"
)
_TOO_LARGE = "this home's grammar can't be loaded, so expose fewer entities to Assist"
_CREDIT = b"# Most templates are from the Home Assistant authors' home-assistant-intents (Apache-2.0).\n"


@dataclass(frozen=True)
class HomeGrammar:
    """A file that is known to load, and what its owner should know of it."""

    content: bytes
    left_out: list[str]  # a line for each thing that it can't express
    held_back: list[str]  # the ids of exposed entities and of automations whose commands need confirming


def _in_precedence(built_in: list[Block], triggers: list[Block], answers: list[Block]) -> list[list[Block]]:
    """From the lowest up. As in Home Assistant, a trigger beats its own sentences, and a name an area.

    But a trigger can be switched off, which would leave its words to unlock the door. So a risky command
    yields only to a challenge, whose words never reach Home Assistant.
    """
    risky = [block for block in built_in if block.metadata]
    named = [b for b in built_in if not b.metadata and any("name}" in s for s in b.sentences)]
    return [
        *([answer] for answer in answers),
        [block for block in built_in if not block.metadata and block not in named],
        named,
        *([trigger] for trigger in triggers if not trigger.metadata),
        risky,
        *([trigger] for trigger in triggers if "confirm" in trigger.metadata),
        *([trigger] for trigger in triggers if "release" in trigger.metadata),
    ]


def write_grammar(home: Home, risky: Collection[str] = (), harmless: Collection[str] = ()) -> HomeGrammar:
    """`risky` and `harmless` are ids of entities, for which the owner knows better than their kind."""
    if (count := sum(len(entity.names) for entity in home.entities)) > MAX_VALUES:
        raise GrammarError(f"{_TOO_LARGE}: they have {count:,} names, and the limit is {MAX_VALUES:,}")
    guarded = risky_entities(home, risky, harmless)
    left_out: list[str] = []
    built_in = BuiltIn(home, guarded, left_out)
    triggers = list(own_sentences.triggers(home, guarded, left_out))
    answers = list(own_sentences.answers(home, guarded, left_out))
    intents: dict[str, Any] = {}
    for precedence, blocks in enumerate(_in_precedence(built_in.blocks, triggers, answers)):
        for block in blocks:
            metadata = block.metadata | {"precedence": precedence}
            sentences = [" ".join(each.split()) for each in block.sentences]  # a file allows few spaces
            parts = {"sentences": sentences, "slots": block.slots, "lists": block.lists}
            data = intents.setdefault(block.intent, {"data": []})["data"]
            data.append({key: part for key, part in parts.items() if part} | {"metadata": metadata})
    document = {"language": "en", "skip_words": built_in.skip_words, "intents": intents}
    document |= built_in.used_by(built_in.blocks)
    unshared = json.loads(json.dumps(document))  # or YAML would have aliases, which are hard to read
    text = yaml.dump(unshared, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False, width=1000)
    content = HEADER + _CREDIT + text.encode()
    with naming(_TOO_LARGE):
        Grammar(templates_of(parse_document(content)))
    held_back = [entity.id for entity in home.entities if entity.exposed and entity.id in guarded]
    held_back += [block.slots["automation"] for block in triggers if "confirm" in block.metadata]
    return HomeGrammar(content, left_out, list(dict.fromkeys(held_back)))
