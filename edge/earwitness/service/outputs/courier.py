"""Each output works in a thread of its own, so that a slow or dead one holds up nothing else."""

import json
import logging
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from earwitness.errors import EarwitnessError
from earwitness.service.outcome import Outcome

MAX_DELAY_S = 3.0  # from the end of an utterance; an older command is dropped
QUEUE_MESSAGES = 64

log = logging.getLogger(__name__)


class OutputError(EarwitnessError):
    """An output that can't be set up, or couldn't take one message."""


@dataclass(frozen=True)
class Message:
    """An outcome on its way out."""

    outcome: Outcome
    time: datetime
    heard_at: float | None = None  # by time.monotonic; None for a recording

    def fields(self) -> dict[str, Any]:
        """When it was said, and the verdict's fields as `earwitness check --json` has them."""
        outcome = self.outcome
        when = {
            "time": self.time.isoformat(timespec="milliseconds"),
            "start_s": round(outcome.start_s, 2),
            "end_s": round(outcome.end_s, 2),
        } | ({"client": outcome.client} if outcome.client else {})
        fields = when | (asdict(outcome.verdict) if outcome.verdict else {})
        fields |= {"accepted": outcome.accepted, "reason": outcome.reason}
        return fields | ({"challenge": asdict(outcome.challenge)} if outcome.challenge else {})

    def json(self) -> bytes:
        """`fields` on one line, without its end."""
        return json.dumps(self.fields()).encode()

    def require_fresh(self) -> None:
        """Call this just before acting: a door must not open long after it was asked to."""
        if self.heard_at is not None and (age_s := time.monotonic() - self.heard_at) > MAX_DELAY_S:
            raise OutputError(f"it is {age_s:.1f} s old, and the limit is {MAX_DELAY_S:g} s")


class Output(ABC):
    """Somewhere that messages go. Making one checks its settings, and starts nothing."""

    name: str

    def takes(self, outcome: Outcome) -> bool:
        """Whether it is told of this outcome. Unless it says otherwise, it gets accepted commands alone."""
        return outcome.accepted

    @abstractmethod
    def send(self, message: Message) -> None:
        """Deliver a message, or raise `OutputError`. Any other exception ends the daemon."""

    def start(self) -> None:  # noqa: B027
        """Connect or open, without waiting."""

    def probe(self) -> None:  # noqa: B027
        """Raise `OutputError` if a message couldn't be delivered now."""

    def close(self) -> None:  # noqa: B027
        """Let go of everything. It may be called while `send` is stuck."""


class Courier:
    """Carries messages to one output through a bounded queue, and counts what becomes of them."""

    def __init__(self, output: Output, deliveries: Counter[tuple[str, str]]) -> None:
        self.output = output
        self._deliveries = deliveries
        self._queue: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(QUEUE_MESSAGES)
        self._thread = threading.Thread(target=self._work, name=output.name, daemon=True)
        deliveries.update({(output.name, result): 0 for result in ("sent", "failed", "dropped")})
        output.start()
        self._thread.start()

    def post(self, message: Message) -> None:
        """Queue a message if the output takes it. Only a recording waits for room."""
        if not self.output.takes(message.outcome):
            return
        if self._room.acquire(blocking=message.heard_at is None):
            self._queue.put(message)
        else:
            self._deliveries[self.output.name, "dropped"] += 1
            log.warning("%s: not delivered: the output is stuck, and its queue full", self.output.name)

    def _work(self) -> None:
        while message := self._queue.get():
            self._room.release()
            try:
                self.output.send(message)
                self._deliveries[self.output.name, "sent"] += 1
            except OutputError as error:
                self._deliveries[self.output.name, "failed"] += 1
                log.warning("%s: not delivered: %s", self.output.name, error)

    def finish(self, timeout_s: float | None) -> None:
        """Wait for what is queued to go out."""
        self._queue.put(None)
        self._thread.join(timeout_s)

    def close(self) -> None:
        """Drop what is still queued, and close the output."""
        with suppress(queue.Empty):
            while self._queue.get_nowait():
                self._deliveries[self.output.name, "dropped"] += 1
        self._queue.put(None)
        self.output.close()
