"""The automaton as a CTC decoding graph, and Kaldi's searches of it.

The graph has one state for each character, which that character and the blank may both prolong. That is half
the size of the exact CTC topology, and forgives the recogniser for running a doubled letter together.
Kaldi keeps label 0 for epsilon, so a label is a column of the scores plus one.
"""

import kaldi_decoder
import kaldifst

from earwitness.arrays import Floats
from earwitness.speech.ctc import ALPHABET, BLANK
from earwitness.speech.grammar.automaton import STOP, Automaton

_LABELS = {character: label + 1 for label, character in enumerate(ALPHABET)}


def decoding_graph(automaton: Automaton) -> kaldifst.StdConstFst:
    """A transducer from one label for each step to the characters of a sentence."""
    entered = [("", automaton.start)]
    numbers = {entered[0]: 0}
    lines = []
    for number, (character, state) in enumerate(entered):
        lines.append(f"{number} {number} {BLANK + 1} 0")
        # The recogniser may also put a space before or after a sentence.
        if not character or STOP in automaton.arcs[state]:
            lines.append(f"{number} {number} {_LABELS[' ']} 0")
        if character:
            lines.append(f"{number} {number} {_LABELS[character]} 0")
        for arc in automaton.arcs[state]:
            if arc == STOP:
                lines.append(str(number))
                continue
            if (target := numbers.setdefault(arc, len(entered))) == len(entered):
                entered.append(arc)
            label = _LABELS[arc[0]]
            lines.append(f"{number} {target} {label} {label}")
    return kaldifst.StdConstFst(kaldifst.compile("\n".join(lines), keep_state_numbering=True))


class Search:
    """A beam search that takes scores [steps, CLASSES], higher for likelier, as they arrive."""

    def __init__(self, graph: kaldifst.StdConstFst, beam: float, width: int) -> None:
        self._graph = graph  # Kaldi only borrows it
        options = kaldi_decoder.FasterDecoderOptions(beam=beam, max_active=width, min_active=0)
        self._decoder = kaldi_decoder.FasterDecoder(graph, options)
        self._decoder.init_decoding()

    @property
    def steps(self) -> int:
        """How many steps it has taken."""
        return int(self._decoder.num_frames_decoded())

    def advance(self, scores: Floats) -> None:
        """Take more steps."""
        if len(scores):
            self._decoder.advance_decoding(kaldi_decoder.DecodableCtc(scores, self.steps))

    def best(self) -> tuple[str, list[int]] | None:
        """The likeliest whole sentence within the beam, and its column at each step."""
        if not self._decoder.reached_final():
            return None
        _, columns, characters, _ = kaldifst.get_linear_symbol_sequence(self._decoder.get_best_path()[1])
        return "".join([ALPHABET[label - 1] for label in characters]), [label - 1 for label in columns]
