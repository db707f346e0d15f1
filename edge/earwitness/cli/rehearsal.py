"""Keeping a rehearsal bundle out of service."""

import argparse

from earwitness.bundle import Bundle
from earwitness.errors import BundleError


def add_rehearsal_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-rehearsal", action="store_true", help="run a bundle that guards nothing")


def refuse_rehearsal(bundle: Bundle, args: argparse.Namespace) -> None:
    """Raise unless the bundle is a real one, or a rehearsal was asked for."""
    if bundle.manifest.rehearsal and not args.allow_rehearsal:
        raise BundleError(
            f"{bundle.folder}: a rehearsal bundle, trained too briefly to guard anything; "
            "use another, or add --allow-rehearsal to try it"
        )
