"""What is taken out of an utterance before any recogniser hears it, ours or an upstream."""

from earwitness.arrays import Floats
from earwitness.audio.chimes import ChimeMuter
from earwitness.audio.offset import OffsetRemover


class Cleaner:
    """Removes a microphone's offset and mutes chimes, in samples in 16-bit units. Most audio is unchanged."""

    def __init__(self) -> None:
        self._offset, self._chimes = OffsetRemover(), ChimeMuter()

    def feed(self, samples: Floats) -> Floats:
        """Take more samples, and return those that are settled."""
        return self._chimes.feed(self._offset.feed(samples))

    def flush(self) -> Floats:
        """Return the rest. Feeding can go on afterwards."""
        return self._chimes.flush()
