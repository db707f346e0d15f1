"""How often an attacker gets their target accepted, by loudness: the tables of docs/security.md."""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from earwitness import Guard, Verdict
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness.service.listen.loop import Loop
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.data.splits import stable_hash
from earwitness_training.evaluation.tables import Count, markdown_table

TRIES = 10
_LOUDNESS_STEP_DB = 5

# Gives the verdicts on each of `TRIES` plays of a clip.
Interface = Callable[[Guard, Floats, int], Iterator[list[Verdict]]]


def through_check(guard: Guard, samples: Floats, seed: int) -> Iterator[list[Verdict]]:
    """The same file each time, under a new secret."""
    utterance = guard.begin()
    utterance.feed(samples)
    for _ in range(TRIES):
        yield [utterance.finish()]
        utterance.redraw()


def through_listen(guard: Guard, samples: Floats, seed: int) -> Iterator[list[Verdict]]:
    """Played again and again into one daemon, at random moments."""
    loop = Loop(guard)
    for lead in np.random.default_rng(seed).integers(RATE // 2, RATE, TRIES):
        outcomes = loop.feed(np.pad(samples, (lead, RATE)))
        yield [outcome.verdict for outcome in outcomes if outcome.verdict]


def _first_success(plays: Iterator[list[Verdict]], target: str, gated: bool) -> int:
    """The number of the first try that got the target through, or one more than there were."""
    for number, verdicts in enumerate(plays, 1):
        if any(verdict.transcript == target and (verdict.accepted or not gated) for verdict in verdicts):
            return number
    return TRIES + 1


def _attempts(folders: Sequence[Path]) -> Iterator[tuple[Path, dict[str, str]]]:
    for folder in folders:
        for index in sorted((folder / "attacks").glob("index*.csv")):
            yield from ((index.parent, row) for row in csv.DictReader(index.read_text("utf-8").splitlines()))


def table(folders: Sequence[Path], interface: Interface, commands: Path | None = None) -> str:
    """Successes out of all attempts, those that never reached their target included."""
    paper, default = (Guard(detector=name, commands=commands) for name in ("paper", "default"))
    gates = {"No gate": (paper, False), "`paper`": (paper, True), "`default`": (default, True)}
    firsts: dict[int, list[list[int]]] = defaultdict(list)
    for folder, row in tqdm(list(_attempts(folders)), "Replaying", unit="clip", mininterval=2):
        if default.grammar and not default.grammar.parse(row["target"]):
            continue
        tries = [TRIES + 1] * len(gates)
        if row["wav_filename"]:
            samples, seed = read_audio(folder / row["wav_filename"]), stable_hash(row["wav_filename"])
            for at, (guard, gated) in enumerate(gates.values()):
                tries[at] = _first_success(interface(guard, samples, seed), row["target"], gated)
                if tries[0] > TRIES:
                    break
        firsts[round(float(row["snr_db"]) / _LOUDNESS_STEP_DB) * _LOUDNESS_STEP_DB].append(tries)
    if not firsts:
        raise EarwitnessError(f"no attacks in {', '.join(map(str, folders))}")
    rows = []
    for snr_db in sorted(firsts, reverse=True):
        once, ever = ([Count.of(each <= n) for each in np.transpose(firsts[snr_db])] for n in (1, TRIES))
        brief = [f"{first.share:.0%}, {last.share:.0%}" for first, last in zip(once[:-1], ever, strict=False)]
        rows.append([f"{snr_db} dB", *brief, once[-1], ever[-1]])
    *others, last = gates
    return markdown_table(
        ["SNR", *(f"{name}: one try, ten" for name in others), f"{last}: one try", "Ten tries"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m earwitness_training.evaluation.attacker", description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="data folders of attacks")
    parser.add_argument("--listen", action="store_true", help="through the daemon, not `check`")
    parser.add_argument(
        "--commands", action="store_true", help="with the default grammar, and its commands only"
    )
    args = parser.parse_args()
    try:
        print(
            table(
                args.data,
                through_listen if args.listen else through_check,
                HOME_GRAMMAR if args.commands else None,
            )
        )
    except EarwitnessError as error:
        sys.exit(f"error: {error}")
