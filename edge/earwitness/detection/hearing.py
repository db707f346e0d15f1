"""One utterance as it is heard through each view, whatever the claim."""

from typing import TYPE_CHECKING

import numpy as np

from earwitness.arrays import Floats
from earwitness.audio.samples import FULL_SCALE
from earwitness.ctc import log_softmax
from earwitness.detection import views
from earwitness.errors import BundleError
from earwitness.features import filter_banks as banks
from earwitness.features.levels import coarse_energy
from earwitness.recognisers.deep_speech.network import Recogniser
from earwitness.recognisers.deep_speech.silence import blanks
from earwitness.recognisers.deep_speech.transcriber import Transcription

if TYPE_CHECKING:
    from earwitness.recognisers import whisper
from earwitness.recognisers.hardened import Weights, hardened_logits


class Hearing:
    """Runs each extra view when it is first asked for, so speech that makes no claim costs one pass."""

    def __init__(
        self,
        recogniser: Recogniser,
        raw: Transcription,
        seed: int | None,
        listener: Weights | None,
    ) -> None:
        self.raw = raw
        self._recogniser = recogniser
        self._seed = seed
        self._listener = listener
        self._log_probs = {"raw": raw.log_probs}
        self._second_opinion: whisper.Hearing | None = None

    def second_opinion(self) -> "whisper.Hearing":
        """The same samples as Whisper hears them."""
        if self._second_opinion is None:
            from earwitness.recognisers import whisper

            self._second_opinion = whisper.load_whisper().hear(self.raw.samples / np.float32(FULL_SCALE))
        return self._second_opinion

    def log_probs(self, view: str) -> Floats:
        """[steps, CLASSES] for "raw", "hardened" or a name in `views.VIEWS`."""
        if view not in self._log_probs:
            self._log_probs[view] = self._harden() if view == "hardened" else self._rehear(view)
        return self._log_probs[view]

    def part(self, start: int, stop: int, written: slice, lag_steps: int) -> "Hearing":
        """The steps from `start` to `stop`, with their sound alone, which came `lag_steps` earlier.

        Outside the steps `written` they are blank, or a space from between two parts would count against one.
        """
        raw, first, last = self.raw, max(0, start - lag_steps), max(0, stop - lag_steps)
        frames = slice(first * banks.STEP_FRAMES, last * banks.STEP_FRAMES)
        after = ((0, (stop - last) * banks.STEP_FRAMES + banks.CONTEXT_FRAMES), (0, 0))
        part = Transcription(
            samples=raw.samples[first * banks.STEP_SAMPLES : last * banks.STEP_SAMPLES],
            power=np.pad(raw.power[frames], after),
            energy=np.pad(raw.energy[frames], after),
            log_probs=np.concatenate(
                [blanks(written.start - first), raw.log_probs[written], blanks(stop - written.stop)]
            ),
            clip_frames=frames.stop - frames.start,
        )
        return Hearing(self._recogniser, part, self._seed, self._listener)

    def _harden(self) -> Floats:
        if self._listener is None:
            raise BundleError("this detector has no hardened listener")
        # It hears the silence after the clip too, as in training. At an abrupt end it writes stray letters.
        logits = hardened_logits(np, self._listener, coarse_energy(np, self.raw.energy))
        return log_softmax(logits[: len(self.raw.log_probs)])

    def _rehear(self, view: str) -> Floats:
        entropy = np.random.default_rng(self._seed)  # made only here, as its module takes 2 MB
        energy = views.VIEWS[view](
            np, self.raw.power, lambda shape: entropy.standard_normal(shape, np.float32)
        )
        return self._recogniser.start().rest(banks.mfcc_windows(np, energy))
