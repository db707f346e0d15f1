"""Evidence on many cases, by the device's own code."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from earwitness import Guard, ctc
from earwitness.detection.evidence import default_evidence, paper_evidence
from earwitness.detection.hearing import Hearing
from earwitness.recognisers.hardened import Weights
from earwitness_training.data.cases import Case, is_live

_LONGEST_LAG_STEPS = 12
_LAG_CLIPS = 100
# Cached evidence is stale once the code that makes or measures a case has changed.
_CODE = {
    "earwitness.audio": "files resample utterances voice_activity",
    "earwitness": "ctc/__init__ features/filter_banks features/levels recognisers/hardened",
    "earwitness.recognisers.deep_speech": "network transcriber",
    "earwitness.detection": "paper/adversarial_degree paper/denoise paper/wer evidence hearing measures "
    "texture views",
    "earwitness_training": "data/conditions data/cases detectors/measure",
}


@dataclass(frozen=True)
class Row:
    """One claim about one case: our own transcript, or else a genuine clip's true text."""

    case: Case
    claim: str
    own: bool  # whether it is our transcript
    true: bool  # whether it is the text that was said, or an attack's target
    paper: dict[str, float]
    default: dict[str, float]


def _hear(guard: Guard, case: Case, listener: Weights) -> Hearing:
    utterance = guard.begin()
    utterance.feed(case.samples())
    return Hearing(guard.recogniser, utterance.hearing().raw, np.random.default_rng(case.seed), listener)


def find_lag(guard: Guard, cases: Sequence[Case], listener: Weights) -> int:
    """How many steps after the hardened listener the guard's recogniser writes each letter."""
    agreement = np.zeros(_LONGEST_LAG_STEPS + 1)
    for case in [case for case in cases if case.family is None][:_LAG_CLIPS]:
        hearing = _hear(guard, case, listener)
        late, prompt = (np.exp(hearing.log_probs(view)[:, : ctc.BLANK]) for view in ("raw", "hardened"))
        agreement += [np.sum(late[lag:] * prompt[: len(late[lag:])]) for lag in range(len(agreement))]
    return int(agreement.argmax())


def _claims(guard: Guard, case: Case, listener: Weights, lag_steps: int) -> list[dict[str, Any]]:
    """The fields of a case's rows. It has none if it is a dead attack, or if nothing is heard in it."""
    hearing = _hear(guard, case, listener)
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
            "default": default_evidence(hearing, claim, lag_steps),
        }
        # A cut may hold only a part of the text, and a joined clip holds more.
        for claim in dict.fromkeys(
            [transcript, case.text] if spellable and case.framing in ("whole", "padded") else [transcript]
        )
    ]


def _cache_name(guard: Guard, cases: Sequence[Case], listener: Weights, lag_steps: int) -> str:
    setting = guard.bundle.manifest.fitted_to, lag_steps, [case.acoustics for case in cases[:1]]
    digest = hashlib.sha256(repr(setting).encode() + listener["out"].tobytes())
    for package, modules in _CODE.items():
        for module in modules.split():
            digest.update(resources.files(package).joinpath(f"{module}.py").read_bytes())
    return f"evidence-{digest.hexdigest()[:12]}.jsonl"


def _key(case: Case) -> str:
    fields = dataclasses.replace(case, path=case.path.absolute()), case.path.stat().st_mtime_ns
    return hashlib.sha256(repr(fields).encode()).hexdigest()[:20]


def measure(guard: Guard, cases: Sequence[Case], listener: Weights, lag_steps: int, cache: Path) -> list[Row]:
    """Rows for all the cases. Those that a run with the same models left in the `cache` folder are reused."""
    cache.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    with (cache / _cache_name(guard, cases, listener, lag_steps)).open(
        "a+", encoding="utf-8", buffering=1
    ) as journal:
        journal.seek(0)
        known = dict(json.loads(line) for line in journal if line.endswith("]]\n"))
        journal.write("\n")  # ends any line that a kill cut short
        for case in tqdm(cases, "Measuring evidence", unit="clip", mininterval=2):
            if (key := _key(case)) not in known:
                known[key] = _claims(guard, case, listener, lag_steps)
                journal.write(json.dumps([key, known[key]]) + "\n")
            rows += [Row(case, **fields) for fields in known[key]]
    return rows
