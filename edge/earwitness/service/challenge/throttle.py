"""Slowing down whoever guesses at challenges."""

import math
from collections.abc import Callable

FREE_FAILURES = 2  # anybody mishears twice
FIRST_WAIT_S, LONGEST_WAIT_S = 15.0, 120.0
FORGOTTEN_AFTER_S = 1800.0  # so long that waiting for a fresh start gains no tries


class Throttle:
    """After each failure beyond the free ones, no challenge is asked for twice as long as before."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._failed_at = -math.inf
        self._failures = 0

    @property
    def failures(self) -> int:
        """How many challenges in a row have lately failed."""
        return self._failures if self._clock() - self._failed_at < FORGOTTEN_AFTER_S else 0

    @property
    def wait_s(self) -> float:
        """How long it is until another may be asked. A command made meanwhile doesn't prolong that."""
        if (doublings := self.failures - FREE_FAILURES - 1) < 0:
            return 0.0
        pause_s = min(FIRST_WAIT_S * 2.0 ** min(doublings, 10), LONGEST_WAIT_S)
        return max(0.0, self._failed_at + pause_s - self._clock())

    def fail(self) -> None:
        """Note a challenge that was asked and not answered right."""
        self._failures, self._failed_at = self.failures + 1, self._clock()

    def succeed(self) -> None:
        """Note a right answer."""
        self._failures = 0
