"""Which answer an utterance is. Nothing here knows the draw, so one utterance can be one guess at most.

Deep Speech proposes the likeliest answers of the right length, and rivals with a word fewer and a word more.
Whisper adds its own, and picks. The weights were set on the speakers of `earwitness-lab study challenge`.
"""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.ctc.trellis import Scores, Trellis, letter_odds, running_total
from earwitness.service.challenge.words import WORDS, Words

_ANSWERS, _RIVALS = 16, 4
_STRAYS = ("on", "off")  # they stand for whatever short word may be added
_DEEP_SPEECH_WEIGHT = 0.3
_MOST_SHORTER_LEAD_NATS = 4.0  # both recognisers drop short words
# The signs of an added word: a longer rival's lead, letters between the words, and a burst of sound too many.
_PADDING_WEIGHTS, _MOST_PADDING = (0.5, 0.8, 1.6), 7.0
_FRAME_SAMPLES = RATE // 50
_VOWELS_HZ = 100, 1200  # clatter, and the hiss of "stop", lie higher
_BURST_DEPTH_DB, _BURST_GAP_FRAMES = 10.0, 4
_TELLING_BURST_FRAMES = 3, 8  # a shorter one is as good as none, and a longer one says no more


def likeliest(odds: Scores, vocabulary: Sequence[str], count: int, most: int) -> dict[Words, float]:
    """Exactly the best sequences of `count` words, with their scores, for an utterance's `letter_odds`."""
    forwards, backwards = Trellis(odds), Trellis(odds[:, ::-1])
    endings = [backwards.silence]
    for _ in range(count - 1):
        endings.append(np.max([backwards.extend(endings[-1], word[::-1]) for word in vocabulary], axis=0))
    sequences: list[Words] = [()]
    scores = forwards.silence[None]
    for ending in reversed(endings):
        scores = np.concatenate([forwards.extend(scores, word) for word in vocabulary])
        longer = [(*sequence, word) for word in vocabulary for sequence in sequences]
        best = np.argsort(-(scores + ending[::-1]).max(axis=1))[:most]
        sequences, scores = [longer[at] for at in best], scores[best]
    return dict(zip(sequences, scores[:, -1].tolist(), strict=True))


def _stray_letters_nats(odds: Scores, words: Words) -> float:
    """The most that is gained by any letters before, between or after the words."""
    forwards, backwards = Trellis(odds), Trellis(odds[:, ::-1])
    before, after = [forwards.silence], [backwards.silence]
    for word, from_end in zip(words, reversed(words), strict=True):
        before.append(forwards.extend(before[-1], word))
        after.append(backwards.extend(after[-1], from_end[::-1]))
    free = running_total(odds.max(axis=0).clip(0))
    bridged = np.maximum.accumulate(np.array(before) - free, axis=1) + free + np.array(after)[::-1, ::-1]
    return float(bridged.max() - before[-1][-1])


def _spare_burst_frames(samples: Floats, count: int) -> int:
    """The length of the longest stretch as loud as a vowel that is left once each word has had one."""
    frames = samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    low, high = (hz * _FRAME_SAMPLES // RATE for hz in _VOWELS_HZ)
    energy = np.square(np.abs(np.fft.rfft(frames * np.hanning(_FRAME_SAMPLES))[:, low:high])).sum(axis=1)
    loud = np.flatnonzero(energy > np.percentile(energy, 95) * 10 ** (-_BURST_DEPTH_DB / 10))
    bursts = np.split(loud, np.flatnonzero(np.diff(loud) > _BURST_GAP_FRAMES) + 1)
    lengths = sorted((int(burst[-1] - burst[0]) + 1 for burst in bursts if len(burst)), reverse=True)
    return int(np.clip(max(lengths[count:], default=0), *_TELLING_BURST_FRAMES))


def _written(words: Words) -> str:
    return " ".join(words).capitalize()


def hear_answer(samples: Floats, log_probs: Floats, count: int) -> Words | Literal["fewer", "more"]:
    """The `count` words that 16 kHz samples say, unless they say fewer or more."""
    from earwitness.recognisers.whisper import load_whisper  # a daemon without a grammar never needs it

    odds = letter_odds(log_probs)
    proposed = (
        likeliest(odds, WORDS, count, _ANSWERS)
        | likeliest(odds, WORDS, count - 1, _RIVALS)
        | likeliest(odds, WORDS + _STRAYS, count + 1, _RIVALS)
    )
    if not np.isfinite(list(proposed.values())).all():
        return "fewer"  # too short to hold so many letters
    whisper = load_whisper().hear(samples)
    own = tuple(re.findall(r"[a-z']+", whisper.transcribe(_written(next(iter(proposed)))).text.lower()))
    if len(own) == count and set(own) <= set(WORDS):
        trellis = Trellis(odds)
        proposed[own] = float(trellis.extend(trellis.silence, "".join(own))[-1])
    opinions = whisper.score([_written(words) for words in proposed])
    scores = {
        words: opinion.log_prob + _DEEP_SPEECH_WEIGHT * proposed[words]
        for words, opinion in zip(proposed, opinions, strict=True)
    }
    shorter, answer, longer = (
        max((words for words in scores if len(words) == length), key=scores.__getitem__)
        for length in (count - 1, count, count + 1)
    )
    burst = _spare_burst_frames(samples, count)
    signs = (scores[longer] - scores[answer], _stray_letters_nats(odds, answer), burst)
    if scores[shorter] - scores[answer] > _MOST_SHORTER_LEAD_NATS:
        return "fewer"
    # Whisper alone often repeats a word that was said once, and a burst alone may be clatter.
    both_say_more = len(own) > count and burst > _TELLING_BURST_FRAMES[0]
    return "more" if both_say_more or np.dot(_PADDING_WEIGHTS, signs) > _MOST_PADDING else answer
