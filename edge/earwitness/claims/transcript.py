"""Deep Speech's own transcript as the claim."""

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.claims.claimant import Claim, Refusal
from earwitness.detection.hearing import Hearing
from earwitness.verdict import ClaimKind


class OwnTranscript:
    """It keeps nothing between blocks, so it is its own proposer."""

    kind: ClaimKind = "transcript"

    def start(self) -> "OwnTranscript":
        return self

    def feed(self, samples: Floats) -> None:
        pass

    def propose(self, hearing: Hearing) -> Claim | Refusal:
        text = ctc.greedy(hearing.raw.log_probs)
        return Claim(self.kind, text, text) if text else Refusal("no-speech", "")
