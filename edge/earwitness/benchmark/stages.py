"""Where the time goes, found by sampling the stack, so that the pipeline carries no timers."""

import signal
import time
import traceback
from collections.abc import Callable
from types import FrameType

_INTERVAL_S = 0.0005

# A sample belongs to the first stage that has a module anywhere on the stack.
_STAGES = {
    "voice_activity": ("earwitness.audio.tape", "earwitness.audio.foreground"),
    "second_opinion": ("earwitness.recognisers.whisper",),
    "grammar": ("earwitness.grammar",),
    "extra_views": ("earwitness.detection.hearing",),
    "evidence_and_detector": ("earwitness.detection", "earwitness.claims"),
    "recogniser": ("earwitness.recognisers.deep_speech.network", "earwitness.recognisers.mozilla"),
    "filter_banks": ("earwitness.recognisers.deep_speech.transcriber",),
    "other": ("",),
}


def _stage_of(frame: FrameType | None) -> str:
    modules = [each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame)]
    return next(stage for stage, names in _STAGES.items() if any(m.startswith(names) for m in modules))


def shares(work: Callable[[], object]) -> dict[str, float]:
    """Each stage's share of the CPU time of `work`. Call it from the main thread."""
    spent = dict.fromkeys(_STAGES, 0.0)
    since, running = time.process_time(), True

    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal since
        elapsed = time.process_time() - since
        spent[_stage_of(frame)] += elapsed
        since = time.process_time()
        if running:  # armed anew each time, so that on a slow board samples can't pile up
            signal.setitimer(signal.ITIMER_REAL, _INTERVAL_S)

    previous = signal.signal(signal.SIGALRM, sample)
    try:
        signal.setitimer(signal.ITIMER_REAL, _INTERVAL_S)
        work()
    finally:
        running = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    total = sum(spent.values())
    return {stage: seconds / total for stage, seconds in spent.items()}
