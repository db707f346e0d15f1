"""Deep Speech's own transcript as the claim."""

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.claims.claimant import Claim, Refusal
from earwitness.recognisers.deep_speech.transcriber import Transcription
from earwitness.verdict import ClaimKind


class OwnTranscript:
    """It keeps nothing between blocks, so it is its own proposer."""

    kind: ClaimKind = "transcript"

    def start(self) -> "OwnTranscript":
        return self

    def feed(self, samples: Floats, log_probs: Floats) -> None:
        pass

    def propose(self, raw: Transcription) -> Claim | Refusal:
        text = ctc.greedy(raw.log_probs)
        return Claim(self.kind, text, text) if text else Refusal("no-speech", "")
