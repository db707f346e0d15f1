"""Earwitness: does this audio really say this claim?"""

import importlib
from typing import TYPE_CHECKING

from earwitness.errors import AudioError, BundleError, EarwitnessError
from earwitness.verdict import Verdict

if TYPE_CHECKING:
    from earwitness.guard import Guard

__all__ = ["AudioError", "BundleError", "EarwitnessError", "Guard", "Verdict"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `earwitness --help` and the training code don't wait for LiteRT.
    if name == "Guard":
        return importlib.import_module("earwitness.guard").Guard
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
