"""How many real coffee orders get through the whole guard with every slot right, beside PocketSphinx."""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness_training.evaluation.tables import Count, markdown_table

SNRS_DB = range(6, 25, 3)
HALVES = ("Tuning half", "other half")  # every second order and noise; the decoder was tuned on the first
_FRAME_SAMPLES = 2048


def _loudest_frame(samples: Floats) -> float:
    frames = samples[: len(samples) - len(samples) % _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    return float(np.square(frames).sum(axis=1).max()) + 1e-12


def add_noise(speech: Floats, noise: Floats, snr_db: float) -> Floats:
    """Mix as Picovoice's benchmark does, by the loudest frame of each. The two have the same length."""
    mixed = speech + noise * (_loudest_frame(speech) / _loudest_frame(noise) / 10 ** (snr_db / 10)) ** 0.5
    return np.asarray(mixed / max(1, np.abs(mixed).max()), np.float32)


def long_noises(data: Path) -> list[Floats]:
    """The recordings of backgrounds, without ESC-10's short single events."""
    paths = sorted((data / "noise").glob("*.opus"))
    return [read_audio(p, any_length=True) for p in paths if not p.name.startswith("esc10")]


def _orders(data: Path, noisy_copies: int) -> Iterator[tuple[str, int | None, Floats, dict[str, Any]]]:
    """Half, SNR, audio and slots: each order clean, and then in noise at that many of the SNRs in turn."""
    noises, rng = long_noises(data), np.random.default_rng(0)
    labels = sorted(json.loads((data / "coffee/slots.json").read_bytes()).items())
    for at, (name, slots) in enumerate(tqdm(labels, "Orders", disable=None)):
        speech, half, pool = read_audio(data / "coffee" / name), HALVES[at % 2], noises[at % 2 :: 2]
        yield half, None, speech, slots
        for copy in range(noisy_copies):
            snr_db, noise = SNRS_DB[(at + copy) % len(SNRS_DB)], pool[rng.integers(len(pool))]
            excerpt = noise.take(np.arange(len(speech)) + rng.integers(len(noise)), mode="wrap")
            yield half, snr_db, add_noise(speech, excerpt, snr_db), slots


def _outcome(reason: str, heard: dict[str, Any], wanted: dict[str, Any]) -> str:
    right = all(heard.get(slot) == value for slot, value in wanted.items())
    if reason == "accepted":
        return "right" if right else "wrong"
    return "blocked" if right else "refused"


def _row(name: str, tallies: list[Counter[str]]) -> list[object]:
    """One condition, from a tally for each half."""
    both = sum(tallies, Counter[str]())
    accepted = [f"{tally['right'] / max(1, tally.total()):.1%}" for tally in tallies]
    heard = " / ".join(f"{(each['right'] + each['blocked']) / max(1, each.total()):.1%}" for each in tallies)
    return [name, Count(both["right"], both.total()), " / ".join(accepted), heard, both["wrong"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with coffee/ and noise/")
    parser.add_argument("--copies", type=int, default=len(SNRS_DB), help="noisy copies of each order")
    parser.add_argument("--sphinx", action="store_true", help="run PocketSphinx instead of the guard")
    args = parser.parse_args()
    guard = Guard(commands=args.data / "coffee/commands.yaml", seed=0)
    assert guard.grammar
    if args.sphinx:
        from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder

        decoder = sphinx_decoder(guard.grammar)
    tallies: dict[tuple[int | None, str], Counter[str]] = defaultdict(Counter)
    for half, snr_db, samples, wanted in _orders(args.data, args.copies):
        if args.sphinx:
            command = sphinx_command(decoder, guard.grammar, samples)
            outcome = _outcome("accepted", command.slots, wanted) if command else "no-command"
        else:
            verdict = guard.check(samples)
            outcome = _outcome(verdict.reason, verdict.slots, wanted)
        tallies[snr_db, half][outcome] += 1
    conditions: dict[str, Any] = {"clean": [None], "6 to 24 dB": SNRS_DB} | {
        f"{db} dB": [db] for db in SNRS_DB
    }
    rows = [
        _row(name, [sum((tallies[snr_db, half] for snr_db in snrs), Counter[str]()) for half in HALVES])
        for name, snrs in conditions.items()
    ]
    header = [
        "Noise",
        "Accepted and right",
        " / ".join(HALVES),
        "Halves before the detector",
        "Accepted but wrong",
    ]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
