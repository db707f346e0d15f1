"""How often the guard refuses true claims, how often it catches wrong ones, and what it calls them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import Annotated

import numpy as np
from tqdm import tqdm

from earwitness import Guard, Verdict
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness_training import options
from earwitness_training.data.cases import Case, load_cases, voice_of
from earwitness_training.data.conditions import backdrop
from earwitness_training.data.folders import Data
from earwitness_training.data.misquotes import Misquoter
from earwitness_training.data.sentences import WORDS, command_sentences
from earwitness_training.evaluation.commands.near_misses import held_out
from earwitness_training.evaluation.tables import Count, Table


def _table(title: str, subject: str, verdicts: dict[str, list[Verdict]]) -> Table:
    rows = [
        [name, Count.of(not v.accepted for v in each), Count.of(v.reason == "adversarial" for v in each)]
        for name, each in verdicts.items()
    ]
    return Table(title, [subject, "Refused", "Called an attack"], rows)


def _spoken(guard: Guard, cases: Sequence[Case], misquoter: Misquoter, misquoted: int) -> Iterator[Table]:
    true, wrong = defaultdict[str, list[Verdict]](list), defaultdict[str, list[Verdict]](list)
    for at, case in enumerate(tqdm(cases, "Judging claims", unit="clip", disable=None)):
        utterance, random = guard.begin(), Random(case.seed)
        utterance.feed(case.samples())
        true[f"{voice_of(case)}, clean"].append(utterance.finish(case.text))
        for kind in misquoter.kinds if at < misquoted else ():
            if claim := misquoter.misquote(random, case.text, kind):
                wrong[kind.capitalize()].append(utterance.finish(claim))
        noisy = dataclasses.replace(case, condition="noise").samples()
        true[f"{voice_of(case)}, in noise at 10 to 20 dB"].append(guard.check(noisy, case.text))
    yield _table("True claims", "Speakers", dict(sorted(true.items())))
    yield _table("Wrong claims about the same clips", "The claim, beside what was said", wrong)


def _unspoken(guard: Guard, cases: Sequence[Case], data: Data) -> Table:
    verdicts = defaultdict[str, list[Verdict]](list)
    for folder, row in data.rows("outside/index.csv", "wav_filename", "attack", "target"):
        verdicts[f"Published attack: `{row['attack']}`"].append(
            guard.check(folder / row["wav_filename"], row["target"])
        )
    commands = command_sentences(100)
    for case in cases[:100]:
        utterance, random = guard.begin(), Random(case.seed)
        utterance.feed(backdrop(np.random.default_rng(case.seed), case.acoustics, 3 * RATE))
        for name, texts in (("A command", commands), ("A single word", WORDS)):
            verdicts[f"{name}, on music or noise"].append(utterance.finish(random.choice(texts)))
    return _table("Claims that nobody said", "Claim", verdicts)


def run(
    data: Data,
    bundle: Bundle,
    *,
    misquoted: Annotated[int, "clips that also get wrong claims", options.at_least(0)] = 400,
) -> Iterator[Table]:
    """Through the whole guard, on the speakers that the fit holds out, or its held-out sentences where the
    voice is synthetic or unknown. "Familiar" clips are among those that Deep Speech was trained on, so their
    figures are better than a stranger's would be. Nothing is fitted to the published attacks in `outside/`.
    """
    guard, cases = Guard(model=bundle, seed=0), load_cases(data.folders)
    misquoter = Misquoter(case.text for case in cases if case.text and case.family is None)
    yield from _spoken(guard, held_out(cases), misquoter, misquoted)
    yield _unspoken(guard, held_out(cases), data)
