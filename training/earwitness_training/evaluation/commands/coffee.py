"""How many real coffee orders get through the whole guard with every slot right, beside PocketSphinx."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from tqdm import tqdm

from earwitness import Guard
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.bundle import Bundle
from earwitness.grammar import load_grammar
from earwitness_training import options
from earwitness_training.data.conditions import Acoustics, excerpt
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.tables import Count, Table

SNRS_DB = range(6, 25, 3)
_ROOM_SNR_DB = 15
_NOISY, _ROOM = f"In noise, {SNRS_DB[0]} to {SNRS_DB[-1]} dB", f"In a room, at {_ROOM_SNR_DB} dB"
_ASKED = "accepted, but doubtful"
_FRAME_SAMPLES = 2048

CONDITIONS = ("Clean", _NOISY, _ROOM)
_OUTCOMES = ("Accepted and right", "Accepted but wrong", "Called an attack", "`listen` would ask")

Slots = dict[str, Any]
Counted = dict[str, dict[str, Count]]  # by condition, then by outcome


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


def _orders(data: Data, noisy_copies: int) -> Iterator[tuple[list[str], Floats, dict[str, Any]]]:
    """The rows to count in, audio and slots: each order clean, at that many of the SNRs, and in a room."""
    # ESC-10's clips are short single events, not backgrounds.
    noises = [path for path in data.audio("noise") if not path.name.startswith("esc10")]
    acoustics, random = Acoustics(noises, data.find("rooms/*.*")), np.random.default_rng(0)

    def noisy(speech: Floats, snr_db: int) -> Floats:
        return add_noise(speech, excerpt(random, noises, len(speech)), snr_db)

    for at, (path, slots) in enumerate(tqdm(labelled_orders(data)[1], "Orders", disable=None)):
        yield ["Clean"], (speech := read_audio(path)), slots
        for copy in range(noisy_copies):
            snr_db = SNRS_DB[(at + copy) % len(SNRS_DB)]
            yield [_NOISY, f"In noise, {snr_db} dB"], noisy(speech, snr_db), slots
        yield [_ROOM], noisy(acoustics.reverberate(random, speech), _ROOM_SNR_DB), slots


def _counted(data: Data, copies: int, hear: Callable[[Floats], tuple[str, Slots]]) -> Counted:
    names = [*CONDITIONS, *(f"In noise, {snr_db} dB" for snr_db in SNRS_DB)]
    outcomes: dict[str, list[tuple[bool, ...]]] = {name: [] for name in names}
    for rows, samples, wanted in _orders(data, copies):
        reason, slots = hear(samples)
        accepted, right = reason in ("accepted", _ASKED), wanted.items() <= slots.items()
        for name in rows:
            outcomes[name].append(
                (accepted and right, accepted and not right, reason == "adversarial", reason == _ASKED)
            )
    return {
        name: dict(zip(_OUTCOMES, map(Count.of, zip(*each, strict=True)), strict=True))
        for name, each in outcomes.items()
        if each
    }


def guarded_orders(data: Data, bundle: Bundle, copies: int) -> Counted:
    """What the whole guard makes of the orders, with that many noisy copies of each."""
    guard = Guard(model=bundle, commands=labelled_orders(data)[0], seed=0)

    def hear(samples: Floats) -> tuple[str, Slots]:
        verdict = guard.check(samples)
        return _ASKED if verdict.accepted and verdict.doubtful else verdict.reason, verdict.slots

    return _counted(data, copies, hear)


def _table(title: str, counted: Counted) -> Table:
    return Table(title, ["Orders", *_OUTCOMES], [[name, *each.values()] for name, each in counted.items()])


def run(
    data: Data,
    bundle: Bundle,
    *,
    copies: Annotated[int, "noisy copies of each order", options.at_least(0)] = 2,
    sphinx: Annotated[bool, "also run PocketSphinx, with the same grammar and no guard"] = False,
) -> Iterator[Table]:
    """Real spoken orders from Picovoice's speech-to-intent benchmark, under their own grammar. An order is
    right when every slot in its label has the labelled value. The SNR compares the loudest 2,048 samples of
    speech and noise. The rooms are measured ones, from a booth to a stairway. Neither recogniser nor the
    second opinion's detectors were fitted to these orders, though its settings were chosen with them in view.
    """
    yield _table("Through the whole guard", guarded_orders(data, bundle, copies))
    if sphinx:
        from earwitness_training.evaluation.commands.sphinx import sphinx_command, sphinx_decoder

        grammar = load_grammar(labelled_orders(data)[0])
        decoder = sphinx_decoder(grammar)

        def theirs(samples: Floats) -> tuple[str, Slots]:
            command = sphinx_command(decoder, grammar, samples)
            return ("accepted", command.slots) if command else ("no-command", {})

        yield _table("PocketSphinx", _counted(data, copies, theirs))
