"""How often the guard refuses true claims, and how often it catches wrong ones.

Genuine clips are those that the support detector's fit holds out. Attacks on other recognisers come from a
data folder's `outside/index.csv` (wav_filename, attack, target), and are never trained on.
"""

import argparse
import csv
import dataclasses
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from tqdm import tqdm

from earwitness import Guard
from earwitness.audio.samples import RATE
from earwitness.claims.spoken import spoken_form
from earwitness.detection.support import support_evidence
from earwitness_training.data.cases import SYNTHETIC, Case, load_cases
from earwitness_training.data.sentences import WORDS, command_sentences
from earwitness_training.detectors.support import TRUE, backdrop, is_held_out, transcribed
from earwitness_training.detectors.support_claims import FALSIFIERS, wrong_claims
from earwitness_training.evaluation.tables import Count, markdown_table

_COLUMNS = ("Real, clean", "Real, noise at 10 to 20 dB", "Piper, clean", "Piper, noise at 10 to 20 dB")


def held_out(folders: Sequence[Path]) -> list[Case]:
    """The transcribed clips that the support detector never saw, in a fixed random order."""
    return sorted(filter(is_held_out, transcribed(load_cases(folders))), key=lambda case: case.seed)


def spoken_claims(guard: Guard, cases: Sequence[Case]) -> str:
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
    return markdown_table(["Claim refused", *_COLUMNS], rows)


def unspoken_claims(guard: Guard, cases: Sequence[Case], folders: Sequence[Path]) -> str:
    """A table of how many commands were refused on published attacks, and on audio with no speech."""
    refused: dict[str, list[bool]] = defaultdict(list)
    for index in filter(Path.exists, (folder / "outside" / "index.csv" for folder in folders)):
        with index.open(newline="", encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                verdict = guard.check(index.parent / row["wav_filename"], row["target"])
                refused[f"Published attack: `{row['attack']}`"].append(not verdict.accepted)
    commands = command_sentences(100)
    for case in cases[:100]:
        utterance, random = guard.begin(), Random(case.seed)
        utterance.feed(backdrop(case, 3 * RATE))
        for name, texts in (("A command", commands), ("A single word", WORDS)):
            refused[f"{name}, on music or noise"].append(not utterance.finish(random.choice(texts)).accepted)
    return markdown_table(["Claim", "Refused"], [[name, Count.of(each)] for name, each in refused.items()])


def support_time(guard: Guard, cases: Sequence[Case]) -> str:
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
    return markdown_table(["Audio", "Characters", "CPU time"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="data folders")
    parser.add_argument("--model", type=Path, help="a bundle other than the shipped one")
    args = parser.parse_args()
    guard, cases = Guard(model=args.model, seed=0), held_out(args.data)
    print(spoken_claims(guard, cases), end="\n\n")
    print(unspoken_claims(guard, cases, args.data), end="\n\n")
    print(support_time(guard, cases))


if __name__ == "__main__":
    main()
