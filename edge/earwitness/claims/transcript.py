"""Deep Speech's own transcript as the claim."""

from earwitness.claims.claimant import Claim, Refusal, StatelessClaimant
from earwitness.detection.hearing import Hearing
from earwitness.verdict import ClaimKind


class OwnTranscript(StatelessClaimant):
    kind: ClaimKind = "transcript"

    def _claim(self, hearing: Hearing, heard: str) -> Claim | Refusal:
        return Claim(self.kind, heard, heard)
