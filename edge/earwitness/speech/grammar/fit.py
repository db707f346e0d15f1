"""Whether the best sentence of a grammar is really what was said.

A grammar always has a best sentence. Its misfit is how much less likely it is than the recogniser's own
choice, step by step. Some misfit is expected where the recogniser is unsure or the spelling is unfamiliar to
it, and almost none where it clearly heard common words. Nothing here depends on the grammar.
"""

import numpy as np

from earwitness.arrays import Floats
from earwitness.speech import ctc

_MOST_MISFIT_PER_CHARACTER = 2.0  # nats, as are all misfits here
_SLACK = 4.0
_CLEAR_ENTROPY, _MISFIT_PER_ENTROPY = 0.27, 4.5
_COMMON_SURPRISE, _MISFIT_PER_SURPRISE = 1.7, 0.7  # for each character
_MOST_UNEXPLAINED = 4.0  # about one clear letter, before or after the sentence
_IS_LETTER = np.array([character != " " for character in ctc.ALPHABET] + [False])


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
    return bool(misfit.sum() < min(_SLACK + unsure + unfamiliar, _MOST_MISFIT_PER_CHARACTER * len(sentence)))
