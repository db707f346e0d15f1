"""Accepted commands as JSON lines on standard output."""

import os

from earwitness.service.outputs.courier import Message, Output, OutputError

_STDOUT = 1


class Stdout(Output):
    """If it is `alone`, losing its reader ends the daemon, as with any program in a pipeline."""

    name = "stdout"

    def __init__(self, alone: bool) -> None:
        self._alone = alone
        self._torn = False

    def send(self, message: Message) -> None:
        message.require_fresh()
        # The mark keeps a line that a full disk cut short from turning into a command now.
        line = (b" (torn)\n" if self._torn else b"") + message.json() + b"\n"
        try:
            # Not through sys.stdout: a stuck write would hold its lock, and the process couldn't exit.
            while line:
                line = line[os.write(_STDOUT, line) :]
                self._torn = bool(line)
        except OSError as error:
            if self._alone and isinstance(error, ConnectionError):
                raise
            raise OutputError(error.strerror) from error
