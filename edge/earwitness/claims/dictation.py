"""Whisper's own transcript as the claim. Like any other recogniser's, it needs Deep Speech's support."""

from typing import TYPE_CHECKING

from earwitness.claims.claimant import Claim, Refusal, StatelessClaimant
from earwitness.claims.external import Examiner
from earwitness.detection.hearing import Hearing
from earwitness.text.written import capitalised, written
from earwitness.verdict import ClaimKind

if TYPE_CHECKING:
    from earwitness.grammar import Grammar


class Dictation(StatelessClaimant):
    """It shares its one encoding of the audio with the examiner."""

    kind: ClaimKind = "external"

    def __init__(self, examiner: Examiner, grammar: "Grammar | None") -> None:
        self._examiner, self._grammar = examiner, grammar

    def _claim(self, hearing: Hearing, heard: str) -> Claim | Refusal:
        transcript = hearing.second_opinion().transcribe(capitalised(written(heard)))
        if transcript.made_up:
            return Refusal("no-speech", "")
        return self._examiner.hear(transcript.text, hearing, self._grammar)
