"""One function over many items, on all cores."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from earwitness.errors import EarwitnessError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ITEMS_A_TASK = 4

_function: Callable[[Any], Any]  # set in each worker


def usable_cores() -> int:
    """How many workers to use. They are forked, to share the loaded model, which is safe on Linux only."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _call(item: object) -> Any:
    return _function(item)


def map_on_cores(
    function: Callable[[Item], Result], items: Sequence[Item], cores: int
) -> Generator[Result, None, None]:
    """Like `map`, in order. Close the generator to abandon the rest."""
    workers = min(cores, len(items) // _ITEMS_A_TASK)
    if workers < 2:
        yield from map(function, items)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (function,))
    try:
        yield from pool.map(_call, items, chunksize=_ITEMS_A_TASK)
    except BrokenProcessPool as error:
        raise EarwitnessError(
            "a worker was killed, perhaps for lack of memory; the rest was not done"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
