"""The text that a client gets for an accepted verdict."""

import re
from typing import TYPE_CHECKING

from earwitness.verdict import Verdict

if TYPE_CHECKING:
    from earwitness.grammar import Grammar


def released_text(verdict: Verdict, grammar: "Grammar | None") -> str:
    """With a grammar, its own written words: Home Assistant parses "TV" and "50%", but not "tee vee".

    Another recogniser's text stays as it is where only capitals and the last stop differ.
    """
    if grammar is None:
        return verdict.transcript
    said = verdict.transcript
    readings = [grammar.meaning(said)] if verdict.kind == "command" else grammar.parses(said)
    meant = (
        each for each in readings if each and (each.intent, each.slots) == (verdict.intent, verdict.slots)
    )
    command = next(meant, None)
    assert command is not None, "the guard accepts only the grammar's commands"
    written = grammar.written(command)
    same = re.sub(r"[.!?]$", "", said.strip()).casefold() == written.casefold()
    return said if same and verdict.kind != "command" else written
