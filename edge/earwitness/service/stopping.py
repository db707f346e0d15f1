"""Ending the daemon: on a signal, or because one of its threads has died."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Stopped(BaseException):
    """Raised out of a wait when it is time to stop."""


class Stopping:
    """While entered, in the main thread, turns both into `Stopped`, but never in the middle of a judgement.

    A dead thread's exception is raised again on leaving.
    """

    def __init__(self) -> None:
        self.asked = False
        self._interruptible = False
        self._failure: BaseException | None = None

    def __enter__(self) -> "Stopping":
        self._handlers = {number: signal.signal(number, self._on_signal) for number in _SIGNALS}
        self._hook, threading.excepthook = threading.excepthook, self._on_dead_thread
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> bool:
        threading.excepthook = self._hook
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self._failure:
            raise self._failure
        return isinstance(error, Stopped)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Mark a wait that may be broken off."""
        self._interruptible = True
        try:
            if self.asked:
                raise Stopped
            yield
        finally:
            self._interruptible = False

    def _on_signal(self, *_: object) -> None:
        self.asked = True
        if self._interruptible:
            self._interruptible = False
            raise Stopped

    def _on_dead_thread(self, death: threading.ExceptHookArgs) -> None:
        self._failure = self._failure or death.exc_value
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
