"""Another recogniser's text as the claim, whether that recogniser runs here or elsewhere."""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.claims.claimant import Claim, Refusal
from earwitness.claims.evidence import plainly_other, support_evidence, unheard
from earwitness.claims.opinion import Opinion, Weighed
from earwitness.claims.spoken import UnreadableClaim, spoken_forms
from earwitness.detection.detectors import Detector
from earwitness.detection.gate import Finding
from earwitness.detection.hearing import Hearing
from earwitness.recognisers.whisper import load_whisper
from earwitness.text.written import without_tags
from earwitness.verdict import ClaimKind

if TYPE_CHECKING:
    from earwitness.grammar import Grammar

_SPARE_CHARACTERS = 8  # so that a wrong word or two, all alone, is still a mishearing
_STRAY_CHARACTERS = 3
_HEARD_PERCENT = 70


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
    lacking = (word for each in weighed.comparison.differences for word in words[each.start : each.stop])
    least = min(len(" ".join(lacking)), Levenshtein.distance(weighed.sentence, heard))
    return least / (len(weighed.sentence) + _SPARE_CHARACTERS)


class Examiner:
    """Tests other recognisers' texts with both of ours."""

    def __init__(self, agreement: Detector, choice: Detector) -> None:
        self._agreement, self._ranking = agreement, choice.spec.settings
        load_whisper()

    def hear(self, text: str, hearing: Hearing, grammar: "Grammar | None") -> Claim | Refusal:
        """The claim for the gate to judge, if the audio supports it and it is in the grammar, if any."""
        text, heard = without_tags(text), ctc.greedy(hearing.raw.log_probs)
        if not text.strip() or not heard:
            return Refusal("no-speech", text)
        try:
            forms = spoken_forms(text, hearing.raw.log_probs)
        except UnreadableClaim:
            return Refusal("unreadable-claim", text)
        # The reading that is judged is the one that is obeyed.
        command = next(filter(None, map(grammar.meaning, forms)), None) if grammar else None
        if grammar and not command:
            return Refusal("no-command", text)
        spoken, opinion = command.sentence if command else next(forms), Opinion(hearing, text)
        (weighed,) = opinion.weigh([spoken])
        evidence = support_evidence(opinion, weighed)
        claim = Claim("external", text, spoken, command, evidence)
        ruled_out = self._is_another(claim, grammar, hearing) if grammar else plainly_other(evidence)
        score = 1.0 if ruled_out or unheard(evidence) else self._agreement.score(evidence)
        finding = Finding(score, self._agreement.spec.calibrations["external"].threshold)
        return self._refusal(claim, weighed, heard, finding) if finding.objects else claim

    def _is_another(self, claim: Claim, grammar: "Grammar", hearing: Hearing) -> bool:
        """Whether the audio is the reverse of the claim's command, or is more like another command."""
        from earwitness.claims.commands import Contest, flipped, proposals
        from earwitness.grammar.graph import Search

        assert claim.command
        proposed = [claim.command, *proposals(grammar, Search(grammar.graph, hearing.raw.log_probs))]
        winner, _ = Contest.among(proposed, grammar, hearing).ranked(self._ranking)[0]
        return flipped(claim.evidence) or not winner.means_the_same(claim.command)

    def _refusal(self, claim: Claim, weighed: Weighed, heard: str, finding: Finding) -> Refusal:
        """An attack or a mishearing. Recognisers also make words of a cough, and add some to speech."""
        mishearing = Refusal("unsupported", claim.text, claim.evidence, finding=finding)
        differences, rival, _ = weighed.comparison
        if len(heard) <= _STRAY_CHARACTERS:
            return mishearing
        only_adds = rival and not any(each.heard for each in differences)
        if not only_adds and invented(weighed, heard) > self._agreement.spec.settings["most_invented"]:
            return replace(mishearing, reason="adversarial")
        # The gate looks at what an attack would have made one of our own recognisers hear.
        if differences or fuzz.partial_ratio(claim.spoken, heard) >= _HEARD_PERCENT:
            return replace(mishearing, suspects=(replace(claim, kind="transcript", spoken=heard),))
        return replace(mishearing, suspects=(Claim("transcript", heard, heard), claim))


class OtherRecogniser:
    """Claims whatever its recogniser writes."""

    kind: ClaimKind = "external"

    def __init__(self, recogniser: TextRecogniser, examiner: Examiner, grammar: "Grammar | None") -> None:
        self.recogniser = recogniser
        self._examiner, self._grammar = examiner, grammar

    def start(self) -> "_Proposer":
        return _Proposer(self.recogniser.start(), self._examiner, self._grammar)


class _Proposer:
    def __init__(self, stream: TextStream, examiner: Examiner, grammar: "Grammar | None") -> None:
        self._stream, self._examiner, self._grammar = stream, examiner, grammar

    def feed(self, samples: Floats) -> None:
        self._stream.feed(samples)

    def propose(self, hearing: Hearing) -> Claim | Refusal:
        return self._examiner.hear(self._stream.transcript(), hearing, self._grammar)
