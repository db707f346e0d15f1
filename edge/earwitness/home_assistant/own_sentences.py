"""The sentences that a home's automations listen for: their triggers, and the answers to their questions."""

import re
from collections.abc import Iterator

from earwitness.grammar import Grammar, GrammarError
from earwitness.grammar.reading import templates_of
from earwitness.home_assistant import automations
from earwitness.home_assistant.built_in import Block
from earwitness.home_assistant.home import Home

_DIGITS = " ".join(f"{{1..9:{place}}}" for place in ("first", "second", "third", "fourth", "fifth"))
_OPENS = re.compile(r"\b(un(lock|bolt|latch)|open|raise|lift)\b", re.IGNORECASE)


def _expressible(what: str, templates: list[str], left_out: list[str]) -> list[str]:
    kept = []
    for template in templates:
        try:
            if re.search(r"\{(?!-?\d+\.\.)", template):
                raise GrammarError("a wildcard stands for any words, so it can't be verified")
            Grammar(templates_of({"intents": {"Tried": {"data": [{"sentences": [template]}]}}}))
            kept.append(template)
        except (GrammarError, RecursionError) as error:
            cause = str(error).removeprefix(f"intent Tried: template {template!r:.120}: ")
            left_out.append(f"{what} {template!r:.80}: {cause}")
    return kept


def triggers(home: Home, risky: set[str], left_out: list[str]) -> Iterator[Block]:
    """A block for each sentence trigger. Behind a challenge it may pass, whatever it then does."""
    active = [template for template in home.triggers if not automations.is_request(template)]
    sayable = _expressible("trigger", active, left_out)
    unowned = dict.fromkeys(sayable)
    for entity in home.entities:
        request = automations.challenge_request(entity)
        for number, templates in enumerate(automations.sentence_triggers(entity), 1):
            if sentences := [template for template in templates if template in sayable]:
                slots = {"automation": entity.id, "trigger": number}
                if request:
                    yield Block("Challenge", sentences, slots, {"release": request})
                else:
                    yield Block("Trigger", sentences, slots, {"confirm": True} if entity.id in risky else {})
            for template in sentences:
                unowned.pop(template, None)
    for number, template in enumerate(unowned, 1):
        yield Block("Trigger", [template], {"trigger": number})


def answers(home: Home, risky: set[str], left_out: list[str]) -> Iterator[Block]:
    """A block for each answer. Speech-to-text isn't told of a question, so they are always heard."""
    exposed = any(entity.names and entity.id in risky for entity in home.entities)
    expected = dict.fromkeys(
        tuple(answer) for entity in home.entities for answer in automations.answers(entity)
    )
    for number, templates in enumerate(expected, 1):
        sentences = _expressible("answer", list(templates), left_out)
        if opening := [sentence for sentence in sentences if exposed and _OPENS.search(sentence)]:
            left_out += [f"answer {s!r:.80}: said with no question, it might open something" for s in opening]
        if sentences := [sentence for sentence in sentences if sentence not in opening]:
            yield Block("Answer", sentences, {"answer": number})
    if any(map(automations.challenge_request, home.entities)):
        yield Block("ChallengeAnswer", [_DIGITS])
