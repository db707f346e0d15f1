"""Sentences, weighed by both recognisers against what the second opinion hears when it is left free."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from earwitness.claims.spoken import plausible_ways
from earwitness.ctc.trellis import Trellis, letter_odds, telling_steps
from earwitness.detection.hearing import Hearing
from earwitness.recognisers.whisper import Scored
from earwitness.text.differences import Comparison, compare
from earwitness.text.spelling import Piece, Unspeakable, pieces

_UNSAYABLE_NATS = -1000.0  # for a sentence with more letters than the speech has steps


@dataclass(frozen=True)
class Weighed:
    """One sentence in the CTC alphabet, and what each recogniser makes of it."""

    sentence: str
    comparison: Comparison  # with the rival
    whisper: Scored
    deep_speech: float  # nats by which it explains the audio better than silence does


class Opinion:
    """Whisper's free transcript of an utterance is the `rival` of every sentence: "this was other English".

    `draft` is a guess at that transcript. A good one saves time, and a bad one changes nothing else.
    """

    def __init__(self, hearing: Hearing, draft: str) -> None:
        self.raw = hearing.raw
        self.log_probs = telling_steps(hearing.raw.log_probs)
        self._heard = hearing.second_opinion()
        self.rival = self._heard.transcribe(draft)

    @cached_property
    def _pieces(self) -> list[Piece]:
        """The rival's, each with only the readings that Deep Speech doesn't rule out."""
        try:
            found = pieces(self.rival.text)
        except Unspeakable:
            return []
        ways = plausible_ways([piece.ways for piece in found], self.raw.log_probs)
        return [piece._replace(ways=kept) for piece, kept in zip(found, ways, strict=True)]

    def weigh(self, sentences: Sequence[str]) -> list[Weighed]:
        """Each is scored in the rival's own spelling and punctuation, so that only its words count."""
        comparisons = [compare(sentence, self._pieces) for sentence in sentences]
        differing = [each.restyled for each in comparisons if each.differences]
        scored = iter(self._heard.score(differing) if differing else ())
        fits = Trellis(letter_odds(self.log_probs)).scores(sentences).clip(_UNSAYABLE_NATS)
        return [
            Weighed(sentence, comparison, next(scored) if comparison.differences else self.rival, float(fit))
            for sentence, comparison, fit in zip(sentences, comparisons, fits, strict=True)
        ]
