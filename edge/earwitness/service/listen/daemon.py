"""The listening loop: a source, the loop and the outputs, kept alive and accounted for."""

import logging
import time
from contextlib import ExitStack, closing, nullcontext
from datetime import datetime, timezone

import numpy as np

from earwitness.audio.samples import RATE
from earwitness.guard import Guard
from earwitness.service import systemd
from earwitness.service.config import Config
from earwitness.service.listen.loop import Loop, Outcome
from earwitness.service.listen.sources import Block, Source
from earwitness.service.outputs.choose import outputs_for
from earwitness.service.outputs.courier import Courier, Message
from earwitness.service.stopping import Stopping
from earwitness.service.tally import Tally

_LAST_DELIVERIES_S = 1.0
_ADVICE = {
    "too-long": "it ran past utterances.max_utterance_s",
    "gap": "some of its audio was lost",
    "overloaded": "this board is not keeping up; run `earwitness doctor`",
}

log = logging.getLogger(__name__)


def warm_up(guard: Guard) -> None:
    """Run the recogniser and the views once, so that a broken model fails now, not at the first command."""
    utterance = guard.begin()
    utterance.feed(np.random.default_rng(0).normal(0, 0.01, RATE // 4))
    utterance.prepare()
    utterance.finish()


class Daemon:
    """Runs in the main thread. A fault in hearing or judging ends it with that exception."""

    def __init__(self, guard: Guard, config: Config) -> None:
        self.tally = Tally()
        self._guard = guard
        self._config = config
        self._outputs = outputs_for(config)
        self.loop = Loop(guard, config.utterances, config.guard.strict_s)
        self._couriers: list[Courier] = []
        self._stopping = Stopping()
        self._trouble: str | None = None

    def report_microphone(self, trouble: str | None) -> None:
        """Log each new trouble once. None says that audio is arriving."""
        if trouble and trouble != self._trouble:
            log.warning("%s; trying again until it is back", trouble)
        self._trouble = trouble
        systemd.notify(f"STATUS={trouble or 'listening'}")

    def run(self, source: Source) -> None:
        """Listen until the source ends or a signal comes."""
        with self._stopping, ExitStack() as stack:
            if self._config.metrics:
                from earwitness.service.outputs.metrics import serving_metrics

                stack.enter_context(serving_metrics(self.tally, self._config.metrics.port))
            stack.callback(self._sum_up)
            for output in self._outputs:
                self._couriers.append(stack.enter_context(closing(Courier(output, self.tally.deliveries))))
            stack.callback(self._wind_down)
            if systemd.supervised():
                warm_up(self._guard)
            self._listen(stack.enter_context(closing(source)))
            self._publish(self.loop.close(), None)
            with self._stopping.waiting():
                for courier in self._couriers:
                    courier.finish(None)

    def _listen(self, source: Source) -> None:
        watchdog, ready = systemd.Watchdog(), False
        while True:
            with self._stopping.waiting():
                block = next(source, None)
            if block is None:
                return
            if not ready:
                systemd.notify("READY=1")
                ready = True
            self._take(block)
            watchdog.pat()

    def _take(self, block: Block) -> None:
        self.tally.gaps += block.after_gap and self.tally.hearing
        self.tally.hearing = self._trouble is None
        if not self.tally.hearing:
            self._publish(self.loop.break_off(), block.captured_at)
            return
        if block.after_gap:
            self.loop.gap()
        lag_s = None if block.captured_at is None else time.monotonic() - block.captured_at
        outcomes = self.loop.feed(block.samples, lag_s)
        self.tally.audio_s, self.tally.strict = self.loop.seconds, self.loop.strict
        self._publish(outcomes, block.captured_at)

    def _publish(self, outcomes: list[Outcome], heard_at: float | None) -> None:
        for outcome in outcomes:
            self.tally.utterances[outcome.reason] += 1
            message = Message(outcome, datetime.now(timezone.utc), heard_at)
            self._log(outcome)
            # Only a recording waits for room in a queue.
            with self._stopping.waiting() if heard_at is None else nullcontext():
                for courier in self._couriers:
                    courier.post(message)

    def _log(self, outcome: Outcome) -> None:
        span, verdict = f"{outcome.start_s:.1f} to {outcome.end_s:.1f} s", outcome.verdict
        if verdict and outcome.reason == "adversarial":
            log.warning(
                '%s: blocked as adversarial: "%s", score %.3f', span, verdict.transcript, verdict.score
            )
        elif outcome.reason in _ADVICE:
            log.warning("%s: refused as %s: %s", span, outcome.reason, _ADVICE[outcome.reason])
        elif not outcome.accepted:
            words = f': "{verdict.transcript}"' if verdict and self._config.audit.overheard else ""
            log.info("%s: %s%s", span, outcome.reason, words)

    def _wind_down(self) -> None:
        systemd.notify("STOPPING=1")
        self._publish(self.loop.break_off(), time.monotonic())
        deadline = time.monotonic() + _LAST_DELIVERIES_S
        for courier in self._couriers:
            courier.finish(max(0.0, deadline - time.monotonic()))

    def _sum_up(self) -> None:
        if self.tally.audio_s:
            log.info("stopped after %s", self.tally)
