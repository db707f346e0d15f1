"""Evidence on many cases, by the device's own code."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from earwitness import Guard, ctc
from earwitness.detection.evidence import default_evidence, paper_evidence
from earwitness.detection.hearing import Hearing
from earwitness.recognisers.hardened import Weights
from earwitness_training.cache import Cache, file_state, source_of
from earwitness_training.data.cases import Case, is_live

_LONGEST_LAG_STEPS = 12
_LAG_CLIPS = 100
VIEWS = ("hardened", "scrambled")  # no new detector reads the second, but a study weighs it
_MEASURING_CODE = (default_evidence.__module__, Case.__module__, "earwitness.recognisers.deep_speech.network")


@dataclass(frozen=True)
class Row:
    """One claim about one case: our own transcript, or else a genuine clip's true text."""

    case: Case
    claim: str
    own: bool  # whether it is our transcript
    true: bool  # whether it is the text that was said, or an attack's target
    paper: dict[str, float]
    default: dict[str, float]


def hear(guard: Guard, case: Case, listener: Weights) -> Hearing:
    """The case through the guard's recogniser and that listener."""
    utterance = guard.begin()
    utterance.feed(case.samples())
    return Hearing(guard.recogniser, utterance.hearing().raw, case.seed, listener)


def find_lag(guard: Guard, cases: Sequence[Case], listener: Weights) -> int:
    """How many steps after the hardened listener the guard's recogniser writes each letter."""
    agreement = np.zeros(_LONGEST_LAG_STEPS + 1)
    for case in [case for case in cases if case.family is None][:_LAG_CLIPS]:
        hearing = hear(guard, case, listener)
        late, prompt = (np.exp(hearing.log_probs(view)[:, : ctc.BLANK]) for view in ("raw", "hardened"))
        agreement += [np.sum(late[lag:] * prompt[: len(late[lag:])]) for lag in range(len(agreement))]
    return int(agreement.argmax())


def _claims(guard: Guard, case: Case, listener: Weights, lag_steps: int) -> list[dict[str, Any]]:
    """The fields of a case's rows. It has none if it is a dead attack, or if nothing is heard in it."""
    hearing = hear(guard, case, listener)
    transcript = ctc.greedy(hearing.raw.log_probs)
    if not transcript or (case.family and not is_live(case, transcript)):
        return []
    spellable = set(case.text) <= set(ctc.ALPHABET) and 0 < ctc.steps_needed(case.text) <= len(
        hearing.raw.log_probs
    )
    return [
        {
            "claim": claim,
            "own": claim == transcript,
            "true": claim == case.text,
            "paper": paper_evidence(hearing, claim),
            "default": default_evidence(hearing, claim, VIEWS, lag_steps),
        }
        # A cut may hold only a part of the text, and a joined clip holds more.
        for claim in dict.fromkeys(
            [transcript, case.text] if spellable and case.framing in ("whole", "padded") else [transcript]
        )
    ]


def measure(guard: Guard, cases: Sequence[Case], listener: Weights, lag_steps: int, cache: Path) -> list[Row]:
    """Rows for all the cases. Those that a run with the same models left in the `cache` folder are reused."""
    models = guard.bundle.manifest.fitted_to, lag_steps, *listener.values()
    code = source_of(*_MEASURING_CODE), Path(__file__).read_bytes()
    known = Cache(cache, "evidence", *models, code, [case.acoustics for case in cases[:1]])
    rows: list[Row] = []
    for case in tqdm(cases, "Measuring evidence", unit="clip", mininterval=2):
        claims = functools.partial(_claims, guard, case, listener, lag_steps)
        rows += [Row(case, **fields) for fields in known.get(claims, case, file_state(case.path))]
    return rows
