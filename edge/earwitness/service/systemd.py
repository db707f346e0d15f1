"""Telling systemd that the service is ready, alive or stopping. Outside systemd this does nothing."""

import contextlib
import os
import socket
import time


def supervised() -> bool:
    """Whether systemd waits to be told that the service is ready."""
    return bool(os.environ.get("NOTIFY_SOCKET"))


def notify(*states: str) -> None:
    """Send states such as "READY=1"."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        # If systemd doesn't get the message, its own timeouts deal with that.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
            abstract = address.startswith("@")
            message = "\n".join(states).encode(errors="replace")
            channel.sendto(message, socket.MSG_DONTWAIT, "\0" + address[1:] if abstract else address)


class Watchdog:
    """Call `pat` from the loop that does the work, so that systemd restarts the service if it hangs."""

    def __init__(self) -> None:
        self._every_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 / 4
        self._due = 0.0

    def pat(self) -> None:
        """Report life, no more often than is needed."""
        if self._every_s and (now := time.monotonic()) >= self._due:
            self._due = now + self._every_s
            notify("WATCHDOG=1")
