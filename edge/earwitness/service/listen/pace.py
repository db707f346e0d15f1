"""Telling a live pipe from a recording, and when a live pipe's audio was captured.

A pipe carries no times. But a writer that keeps the reader waiting, and keeps pace with the clock, is live.
From then on each sample's place in the stream says when it was captured, however late it is read.
"""

from dataclasses import dataclass

from earwitness.audio.capture import BLOCK_S
from earwitness.audio.microphone import SILENT_DEADLINE_S

_WAITED_S = BLOCK_S / 2  # a read that takes this long found the pipe empty
_SPAN_S, _SPAN_WAITS = 0.5, 3  # the pace is measured over at least this much
_JITTER_S = 1.5 * BLOCK_S  # the writer's blocks are not ours
_LOST_S = 3 * BLOCK_S
_AHEAD_S = 1.0  # a pipe that gets this far ahead of the clock is a recording after all
_LONGEST_BURST_S = 2.5  # parec writes two seconds at a time unless it is told otherwise


@dataclass
class _Span:
    """The stream since a moment at which the pipe was empty."""

    began_at: float
    audio_s: float = 0.0
    waits: int = 0
    longest_wait_s: float = 0.0


class Pace:
    """Follows one pipe. All times are by one monotonic clock."""

    def __init__(self) -> None:
        self._captured_at: float | None = None  # of the latest block; None while it is a recording
        self._burst_s = 0.0  # how long this writer usually keeps the reader waiting
        self._span: _Span | None = None
        self._read_at = 0.0

    @property
    def coarse(self) -> bool:
        """Whether the writer holds audio back so long that a prompt can't be told from what follows it."""
        return self._burst_s > _AHEAD_S

    def read(self, audio_s: float, asked_at: float, now: float) -> tuple[float | None, bool]:
        """Note a block. Returns when it was captured, if the pipe is live, and whether it follows a gap."""
        live, waited_s = self._captured_at is not None, now - asked_at
        deadline_s = self._burst_s + SILENT_DEADLINE_S if live else _LONGEST_BURST_S
        gap = live and waited_s > deadline_s
        if now - self._read_at > deadline_s:  # either end was stopped, and a backlog may follow
            self._span = None
        self._read_at = now
        if self._captured_at is not None:
            self._captured_at += audio_s
            if self._captured_at > now + self._burst_s + _AHEAD_S:
                self._captured_at = None
        if waited_s > _WAITED_S:
            gap |= self._measure(waited_s, now)
        if self._span:
            self._span.audio_s += audio_s
        return self._captured_at and min(self._captured_at, now), gap

    def _measure(self, waited_s: float, now: float) -> bool:
        """Set the clock if the reader has caught up with the writer. True if audio proves to be missing."""
        if (span := self._span) is None:
            self._span = _Span(now)
            return False
        span.waits, span.longest_wait_s = span.waits + 1, max(span.longest_wait_s, waited_s)
        if (took_s := now - span.began_at) < _SPAN_S or span.waits < _SPAN_WAITS:
            return False
        self._span = _Span(now)
        ahead_s, leeway_s = span.audio_s - took_s, _JITTER_S + took_s / 20
        if ahead_s > leeway_s or (ahead_s < -leeway_s and self._captured_at is None):
            return False
        lost = self._captured_at is not None and now - self._captured_at > _LOST_S
        self._captured_at, self._burst_s = now, min(span.longest_wait_s, _LONGEST_BURST_S)
        return lost
