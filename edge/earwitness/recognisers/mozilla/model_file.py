"""Reading a Mozilla DeepSpeech or Coqui STT file, and saying what any other file is."""

import math
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from earwitness.audio.resample import MAX_RATE, MIN_RATE
from earwitness.errors import BundleError
from earwitness.recognisers.mozilla.alphabet import Alphabet, unpack_alphabet
from earwitness.recognisers.mozilla.features import FrontEnd
from earwitness.recognisers.mozilla.graph import IDENTIFIER, Graph, Op, Type
from earwitness.runtime import MANIFEST

INPUTS = ("input_node", "previous_state_c", "previous_state_h")
OUTPUTS = ("logits", "new_state_c", "new_state_h")  # "logits" holds probabilities, despite its name
BEAM_WIDTH = 500  # for files from before 0.7, which don't state one

_METADATA = ("sample_rate", "feature_win_len", "feature_win_step", "alphabet")
_MAX_BEAM_WIDTH = 2048
_MAX_BANDS = 1024
_WANTED = "give a bundle folder, or a Mozilla DeepSpeech or Coqui STT .tflite file"
_GIVE_TFLITE = "give the .tflite file of the same release, such as deepspeech-0.9.3-models.tflite"
_SNIFFED_BYTES = 1 << 16
# The flatbuffer reader checks nothing, so damage shows as whatever it trips over first.
_PARSING_ERRORS = (
    struct.error,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


class ModelFileError(BundleError):
    """A file that is not a usable Mozilla DeepSpeech or Coqui STT model."""


@dataclass(frozen=True)
class Layout:
    """Everything about a model but its weights."""

    front_end: FrontEnd
    alphabet: Alphabet
    steps_per_call: int = 16
    beam_width: int = BEAM_WIDTH


def _what_else(path: Path, head: bytes, tail: bytes) -> str:
    """What a file that isn't a TFLite model is, and what to give instead."""
    if head.startswith(b"mmap lm http://kheafield.com") or path.suffix == ".scorer":
        return f"a scorer (a language model), which Earwitness doesn't use; {_GIVE_TFLITE}"
    if b"memmapped_package://" in tail or path.suffix == ".pbmm":
        return f"a .pbmm model, which is for TensorFlow's desktop runtime; {_GIVE_TFLITE}"
    if path.suffix == ".pb":
        return f"a frozen TensorFlow graph; {_GIVE_TFLITE}"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer rather than the model; run `git lfs pull`"
    if head.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        return f"an archive; unpack it, and {_WANTED}"
    if path.name == MANIFEST:
        return f"a bundle's manifest; give its folder, {path.parent}"
    return f"{'not a TFLite model' if head else 'an empty file'}; {_WANTED}"


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in parsing a model into one line about that file."""
    try:
        yield
    except _PARSING_ERRORS as error:
        raise ModelFileError(f"{path}: damaged or cut short ({error}); download it again") from error


def _open_graph(path: Path) -> Graph:
    try:
        with path.open("rb") as file:
            head = file.read(_SNIFFED_BYTES)
            if head[4:8] == IDENTIFIER:
                return Graph(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            file.seek(max(0, path.stat().st_size - _SNIFFED_BYTES))
            raise ModelFileError(f"{path}: {_what_else(path, head, file.read(_SNIFFED_BYTES))}")
    except OSError as error:
        raise ModelFileError(f"{path}: {error.strerror}") from error


def _require_tensors(path: Path, graph: Graph) -> None:
    if missing := [name for name in (*INPUTS, *OUTPUTS) if name not in graph.names]:
        if (path.parent / MANIFEST).is_file() and path.name.encode() in (path.parent / MANIFEST).read_bytes():
            raise ModelFileError(f"{path}: one TFLite model of a bundle; give its folder, {path.parent}")
        raise ModelFileError(
            f"{path}: a TFLite model, but not a DeepSpeech one, as it has no {missing[0]}; {_WANTED}"
        )
    if missing := [name for name in _METADATA if f"metadata_{name}" not in graph.names]:
        raise ModelFileError(
            f"{path}: a DeepSpeech model without metadata_{missing[0]}, as before release 0.6; "
            "give one from 0.6 or later"
        )


def _read_layout(graph: Graph) -> Layout:
    def metadata(name: str) -> int:
        return int(graph.numbers(graph.names[f"metadata_{name}"])[0])

    rate, mfcc = metadata("sample_rate"), graph.custom_options("Mfcc")
    steps, window_frames, coefficients = graph.shape(graph.names["input_node"])[-3:]
    front_end = FrontEnd(
        rate=rate,
        frame_samples=rate * metadata("feature_win_len") // 1000,
        hop_samples=rate * metadata("feature_win_step") // 1000,
        bands=int(mfcc.get("filterbank_channel_count", FrontEnd.bands)),
        low_hz=float(int(mfcc.get("lower_frequency_limit", FrontEnd.low_hz))),  # the op reads whole hertz
        high_hz=float(int(mfcc.get("upper_frequency_limit", rate / 2))),
        coefficients=coefficients,
        context_frames=window_frames // 2,
    )
    alphabet = unpack_alphabet(graph.string(graph.names["metadata_alphabet"]))
    beam_width = metadata("beam_width") if "metadata_beam_width" in graph.names else BEAM_WIDTH
    return Layout(front_end, alphabet, steps, min(beam_width, _MAX_BEAM_WIDTH))


def _flaw(graph: Graph, layout: Layout) -> str | None:
    """Why the model can't be run as its layout says, if so."""
    front, steps, classes = layout.front_end, layout.steps_per_call, len(layout.alphabet) + 1
    shapes = {name: graph.shape(graph.names[name]) for name in (*INPUTS, *OUTPUTS)}
    if any(graph.tensors[graph.names[name]].type != Type.FLOAT32 for name in shapes):
        return "its inputs and outputs are not all float32"
    if min(shapes["input_node"]) < 1 or math.prod(shapes["input_node"]) != steps * front.window_features:
        return f"its input_node has the shape {shapes['input_node']}, not (1, steps, odd, coefficients)"
    if shapes["logits"][-1:] != (classes,) or math.prod(shapes["logits"]) != steps * classes:
        return f"its alphabet of {classes - 1} symbols doesn't fit logits of the shape {shapes['logits']}"
    if len({math.prod(shapes[name]) for name in (*INPUTS[1:], *OUTPUTS[1:])}) != 1:
        return "its LSTM states differ in size"
    if not MIN_RATE <= front.rate <= MAX_RATE:
        return f"its sample rate is {front.rate} Hz, not {MIN_RATE} to {MAX_RATE}"
    if not 0 < front.hop_samples <= front.frame_samples <= front.rate:
        return f"its frames are {front.frame_samples} samples long and {front.hop_samples} apart"
    if not (0 <= front.low_hz < front.high_hz and front.coefficients <= front.bands <= _MAX_BANDS):
        return f"its {front.bands} mel bands can't give {front.coefficients} coefficients"
    if not graph.custom_options("AudioSpectrogram").get("magnitude_squared", True):
        return "its spectrogram is not of power"
    return f"its beam width is {layout.beam_width}" if layout.beam_width < 1 else None


def _retype_old_weights(graph: Graph) -> None:
    """Before TensorFlow 1.14, signed weights were labelled uint8, and every runtime reads them as signed."""
    for operator in graph.operators:
        if graph.kind(operator) == Op.FULLY_CONNECTED:
            activations, weights = (graph.tensors[at] for at in operator.inputs[:2])
            if (activations.type, weights.type) == (Type.FLOAT32, Type.UINT8):
                weights.type, weights.quantization.zeroPoint = Type.INT8, [0]


def read_model(path: Path) -> tuple[Graph, Layout]:
    """A file's graph, and the layout that it states."""
    with damage_reported(path):
        graph = _open_graph(path)
        _require_tensors(path, graph)
        layout = _read_layout(graph)
        if flaw := _flaw(graph, layout):
            raise ModelFileError(f"{path}: a DeepSpeech model that can't be run: {flaw}; export it again")
        _retype_old_weights(graph)
    return graph, layout
