"""Telling a talker from what goes on behind, by level alone."""

from collections.abc import Sequence
from typing import NamedTuple

from earwitness.audio.voice_activity import SILENT

MEMORY_FRAMES = 400  # 12 s

_MOMENT_FRAMES = 16
_LULL_MOMENTS = 4
_OWN_DB = 6.0  # a moment this near the talker's level is the talker's, and so are its neighbours
_FEW_MOMENTS = 3  # this much softer speech is no background: it may be a "don't"
_MARGIN_DB = 8.5  # over the background
# How far under the talker's level a word always counts: in a quiet room; over a background that comes and
# goes, which may be the talker's own softer words; and over one that never pauses.
_QUIET_DB, _FITFUL_DB, _CONSTANT_DB = 23.0, 13.0, 9.0
_NEAR_FRAMES, _NEAR_DB = 12, 6.0


class Threshold(NamedTuple):
    """The levels above which speech is the talker's. Words trail off, so less will do near other words."""

    apart_db: float
    near_db: float

    def passes(self, level_db: float, frames_away: int) -> bool:
        """Whether speech is the talker's, that far from the nearest that is."""
        return level_db > (self.near_db if frames_away <= _NEAR_FRAMES else self.apart_db)


def threshold_for(talker_db: float, recent_db: Sequence[float]) -> Threshold:
    """`recent_db` is the level of speech in up to MEMORY_FRAMES, the latest last."""
    ends = range(len(recent_db), 0, -_MOMENT_FRAMES)
    moments = [max(recent_db[max(0, end - _MOMENT_FRAMES) : end]) for end in ends]
    others = [
        level
        for at, level in enumerate(moments)
        if max(moments[max(0, at - 1) : at + 2]) < talker_db - _OWN_DB
    ]
    usual = max(sorted(others, reverse=True)[max(len(others) // 4, _FEW_MOMENTS) :], default=SILENT)
    lulls = range(max(1, len(moments) - _LULL_MOMENTS + 1))
    least = min(max(moments[at : at + _LULL_MOMENTS]) for at in lulls)
    constant = min(least + _MARGIN_DB, talker_db - _CONSTANT_DB) if least < talker_db - _OWN_DB else SILENT
    fitful = min(usual + _MARGIN_DB, talker_db - _FITFUL_DB)
    apart_db = max(talker_db - _QUIET_DB, fitful, constant)
    return Threshold(apart_db, apart_db - _NEAR_DB)
