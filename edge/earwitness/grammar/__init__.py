"""Command grammars: Home Assistant's sentence templates, heard with CTC."""

from earwitness.grammar.grammar import Grammar, load_grammar
from earwitness.grammar.meaning import Command
from earwitness.grammar.templates import GrammarError

__all__ = ["Command", "Grammar", "GrammarError", "load_grammar"]
