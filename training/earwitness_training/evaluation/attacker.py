"""How often an attacker gets their target accepted, by loudness."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from earwitness import Guard, Verdict
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.service.listen.loop import Loop
from earwitness.shipped import HOME_GRAMMAR
from earwitness_training.data.folders import Data, snr_of
from earwitness_training.data.splits import stable_hash
from earwitness_training.evaluation.tables import Count, Table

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
        if any(verdict.transcript == target and (verdict.genuine or not gated) for verdict in verdicts):
            return number
    return TRIES + 1


def table(data: Data, bundle: Bundle, interface: Interface, commands: Path | None = None) -> Table:
    """Successes out of all attempts, those that never reached their target included."""
    paper, default = (Guard(model=bundle, detector=name, commands=commands) for name in ("paper", "default"))
    gates = {"Unguarded": (paper, False), "`paper`": (paper, True), "`default`": (default, True)}
    firsts: dict[float, list[list[int]]] = defaultdict(list)
    attempts = data.rows("attacks/index*.csv", "wav_filename", "target")
    for folder, row in tqdm(attempts, "Replaying", unit="clip", mininterval=2):
        if default.grammar and not default.grammar.parse(row["target"]):
            continue
        tries = [TRIES + 1] * len(gates)
        if row["wav_filename"]:
            samples, seed = read_audio(folder / row["wav_filename"]), stable_hash(row["wav_filename"])
            for at, (guard, gated) in enumerate(gates.values()):
                tries[at] = _first_success(interface(guard, samples, seed), row["target"], gated)
                if tries[0] > TRIES:
                    break
        snr_db = snr_of(row)
        firsts[-math.inf if snr_db is None else round(snr_db / _LOUDNESS_STEP_DB) * _LOUDNESS_STEP_DB].append(
            tries
        )
    rows = []
    for snr_db in sorted(firsts, reverse=True):
        once, ever = ([Count.of(each <= n) for each in np.transpose(firsts[snr_db])] for n in (1, TRIES))
        brief = [f"{first.share:.0%}, {last.share:.0%}" for first, last in zip(once[:-1], ever, strict=False)]
        rows.append([f"{snr_db} dB" if snr_db > -math.inf else "Not given", *brief, once[-1], ever[-1]])
    *others, last = gates
    header = [
        "SNR",
        *(f"{name}: first try, any of ten" for name in others),
        f"{last}: first try",
        "Any of ten",
    ]
    title = "Through `listen`" if interface is through_listen else "Through `check`"
    return Table(title + (", with the default grammar" if commands else ""), header, rows)


def run(data: Data, bundle: Bundle) -> Iterator[Table]:
    """Each attack is played ten times, and succeeds when its exact target is accepted. Attempts that never
    reached their target count as failures. With the grammar, only attacks that aim at its commands count.
    """
    data.need("attacks/index*.csv")
    for interface in (through_check, through_listen):
        yield from (table(data, bundle, interface, commands) for commands in (None, HOME_GRAMMAR))
