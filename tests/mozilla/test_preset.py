import numpy as np
import pytest
from keras import ops

from earwitness.ctc import ALPHABET, BLANK
from earwitness.recognisers.mozilla.graph import Op
from earwitness.recognisers.mozilla.model_file import ModelFileError, read_model
from earwitness_training import backend
from earwitness_training.attacks.mozilla import mozilla_victim
from earwitness_training.cli.main import main
from earwitness_training.evaluation.mozilla import timing
from earwitness_training.recognisers.deep_speech import checkpoint
from earwitness_training.recognisers.mozilla.export import export_weights
from earwitness_training.recognisers.mozilla.preset import export_model, import_model
from earwitness_training.recognisers.mozilla.weights import read_weights


@pytest.fixture
def speech(genuine):
    return genuine.samples[4000:10_000] * 32768


def file_probabilities(path, samples):
    return timing.SETTINGS["XNNPACK with a weight cache"](path)(samples)


def test_import_gives_the_files_probabilities_and_export_keeps_them(converted, save, speech):
    model, sizes = import_model(converted)
    assert (sizes["width"], sizes["relu_cap"]) == ([40, 40, 24, 24, 40], 3)
    expected = np.exp(model(model.windows(speech[None])))[0]
    np.testing.assert_allclose(file_probabilities(converted, speech), expected, atol=2e-3)
    for int8, error in ((False, 1e-5), (True, 2e-3)):
        np.testing.assert_allclose(
            file_probabilities(save(export_model(model, int8)), speech), expected, atol=error
        )


def test_int8_weights_come_back_within_half_a_level(narrow, save):
    weights = narrow()
    back = read_weights(save(export_weights(weights)))
    assert back.layout == weights.layout
    for old, new in zip(weights.layers, back.layers, strict=True):
        assert 0 < np.abs(new.kernel - old.kernel).max() <= np.abs(old.kernel).max() / 253
        np.testing.assert_array_equal(new.bias, old.bias)


def test_an_export_has_what_the_old_clients_need(narrow, save):
    graph, _ = read_model(save(export_weights(narrow())))
    metadata = [at for name, at in graph.names.items() if name.startswith("metadata_")]
    assert [graph.kind(graph.makers[at]) for at in metadata] == [Op.RESHAPE] * 6
    products = [operator for operator in graph.operators if graph.kind(operator) == Op.FULLY_CONNECTED]
    assert not any(product.builtinOptions.asymmetricQuantizeInputs for product in products)
    assert [len(graph.tensors[at].quantization.scale) for at in {p.inputs[1] for p in products}] == [1] * 6


def test_another_network_is_not_imported_as_if_it_were_mozillas(edited):
    def swap_activation(model, tensors):
        code = next(code for code in model.operatorCodes if code.builtinCode == Op.TANH)
        code.builtinCode = code.deprecatedBuiltinCode = Op.RSQRT

    with pytest.raises(ModelFileError, match=r"can be run but not imported.* RSQRT"):
        import_model(edited(swap_activation))


def test_a_victim_hears_a_padded_clip_as_its_file_does_in_our_alphabet(narrow, save, speech):
    path = save(export_weights(narrow(alphabet=(b"B", "é".encode(), b" ", b"a")), int8=False))
    victim, expected = mozilla_victim(path), file_probabilities(path, speech)

    def loss(samples):
        log_probs = victim.hear(samples)[0, : victim.steps(len(speech))]
        return ops.sum(log_probs[:, BLANK]), log_probs

    slope, log_probs = backend.gradient(loss, ops.convert_to_tensor(np.pad(speech, (0, 2000))[None]))
    columns = [*map(ALPHABET.index, "b' a"), BLANK]
    np.testing.assert_allclose(np.exp(log_probs)[:, columns], expected, atol=1e-3)
    assert np.isfinite(slope).all()
    assert np.asarray(slope).any()


def test_a_file_survives_a_trip_through_a_checkpoint(narrow, save, tmp_path):
    path = save(export_weights(narrow(alphabet=(b"\xe9", b"\x96", b" "), steps_per_call=3)))
    assert main(["mozilla-import", str(path), str(tmp_path / "model.npz")]) == 0
    assert main(["mozilla-export", str(tmp_path / "model.npz"), str(tmp_path / "again.tflite")]) == 0
    before, after = read_weights(path), read_weights(tmp_path / "again.tflite")
    assert after.layout == before.layout
    for old, new in zip(before.layers, after.layers, strict=True):
        np.testing.assert_allclose(new.kernel, old.kernel, rtol=1e-3)  # checkpoints are in half precision


def test_another_preset_is_not_exported(tmp_path, capsys):
    checkpoint.save(tmp_path / "edge.npz", checkpoint.build("edge", width=8, blocks=1))
    assert main(["mozilla-export", str(tmp_path / "edge.npz"), str(tmp_path / "edge.tflite")]) == 2
    assert "holds the edge preset" in capsys.readouterr().err
    assert not (tmp_path / "edge.tflite").exists()
