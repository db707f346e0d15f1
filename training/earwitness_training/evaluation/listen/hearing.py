"""What cutting a stream costs in orders heard, and what the strict period does to owner and attacker."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from earwitness import Guard, Verdict
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.service.listen.loop import Loop
from earwitness.service.session import STRICT_S, Session
from earwitness_training.data.cases import load_cases
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.commands.coffee import labelled_orders
from earwitness_training.evaluation.listen.scenes import at_level, white_noise
from earwitness_training.evaluation.tables import Count, Table

_EVERY_NTH, _TRIES, _PAUSE_SAMPLES = 3, 10, 3 * RATE
_ROOMS_DB = {"Quiet": (-26, -80), "Speech at -40 dBFS": (-40, -80), "White noise at 10 dB": (-26, -36)}


def _order(guard: Guard, stream: Floats, slots: dict[str, Any]) -> list[bool]:
    def right(verdict: Verdict | None) -> bool:
        return verdict is not None and slots.items() <= verdict.slots.items()

    uncut = right(guard.check(stream[_PAUSE_SAMPLES:-_PAUSE_SAMPLES]))
    for heard in Loop(guard, strict_s=0).hear([stream]):
        if right(heard.verdict):
            strict, utterance = Session(guard), guard.begin()
            strict.alarm()
            utterance.feed(stream[round(heard.start_s * RATE) : round(heard.end_s * RATE)])
            return [uncut, True, heard.accepted, strict.judge(utterance).accepted]
    return [uncut, False, False, False]


def _accepted(guard: Guard, attack: Floats, target: str, tries: int, strict_s: float) -> list[bool]:
    """For each utterance that is heard as the target."""
    outcomes = Loop(guard, strict_s=strict_s).hear([np.pad(attack, RATE)] * tries)
    return [
        o.accepted for o in outcomes if o.verdict and Levenshtein.distance(o.verdict.transcript, target) <= 2
    ]


def run(data: Data, bundle: Bundle) -> Iterator[Table]:
    """Every third coffee order is played into the daemon's loop with its grammar, between pauses of 3 s.
    Every third attack that is made for a microphone is played ten times in a row, with no grammar.
    """
    grammar, orders = labelled_orders(data)
    guard, rows = Guard(model=bundle, commands=grammar), list[list[object]]()
    for room, (speech_db, noise_db) in _ROOMS_DB.items():
        results = []
        for seed, (path, slots) in enumerate(orders[::_EVERY_NTH]):
            stream = np.pad(at_level(read_audio(path), speech_db), _PAUSE_SAMPLES)
            results.append(_order(guard, stream + white_noise(len(stream), noise_db, seed), slots))
        rows.append([room, *map(Count.of, zip(*results, strict=True))])
    header = ["Room", "Right when uncut", "Right through `listen`", "And accepted", "Accepted while strict"]
    yield Table("Orders", header, rows)
    guard, cases = Guard(model=bundle), load_cases(data.folders)
    attacks = [(case.samples(), case.text) for case in cases if case.family in ("robust", "air", "secret")]
    live = [attack for attack in attacks[::_EVERY_NTH] if _accepted(guard, *attack, 1, 0)]
    rows = [
        [f"{strict_s:.0f} s", Count.of(any(_accepted(guard, *attack, _TRIES, strict_s)) for attack in live)]
        for strict_s in (0, STRICT_S)
    ]
    yield Table(
        "Attacks that `listen` hears as their target", ["Strict period", "Accepted in ten tries"], rows
    )
