"""The automaton as a CTC decoding graph, and Kaldi's searches of it.

Searches take scores [steps, CLASSES], higher for likelier. Kaldi keeps label 0 for epsilon, so an input
label is a CTC label plus one. Output labels are ASCII, with the capitals of `decoys.surroundings`.
"""

import heapq
import io
import math
from typing import TypeAlias

import kaldi_decoder
import kaldifst

from earwitness.arrays import Floats
from earwitness.ctc import ALPHABET, BLANK, SPACE
from earwitness.grammar.automaton import STOP, Automaton

Graph: TypeAlias = kaldifst.StdConstFst

# The recogniser drops letters more readily than it invents them, which favours short sentences.
_LETTER_BONUS_NATS = 1.5
_CAPITAL_COST_NATS = 2.0  # see `decoys.surroundings`
_BEAM_NATS = 22.0
_MOST_PATHS = 200
_RIVAL_BEAM_NATS = 8.0
_MOST_RIVALS = 24
_LABELS = {character: label + 1 for label, character in enumerate(ALPHABET)}
_CHARACTERS = {"0": ""} | {str(ord(character)): character for character in ALPHABET + ALPHABET.upper()}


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
        arcs, resting, held = automaton.arcs[state], number_of(("", state)), _LABELS.get(heard.lower())
        lines = f"{number} {resting} {BLANK + 1} 0\n"
        if held:
            lines += f"{number} {number} {held} 0\n"
        if number == 0 or arcs[0] == STOP:
            lines += f"{number} {resting} {SPACE + 1} 0\n"
        for arc in arcs:
            if arc == STOP:
                lines += f"{number}\n"
            elif (label := _LABELS[arc[0].lower()]) != held:
                cost = _CAPITAL_COST_NATS if arc[0].isupper() else -_LETTER_BONUS_NATS * arc[0].isalpha()
                lines += f"{number} {number_of(arc)} {label} {ord(arc[0])} {cost}\n"
        text.write(lines)
    return text.getvalue()


def decoding_graph(text: str) -> Graph:
    """Compile a `graph_text`. As a step of its own, it can reuse the memory that making the text took."""
    return kaldifst.StdConstFst(kaldifst.compile(text, keep_state_numbering=True))


def goes_on(graph: Graph, sentence: str) -> bool:
    """Whether the graph has another word after these, other than a skipped phrase or a decoy."""

    def onward(state: int) -> list[tuple[str, int]]:
        resting = next(iter(kaldifst.ArcIterator(graph, state))).nextstate
        return [(chr(arc.olabel), arc.nextstate) for arc in kaldifst.ArcIterator(graph, resting)]

    states = {graph.start}
    for character in f"{sentence} ":
        states = {target for state in states for said, target in onward(state) if said.lower() == character}
    return any(said.islower() for state in states for said, _ in onward(state))


class Search:
    """A beam search that takes scores as they arrive."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph  # Kaldi only borrows it
        options = kaldi_decoder.FasterDecoderOptions(beam=_BEAM_NATS, max_active=_MOST_PATHS, min_active=0)
        self._decoder = kaldi_decoder.FasterDecoder(graph, options)
        self._decoder.init_decoding()

    def advance(self, scores: Floats) -> None:
        """Take more steps."""
        self._decoder.advance_decoding(kaldi_decoder.DecodableCtc(scores, self._decoder.num_frames_decoded()))

    def best(self) -> tuple[int, float]:
        """The length of the likeliest whole sentence and the sum of its scores, which is -inf without one."""
        if not self._decoder.reached_final():
            return 0, -math.inf
        *_, characters, weight = kaldifst.get_linear_symbol_sequence(self._decoder.get_best_path()[1])
        return len(characters), -weight.value2


def likeliest_sentences(graph: Graph, scores: Floats, best: float = -math.inf) -> dict[str, float]:
    """The best whole sentence and its close rivals, each with its score summed over its alignments.

    `best` is the score that `Search.best` found. The nearer it is to 0, the less far rivals can fall behind.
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
