"""`earwitness listen` at work: a source, the loop and the publisher, kept alive and accounted for."""

import logging
import math
import time
from contextlib import ExitStack, closing, nullcontext

from earwitness.audio.samples import RATE
from earwitness.guard import Guard
from earwitness.service import systemd
from earwitness.service.challenge.prompter import Prompter
from earwitness.service.config import Config
from earwitness.service.listen.dialogue import Dialogue
from earwitness.service.listen.loop import Loop
from earwitness.service.listen.loudspeaker import Loudspeaker
from earwitness.service.listen.sources import Block, Source
from earwitness.service.outcome import Outcome
from earwitness.service.outputs.courier import OutputError
from earwitness.service.publisher import Publisher
from earwitness.service.stopping import Stopping

_DIN_LOGGED_EVERY_S = 600  # a television pauses and goes on all evening

log = logging.getLogger(__name__)


class Daemon:
    """Runs in the main thread. A fault in hearing or judging ends it with that exception."""

    def __init__(self, guard: Guard, config: Config) -> None:
        self.loop = Loop(guard, config.utterances, config.guard.strict_s)
        self._prompter = Prompter(config.prompt)
        self.dialogue = Dialogue(self.loop, self._prompter.ask)
        self._publisher = Publisher(config)
        self._loudspeaker = Loudspeaker(config)
        self._din_logged_at = -math.inf
        self._stopping = Stopping()
        self._trouble: str | None = None
        self._captured_at: float | None = None  # of the latest block
        self._can_ask = False

    def report_microphone(self, trouble: str | None) -> None:
        """Log each new trouble once. None says that audio is arriving."""
        if trouble and trouble != self._trouble:
            log.warning("%s; trying again until it is back", trouble)
        self._trouble = trouble
        systemd.notify(f"STATUS={trouble or 'listening'}")

    def run(self, source: Source) -> None:
        """Listen until the source ends or a signal comes."""
        with self._stopping, self._publisher.running(self.loop.session), ExitStack() as stack:
            stack.callback(self._wind_down)
            stack.enter_context(self._loudspeaker.followed())
            if systemd.supervised():
                self.loop.session.warm_up()
            self._listen(stack.enter_context(closing(source)))
            self._publish(self.dialogue.close(self._can_ask), self._captured_at)
            with self._stopping.waiting():
                self._publisher.finish()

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
        tally, self._captured_at = self._publisher.tally, block.captured_at
        tally.gaps += block.after_gap and tally.hearing
        tally.hearing = self._trouble is None
        if not tally.hearing:
            self._publish(self.dialogue.break_off(), block.captured_at)
            return
        if block.after_gap:
            self._publish(self.dialogue.gap(), block.captured_at)
        lag_s = None if block.captured_at is None else time.monotonic() - block.captured_at
        began_at = (block.captured_at or time.monotonic()) - len(block.samples) / RATE
        talking = self._prompting(began_at) | self._loudspeaker.talked_since(began_at)
        self._can_ask = block.captured_at is not None and not block.coarse and self._prompter.able
        outcomes = self.dialogue.feed(block.samples, lag_s, loudspeaker=talking, can_ask=self._can_ask)
        tally.audio_s = self.loop.seconds
        self._note_din()
        self._publish(outcomes, block.captured_at)

    def _prompting(self, since: float) -> bool:
        try:
            return self._prompter.talked_since(since)
        except OutputError as error:
            log.warning("the challenge was not spoken: %s", error)
            self._publish(self.dialogue.unspoken(self._prompter.able), self._captured_at or time.monotonic())
            return True

    def _note_din(self) -> None:
        din_db, now_s = self.loop.din_db, self.loop.seconds
        self._publisher.tally.drowned = din_db is not None
        if din_db is not None and now_s > self._din_logged_at + _DIN_LOGGED_EVERY_S:
            self._din_logged_at = now_s
            log.warning(
                "%.1f s: drowned: a background at %.0f dBFS doesn't pause, and a command must be louder",
                now_s,
                din_db,
            )

    def _publish(self, outcomes: list[Outcome], heard_at: float | None) -> None:
        for outcome in outcomes:
            # Only a recording waits for room in a queue.
            with self._stopping.waiting() if heard_at is None else nullcontext():
                self._publisher.publish(outcome, heard_at)

    def _wind_down(self) -> None:
        systemd.notify("STOPPING=1")
        self._prompter.close()
        self._publish(self.dialogue.break_off(), time.monotonic())
