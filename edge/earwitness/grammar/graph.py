"""The automaton as a CTC decoding graph, and Kaldi's searches of it.

Kaldi keeps label 0 for epsilon, so an input
label is a CTC label plus one. Output labels are ASCII.
"""

import heapq
import io
import math
from collections.abc import Iterator
from typing import TypeAlias

import kaldi_decoder
import kaldifst
import numpy as np

from earwitness.arrays import Floats
from earwitness.ctc import ALPHABET, BLANK, SPACE
from earwitness.ctc.trellis import telling_steps
from earwitness.grammar.automaton import STOP, Automaton

Graph: TypeAlias = kaldifst.StdConstFst

# These shape the search so that the right sentence is among those found. They decide nothing.
# The recogniser drops letters more readily than it invents them, and is too sure of its mistakes.
_LETTER_BONUS_NATS = 2.0
_BLANK_COST_NATS = 1.0
_LEAST_LOG_PROB = -10.0
_BEAM_NATS = 30.0
_SPARE_STEPS = 4  # of the closing silence, for a last word that was hardly heard
_MOST_PATHS = 200
_SPARE_CHARACTERS = 8  # so that one bad letter doesn't sink a short word
_RIVAL_BEAM_NATS = 8.0
_MOST_RIVALS = 24
_LABELS = {character: label + 1 for label, character in enumerate(ALPHABET)}
_CHARACTERS = {"0": ""} | {str(ord(character)): character for character in ALPHABET}


def graph_text(automaton: Automaton) -> str:
    """In OpenFst's text format, a transducer from one label for each step to the characters of a sentence."""
    # A state is the character just heard ("" after a blank) and the automaton's state.
    states = [("", automaton.start)]
    numbers = {states[0]: 0}
    text = io.StringIO()

    def number_of(state: tuple[str, int]) -> int:
        if (number := numbers.setdefault(state, len(states))) == len(states):
            states.append(state)
        return number

    for number, (heard, state) in enumerate(states):
        arcs, resting, held = automaton.arcs[state], number_of(("", state)), _LABELS.get(heard)
        lines = f"{number} {resting} {BLANK + 1} 0\n"
        if held:
            lines += f"{number} {number} {held} 0\n"
        if number == 0 or arcs[0] == STOP:
            lines += f"{number} {resting} {SPACE + 1} 0\n"
        for arc in arcs:
            if arc == STOP:
                lines += f"{number}\n"
            elif (label := _LABELS[arc[0]]) != held:
                cost = -_LETTER_BONUS_NATS * arc[0].isalpha()
                lines += f"{number} {number_of(arc)} {label} {ord(arc[0])} {cost}\n"
        text.write(lines)
    return text.getvalue()


def decoding_graph(text: str) -> Graph:
    """Compile a `graph_text`. As a step of its own, it can reuse the memory that making the text took."""
    return kaldifst.StdConstFst(kaldifst.compile(text, keep_state_numbering=True))


def continuations(graph: Graph, sentence: str) -> Iterator[str]:
    """The sentences that begin with these words and have more."""
    waiting, begun = [("", graph.start)], f"{sentence} "
    while waiting:
        text, state = waiting.pop()
        resting = next(iter(kaldifst.ArcIterator(graph, state))).nextstate
        if len(text) > len(begun) and math.isfinite(graph.final(resting).value):
            yield text
        onward = (
            (text + chr(arc.olabel), arc.nextstate)
            for arc in kaldifst.ArcIterator(graph, resting)
            if arc.olabel
        )
        waiting += [(more, target) for more, target in onward if begun.startswith(more[: len(begun)])]


class Search:
    """One utterance, given as log probabilities [steps, CLASSES].

    A quick search finds how near the speech comes to any sentence, which dismisses most talk. Only
    `sentences` searches again, for the rivals.
    """

    def __init__(self, graph: Graph, log_probs: Floats) -> None:
        self._graph = graph
        steps = np.concatenate([telling_steps(log_probs), log_probs[-1:].repeat(_SPARE_STEPS, axis=0)])
        self._scores = np.maximum(steps, np.float32(_LEAST_LOG_PROB))
        self._scores[:, BLANK] -= _BLANK_COST_NATS
        self._scores -= self._scores.max(axis=1, keepdims=True)
        self._cost = self.misfit = math.inf  # the best sentence's nats, in all and for each character
        if not len(self._scores):
            return
        options = kaldi_decoder.FasterDecoderOptions(beam=_BEAM_NATS, max_active=_MOST_PATHS, min_active=0)
        decoder = kaldi_decoder.FasterDecoder(graph, options)
        decoder.decode(kaldi_decoder.DecodableCtc(self._scores))
        if decoder.reached_final():
            *_, characters, weight = kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])
            self._cost, self.misfit = weight.value2, weight.value2 / (len(characters) + _SPARE_CHARACTERS)

    def sentences(self) -> list[str]:
        """The best sentence and its close rivals, best first."""
        found = likeliest_sentences(self._graph, self._scores, -self._cost) if self._cost < math.inf else {}
        return sorted(found, key=found.__getitem__, reverse=True)


def likeliest_sentences(graph: Graph, scores: Floats, best: float = -math.inf) -> dict[str, float]:
    """The best whole sentence and its close rivals, each with its score summed over its alignments.

    `scores` are [steps, CLASSES], and `best` is the highest sum of them that a sentence gets.
    The nearer it is to 0, the less far rivals can fall behind.
    """
    beam = min(_BEAM_NATS, _RIVAL_BEAM_NATS + 2 * _LETTER_BONUS_NATS - best)
    options = kaldi_decoder.LatticeSimpleDecoderConfig(beam=beam, lattice_beam=_RIVAL_BEAM_NATS)
    decoder = kaldi_decoder.LatticeSimpleDecoder(graph, options)
    decoder.decode(kaldi_decoder.DecodableCtc(scores))
    if not math.isfinite(decoder.final_relative_cost()):
        return {}
    lattice = decoder.get_raw_lattice()[1]
    # For each state of the lattice, the texts that lead to it and their likelihoods. Kaldi numbers the states
    # in order of time, and text is the only way to read a lattice from Python.
    texts: list[dict[str, float]] = [{} for _ in range(lattice.num_states)]
    texts[0][""] = 1.0
    sentences: dict[str, float] = {}
    for line in lattice.to_str(show_weight_one=True, fst_field_separator=",").splitlines():
        source, *arc, graph_cost, cost = line.split(",")
        begun = texts[int(source)]
        if len(begun) > _MOST_RIVALS:
            begun = texts[int(source)] = dict(
                heapq.nlargest(_MOST_RIVALS, begun.items(), lambda text: text[1])
            )
        onward, character = (texts[int(arc[0])], _CHARACTERS[arc[2]]) if arc else (sentences, "")
        factor = math.exp(-float(graph_cost) - float(cost))
        for text, likelihood in begun.items():
            text += character
            onward[text] = onward.get(text, 0.0) + likelihood * factor
    return {
        sentence: math.log(likelihood)
        for sentence, likelihood in sentences.items()
        if 0 < likelihood < math.inf
    }
