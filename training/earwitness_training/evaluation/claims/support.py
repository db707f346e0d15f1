"""How often the guard refuses true claims, and how often it catches wrong ones."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
from tqdm import tqdm

from earwitness import Guard
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.claims.spoken import spoken_form
from earwitness.detection.support import support_evidence
from earwitness_training.data.cases import SYNTHETIC, Case, load_cases
from earwitness_training.data.folders import Data
from earwitness_training.data.sentences import WORDS, command_sentences
from earwitness_training.detectors.support import TRUE, backdrop, is_held_out, transcribed
from earwitness_training.detectors.support_claims import FALSIFIERS, wrong_claims
from earwitness_training.evaluation.tables import Count, Table

_COLUMNS = ("Real, clean", "Real, noise at 10 to 20 dB", "Piper, clean", "Piper, noise at 10 to 20 dB")


def held_out(data: Data) -> list[Case]:
    """The transcribed clips that the support detector never saw, in a fixed random order."""
    return sorted(filter(is_held_out, transcribed(load_cases(data.folders))), key=lambda case: case.seed)


def spoken_claims(guard: Guard, cases: Sequence[Case]) -> Table:
    """A table of how many claims of each kind were refused."""
    texts = sorted({case.text for case in cases})
    refused: dict[tuple[str, int], list[bool]] = defaultdict(list)
    for clean in tqdm(cases, "Judging claims", unit="clip", disable=None):
        for noisy, case in enumerate((clean, dataclasses.replace(clean, condition="noise"))):
            column = 2 * (case.source == SYNTHETIC) + noisy
            utterance = guard.begin()
            utterance.feed(case.samples())
            claims = {TRUE: case.text} | wrong_claims(Random(case.seed), case.text, texts)
            for kind, claim in claims.items():
                refused[kind, column].append(not utterance.finish(claim).accepted)
    rows = [
        [kind.capitalize(), *(Count.of(refused[kind, column]) for column in range(len(_COLUMNS)))]
        for kind in (TRUE, *FALSIFIERS)
    ]
    return Table("True and wrong claims", ["Claim refused", *_COLUMNS], rows)


def unspoken_claims(guard: Guard, cases: Sequence[Case], data: Data) -> Table:
    """A table of how many commands were refused on published attacks, and on audio with no speech."""
    refused: dict[str, list[bool]] = defaultdict(list)
    for folder, row in data.rows("outside/index.csv", "wav_filename", "attack", "target"):
        verdict = guard.check(folder / row["wav_filename"], row["target"])
        refused[f"Published attack: `{row['attack']}`"].append(not verdict.accepted)
    commands = command_sentences(100)
    for case in cases[:100]:
        utterance, random = guard.begin(), Random(case.seed)
        utterance.feed(backdrop(case, 3 * RATE))
        for name, texts in (("A command", commands), ("A single word", WORDS)):
            refused[f"{name}, on music or noise"].append(not utterance.finish(random.choice(texts)).accepted)
    rows = [[name, Count.of(each)] for name, each in refused.items()]
    return Table("Claims that nobody said", ["Claim", "Refused"], rows)


def support_time(guard: Guard, cases: Sequence[Case]) -> Table:
    """A table of the CPU time that reading a claim and measuring its support take, on joined clips."""
    rows = []
    for seconds in (3, 15, 55):
        utterance, texts = guard.begin(), []
        for case in cases:
            if utterance.seconds + len(samples := case.samples()) / RATE <= seconds:
                utterance.feed(samples)
                texts.append(case.text)
            if utterance.seconds > 0.85 * seconds:
                break
        hearing, claim, times_s = utterance.hearing(), " ".join(texts), []
        for _ in range(9):
            start = time.process_time()
            support_evidence(hearing, spoken_form(claim, hearing.raw.log_probs))
            times_s.append(time.process_time() - start)
        rows.append([f"{utterance.seconds:.1f} s", len(claim), f"{1000 * np.median(times_s):.1f} ms"])
    return Table("Time to judge a claim", ["Audio", "Characters", "CPU time"], rows)


def run(data: Data, bundle: Bundle) -> Iterator[Table]:
    """The genuine clips are those that the support detector's fit holds out. Attacks on other recognisers
    come from `outside/`, and are never trained on.
    """
    guard, cases = Guard(model=bundle, seed=0), held_out(data)
    yield spoken_claims(guard, cases)
    yield unspoken_claims(guard, cases, data)
    yield support_time(guard, cases)
