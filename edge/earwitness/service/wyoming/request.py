"""One Wyoming request's way to a transcript that may be released."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from earwitness.audio.samples import RATE
from earwitness.service.outcome import Outcome
from earwitness.service.publisher import Publisher
from earwitness.service.session import Session
from earwitness.service.wyoming.fairness import Turns
from earwitness.service.wyoming.recording import Recording
from earwitness.service.wyoming.upstream import UpstreamError, transcribe
from earwitness.service.wyoming.wire import Address, is_english
from earwitness.service.wyoming.wording import released_text

if TYPE_CHECKING:
    from earwitness.guard import Utterance


Result = TypeVar("Result")
_GRACE_S = 0.5


class Witness:
    """What all requests share: the session, the thread that it runs on, the publisher and any upstream.

    The guard stays off the event loop, so that `describe` is answered at once however busy it is.
    """

    def __init__(
        self, session: Session, publisher: Publisher, upstream: Address | None, timeout_s: float
    ) -> None:
        self.session, self.publisher = session, publisher
        self.upstream, self.upstream_timeout_s = upstream, timeout_s
        self._worker = ThreadPoolExecutor(1, "guard")
        self.turns = Turns()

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
        self._began_at = time.monotonic()
        self._language = options.get("language")
        self._claiming = None
        if witness.upstream and is_english(self._language):
            self._claiming = asyncio.create_task(transcribe(witness.upstream, options, recording))
        self._listening = asyncio.create_task(self._listen())

    @property
    def dawdling(self) -> bool:
        """Whether it has been open for much longer than its audio lasts."""
        return time.monotonic() - self._began_at > _GRACE_S + 2 * self.recording.seconds

    async def _work(self, function: Callable[..., Result], *arguments: object) -> Result:
        async with self._witness.turns.turn(self._client, self.recording.seconds):
            return await self._witness.work(function, *arguments)

    async def _listen(self) -> "Utterance":
        utterance = await self._work(self._witness.session.guard.begin)
        async for block in self.recording.blocks():
            await self._work(utterance.feed, np.frombuffer(block, np.int16))
        if self._claiming:
            await self._work(utterance.prepare)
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
        verdict = None
        if is_english(language):
            verdict = await self._work(self._witness.session.judge, await self._listening, claim)
        samples, reason = self.recording.samples, verdict.reason if verdict else "unreadable-claim"
        kept = [samples] if reason == "adversarial" else []
        outcome = Outcome(0.0, len(samples) / RATE, reason, verdict, kept, self._client)
        self._witness.publisher.tally.audio_s += outcome.end_s
        self._witness.publisher.publish(outcome, time.monotonic())
        if not (verdict and verdict.accepted):
            return ""
        return await self._witness.work(released_text, verdict, self._witness.session.guard.grammar)

    async def close(self) -> None:
        """Stop whatever is still running, and hang up on the upstream."""
        tasks: list[asyncio.Task[Any]] = [task for task in (self._claiming, self._listening) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
