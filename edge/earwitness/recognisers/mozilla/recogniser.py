"""Streaming transcription with a Mozilla DeepSpeech or Coqui STT file."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.errors import BundleError
from earwitness.recognisers.mozilla.alphabet import spell
from earwitness.recognisers.mozilla.beam import Beam
from earwitness.recognisers.mozilla.model_file import (
    INPUTS,
    OUTPUTS,
    Layout,
    ModelFileError,
    damage_reported,
    read_model,
)
from earwitness.runtime.litert import Network

State = tuple[Floats, Floats]  # the LSTM's c and h

# XNNPACK is over twice as fast on the released 47 MB. A small file is quick anyway, and the built-in kernels
# round as Mozilla's client does. Packing the weights of a larger file would take more than 150 MB.
_XNNPACK_FILE_BYTES = range(16_000_000, 60_000_000)
_NO_SAMPLES: Floats = np.zeros(0, np.float32)


def _load(path: Path, xnnpack: bool | None) -> tuple[Layout, Network]:
    """Load a copy of the network without its feature ops and metadata.

    Only LiteRT's CompiledModel lets the unrolled steps share their packed weights, and it can't run a graph
    with a string output or an open shape, as these files have.
    """
    graph, layout = read_model(path)
    if xnnpack is None:
        xnnpack = path.stat().st_size in _XNNPACK_FILE_BYTES
    with tempfile.NamedTemporaryFile(suffix=".tflite") as copy:
        with damage_reported(path):
            graph.write_part(
                copy, *({name: graph.names[name] for name in ends} for ends in (INPUTS, OUTPUTS))
            )
        del graph  # unmaps the original, which would add its size to the peak
        try:
            return layout, Network(Path(copy.name), xnnpack=xnnpack)
        except BundleError as error:
            raise ModelFileError(str(error).replace(copy.name, str(path))) from error


class MozillaRecogniser:
    """A model file, loaded. One recogniser serves any number of utterances and threads.

    `xnnpack` chooses between XNNPACK and LiteRT's built-in kernels. By default the file's size does.
    """

    def __init__(self, path: Path, *, xnnpack: bool | None = None) -> None:
        self.path = path = Path(path)
        try:
            self.layout, self._network = _load(path, xnnpack)
        except OSError as error:
            raise ModelFileError(
                f"{path}: its temporary copy can't be written: {error.strerror}; set TMPDIR to another folder"
            ) from error
        self.initial_state: State = (
            np.zeros(self._network.input_shapes["previous_state_c"], np.float32),
        ) * 2

    def start(self) -> "MozillaStream":
        """Begin an utterance. Streams are independent of each other."""
        return MozillaStream(self)

    def transcribe(self, samples: Floats) -> str:
        """The transcript of a whole 16 kHz clip in 16-bit units."""
        stream = self.start()
        stream.feed(samples)
        return stream.transcript()

    def run(self, windows: Floats, state: State) -> tuple[Floats, State]:
        """Probabilities [steps, classes] for [steps, window_features], and the state after the last call.

        That state is only of use if the steps fill whole calls.
        """
        steps, features = windows.shape
        per_call, classes = self.layout.steps_per_call, len(self.layout.alphabet) + 1
        calls = np.zeros((steps + -steps % per_call, features), np.float32)
        calls[:steps] = windows
        probabilities = np.empty((len(calls), classes), np.float32)
        for at in range(0, steps, per_call):
            try:
                outputs = self._network(
                    input_node=calls[at : at + per_call], previous_state_c=state[0], previous_state_h=state[1]
                )
            except RuntimeError as error:
                raise ModelFileError(f"{self.path}: LiteRT can't run it; download it again") from error
            probabilities[at : at + per_call] = outputs["logits"].reshape(per_call, classes)
            state = outputs["new_state_c"], outputs["new_state_h"]
        if not (np.abs(probabilities.sum(axis=1) - 1) < 0.01).all():
            raise ModelFileError(f"{self.path}: its outputs are not probabilities; download it again")
        return probabilities[:steps], state


@dataclass(frozen=True)
class _Progress:
    """How far an utterance has got. It is never changed, so finishing can branch off from it."""

    samples: Floats  # at the model's rate, from the start of the next frame
    rows: Floats  # the cepstra that steps still to come will see
    state: State
    beam: Beam


class MozillaStream:
    """One utterance, fed in blocks of any size. The transcript doesn't depend on the blocks."""

    def __init__(self, recogniser: MozillaRecogniser) -> None:
        self._recogniser = recogniser
        self._layout = layout = recogniser.layout
        self._front = front = layout.front_end
        self._progress = _Progress(
            _NO_SAMPLES, front.margin(np), recogniser.initial_state, Beam.empty(layout.beam_width)
        )
        self._resampler = None if front.rate == RATE else soxr.ResampleStream(RATE, front.rate, 1)
        self._before_resampling = [_NO_SAMPLES]
        self._resampled = 0

    def _advance(self, progress: _Progress, samples: Floats) -> _Progress:
        """Run every call of the network that these further samples complete."""
        front, per_call = self._front, self._layout.steps_per_call
        samples, rows = np.concatenate([progress.samples, samples]), progress.rows
        state, beam = progress.state, progress.beam
        while len(samples) >= front.span(frames := per_call + 2 * front.context_frames - len(rows)):
            rows = np.concatenate([rows, front.mfcc(np, samples[: front.span(frames)])])
            probabilities, state = self._recogniser.run(front.windows(np, rows), state)
            beam = beam.advanced(probabilities)
            samples, rows = samples[frames * front.hop_samples :], rows[per_call:]
        return _Progress(samples, rows, state, beam)

    def feed(self, samples: Floats) -> None:
        """Take the next 16 kHz samples, in 16-bit units."""
        samples = np.array(samples, np.float32)
        if self._resampler is not None:
            self._before_resampling.append(samples)
            samples = self._resampler.resample_chunk(samples)
            self._resampled += len(samples)
        self._progress = self._advance(self._progress, samples)

    def transcript(self) -> str:
        """The transcript if the utterance ended here. Feeding can go on afterwards."""
        front, progress = self._front, self._progress
        if self._resampler is not None:  # flushing would end it, so its last samples are computed afresh
            whole = soxr.resample(np.concatenate(self._before_resampling), RATE, front.rate)
            progress = self._advance(progress, whole[self._resampled :])
        rows = np.concatenate([progress.rows, front.final_mfcc(np, progress.samples), front.margin(np)])
        probabilities, _ = self._recogniser.run(front.windows(np, rows), progress.state)
        return spell(self._layout.alphabet, progress.beam.advanced(probabilities).best())
