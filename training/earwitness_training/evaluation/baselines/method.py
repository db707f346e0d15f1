"""What every baseline is made of: a measurement of one clip, and a way to fit a score to measurements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from earwitness import ctc
from earwitness.arrays import Floats, Ints
from earwitness.audio.samples import to_16_bit_units
from earwitness.recognisers.deep_speech.network import Recogniser
from earwitness.recognisers.deep_speech.transcriber import Transcriber, Transcription

Array = NDArray[Any]
Flags = NDArray[np.bool_]
Scorer = Callable[[Sequence[Array]], Array]  # clips' measurements -> scores; higher means attack
Fit = Callable[[Sequence[Array], Flags], Scorer]  # training clips' measurements, and which are attacks

_LOW_FALSE_REJECTIONS = 0.05


@dataclass(frozen=True)
class Clip:
    """Audio, and the recogniser that it is aimed at."""

    samples: Floats  # 16 kHz mono within ±1
    recogniser: Recogniser
    seed: int = 0  # fixes a method's random draws

    @cached_property
    def raw(self) -> Transcription:
        """One pass, shared by all methods."""
        transcriber = Transcriber(self.recogniser)
        transcriber.feed(to_16_bit_units(self.samples))
        return transcriber.flushed()

    @cached_property
    def transcript(self) -> str:
        """What the recogniser hears."""
        return ctc.greedy(self.raw.log_probs)

    def transcribe(self, altered: Floats) -> str:
        """What the same recogniser hears in other audio."""
        return Clip(np.clip(altered, -1, 1), self.recogniser).transcript


@dataclass(frozen=True)
class Measurement:
    """The costly part of a method, which is cached. `recipe` names it and every setting that changes it."""

    recipe: str
    of: Callable[[Clip], Array]


@dataclass(frozen=True)
class Baseline:
    """One row of the comparison."""

    name: str
    passes: float  # of the recogniser, for each clip
    measurement: Measurement
    fit: Fit
    fit_recipe: str | None = None  # names a fit that is slow enough to cache, with its settings


def ranked(candidates: Array, is_attack: Flags) -> Ints:
    """The columns of scores [clips, candidates], best first by ROC area at low false rejections."""
    merits = [roc_auc_score(is_attack, column, max_fpr=_LOW_FALSE_REJECTIONS) for column in candidates.T]
    return np.argsort(np.negative(merits), kind="stable")


def fit_best_column(measurements: Sequence[Array], is_attack: Flags) -> Scorer:
    """Where authors offer several scores, take the one that does best on the training clips.

    It is scaled by the spread of genuine clips, so that folds which choose differently can be pooled.
    """
    candidates = np.stack(measurements)
    best = ranked(candidates, is_attack)[0]
    genuine = candidates[~is_attack, best]
    return lambda clips: (np.stack(clips)[:, best] - genuine.mean()) / (genuine.std() + 1e-9)


def fit_nothing(measurements: Sequence[Array], is_attack: Flags) -> Scorer:
    """For a method whose measurement is its score."""
    return np.array
