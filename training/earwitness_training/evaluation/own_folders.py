"""Scoring a bundle as it is, on folders of one's own genuine clips and attacks."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tqdm import tqdm

from earwitness.audio.folders import audio_files_in
from earwitness.bundle import Bundle
from earwitness.cli.parallel import map_on_cores, usable_cores
from earwitness.errors import AudioError, EarwitnessError
from earwitness.text.spelling import Unspeakable, spell
from earwitness_training.data.cases import Case
from earwitness_training.data.folders import read_index
from earwitness_training.evaluation.report.figures import Judge, Judged, detection_figures

_AS_CLAIM = ", as a claim"


class Listed(NamedTuple):
    """A clip, and whether its text may be another recogniser's claim."""

    case: Case
    claimable: bool


def _first(row: dict[str, str], *columns: str) -> str:
    return next(filter(None, map(row.get, columns)), "")


def _listed(path: Path, row: dict[str, str], is_attack: bool) -> Listed:
    text = _first(row, "target", "text") if is_attack else _first(row, "transcript", "text")
    with contextlib.suppress(Unspeakable):  # such a claim is the guard's to refuse
        text = spell(text)
    family = (_first(row, "family", "attack") or "attack") if is_attack else None
    # Only the lab's own attacks name a carrier and no victim. One of those that misses has simply failed.
    ours = bool(row.get("carrier")) and not row.get("victim")
    return Listed(Case(path, text, "", family), bool(text) and not ours)


def clips_in(folder: Path, kind: Literal["genuine", "attack"]) -> list[Listed]:
    """What the folder's `index*.csv` list, or without one, all its audio. A file stands for itself."""
    is_attack, clips = kind == "attack", {}
    if not (indexes := sorted(folder.glob("index*.csv"))):
        return [
            _listed(path, {}, is_attack) for path in (audio_files_in(folder) if folder.is_dir() else [folder])
        ]
    for index in indexes:
        for row in read_index(index, "wav_filename"):
            if row["wav_filename"] and row.get("kind") != ("genuine" if is_attack else "attack"):
                path = folder / row["wav_filename"].replace("\\", "/")
                clips[path] = _listed(path, row, is_attack)
    if not clips:
        raise EarwitnessError(f"{indexes[0]}: lists no {kind} clip")
    return list(clips.values())


def _judged(judge: Judge, claim_first: bool, clip: Listed) -> Judged | AudioError | None:
    try:
        own = None if claim_first and clip.claimable else judge.own(clip.case)
        if own or not clip.claimable or not (claim_first or clip.case.family):
            return own
        family = clip.case.family and clip.case.family + _AS_CLAIM
        return judge.claimed(dataclasses.replace(clip.case, family=family))
    except AudioError as error:
        return error


def evaluate(
    bundle: Bundle, genuine: Path, attacks: Path, on_error: Callable[[AudioError], None]
) -> dict[str, Any]:
    """A report's figures. `on_error` is told of each file that can't be judged."""
    attacked = clips_in(attacks, "attack")
    taken = {clip.case.path.resolve() for clip in attacked}
    real = [clip for clip in clips_in(genuine, "genuine") if clip.case.path.resolve() not in taken]
    if not real:
        raise EarwitnessError(f"{genuine}: all its clips are among the attacks; keep the two apart")
    judge = Judge(bundle)

    def judge_all(clips: list[Listed], name: str, claim_first: bool) -> list[Judged]:
        with contextlib.closing(
            map_on_cores(functools.partial(_judged, judge, claim_first), clips, usable_cores())
        ) as each:
            results = list(tqdm(each, f"Judging {name}", len(clips), unit="clip", disable=None))
        for error in results:
            if isinstance(error, AudioError):
                on_error(error)
        if not (judged := [row for row in results if isinstance(row, Judged)]):
            raise EarwitnessError(
                f"none of the {name} counts: each is unreadable, silent, or misses its target"
            )
        return judged

    hostile = judge_all(attacked, "attacks", False)
    # Like is compared with like: against claims, a genuine clip's transcript is a claim too.
    as_claims = 2 * sum(str(row.case.family).endswith(_AS_CLAIM) for row in hostile) > len(hostile)
    judged = [*judge_all(real, "genuine clips", as_claims), *hostile]
    note = (
        " Genuine clips with a transcript were judged on it as a claim, like most attacks."
        if as_claims
        else ""
    )
    about = {"tested_on": f"The bundle was scored as it is, with its own thresholds.{note}", "stages": {}}
    return (
        about
        | {"rehearsal": bundle.manifest.rehearsal}
        | detection_figures(judged, len(real) + len(attacked))
    )
