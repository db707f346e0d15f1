import gzip

import numpy as np
import pytest

from earwitness.bundle import SHIPPED
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness.recognisers.mozilla.model_file import ModelFileError
from earwitness_training.recognisers.mozilla.export import export_weights


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        (
            b"mmap lm http://kheafield.com/code format version 5\n\0",
            ".tflite",
            "a scorer .* give the .tflite",
        ),
        (b"anything", ".scorer", "a scorer .* give the .tflite"),
        (bytes(100_000) + b"memmapped_package://." + bytes(8), ".tflite", "a .pbmm .* give the .tflite"),
        (b"anything", ".pbmm", "a .pbmm .* give the .tflite"),
        (b"anything", ".pb", "a frozen TensorFlow graph; give the .tflite"),
        (b"version https://git-lfs.github.com/spec/v1\n", ".tflite", "git lfs pull"),
        (gzip.compress(b"checkpoint"), ".tar.gz", "an archive; unpack it"),
        (b"<html>Not Found</html>", ".tflite", "not a TFLite model; give"),
        (b"", ".tflite", "an empty file; give"),
        (next(SHIPPED.glob("paper-*.tflite")).read_bytes(), ".tflite", "not a DeepSpeech one.*; give"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_file_is_told_for_what_it_is(content, suffix, message, save):
    path = save(content, suffix)
    with pytest.raises(ModelFileError, match=f"^{path}: .*{message}"):
        MozillaRecogniser(path)


@pytest.mark.parametrize("pattern", ["recogniser-*.tflite", "manifest.json"])
def test_a_part_of_a_bundle_points_to_its_folder(pattern, cli, genuine):
    done = cli("check", "--model", next(SHIPPED.glob(pattern)), genuine.path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith(f"give its folder, {SHIPPED}\n")


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.9, 0.999])
def test_a_download_cut_short_is_refused(share, converted, save):
    content = converted.read_bytes()
    with pytest.raises(ModelFileError, match="cut short"):
        MozillaRecogniser(save(content[: int(share * len(content))]))


@pytest.mark.parametrize(
    ("tensor", "field", "value", "message"),
    [
        ("metadata_alphabet", "name", "other", "before release 0.6"),
        ("logits", "shape", [16, 30], "alphabet of 28 symbols doesn't fit"),
        ("input_node", "shape", [2, 16, 19, 26], "its input_node has the shape"),
        ("input_node", "type", 9, "not all float32"),
        ("previous_state_h", "shape", [1, 25], "states differ in size"),
    ],
)
def test_a_model_at_odds_with_itself_is_refused(tensor, field, value, message, edited):
    with pytest.raises(ModelFileError, match=message):
        MozillaRecogniser(edited(lambda model, tensors: setattr(tensors[tensor], field, value)))


def test_a_file_from_before_beam_widths_were_stored_loads(edited):
    path = edited(lambda model, tensors: setattr(tensors["metadata_beam_width"], "name", "other"))
    assert MozillaRecogniser(path).layout.beam_width == 500


def test_weights_that_give_no_probabilities_give_no_transcript(narrow, save):
    weights = narrow()
    weights.layers[-1].bias[:] = np.nan
    with pytest.raises(ModelFileError, match="not probabilities"):
        MozillaRecogniser(save(export_weights(weights))).transcribe(np.ones(1000))


def test_a_missing_file_and_a_missing_temporary_folder_are_told_apart(converted, tmp_path, monkeypatch):
    with pytest.raises(ModelFileError, match=r"gone\.tflite: No such file"):
        MozillaRecogniser(tmp_path / "gone.tflite")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(ModelFileError, match="set TMPDIR"):
        MozillaRecogniser(converted)
