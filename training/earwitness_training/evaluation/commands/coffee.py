"""How many real coffee orders get through the whole guard with every slot right, beside PocketSphinx."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from tqdm import tqdm

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.bundle import Bundle
from earwitness_training import options
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.tables import Count, Table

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


def labelled_orders(data: Data) -> tuple[Path, list[tuple[Path, dict[str, Any]]]]:
    """The orders' grammar, and each recording with its slots."""
    index = data.need("coffee/slots.json")[0]
    labels = sorted(json.loads(index.read_bytes()).items())
    return data.need("coffee/commands.yaml")[0], [(index.parent / name, slots) for name, slots in labels]


def _orders(data: Data, noisy_copies: int) -> Iterator[tuple[str, int | None, Floats, dict[str, Any]]]:
    """Half, SNR, audio and slots: each order clean, and then in noise at that many of the SNRs in turn."""
    # ESC-10's clips are short single events, not backgrounds.
    paths = (path for path in data.audio("noise") if not path.name.startswith("esc10"))
    noises, rng = [read_audio(path, any_length=True) for path in paths], np.random.default_rng(0)
    for at, (path, slots) in enumerate(tqdm(labelled_orders(data)[1], "Orders", disable=None)):
        speech, half, pool = read_audio(path), HALVES[at % 2], noises[at % 2 :: 2] or noises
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


def _table(title: str, data: Data, copies: int, outcome: Callable[[Floats, dict[str, Any]], str]) -> Table:
    tallies: dict[tuple[int | None, str], Counter[str]] = defaultdict(Counter)
    for half, snr_db, samples, wanted in _orders(data, copies):
        tallies[snr_db, half][outcome(samples, wanted)] += 1
    conditions: dict[str, Any] = {"clean": [None], "6 to 24 dB": SNRS_DB}
    rows = [
        _row(name, [sum((tallies[snr_db, half] for snr_db in snrs), Counter[str]()) for half in HALVES])
        for name, snrs in (conditions | {f"{db} dB": [db] for db in SNRS_DB}).items()
    ]
    halves = " / ".join(HALVES), "Halves before the detector"
    return Table(title, ["Noise", "Accepted and right", *halves, "Accepted but wrong"], rows)


def run(
    data: Data,
    bundle: Bundle,
    *,
    copies: Annotated[int, "noisy copies of each order", options.at_least(0)] = len(SNRS_DB),
    sphinx: Annotated[bool, "also run PocketSphinx, with the same grammar and no guard"] = False,
) -> Iterator[Table]:
    """Real spoken orders under their own grammar, clean and in recorded noise. An order is right when every
    slot in its label has the labelled value. The SNR compares the loudest 2,048 samples of speech and noise.
    """
    guard = Guard(model=bundle, commands=labelled_orders(data)[0], seed=0)

    def ours(samples: Floats, wanted: dict[str, Any]) -> str:
        verdict = guard.check(samples)
        return _outcome(verdict.reason, verdict.slots, wanted)

    yield _table("Through the whole guard", data, copies, ours)
    if sphinx and (grammar := guard.grammar):
        from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder

        decoder = sphinx_decoder(grammar)

        def theirs(samples: Floats, wanted: dict[str, Any]) -> str:
            command = sphinx_command(decoder, grammar, samples)
            return _outcome("accepted", command.slots, wanted) if command else "no-command"

        yield _table("PocketSphinx", data, copies, theirs)
