"""Running a program of the user's for each accepted command. What was said reaches it only as data."""

import contextlib
import os
import shutil
import signal
import subprocess

from earwitness.service.config import ProgramSettings
from earwitness.service.outputs.courier import Message, Output, OutputError

_STDERR = 2
_NOT_INHERITED = ("EARWITNESS_MQTT_", "NOTIFY_SOCKET", "WATCHDOG_")


class Runner:
    """A program that is run again and again, without a shell, our secrets or a way to outstay its time."""

    def __init__(self, key: str, command: tuple[str, ...]) -> None:
        if shutil.which(command[0]) is None:
            raise OutputError(
                f"{key}: {command[0]!r} is not an executable; give its full path, "
                "and each argument as an item of its own"
            )
        self._command = command
        self._running: subprocess.Popen[bytes] | None = None

    def run(self, content: bytes, timeout_s: float, log: int = _STDERR, **variables: str) -> None:
        """Give it `content` on standard input. What it prints goes to the log, not among the commands."""
        name = self._command[0]
        environment = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
        try:
            with subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment | variables,
                start_new_session=True,
            ) as self._running:
                try:
                    self._running.communicate(content, timeout_s)
                except subprocess.TimeoutExpired:
                    self.close()
                    raise OutputError(f"{name} ran over {timeout_s:g} s, and was ended") from None
        except OSError as error:
            raise OutputError(f"{name}: {error.strerror}") from error
        if self._running.returncode:
            raise OutputError(f"{name} ended with status {self._running.returncode}")

    def close(self) -> None:
        """End it, with its children."""
        if (running := self._running) and running.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(running.pid, signal.SIGKILL)


class Program(Output):
    """Gives the JSON line on standard input, and the text in EARWITNESS_TRANSCRIPT and EARWITNESS_INTENT."""

    name = "program"

    def __init__(self, settings: ProgramSettings) -> None:
        self._runner, self._timeout_s = Runner("program.command", settings.command), settings.timeout_s

    def send(self, message: Message) -> None:
        fields = message.fields()
        text = {"EARWITNESS_TRANSCRIPT": fields["transcript"], "EARWITNESS_INTENT": fields["intent"] or ""}
        message.require_fresh()
        self._runner.run(message.json() + b"\n", self._timeout_s, **text)

    def close(self) -> None:
        self._runner.close()
