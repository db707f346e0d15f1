"""The one way out for outcomes: to the log, the counts and the outputs that a configuration asks for."""

import importlib.util
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path

from earwitness.service.config import Config
from earwitness.service.outcome import Outcome
from earwitness.service.outputs.audit import AttackAudio, AuditLog
from earwitness.service.outputs.courier import Courier, Message, Output, OutputError
from earwitness.service.outputs.program import Program
from earwitness.service.outputs.stdout import Stdout
from earwitness.service.session import Session
from earwitness.service.tally import Tally

_LAST_DELIVERIES_S = 1.0
_ADVICE = {
    "too-long": "it ran past utterances.max_utterance_s",
    "gap": "some of its audio was lost",
    "overloaded": "this board is not keeping up; run `earwitness doctor`",
    "unreadable-claim": "only English words that fit in the audio can be judged",
    "needs-confirmation": "it is risky, and nobody can be asked a challenge here",
}
_CHALLENGES = {
    "asked": "asking a challenge",
    "throttled": "no challenge was asked",
    "confirmed": "the challenge was answered",
    "wrong": "the answer was wrong",
    "absent": "no answer came",
    "interrupted": "audio was lost during the challenge",
    "unspoken": "the challenge could not be spoken",
}

log = logging.getLogger(__name__)


def _require_extra(section: str, module: str, package: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise OutputError(f"[{section}] needs the `{section}` extra; run `pip install {package}`")


def outputs_for(config: Config, commands: bool = True) -> list[Output]:
    """Check the settings of each output, and start none. Their libraries are imported only if needed."""
    outputs: list[Output] = [Stdout(alone=not (config.mqtt or config.program))] if commands else []
    if config.mqtt:
        _require_extra("mqtt", "paho", "paho-mqtt")
        from earwitness.service.outputs.mqtt import Mqtt

        outputs.append(Mqtt(config.mqtt, commands))
    if config.program and commands:
        outputs.append(Program(config.program))
    if config.metrics:
        _require_extra("metrics", "prometheus_client", "prometheus-client")
    audit, state = config.audit, os.environ.get("STATE_DIRECTORY")
    if path := audit.path or (Path(state.split(":")[0], "audit.jsonl") if state else None):
        outputs.append(AuditLog(path, round(audit.max_mb * 1e6), audit.overheard))
    if audit.attack_audio:
        outputs.append(AttackAudio(audit.attack_audio))
    return outputs


class Publisher:
    """`serve` turns `commands` off: its client acts on each, and an output would obey it a second time."""

    def __init__(self, config: Config, commands: bool = True) -> None:
        self.tally = Tally()
        self._config = config
        self._outputs = outputs_for(config, commands)
        if config.mqtt and config.mqtt.discovery:
            from earwitness.service.outputs.home_assistant import HomeAssistantDevice

            command = "listen" if commands else "serve"
            self._outputs.append(HomeAssistantDevice(config.mqtt, command, self.tally))
        self._couriers: list[Courier] = []

    @contextmanager
    def running(self, session: Session) -> Iterator[None]:
        """Deliver, and serve the metrics, for the length of the block."""
        with ExitStack() as stack:
            if self._config.metrics:
                from earwitness.service.outputs.metrics import serving_metrics

                stack.enter_context(serving_metrics(self.tally, session, self._config.metrics.port))
            stack.callback(lambda: log.info("stopped after %s", self.tally) if self.tally.audio_s else None)
            for output in self._outputs:
                self._couriers.append(stack.enter_context(closing(Courier(output, self.tally.deliveries))))
            stack.callback(self.finish, _LAST_DELIVERIES_S)
            yield

    def publish(self, outcome: Outcome, heard_at: float | None) -> None:
        """`heard_at` is by time.monotonic. A recording has none, and waits for room in the queues."""
        self.tally.utterances[outcome.reason] += 1
        self._log(outcome)
        message = Message(outcome, datetime.now(timezone.utc), heard_at)
        for courier in self._couriers:
            courier.post(message)

    def finish(self, timeout_s: float | None = None) -> None:
        """Wait for what is queued to go out. Nothing is delivered afterwards."""
        started = time.monotonic()
        for courier in self._couriers:
            courier.finish(timeout_s and max(0.0, started + timeout_s - time.monotonic()))

    def _log(self, outcome: Outcome) -> None:
        where, verdict = outcome.client or f"{outcome.start_s:.1f} to {outcome.end_s:.1f} s", outcome.verdict
        words = f': "{verdict.transcript[:200]}", score {verdict.score:.3f}' if verdict else ""
        if outcome.reason == "adversarial":
            log.warning("%s: blocked as adversarial%s", where, words)
            return
        # What people say in their homes stays out of the log unless its owner asks for it.
        if not (self._config.audit.overheard or log.isEnabledFor(logging.DEBUG)):
            words = ""
        if challenge := outcome.challenge:
            state = _CHALLENGES[challenge.result]
            if challenge.wait_s:
                state += (
                    f"; {challenge.failures} failed in a row, so none is asked for {challenge.wait_s:.0f} s"
                )
            level = logging.WARNING if challenge.wait_s else logging.INFO
            log.log(level, "%s: %s: %s%s", where, outcome.reason, state, words)
        elif outcome.reason in _ADVICE:
            log.warning("%s: refused as %s: %s%s", where, outcome.reason, _ADVICE[outcome.reason], words)
        else:
            log.info("%s: %s%s", where, outcome.reason, words)
