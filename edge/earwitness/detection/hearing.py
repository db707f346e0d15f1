"""One utterance as the recogniser hears it through each view, whatever the claim."""

from functools import cached_property

import numpy as np

from earwitness.arrays import Floats
from earwitness.detection import views
from earwitness.speech import filter_banks as banks
from earwitness.speech.recogniser import Recogniser
from earwitness.speech.transcriber import Transcription


class Hearing:
    """Runs each extra view when it is first asked for, so speech that makes no claim costs one pass."""

    def __init__(self, recogniser: Recogniser, raw: Transcription, entropy: np.random.Generator) -> None:
        self.raw = raw
        self._recogniser = recogniser
        self._entropy = entropy
        self._log_probs = {"raw": raw.log_probs}

    @cached_property
    def _secret(self) -> views.Secret:
        return views.draw_secret(
            lambda shape: self._entropy.standard_normal(shape, np.float32), self.raw.energy
        )

    def log_probs(self, view: str) -> Floats:
        """[steps, CLASSES] for "raw" or a name in `views.VIEWS`."""
        if view not in self._log_probs:
            energy = views.VIEWS[view](np, self.raw.power, self.raw.energy, self._secret)
            self._log_probs[view] = self._recogniser.start().rest(banks.mfcc_windows(np, energy))
        return self._log_probs[view]
