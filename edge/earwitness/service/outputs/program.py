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


class Program(Output):
    """Gives the JSON line on standard input, and the text in EARWITNESS_TRANSCRIPT and EARWITNESS_INTENT."""

    name = "program"

    def __init__(self, settings: ProgramSettings) -> None:
        if shutil.which(settings.command[0]) is None:
            raise OutputError(
                f"program.command: {settings.command[0]!r} is not an executable; give its full path, "
                "and each argument as an item of its own"
            )
        self._settings = settings
        self._running: subprocess.Popen[bytes] | None = None

    def send(self, message: Message) -> None:
        fields, name = message.fields(), self._settings.command[0]
        environment = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
        environment |= {
            "EARWITNESS_TRANSCRIPT": fields["transcript"],
            "EARWITNESS_INTENT": fields["intent"] or "",
        }
        message.require_fresh()
        try:
            # Its output goes to the log, where it can't be mistaken for a command.
            with subprocess.Popen(
                self._settings.command,
                stdin=subprocess.PIPE,
                stdout=_STDERR,
                env=environment,
                start_new_session=True,
            ) as self._running:
                try:
                    self._running.communicate(message.json() + b"\n", self._settings.timeout_s)
                except subprocess.TimeoutExpired:
                    self.close()
                    raise OutputError(
                        f"{name} ran over {self._settings.timeout_s:g} s, and was ended"
                    ) from None
        except OSError as error:
            raise OutputError(f"{name}: {error.strerror}") from error
        if self._running.returncode:
            raise OutputError(f"{name} ended with status {self._running.returncode}")

    def close(self) -> None:
        if (running := self._running) and running.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(running.pid, signal.SIGKILL)
