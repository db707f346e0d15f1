"""Command grammars: Home Assistant's sentence templates, heard with CTC."""

from earwitness.speech.grammar.decoder import Decoder
from earwitness.speech.grammar.grammar import Grammar, load_grammar
from earwitness.speech.grammar.meaning import Command
from earwitness.speech.grammar.templates import GrammarError

__all__ = ["Command", "Decoder", "Grammar", "GrammarError", "load_grammar"]
