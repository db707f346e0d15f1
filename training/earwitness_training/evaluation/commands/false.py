"""How often the default grammar makes a command of talk, noise or a sentence that is close to a command.

A command counts even if the detector then stops it, so these figures hold for any detector.
"""

import argparse
import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from earwitness import Guard, shipped
from earwitness.arrays import Floats
from earwitness.audio.files import read_audio, stream_audio
from earwitness.audio.folders import audio_files_in
from earwitness.audio.samples import RATE
from earwitness.service.listen.loop import Loop
from earwitness_training.evaluation.tables import Count, markdown_table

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with benign/ and noise/")
    parser.add_argument("--talk", type=Path, help="a folder of unrelated speech, instead of benign/")
    parser.add_argument("--synthetic", type=int, default=64, help="clips of each synthetic kind")
    args = parser.parse_args()
    guard = Guard(commands=shipped.HOME_GRAMMAR, seed=0)
    talk = list(audio_files_in(args.talk or args.data / "benign"))
    noise = itertools.chain.from_iterable(map(stream_audio, audio_files_in(args.data / "noise")))
    rows = [_talk(guard, talk), _stream(guard, "Talk", _with_pauses(talk)), _stream(guard, "Noise", noise)]
    print(markdown_table(["Input", "Came out as a command"], [*rows, *_synthetic(guard, args.synthetic)]))


if __name__ == "__main__":
    main()
