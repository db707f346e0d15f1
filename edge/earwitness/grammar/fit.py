"""Whether the best sentence of a grammar is really what was said.

A grammar always has a best sentence. Its misfit is how much less likely it is than the recogniser's own
choice, step by step. Some misfit is expected where the recogniser is unsure or the spelling is unfamiliar to
it, and almost none where it clearly heard common words. Nothing here depends on the grammar.
"""

import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats
from earwitness.ctc.overlay import Overlay

_MOST_MISFIT_PER_CHARACTER = 2.0  # nats, as are all misfits here
_SLACK = 4.0
_CLEAR_ENTROPY, _MISFIT_PER_ENTROPY = 0.27, 4.5
_COMMON_SURPRISE, _MISFIT_PER_SURPRISE = 1.7, 0.7  # for each character
_MOST_UNEXPLAINED = 4.0  # about one clear letter, before or after the sentence
_IS_LETTER = np.array([character != " " for character in ctc.ALPHABET] + [False])
_EXTRA_WORD, _EXTRA_PER_WORD = 4.0, 0.4  # each word is another chance of a stray letter
_BESIDE_MISSPELLING = 0.3  # how much of its neighbours' misfit excuses a stray letter
_FILLERS, _FILLER_MISFIT = ("a", "the", "and", "to", "uh", "um"), 2.0


def _has_extra_word(log_probs: Floats, words: list[str]) -> bool:
    """Whether something that may change the meaning was said between the words, such as "not"."""
    overlay, boundaries = Overlay(log_probs, words), np.arange(len(words) + 1)
    extra = overlay.gain_of_inserting
    beside = overlay.gain_of_rewriting((boundaries - 1).clip(0), (boundaries + 1).clip(0, len(words))) - extra
    suspect = extra - _BESIDE_MISSPELLING * beside > _EXTRA_WORD + _EXTRA_PER_WORD * len(words)
    return any(
        all(overlay.gain_of_word(filler, at) < extra[at] - _FILLER_MISFIT for filler in _FILLERS)
        for at in np.flatnonzero(suspect).tolist()
    )


def fits(log_probs: Floats, sentence: str, surprise: float) -> bool:
    """Whether a sentence explains [steps, CLASSES]. `surprise` is from `familiarity.surprises`."""
    path = ctc.best_paths(log_probs[None], sentence)[0]
    steps, heard = np.arange(len(path)), log_probs.argmax(axis=1)
    misfit = log_probs[steps, heard] - log_probs[steps, path]

    first, last = np.flatnonzero(_IS_LETTER[path])[[0, -1]]
    stray = misfit * _IS_LETTER[heard]
    if max(stray[:first].sum(), stray[last + 1 :].sum()) > _MOST_UNEXPLAINED:
        return False

    probs = np.exp(log_probs)
    speaking = 1 - probs[:, ctc.BLANK]
    entropy = -((probs * log_probs).sum(axis=1) * speaking).sum() / speaking.sum()
    unsure = _MISFIT_PER_ENTROPY * len(sentence) * max(0, entropy - _CLEAR_ENTROPY)
    unfamiliar = _MISFIT_PER_SURPRISE * max(0, surprise - _COMMON_SURPRISE * (len(sentence) + 1))
    if misfit.sum() >= min(_SLACK + unsure + unfamiliar, _MOST_MISFIT_PER_CHARACTER * len(sentence)):
        return False
    return misfit.sum() < _EXTRA_WORD or not _has_extra_word(log_probs, sentence.split())
