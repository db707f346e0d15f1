"""A compiled grammar."""

import copy
import dataclasses
import functools
import itertools
import os
import random
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from earwitness.grammar.automaton import Automaton
from earwitness.grammar.graph import continuations, decoding_graph, graph_text
from earwitness.grammar.meaning import Command, draw, meanings
from earwitness.grammar.reading import read_templates
from earwitness.grammar.templates import GrammarError, InTurn, Templates, naming
from earwitness.grammar.writing import as_written
from earwitness.text.spelling import MAX_CLAIM_CHARACTERS, Unspeakable, readings

_MOST_WAYS_TRIED = 64
_REMEMBERED_SENTENCES = 256


class Grammar:
    """The commands that a device obeys. It never changes, so any number of threads may share it."""

    def __init__(self, templates: Templates) -> None:
        self.templates = templates
        self.meanings = functools.lru_cache(_REMEMBERED_SENTENCES)(functools.partial(meanings, templates))
        self.goes_on = functools.lru_cache(_REMEMBERED_SENTENCES)(self._goes_on)
        self.graph = decoding_graph(graph_text(Automaton(templates)))

    def without_wake(self) -> "Grammar":
        """The same commands, for when the wake phrase has been heard already."""
        return self if self.templates.wake == "" else Grammar(dataclasses.replace(self.templates, wake=""))

    def _goes_on(self, sentence: str) -> bool:
        """Whether a sentence in the CTC alphabet begins a longer one, other than by a skipped phrase."""
        longer = continuations(self.graph, sentence)
        if (command := self.meaning(sentence)) is None:
            return any(longer)
        ours = self.written(command)
        return any(not each or self.written(each) != ours for each in map(self.meaning, longer))

    def meaning(self, sentence: str) -> Command | None:
        """The command that a sentence in the CTC alphabet is, unless it is none or could be either of two."""
        found = self.meanings(sentence)
        return copy.deepcopy(found[0]) if len(found) == 1 else None

    def parses(self, text: str) -> Iterator[Command]:
        """The commands that a written text may be read as, its usual reading first."""
        if len(text) <= MAX_CLAIM_CHARACTERS:
            with suppress(Unspeakable):
                ways = itertools.islice(itertools.product(*readings(text)), _MOST_WAYS_TRIED)
                yield from filter(None, (self.meaning(" ".join(words)) for words in ways))

    def parse(self, text: str) -> Command | None:
        """The command that another recogniser's text is, if it is exactly one."""
        return next(self.parses(text), None)

    def written(self, command: Command) -> str:
        """A command in the grammar's own written words, without the wake phrase and skipped phrases."""
        return as_written(self.templates, command.sentence)

    def sample(self, count: int, seed: int = 0) -> list[Command]:
        """Random commands, without skipped phrases. Every template is equally likely, and repeats occur."""
        rng, templates = random.Random(seed), self.templates
        drawn = (
            draw(InTurn((templates.wake, " ", rng.choice(templates.commands).said)), rng)
            for _ in range(100 * count)
        )
        commands = filter(None, (self.meaning(" ".join(sentence.split())) for sentence in drawn))
        return list(itertools.islice(commands, count))


def load_grammar(path: str | os.PathLike[str], wake: str | None = None) -> Grammar:
    """Compile a grammar file. `wake` is a phrase, or a template, that must come before every command."""
    with naming(f"grammar {os.fspath(path)}"):
        try:
            return Grammar(read_templates(Path(path), wake))
        except RecursionError as error:
            raise GrammarError("a template is too long, or nested too deeply") from error
