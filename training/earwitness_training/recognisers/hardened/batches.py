"""Endless scenes to train on: which steps of the corpus to play, over what, and what is claimed of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel

from earwitness import ctc
from earwitness.arrays import Ints, Tensor
from earwitness.errors import EarwitnessError
from earwitness.recognisers.hardened import SHORTEST_DISBELIEVED
from earwitness_training.recognisers.alignment import Texts
from earwitness_training.recognisers.hardened.sounds import Sound

SHORT_STEPS, LONG_STEPS = 112, 256

_SLOWING = (0.85, 1.35)
_LONGEST_PAUSE_STEPS = 25
_NEARLY_TRUE = 0.6  # the share of their letters that two texts have in common
_CARRIERS = {"utterance": 0.42, "talk": 0.2, "music": 0.18, "song": 0.14, "noise": 0.06}
_BACKGROUNDS = {"noise": 0.62, "music": 0.18, "speech": 0.2}
_LOWEST_SNRS_DB = {"noise": 4, "music": 4, "speech": 10}


class Scenes(NamedTuple):
    """Indices [clips, steps] into `sounds.joined`, where 0 is silence."""

    at: Tensor
    share: Tensor  # of the step after that one
    background: Tensor
    snr_db: Tensor  # [clips]
    texts: Texts


class Batch(NamedTuple):
    """One update's scenes."""

    long: Scenes
    short: Scenes
    false: Scenes  # short ones that don't say their texts


class _Stage:
    """Draws scenes from the sounds."""

    def __init__(self, sounds: Sequence[Sound], seed: int) -> None:
        self._sounds = sounds
        self._random = np.random.default_rng(seed)
        self._lengths = np.array([len(sound.levels) for sound in sounds])
        self._starts = 1 + np.cumsum(self._lengths) - self._lengths
        self._counts = np.array([len(sound.text) for sound in sounds], np.int32)
        self._needed = np.array([ctc.steps_needed(sound.text) for sound in sounds])
        self._labels = np.zeros((len(sounds), LONG_STEPS // 2), np.int32)
        for row, sound in zip(self._labels, sounds, strict=True):
            row[: len(sound.text)] = ctc.encode(sound.text)[: len(row)]
        kinds = np.array([sound.kind for sound in sounds])
        chosen = {kind: kinds == kind for kind in _BACKGROUNDS}
        for name, width in (("short", SHORT_STEPS), ("long", LONG_STEPS)):
            fits = (self._needed < self._lengths) & (self._lengths <= width) & (self._counts <= width // 2)
            chosen[name] = chosen["speech"] & fits
        chosen["claim"] = chosen["short"] & (self._counts >= SHORTEST_DISBELIEVED)
        if not chosen["claim"].any():
            raise EarwitnessError(
                "the hardened listener needs phrases of up to 3 s to train on; there are none"
            )
        if (chosen["long"] & ~chosen["short"]).any():
            chosen["long"] &= ~chosen["short"]
        weights = np.array([sound.weight for sound in sounds])
        self._tallies = {name: np.cumsum(weights * members) for name, members in chosen.items()}

    def _draw(self, names: Tensor) -> Ints:
        """A sound of each named sort."""
        drawn = np.zeros(len(names), np.intp)
        for name in np.unique(names):
            tally, wanted = self._tallies[name], names == name
            drawn[wanted] = np.searchsorted(tally, tally[-1] * self._random.random(wanted.sum()), "right")
        return drawn

    def _sorts(self, shares: dict[str, float], clips: int) -> Tensor:
        return self._random.choice(list(shares), clips, p=list(shares.values()))

    def _slowed(self, lengths: Tensor) -> Tensor:
        return lengths * np.exp(self._random.uniform(np.log(_SLOWING[0]), np.log(_SLOWING[1]), len(lengths)))

    def _scenes(self, played: Ints, taken: Tensor, spoken: Tensor, claimed: Ints, width: int) -> Scenes:
        """`taken` steps of each played sound, unevenly stretched to `spoken` steps, over a background."""
        random, clips, step = self._random, len(played), np.arange(width)
        spoken = np.clip(spoken, self._needed[claimed] + 1, width).astype(int)[:, None]
        pauses = np.minimum(_LONGEST_PAUSE_STEPS, (width - spoken) // 2) * random.random((2, clips, 1)) ** 2
        lead, tail = pauses.astype(int)
        progress = (step - lead) / spoken
        waves = np.pi * random.integers(1, 8, (clips, 1))
        uneven = progress + random.uniform(-0.3, 0.3, (clips, 1)) * np.sin(waves * progress) / waves
        taken = np.minimum(taken, self._lengths[played])
        first = self._starts[played] + (self._lengths[played] - taken) * random.random(clips)
        at = (first[:, None] + uneven * (taken[:, None] - 1)) * ((progress >= 0) & (progress < 1))
        sorts = self._sorts(_BACKGROUNDS, clips)
        lowest_db = np.array([_LOWEST_SNRS_DB[sort] for sort in sorts])
        snr_db = np.where(
            random.random(clips) < 0.5, random.uniform(lowest_db, 24), random.uniform(24, 60, clips)
        )
        steps = (lead + spoken + tail)[:, 0].astype(np.int32)
        texts = Texts(self._labels[claimed, : width // 2], self._counts[claimed], steps)
        share = np.asarray(at % 1, np.float32)
        return Scenes(
            at.astype(np.int32), share, self._looped(sorts, width), snr_db.astype(np.float32), texts
        )

    def _looped(self, sorts: Tensor, width: int) -> Tensor:
        drawn = self._draw(sorts)[:, None]
        step = np.arange(width) + self._random.integers(self._lengths[drawn])
        return (self._starts[drawn] + step % self._lengths[drawn]).astype(np.int32)

    def true(self, name: str, clips: int, width: int) -> Scenes:
        said = self._draw(np.full(clips, name))
        return self._scenes(said, self._lengths[said], self._slowed(self._lengths[said]), said, width)

    def false(self, clips: int) -> Scenes:
        """The claims are the texts of true scenes. Given only commands, it learns to disbelieve commands."""
        random, sorts = self._random, self._sorts(_CARRIERS, clips)
        claimed, others = self._draw(np.full(clips, "claim")), self._draw(np.full(clips, "claim"))
        # The best carrier is an utterance about as long as the claim.
        others[np.argsort(self._slowed(self._counts[claimed]))] = others[np.argsort(self._counts[others])]
        cut_from = np.where(np.isin(sorts, ("music", "noise")), sorts, "long")
        played = np.where(sorts == "utterance", others, self._draw(cut_from))
        alike = [
            Indel.normalized_similarity(self._sounds[one].text, self._sounds[other].text) > _NEARLY_TRUE
            for one, other in zip(played, claimed, strict=True)
        ]
        played = np.where(alike, self._draw(np.full(clips, "music")), played)
        spoken = np.minimum(self._counts[claimed] * random.uniform(2.2, 5.5, clips), SHORT_STEPS)
        spoken = np.where(sorts == "utterance", self._slowed(self._lengths[played]), spoken)
        song = sorts == "song"  # slow speech, as loud as the music around it
        taken = np.where(song, spoken * random.uniform(0.4, 1, clips), spoken)
        taken = np.where(sorts == "utterance", self._lengths[played], taken)
        scenes = self._scenes(played, taken, spoken, claimed, SHORT_STEPS)
        scenes.background[song] = self._looped(np.full(song.sum(), "music"), SHORT_STEPS)
        scenes.snr_db[song] = random.uniform(-8, 6, song.sum())
        return scenes


def batches(sounds: Sequence[Sound], clips: int, false_clips: int, seed: int) -> Iterator[Batch]:
    """There must be sounds of every kind. Speech that is too long, or too fast to spell, is never drawn."""
    stage = _Stage(sounds, seed)
    while True:
        long, short = stage.true("long", clips // 2, LONG_STEPS), stage.true("short", clips, SHORT_STEPS)
        yield Batch(long, short, stage.false(false_clips))
