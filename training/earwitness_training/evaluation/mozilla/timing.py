"""Mozilla's side of the side-by-side benchmark: its full-size network, and a pass at each LiteRT setting."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from earwitness.arrays import Floats
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness.recognisers.mozilla.model_file import INPUTS, OUTPUTS, read_model
from earwitness.runtime.litert import native_log_muted
from earwitness_training.recognisers.mozilla.export import export_weights
from earwitness_training.recognisers.mozilla.weights import random_weights

Pass = Callable[[Floats], Floats]  # a clip in 16-bit units to its probabilities [steps, classes]


def write_full_size(path: Path) -> None:
    """Write a file with the sizes, operators and quantisation of the released one, and random weights."""
    path.write_bytes(export_weights(random_weights()))


def _weight_cache_pass(path: Path) -> Pass:
    recogniser = MozillaRecogniser(path, xnnpack=True)
    front = recogniser.layout.front_end
    return lambda samples: recogniser.run(front.clip_windows(np, samples), recogniser.initial_state)[0]


def _interpreter_pass(resolver: OpResolverType, path: Path) -> Pass:
    graph, layout = read_model(path)
    windows_at, *old_state = (graph.names[name] for name in INPUTS)
    probabilities_at, *new_state = (graph.names[name] for name in OUTPUTS)
    window_shape, state_shape = graph.shape(windows_at), graph.shape(old_state[0])
    with native_log_muted():
        interpreter = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()

    def run(samples: Floats) -> Floats:
        windows = layout.front_end.clip_windows(np, samples).astype(np.float32)
        calls = np.pad(windows, [(0, -len(windows) % layout.steps_per_call), (0, 0)])
        state, probabilities = [np.zeros(state_shape, np.float32)] * 2, []
        for call in calls.reshape(-1, *window_shape):
            for at, values in zip((windows_at, *old_state), (call, *state), strict=True):
                interpreter.set_tensor(at, values)
            interpreter.invoke()
            probabilities.append(interpreter.get_tensor(probabilities_at))
            state = [interpreter.get_tensor(at) for at in new_state]
        return np.concatenate(probabilities)[: len(windows)]

    return run


# Each loads a file on one thread. A pass is the features and the network, without decoding.
SETTINGS: dict[str, Callable[[Path], Pass]] = {
    "XNNPACK with a weight cache": _weight_cache_pass,
    "XNNPACK": partial(_interpreter_pass, OpResolverType.AUTO),
    "built-in kernels": partial(_interpreter_pass, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES),
}


def quickest_seconds(run: Callable[[Floats], object], samples: Floats, repeats: int = 3) -> float:
    """The least CPU time that `run(samples)` takes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        run(samples)
        times.append(time.process_time() - start)
    return min(times)


def time_passes(path: Path, samples: Floats, repeats: int = 3) -> dict[str, float]:
    """For each setting, the CPU seconds of its quickest pass over a clip in 16-bit units."""
    return {name: quickest_seconds(load(path), samples, repeats) for name, load in SETTINGS.items()}
