"""Finding things in the configuration of an automation or a script."""

import hashlib
from collections.abc import Iterator
from typing import Any

from earwitness.home_assistant.home import Entity

# The challenge blueprint's second trigger. Home Assistant's own sentences make nothing of it, so a request
# in these words does nothing while the automation is off or gone.
_REQUEST = "earwitness challenge {request}"


def mappings(config: Any) -> Iterator[dict[str, Any]]:
    """Every mapping in a configuration, at any depth."""
    if isinstance(config, dict):
        yield config
    if isinstance(config, dict | list):
        for inner in config.values() if isinstance(config, dict) else config:
            yield from mappings(inner)


def texts(value: Any) -> list[str]:
    """A setting that may be one text or a list of them."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def sentence_triggers(entity: Entity) -> list[list[str]]:
    """The templates of each of its sentence triggers."""
    return [
        texts(step.get("command"))
        for step in mappings(entity.config)
        if "conversation" in (step.get("trigger"), step.get("platform"))
    ]


def answers(entity: Entity) -> list[list[str]]:
    """The templates of each answer that it expects to an `ask_question`."""
    return [
        texts(answer.get("sentences"))
        for step in mappings(entity.config)
        if "assist_satellite.ask_question" in (step.get("action"), step.get("service"))
        for answer in mappings(step)
        if "sentences" in answer
    ]


def challenge_request(entity: Entity) -> str | None:
    """For an automation made from the challenge blueprint, the words that start it and nothing else."""
    if [_REQUEST] not in sentence_triggers(entity):
        return None
    return _REQUEST.format(request=hashlib.sha256(entity.id.encode()).hexdigest()[:8])


def is_request(template: str) -> bool:
    """Whether it is the blueprint's own trigger, which nobody says."""
    return template == _REQUEST
