"""`earwitness serve --upstream` over sockets, in front of a real speech-to-text service."""

import asyncio
import contextlib
import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from tqdm import tqdm

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.bundle import Bundle
from earwitness.errors import EarwitnessError
from earwitness.text.spelling import Unspeakable, spell
from earwitness_training.data.cases import SYNTHETIC, Case, load_cases
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.commands.near_misses import held_out
from earwitness_training.evaluation.running import ask, serving
from earwitness_training.evaluation.tables import Count, Table

_SATELLITES = 8
_LONGEST_S = 6


def _is_right(transcript: str, truth: str) -> bool:
    try:
        return re.sub("[ ']", "", spell(transcript)) == re.sub("[ ']", "", spell(truth))
    except Unspeakable:
        return False


def _rejections(upstream: str, bundle: Bundle, cases: Sequence[Case]) -> tuple[Table, list[Floats]]:
    """The transcripts that were held back, and the clean audio of those that weren't."""
    refused: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    released, proxy = [], None
    with contextlib.ExitStack() as running:
        for clean in tqdm(cases, "Asking", unit="clip", disable=None):
            for case in (clean, dataclasses.replace(clean, condition="noise")):
                proxy = (
                    proxy or running.enter_context(serving(bundle, f"--upstream={upstream}", "--seed=0"))[1]
                )
                direct, guarded = (asyncio.run(ask(uri, case.samples())).text for uri in (upstream, proxy))
                refused[case.condition, _is_right(direct, case.text)].append(not guarded)
                if not guarded:
                    running.close()
                    proxy = None
                elif case is clean:
                    released.append(case.samples())
    rows = []
    for condition in ("clean", "noise"):
        right, wrong = Count.of(refused[condition, True]), Count.of(refused[condition, False])
        rows.append([condition.capitalize(), right + wrong, right, wrong])
    header = ["Held back", "All", "The service was right", "It made an error"]
    return Table("Transcripts held back", header, rows), released


async def _delays(upstream: str, proxy: str, clips: Sequence[Floats]) -> Table:
    rows = []
    for name, live in (("At the pace of speech", True), ("All at once", False)):
        added_ms = []
        for clip in clips:
            guarded, direct = await ask(proxy, clip, live), await ask(upstream, clip, live)
            if not guarded.text:
                raise EarwitnessError("a clip that passed before was blocked, which made the service strict")
            added_ms.append(1000 * (guarded.wait_s - direct.wait_s))
        rows.append([name, len(clips), *(f"{ms:.0f} ms" for ms in np.percentile(added_ms, [50, 95]))])
    answers = await asyncio.gather(*(ask(proxy, clip, live=True) for clip in clips[:_SATELLITES]))
    own = [got.text == (await ask(upstream, clip)).text for got, clip in zip(answers, clips, strict=False)]
    note = f"Of {len(own)} satellites that spoke at once, {sum(own)} got the transcript of their own audio."
    return Table(
        "The wait that is added", ["Audio sent", "Requests", "Median", "95th percentile"], rows, note
    )


def run(
    data: Data,
    bundle: Bundle,
    *,
    upstream: Annotated[str, "the address of a running Wyoming speech-to-text service"],
    clips: Annotated[int, "how many to send"] = 150,
) -> Iterator[Table]:
    """Real clips that no detector trained on go to the service, clean and in noise, directly and through
    the proxy. A block makes the proxy strict for minutes, so it starts afresh after each, and these are
    all first tries.
    """
    real = (case for case in held_out(load_cases(data.folders)) if case.source != SYNTHETIC)
    cases = [case for case in real if len(case.samples()) <= _LONGEST_S * RATE][:clips]
    table, released = _rejections(upstream, bundle, cases)
    yield table
    if commands := [clip for clip in released if len(clip) <= 4 * RATE][:40]:
        with serving(bundle, f"--upstream={upstream}", "--seed=0") as (_, proxy):
            yield asyncio.run(_delays(upstream, proxy, commands))
