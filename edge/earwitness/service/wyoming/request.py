"""One Wyoming request's way to a transcript that may be released."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from earwitness.audio.samples import RATE
from earwitness.claims.spoken import spoken_form
from earwitness.service.session import Strictness
from earwitness.service.wyoming.recording import Recording
from earwitness.service.wyoming.upstream import UpstreamError, transcribe
from earwitness.service.wyoming.wire import Address, is_english

if TYPE_CHECKING:
    from earwitness.guard import Guard, Utterance


Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Witness:
    """What all requests share: the guard, the thread that it runs on, and the upstream's address, if any.

    The guard stays off the event loop, so that `describe` is answered at once however busy it is.
    """

    def __init__(self, guard: "Guard", upstream: Address | None, upstream_timeout_s: float) -> None:
        self.guard = guard
        self.upstream = upstream
        self.upstream_timeout_s = upstream_timeout_s
        self.strictness = Strictness()
        self._worker = ThreadPoolExecutor(1, "guard")

    def warm_up(self) -> None:
        """Load now what judging a claim loads on demand, so that a bundle without it fails at the start."""
        if self.upstream:
            utterance = self.guard.begin()
            utterance.feed(np.zeros(RATE // 2, np.int16))
            hearing = utterance.hearing()
            self.guard.gate.score(hearing, spoken_form("1", hearing.raw.log_probs), "external")

    async def work(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Run on the guard's thread."""
        return await asyncio.get_running_loop().run_in_executor(self._worker, function, *arguments)

    def close(self) -> None:
        """End the guard's thread."""
        self._worker.shutdown(cancel_futures=True)


class Request:
    """Listens to a recording as it grows, and has the upstream listen too. Call `close` whatever happens."""

    def __init__(self, witness: Witness, options: dict[str, Any], recording: Recording, client: str) -> None:
        self.recording = recording
        self._witness = witness
        self._client = client
        self._language = options.get("language")
        self._claiming = None
        if witness.upstream and is_english(self._language):
            self._claiming = asyncio.create_task(transcribe(witness.upstream, options, recording))
        self._listening = asyncio.create_task(self._listen())

    async def _listen(self) -> "Utterance":
        utterance = await self._witness.work(self._witness.guard.begin)
        async for block in self.recording.blocks():
            await self._witness.work(utterance.feed, np.frombuffer(block, np.int16))
        if self._claiming:
            await self._witness.work(utterance.prepare)
        return utterance

    async def answer(self) -> str:
        """End the recording, and return the accepted transcript, or "" for any rejection."""
        self.recording.stop()
        claim, language = None, self._language
        if self._claiming:
            try:
                transcript = await asyncio.wait_for(self._claiming, self._witness.upstream_timeout_s)
            except asyncio.TimeoutError:
                raise UpstreamError(
                    f"the upstream recogniser at {self._witness.upstream} gave no transcript "
                    f"within {self._witness.upstream_timeout_s:g} s"
                ) from None
            claim, language = transcript.text, transcript.language
        if not is_english(language):
            log.warning("%s: unreadable-claim: only English can be judged, not %.40r", self._client, language)
            return ""
        verdict = await self._witness.work(self._witness.strictness.judge, await self._listening, claim)
        if verdict.reason == "adversarial":
            log.warning(
                "%s: adversarial (score %.3f): %.200r", self._client, verdict.score, verdict.transcript
            )
        else:
            # What people say in their homes stays out of the log unless its owner asks for it.
            log.info("%s: %s", self._client, verdict.reason)
            log.debug("%s: score %.3f: %.200r", self._client, verdict.score, verdict.transcript)
        return verdict.transcript if verdict.accepted else ""

    async def close(self) -> None:
        """Stop whatever is still running, and hang up on the upstream."""
        tasks: list[asyncio.Task[Any]] = [task for task in (self._claiming, self._listening) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
