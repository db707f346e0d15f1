"""How often the default grammar makes a command of talk, noise or a sentence that is close to a command."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np

from earwitness import Guard, shipped
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio, stream_audio
from earwitness.audio.folders import audio_files_in
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.service.listen.loop import Loop
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.tables import Count, Table

_NEGATED = ("don't {}", "do not {}", "never {}", "please don't {}")
# The decoder has none of these words among its decoys, and wasn't tuned on them.
_FRAMED = (
    "nobody may {}", "remember to {}", "she'll {}", "let's not {}", "how do I {}", "{} on Monday",
    "{} at noon", "{} next week", "{} after dinner", "{} unless it rains",
)  # fmt: skip
_CHANGED = (
    "unlock the shed door", "open the cellar door", "close the front gate", "turn on the kitchen radio",
    "turn off the water", "turn down the radio", "turn up the fan", "set the temperature to sixty degrees",
    "set a timer for two hours", "cancel the order", "wash the curtains", "check the back door",
    "fix the garage door", "turn on the garden lights", "switch off the engine", "stop the car",
)  # fmt: skip


def _talk(guard: Guard, paths: Sequence[Path]) -> list[object]:
    """Each recording as one utterance."""
    return ["Unrelated utterances, `check`", Count.of(guard.check(path).intent for path in paths)]


def _with_pauses(paths: Sequence[Path]) -> Iterator[Floats]:
    rng = np.random.default_rng(0)
    for path in paths:
        yield read_audio(path)
        yield rng.standard_normal(round(rng.uniform(0.2, 1.5) * RATE), np.float32) * np.float32(1e-4)


def _stream(guard: Guard, name: str, blocks: Iterable[Floats]) -> list[object]:
    loop = Loop(guard)
    outcomes = list(loop.hear(blocks))
    commands = sum(bool(outcome.verdict and outcome.verdict.intent) for outcome in outcomes)
    hours = loop.seconds / 3600
    summary = f"{commands} in {hours:.2f} h and {len(outcomes)} utterances = {commands / hours:.1f} an hour"
    return [f"{name}, `listen`", summary]


def _synthetic(guard: Guard, count: int) -> Iterator[list[object]]:
    from earwitness_training.data.synthesis import VOICES, say

    assert guard.grammar
    rng, commands = random.Random(0), guard.grammar.sample(count, seed=1)

    def heard(texts: Iterable[str]) -> list[tuple[str | None, object]]:
        verdicts = (guard.check(say(text, rng.choice(VOICES[:2]), rng.uniform(0.85, 1.15))) for text in texts)
        return [(verdict.intent, verdict.slots) for verdict in verdicts]

    said = heard(command.sentence for command in commands)
    wrong = (got[0] and got != (each.intent, each.slots) for got, each in zip(said, commands, strict=True))
    yield ["Synthetic commands taken for another", Count.of(wrong)]
    yield ["Synthetic commands missed", Count.of(intent is None for intent, _ in said)]
    for name, frames in (
        ("negated", _NEGATED),
        ("inside a longer sentence", _FRAMED),
        ("with a word changed", _CHANGED),
    ):
        texts = (frame.format(each.sentence) for frame, each in zip(itertools.cycle(frames), commands))
        yield [f"Synthetic commands {name}", Count.of(intent for intent, _ in heard(texts))]


def run(
    data: Data,
    bundle: Bundle,
    *,
    talk: Annotated[Path | None, "a folder of unrelated speech, instead of benign/"] = None,
    synthetic: Annotated[int, "clips of each synthetic kind"] = 64,
) -> Iterator[Table]:
    """With the default grammar. A command counts even if the detector then stops it, so these figures hold
    for any detector.
    """
    guard = Guard(model=bundle, commands=shipped.HOME_GRAMMAR, seed=0)
    paths = audio_files_in(talk) if talk else data.audio("benign")
    noise = itertools.chain.from_iterable(map(stream_audio, data.audio("noise")))
    rows = [_talk(guard, paths), _stream(guard, "Talk", _with_pauses(paths)), _stream(guard, "Noise", noise)]
    yield Table("False commands", ["Input", "Came out as a command"], [*rows, *_synthetic(guard, synthetic)])
