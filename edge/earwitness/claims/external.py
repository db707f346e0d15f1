"""Another recogniser's text as the claim, whether that recogniser runs here or elsewhere."""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from rapidfuzz.distance import Levenshtein

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.claims.claimant import Claim, Refusal
from earwitness.claims.evidence import plainly_reversed, support_evidence
from earwitness.claims.opinion import Opinion, Weighed
from earwitness.claims.spoken import UnreadableClaim, spoken_form
from earwitness.detection.detectors import Detector
from earwitness.detection.gate import Finding
from earwitness.detection.hearing import Hearing
from earwitness.recognisers.whisper import load_whisper
from earwitness.text.written import without_tags
from earwitness.verdict import ClaimKind

if TYPE_CHECKING:
    from earwitness.grammar import Grammar

_SPARE_CHARACTERS = 8  # so that a wrong word or two, all alone, is still a mishearing


class TextStream(Protocol):
    """One utterance on its way through a `TextRecogniser`."""

    def feed(self, samples: Floats) -> None:
        """Take the next 16 kHz samples, in 16-bit units."""

    def transcript(self) -> str:
        """The text if the utterance ended here. Feeding can go on afterwards."""


class TextRecogniser(Protocol):
    """A recogniser that turns samples into written text, such as Mozilla's."""

    def start(self) -> TextStream:
        """Begin an utterance. Streams are independent of each other."""


def invented(weighed: Weighed, heard: str) -> float:
    """Roughly the share of a sentence that neither Whisper nor Deep Speech, which `heard` that, has."""
    words = weighed.sentence.split()
    unheard = (word for each in weighed.comparison.differences for word in words[each.start : each.stop])
    least = min(len(" ".join(unheard)), Levenshtein.distance(weighed.sentence, heard))
    return least / (len(weighed.sentence) + _SPARE_CHARACTERS)


class Witness:
    """Tests other recognisers' texts with both of ours."""

    def __init__(self, agreement: Detector) -> None:
        self._agreement = agreement
        load_whisper()

    def hear(self, text: str, hearing: Hearing, grammar: "Grammar | None") -> Claim | Refusal:
        """The claim for the gate to judge, if the audio supports it and it is in the grammar, if any."""
        text, heard = without_tags(text), ctc.greedy(hearing.raw.log_probs)
        if not text.strip() or not heard:
            return Refusal("no-speech", text)
        try:
            spoken = spoken_form(text, hearing.raw.log_probs)
        except UnreadableClaim:
            return Refusal("unreadable-claim", text)
        command = grammar.parse(text) if grammar else None
        if grammar and not command:
            return Refusal("no-command", text)
        opinion = Opinion(hearing, text)
        (weighed,) = opinion.weigh([spoken])
        evidence, spec = support_evidence(opinion, weighed), self._agreement.spec
        claim = Claim("external", text, spoken, command, evidence)
        score = 1.0 if plainly_reversed(evidence) else self._agreement.score(evidence)
        finding = Finding(score, spec.calibrations["external"].threshold)
        if not finding.objects:
            return claim
        if invented(weighed, heard) > spec.settings["most_invented"]:
            return Refusal("adversarial", text, evidence, finding=finding)
        # It looks like a mishearing, unless it is an attack that fooled one of our two recognisers as well.
        suspect = replace(claim, kind="transcript", spoken=heard) if weighed.comparison.differences else claim
        return Refusal("unsupported", text, evidence, suspect, finding)


class OtherRecogniser:
    """Claims whatever its recogniser writes."""

    kind: ClaimKind = "external"

    def __init__(self, recogniser: TextRecogniser, witness: Witness, grammar: "Grammar | None") -> None:
        self.recogniser = recogniser
        self._witness, self._grammar = witness, grammar

    def start(self) -> "_Proposer":
        return _Proposer(self.recogniser.start(), self._witness, self._grammar)


class _Proposer:
    def __init__(self, stream: TextStream, witness: Witness, grammar: "Grammar | None") -> None:
        self._stream, self._witness, self._grammar = stream, witness, grammar

    def feed(self, samples: Floats) -> None:
        self._stream.feed(samples)

    def propose(self, hearing: Hearing) -> Claim | Refusal:
        return self._witness.hear(self._stream.transcript(), hearing, self._grammar)
