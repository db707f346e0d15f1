"""A recogniser's word and character error rates over a set of clips."""

from collections.abc import Callable, Sequence

from rapidfuzz.distance import Levenshtein


def error_rates(references: Sequence[str], hypotheses: Sequence[str]) -> dict[str, float]:
    """All edits over all reference words (`wer`) and characters (`cer`), as shares."""

    def rate(units: Callable[[str], Sequence[str]]) -> float:
        pairs = [(units(said), units(heard)) for said, heard in zip(references, hypotheses, strict=True)]
        return round(
            sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(said) for said, _ in pairs), 5
        )

    return {"wer": rate(str.split), "cer": rate(str)}
