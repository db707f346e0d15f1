"""The paper's word error rate, which despite its name counts characters."""

from rapidfuzz.distance import Levenshtein


def wer(reference: str, hypothesis: str) -> float:
    """Character edits between the two, over the length of the reference. It can exceed 1."""
    return Levenshtein.distance(reference, hypothesis) / max(len(reference), 1)
