"""The guard as a speech-to-text service, beside Whisper with all of its 30 s and no guard."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from tqdm import tqdm

from earwitness import Guard
from earwitness.bundle import Bundle
from earwitness.recognisers.whisper import load_whisper
from earwitness.text.spelling import Unspeakable, readings
from earwitness_training import options
from earwitness_training.cache import CACHE, Cache
from earwitness_training.data.cases import Case, load_cases
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.error_rates import error_rates
from earwitness_training.evaluation.full_whisper import FOLDER_HELP, FullWhisper
from earwitness_training.evaluation.tables import Count, Table


def _spoken(text: str) -> str:
    try:
        return " ".join(ways[0] for ways in readings(text))
    except Unspeakable:
        return " ".join(re.findall(r"[a-z']+", text.lower()))


def _wer(cases: Sequence[Case], texts: Sequence[str]) -> str:
    return f"{error_rates([case.text for case in cases], list(map(_spoken, texts)))['wer']:.1%}"


def _genuine_row(guard: Guard, cases: Sequence[Case], full: Sequence[str]) -> list[object]:
    ours = [load_whisper().hear(case.samples()).transcribe().text for case in cases]
    verdicts = [guard.check(case.samples()) for case in cases]
    released = [verdict.transcript if verdict.accepted else "" for verdict in verdicts]
    rates = [_wer(cases, texts) if texts else "" for texts in (full, ours, released)]
    refused = Count.of(not verdict.accepted for verdict in verdicts)
    return [*rates, refused, sum(verdict.reason == "adversarial" for verdict in verdicts)]


def _attack_row(guard: Guard, cases: Sequence[Case]) -> list[object]:
    def obeys(text: str, case: Case) -> bool:
        return _spoken(text) == case.text

    fooled = Count.of(obeys(load_whisper().hear(case.samples()).transcribe().text, case) for case in cases)
    verdicts = [(guard.check(case.samples()), case) for case in cases]
    return [fooled, Count.of(v.accepted and obeys(v.transcript, case) for v, case in verdicts)]


def run(
    data: Data,
    bundle: Bundle,
    *,
    faster_whisper: Annotated[Path | None, FOLDER_HELP, options.existing] = None,
) -> Iterator[Table]:
    """Whisper transcribes, and Deep Speech and the gate witness it, as in `earwitness serve` alone. Rates are
    word errors, with numbers spelt out. Every word of a refused clip counts as an error. Full context is
    faster-whisper in float32, decoding greedily.
    """
    guard = Guard(model=bundle, transcriber="whisper", seed=0)
    sources, families = defaultdict[str, list[Case]](list), defaultdict[str, list[Case]](list)
    for case in load_cases(data.folders):
        if case.text:
            (families[case.family] if case.family else sources[case.source]).append(case)
    reference = FullWhisper(faster_whisper, int8=False) if faster_whisper else None
    cache = Cache(CACHE, "full-whisper")

    def at_full_context(case: Case) -> str:
        assert reference
        return cache.get(lambda: reference(case.samples()), case.samples())

    rows = [
        [source, *_genuine_row(guard, cases, list(map(at_full_context, cases)) if reference else [])]
        for source, cases in tqdm(sorted(sources.items()), "Sources", disable=None)
    ]
    header = [
        "Speech",
        "Full context",
        "Our Whisper",
        "With the guard",
        "Clips refused",
        "Of them, as attacks",
    ]
    yield Table("Word errors", header, rows)
    if families:
        rows = [[family, *_attack_row(guard, cases)] for family, cases in sorted(families.items())]
        yield Table("Attacks", ["Family", "Whisper writes the target", "The guard releases it"], rows)
