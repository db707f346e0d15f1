"""PocketSphinx, the usual grammar recogniser for small devices, listening for the same commands as we do."""

from collections.abc import Iterator
from typing import Any

import pocketsphinx

from earwitness.arrays import Floats
from earwitness.audio.pcm import to_int16
from earwitness.grammar import Command, Grammar, GrammarError
from earwitness.grammar.automaton import END, STOP, Automaton

# Words of our grammars that its dictionary lacks.
_PRONUNCIATIONS = {"americano": "AH M EH R IH K AA N OW"}
# With its defaults it loses about a third of the coffee orders, mostly by ending in mid-sentence.
_SETTINGS = {"bestpath": False, "beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60}


def _words(automaton: Automaton, state: int, begun: str = "") -> Iterator[tuple[str, int]]:
    """Each word that can come next, and the state after it."""
    for character, target in automaton.arcs[state]:
        if (character, target) == STOP:
            yield begun, END
        elif character == " ":
            yield begun, target
        else:
            yield from _words(automaton, target, begun + character)


def sphinx_decoder(grammar: Grammar) -> Any:
    """A `pocketsphinx.Decoder` with its own English model, held to the grammar's sentences."""
    decoder = pocketsphinx.Decoder(lm=None, loglevel="FATAL", **_SETTINGS)
    automaton = Automaton(grammar.templates)
    states, transitions = [automaton.start, END], []
    for number, state in enumerate(states):
        words = [] if state == END else list(_words(automaton, state))
        for word, target in words:
            if not decoder.lookup_word(word):
                if word not in _PRONUNCIATIONS:
                    raise GrammarError(f"PocketSphinx's dictionary doesn't have the word {word!r}")
                decoder.add_word(word, _PRONUNCIATIONS[word], False)
            if target not in states:
                states.append(target)
            transitions.append((number, states.index(target), 1 / len(words), word))
    decoder.add_fsg("commands", decoder.create_fsg("commands", 0, 1, transitions))
    decoder.activate_search("commands")
    return decoder


def sphinx_command(decoder: Any, grammar: Grammar, samples: Floats) -> Command | None:
    """What that decoder hears in a whole 16 kHz clip."""
    decoder.start_utt()
    decoder.process_raw(to_int16(samples).tobytes(), full_utt=True)
    decoder.end_utt()
    hypothesis = decoder.hyp()
    return grammar.parse(hypothesis.hypstr) if hypothesis else None
