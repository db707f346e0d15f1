"""The token embedding, which is most of Whisper's size, as the decoder's input and as its output.

Only a 4-bit copy is in memory. It scores every token roughly, and the few that matter are scored again from
8-bit rows that are read from the file as needed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from earwitness.arrays import Floats, Ints
from earwitness.recognisers.whisper.shapes import END, WIDTH
from earwitness.recognisers.whisper.store import OpenFile
from earwitness.recognisers.whisper.tokens import Tokenizer

_ROWS_AT_ONCE = 10  # each row of scores takes 0.2 MB, and more at once would be little faster
_CONTENDING = np.exp(np.float32(-5))  # of the best rough probability, which may be a nat or two out
_MOST_CONTENDERS = 16


@dataclass(frozen=True)
class Prediction:
    """What the decoder expects after a token."""

    normaliser: float  # what to take from `state @ row` to get a log probability
    best_log_prob: float
    spoken: int  # the likeliest token that a transcript may hold


class Vocabulary:
    """`rough` gives the scores [n, VOCABULARY] of the 4-bit copy, whose columns were divided by `spread`."""

    def __init__(
        self,
        rough: Callable[[Floats], Floats],
        rows: OpenFile,
        tables: Mapping[str, Floats],
        tokenizer: Tokenizer,
    ) -> None:
        self._rough, self._file, self._tokenizer = rough, rows, tokenizer
        self.mean, self._spread, self._scales = tables["mean"], tables["spread"], tables["scales"]

    def rows(self, tokens: Sequence[int]) -> Floats:
        """The embedding [n, WIDTH] less its `mean`, which changes no probability."""
        whole = np.frombuffer(self._file.read([token * WIDTH for token in tokens], WIDTH), np.int8)
        rows: Floats = whole.reshape(-1, WIDTH) * self._scales[tokens, None] * self._spread
        return rows

    def predict(self, states: Floats) -> list[Prediction]:
        """What each of the decoder's states [n, WIDTH] expects."""
        predictions: list[Prediction] = []
        for some in np.array_split(states, -(-len(states) // _ROWS_AT_ONCE)):
            predictions += map(self._prediction, some, self._rough(some * self._spread))
        return predictions

    def _prediction(self, state: Floats, rough: Floats) -> Prediction:
        top = rough.max()
        odds = np.exp(np.subtract(rough, top, out=rough), out=rough)
        contenders = _largest(odds, np.flatnonzero(odds > _CONTENDING)).tolist()
        odds[contenders] = 0
        exact = self.rows(contenders) @ state - top
        total = float(np.log(odds.sum() + np.exp(exact).sum()))
        ranked = (contenders[at] for at in np.argsort(-exact))
        spoken = next(filter(self._tokenizer.is_speech, ranked), None)
        while spoken is None or not self._tokenizer.is_speech(spoken):
            spoken = int(odds[: END + 1].argmax())
            odds[spoken] = -1
        return Prediction(float(top) + total, float(exact.max()) - total, spoken)


def _largest(values: Floats, among: Ints) -> Ints:
    if len(among) <= _MOST_CONTENDERS:
        return among
    return among[np.argpartition(values[among], -_MOST_CONTENDERS)[-_MOST_CONTENDERS:]]
