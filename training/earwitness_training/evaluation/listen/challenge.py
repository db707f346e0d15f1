"""How often real speakers' answers to a challenge pass, and how often answers that shouldn't do."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Annotated
from unittest import mock

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.errors import EarwitnessError
from earwitness.guard import Guard
from earwitness.service.challenge import clips
from earwitness.service.challenge.words import DOUBTFUL_WORDS, RISKY_WORDS, WORDS, Words
from earwitness.service.listen import dialogue
from earwitness.service.listen.loop import Loop
from earwitness.service.outcome import Outcome
from earwitness.shipped import HOME_GRAMMAR
from earwitness.verdict import Verdict
from earwitness_training.data.conditions import Acoustics, Random, pick, rms
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.tables import Count, Table

Voice = dict[str, list[Floats]]  # one speaker's readings of each word

_FEWEST_WORDS = 3
_PAUSES_S = 0.05, 0.4
_FRAME = RATE // 100
_RISKY = Verdict(False, "needs-confirmation", "unlock the front door", 0.0, {}, "Unlock")
_QUIET_DB = 50
_ROOMS = {"Quiet": (_QUIET_DB, False), "Noise at 15 dB": (15, False), "A room, noise at 25 dB": (25, True)}


def _trimmed(samples: Floats) -> Floats:
    energy = np.square(samples[: len(samples) // _FRAME * _FRAME]).reshape(-1, _FRAME).sum(axis=1)
    first, last = np.flatnonzero(energy > energy.max() / 300)[[0, -1]]
    return samples[max(0, first - 8) * _FRAME : (last + 10) * _FRAME]


def _voices(data: Data) -> list[Voice]:
    voices: dict[str, Voice] = defaultdict(lambda: defaultdict(list))
    for folder, row in data.rows("benign/index.csv", "wav_filename", "transcript"):
        if row.get("speaker") and row["transcript"] in WORDS:
            voices[row["speaker"]][row["transcript"]].append(
                _trimmed(read_audio(folder / row["wav_filename"]))
            )
    if not (enough := [voice for voice in voices.values() if len(voice) >= _FEWEST_WORDS]):
        raise EarwitnessError(
            f"no speaker in benign/index.csv says {_FEWEST_WORDS} of the challenge's words, a clip for each; "
            "`earwitness-lab data` builds a data folder"
        )
    return enough


def _draw(random: Random, voice: Voice, count: int) -> Words:
    words: list[str] = []
    for _ in range(count):
        words.append(pick(random, [word for word in voice if word not in words[-1:]]))
    return tuple(words)


def _said(random: Random, voice: Voice, words: Words) -> tuple[Floats, float]:
    """The words in turn, and their level without the pauses."""
    parts = [pick(random, voice[word]) for word in words]
    paused = [np.pad(part, (0, round(RATE * random.uniform(*_PAUSES_S)))) for part in parts]
    return np.concatenate(paused), rms(np.concatenate(parts))


class _Trials:
    def __init__(self, guard: Guard, acoustics: Acoustics) -> None:
        self._guard, self._acoustics = guard, acoustics
        self.random = np.random.default_rng(0)

    def result(self, asked: Words, said: tuple[Floats, float], snr_db: float, in_room: bool = False) -> str:
        """The daemon hears the room, asks, and hears the reply."""
        (speech, level), before = said, 2 * RATE
        if in_room:
            across = self._acoustics.reverberate(self.random, speech)
            speech = across * (rms(speech) / rms(across))
        stream = np.pad(speech, (before + RATE // 2, round(dialogue.END_WITHIN_S * RATE)))
        noise = self._acoustics.noise(self.random, len(stream))
        stream = np.clip(stream + noise * (level / rms(noise) / 10 ** (snr_db / 20)), -1, 1, dtype=np.float32)
        loop = Loop(self._guard)
        talk = dialogue.Dialogue(loop, lambda _: None)
        loop.feed(stream[:before])
        with mock.patch.object(dialogue, "draw", lambda _: asked):
            talk.question(Outcome(0, loop.seconds, _RISKY.reason, _RISKY))
        for block in np.array_split(stream[before:], 40):
            for outcome in talk.feed(block):
                assert outcome.challenge
                return outcome.challenge.result
        raise AssertionError("a challenge was left open")


def _right_answers(trials: _Trials, voices: list[Voice], each: int) -> Table:
    rows = []
    for count in RISKY_WORDS, DOUBTFUL_WORDS:
        for room, condition in _ROOMS.items():
            results: Counter[str] = Counter()
            for voice in voices * (each if count == RISKY_WORDS else (each + 1) // 2):
                words = _draw(trials.random, voice, count)
                results[trials.result(words, _said(trials.random, voice, words), *condition)] += 1
            failures = [results[result] for result in ("wrong", "absent", "adversarial")]
            rows.append([count, room, Count(results["confirmed"], results.total()), *failures])
    header = [
        "Words",
        "Surroundings",
        "Pass at the first try",
        "Misheard",
        "Not heard",
        "Blocked by the gate",
    ]
    return Table(f"Right answers of {len(voices)} speakers", header, rows)


def _wrong_answers(trials: _Trials, voices: list[Voice], each: int) -> Table:
    random, passed = trials.random, defaultdict(list)
    for number, voice in enumerate(voices * ((each + 1) // 2)):
        words, at = _draw(random, voice, RISKY_WORDS), int(random.integers(RISKY_WORDS))
        other = pick(random, [word for word in voice if word != words[at]])
        place = int(random.integers(RISKY_WORDS + 1))
        prompt = clips.in_turn(map(clips.clip, words))
        replies = {
            "One word left out": _said(random, voice, words[:at] + words[at + 1 :]),
            "One word changed": _said(random, voice, (*words[:at], other, *words[at + 1 :])),
            "One word added": _said(random, voice, (*words[:place], other, *words[place:])),
            "One word added at the end": _said(random, voice, (*words, other)),
            "The prompt's own words, late, across a room": (prompt, rms(prompt)),
        }
        for kind, said in replies.items():
            result = trials.result(words, said, (_QUIET_DB, 15)[number % 2], said[0] is prompt)
            passed[kind].append(result == "confirmed")
    rows = [[kind, Count.of(results)] for kind, results in passed.items()]
    return Table("Wrong answers, half of them in noise at 15 dB", ["Reply", "Pass"], rows)


def run(
    data: Data,
    bundle: Bundle,
    *,
    each: Annotated[int, "how many answers each speaker gives in each surrounding"] = 6,
) -> Iterator[Table]:
    """An answer is one speaker's words from Speech Commands, drawn from those that the speaker recorded and
    joined with pauses. It goes through the daemon's cutting, decoding and gate, after two seconds of the
    room. Noise is recorded (eight times in ten) or synthetic, and rooms are those of `rooms/`, or
    else simulated.

    Deep Speech never trained on these speakers, but the decoder's few weights were set on them. Answers share
    clips, so the intervals are too narrow.
    """
    voices = _voices(data)
    guard = Guard(model=bundle, commands=HOME_GRAMMAR, seed=0)
    trials = _Trials(guard, Acoustics(data.audio("noise"), data.find("rooms/*.*")))
    yield _right_answers(trials, voices, each)
    yield _wrong_answers(trials, voices, each)
