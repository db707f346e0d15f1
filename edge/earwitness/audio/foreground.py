"""Telling a talker from what goes on behind, by level alone."""

from collections.abc import Sequence
from typing import NamedTuple

from earwitness.audio.voice_activity import SILENT

MEMORY_FRAMES = 400  # 12 s

_MOMENT_FRAMES = 16
_LULL_MOMENTS = 4
_OWN_DB = 6.0  # a moment this near the talker's level is the talker's, and so are its neighbours
_FEW_MOMENTS = 3  # this much softer speech is no background: it may be a "don't"
_MARGIN_DB = 9.5  # over the background
# How far under the talker's level a word always counts: in a quiet room; over a background that comes and
# goes, which may be the talker's own softer words; and over one that never pauses.
_QUIET_DB, _FITFUL_DB, _CONSTANT_DB = 23.0, 12.0, 9.0
# Words trail off, so less will do just after a word that is surely the talker's, and a little before one.
_NEAR_DB, _NEAR_FRAMES = 6.0, 16
_REACH_AFTER, _REACH_BEFORE = 16, 8  # in all, or a background would pass itself along word by word
_CROWDED_DB = 30.0


class Threshold(NamedTuple):
    """The level above which speech is surely the talker's."""

    sure_db: float
    crowded: bool  # whether the background is near enough to be heard in an utterance's margins
    ordinary: bool  # whether a third of the recent past was about as loud as this talker

    def trails(self, level_db: float, from_any: int, from_sure: int, before: bool = False) -> bool:
        """Whether softer speech is the talker's too, that many frames from any and from sure speech."""
        within = not self.crowded or from_sure <= (_REACH_BEFORE if before else _REACH_AFTER)
        return within and from_any <= _NEAR_FRAMES and level_db > self.sure_db - _NEAR_DB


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
    crowded = max(usual, least) > talker_db - _CROWDED_DB and max(fitful, constant) > SILENT
    ordinary = 3 * sum(level > talker_db - _MARGIN_DB for level in moments) > len(moments)
    return Threshold(
        max(talker_db - _QUIET_DB, fitful, constant), crowded, ordinary and len(recent_db) == MEMORY_FRAMES
    )
