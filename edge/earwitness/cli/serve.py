"""Serve speech-to-text over the Wyoming protocol, as Home Assistant uses it.

Our own Whisper transcribes, or with --upstream another recogniser, and the guard is its witness. Either way
a transcript is released only if it is accepted, and is empty otherwise.
"""

import argparse
import asyncio
import contextlib
import logging
import math
import signal

from earwitness.cli.daemon_options import add_service_options, in_service
from earwitness.errors import EarwitnessError
from earwitness.service import systemd
from earwitness.service.publisher import Publisher
from earwitness.service.session import Session
from earwitness.service.stopping import Stopping
from earwitness.service.wyoming.discovery import announced
from earwitness.service.wyoming.request import Witness
from earwitness.service.wyoming.server import Service
from earwitness.service.wyoming.wire import Address

_PAT_S = 5.0

log = logging.getLogger(__name__)


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number of seconds above 0, not {text!r}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--uri",
        default="tcp://127.0.0.1:10300",
        help="where to listen: tcp://HOST:PORT or unix://PATH (default: %(default)s)",
    )
    parser.add_argument("--upstream", metavar="URI", help="the Wyoming recogniser to guard, such as Whisper")
    parser.add_argument(
        "--upstream-timeout",
        type=_seconds,
        default=20.0,
        metavar="SECONDS",
        help="how long it may take after the audio ends (default: %(default)g)",
    )
    parser.add_argument("--zeroconf", action="store_true", help="let Home Assistant discover the service")
    add_service_options(parser)


def run(args: argparse.Namespace) -> int:
    address = Address.parse(args.uri)
    upstream = None if args.upstream is None else Address.parse(args.upstream)
    if upstream and upstream.may_reach(address):
        raise EarwitnessError(f"--upstream {upstream} is this service itself; give --uri another port")
    with in_service(args, dictation=upstream is None) as (config, guard), Stopping() as stopping:
        if upstream and guard.claimant.kind == "external":
            other = "our Whisper" if guard.transcriber == "whisper" else "a Mozilla model"
            raise EarwitnessError(f"--upstream and {other} would both make the claim; choose one")
        if config.program:
            log.warning("[program] is not run: `serve` gives commands to its client alone")
        session, publisher = Session(guard, config.guard.strict_s), Publisher(config, commands=False)
        session.warm_up(external=upstream is not None)
        witness = Witness(session, publisher, upstream, args.upstream_timeout)
        with publisher.running(session), contextlib.closing(witness):
            asyncio.run(_serve(witness, address, args.zeroconf, stopping))
    return 0


async def _serve(witness: Witness, address: Address, zeroconf: bool, stopping: Stopping) -> None:
    stop, service = asyncio.Event(), Service(witness)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with (
        service.listening(address) as bound,
        announced(bound) if zeroconf else contextlib.nullcontext(),
    ):
        log.info("listening on %s%s", bound, f", guarding {witness.upstream}" if witness.upstream else "")
        if not bound.is_local:
            log.warning("Wyoming has no authentication: any machine that can reach this port can use it")
        witness.publisher.tally.hearing = True
        systemd.notify("READY=1")
        watchdog = systemd.Watchdog()
        while not (stop.is_set() or stopping.asked or service.broken):
            await witness.work(watchdog.pat)  # from the guard's thread, so that systemd notices if that hangs
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(stop.wait(), _PAT_S)
        systemd.notify("STOPPING=1")
    if service.broken:
        raise service.broken
