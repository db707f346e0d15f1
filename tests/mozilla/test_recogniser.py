import subprocess
import sys

import numpy as np
import pytest
import soxr
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import builders
from earwitness import Guard
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness.recognisers.mozilla.alphabet import spell
from earwitness.recognisers.mozilla.beam import Beam
from earwitness.recognisers.mozilla.features import FrontEnd
from earwitness_training.evaluation.mozilla import timing
from earwitness_training.recognisers.mozilla.export import export_weights


def as_their_client(path, samples, hop):
    """Probabilities from the file alone: its own feature ops frame by frame, then its network."""
    interpreter = Interpreter(
        str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    interpreter.allocate_tensors()
    ends = {end["name"]: end for end in interpreter.get_input_details() + interpreter.get_output_details()}

    def run(wanted, **inputs):
        for name, values in inputs.items():
            interpreter.set_tensor(ends[name]["index"], np.float32(values).reshape(ends[name]["shape"]))
        interpreter.invoke()
        return [interpreter.get_tensor(ends[name]["index"]) for name in wanted]

    (frame,), (_, per_call, window, _) = ends["input_samples"]["shape"], ends["input_node"]["shape"]
    padded, starts = np.pad(samples / 32768, (0, frame)), range(0, len(samples) - frame + hop + 1, hop)
    rows = np.concatenate([run(["mfccs"], input_samples=padded[at : at + frame])[0] for at in starts])
    rows = np.pad(rows, [(window // 2, window + per_call), (0, 0)])
    c = h = np.zeros(ends["previous_state_c"]["shape"])
    calls = []
    for at in range(0, len(starts), per_call):
        windows = [rows[step : step + window] for step in range(at, at + per_call)]
        wanted = ["logits", "new_state_c", "new_state_h"]
        probabilities, c, h = run(wanted, input_node=windows, previous_state_c=c, previous_state_h=h)
        calls.append(probabilities)
    return np.concatenate(calls)[: len(starts)]


def test_everything_is_read_from_a_file_of_the_releases_converter(converted, genuine):
    recogniser, samples = MozillaRecogniser(converted), genuine.samples[:16000] * 32768
    front = FrontEnd(frame_samples=400, hop_samples=160, high_hz=4000, coefficients=13, context_frames=4)
    assert recogniser.layout.front_end == front
    assert b"".join(recogniser.layout.alphabet) == b" abcdefghijklmnopqrstuvwxyz'"
    expected = as_their_client(converted, samples, 160)
    for load in timing.SETTINGS.values():
        np.testing.assert_allclose(load(converted)(samples), expected, atol=2e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"steps_per_call": 1, "front_end": FrontEnd(context_frames=0, hop_samples=512)},
        {"steps_per_call": 5, "alphabet": tuple(letter.encode() for letter in "дa ß語")},
        {"front_end": FrontEnd(rate=8000, frame_samples=256, hop_samples=160, high_hz=4000)},
    ],
)
def test_any_blocks_give_the_files_own_transcript(changes, narrow, save, genuine):
    weights, samples = narrow(**changes), genuine.samples * 32768
    path, front = save(export_weights(weights)), weights.layout.front_end
    probabilities = as_their_client(path, soxr.resample(samples, 16000, front.rate), front.hop_samples)
    expected = spell(weights.layout.alphabet, Beam.empty(500).advanced(probabilities).best())
    recogniser = MozillaRecogniser(path)
    assert len(expected) > 3
    assert recogniser.transcribe(samples) == expected

    stream, other = recogniser.start(), recogniser.start()
    for block in np.split(samples, [0, 1, 511, 512, 7000, 7001, 15000]):
        stream.feed(block)
        other.feed(-block[::-1])
        stream.transcript()
    assert stream.transcript() == expected


def test_labels_may_be_single_bytes_of_a_character():
    assert (
        spell(tuple(bytes([byte]) for byte in range(1, 256)), [b - 1 for b in " 開  門".encode()]) == "開 門"
    )


def test_weights_labelled_uint8_are_read_as_signed(edited, genuine):
    def relabel(model, tensors):
        for tensor in tensors.values():
            tensor.type = 3 if tensor.type == 9 else tensor.type

    samples = genuine.samples * 32768
    old, new = MozillaRecogniser(edited(relabel)), MozillaRecogniser(edited(lambda *_: None))
    assert old.transcribe(samples) == new.transcribe(samples) != ""


def test_the_file_may_be_overwritten_once_loaded(narrow, save, genuine):
    path, samples = save(export_weights(narrow())), genuine.samples * 32768
    recogniser = MozillaRecogniser(path)
    before = recogniser.transcribe(samples)
    path.write_bytes(b"")
    assert recogniser.transcribe(samples) == before


@pytest.mark.parametrize(
    ("heard", "reason"),
    [
        ("unlock the front door", "accepted"),
        ("unlock the back door", "unsupported"),
        ("открой дверь", "unreadable-claim"),
    ],
)
def test_the_shipped_bundle_judges_the_files_transcript(heard, reason, narrow, save, genuine):
    weights = narrow(alphabet=(heard.encode(),))  # one symbol, which the output layer always chooses
    weights.layers[-1].kernel[:], weights.layers[-1].bias[:] = 0, [30, 0]
    verdict = Guard(model=save(export_weights(weights)), seed=0).check(genuine.path)
    assert (verdict.transcript, verdict.reason) == (heard, reason)


def test_the_full_size_runs_quietly_in_under_150_mb(tmp_path):
    timing.write_full_size(path := tmp_path / "full.tflite")
    assert path.stat().st_size == pytest.approx(47.3e6, rel=0.002)
    program = (
        "import sys, numpy; from earwitness.recognisers.mozilla import MozillaRecogniser;"
        "MozillaRecogniser(sys.argv[1]).transcribe(numpy.ones(16000));"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True)
    assert int(done.stdout) * 1024 < 150e6
    assert done.stderr == ""


def test_the_command_line_takes_a_model_file(converted, genuine):
    done = builders.run_earwitness("check", "--json", "--model", converted, genuine.path)
    assert (done.returncode, done.stderr) == (1, "")
    assert MozillaRecogniser(converted).transcribe(genuine.samples * 32768) in done.stdout
