import dataclasses
import os
import subprocess
import sys

import jiwer
import keras
import numpy as np
import pytest

import builders
from earwitness import ctc
from earwitness.bundle import Bundle
from earwitness.errors import BundleError
from earwitness.features.filter_banks import WINDOW_FEATURES
from earwitness_training.data.batches import Batches
from earwitness_training.data.clips import Clip
from earwitness_training.evaluation.error_rates import error_rates
from earwitness_training.recognisers.deep_speech import augmentation, checkpoint, host, training
from earwitness_training.recognisers.deep_speech.optimiser import Optimiser, orthogonalised

TEXTS = ["ab", "bac", "cab", "ca"]
PLAN = training.Plan(steps=200, learning_rate=1e-2, batch_s=8, shapes=1, augment=False)


def tone_clips(folder):
    """A language in which each character is a tone."""
    pitches = {"a": 400, "b": 1000, "c": 2500}
    clips = []
    for text in TEXTS:
        samples = np.concatenate([builders.tone(0.09, pitches[character]) for character in text])
        path = builders.write_audio(
            folder / f"{text}.wav", samples + builders.noise(len(samples) / 16_000, -50)
        )
        clips.append(Clip(path, text, "", len(samples)))
    return clips


def small(preset, clips):
    keras.utils.set_random_seed(0)
    model = checkpoint.build(preset, **{"edge": {"width": 32, "blocks": 1}, "paper": {"width": 64}}[preset])
    training.fit_standardisation(model, clips)
    return model


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return tone_clips(tmp_path_factory.mktemp("tones"))


def test_the_paper_preset_overfits_resumes_exactly_and_runs_behind_the_guard(clips, tmp_path, monkeypatch):
    def keep_each(path, **arrays):
        save(tmp_path / f"{len(arrays['log'])}.npz", **arrays)

    whole, resumed, save = small("paper", clips), small("paper", clips), checkpoint.save_arrays
    monkeypatch.setattr(checkpoint, "save_arrays", keep_each)
    first = training.train(
        whole, clips, dataclasses.replace(PLAN, save_every_s=0), resume=tmp_path / "no.npz"
    )
    (tmp_path / "190.npz").unlink()
    second = training.train(
        resumed, clips, dataclasses.replace(PLAN, save_every_s=0), resume=tmp_path / "191.npz"
    )
    assert second.loss == first.loss
    assert not (tmp_path / "190.npz").exists()
    for ours, theirs in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)

    from earwitness_training.evaluation import subject

    monkeypatch.undo()
    checkpoint.save(tmp_path / "paper.npz", resumed)
    guard = subject.export(tmp_path / "paper.npz", tmp_path).guard
    assert [guard.check(clip.path).transcript for clip in clips] == TEXTS
    recogniser = host.HostRecogniser(resumed)
    windows = np.random.default_rng(0).standard_normal((9, WINDOW_FEATURES), np.float32)
    np.testing.assert_allclose(recogniser.log_probs(windows), resumed(windows[None])[0], atol=1e-4)


def run_script(script, folder, **environment):
    environment = os.environ | environment | {"PYTHONPATH": str(builders.ROOT / "tests")}
    done = subprocess.run(
        [sys.executable, "-c", script, folder], env=environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_edge_overfits_in_mixed_precision_on_two_logical_devices(tmp_path):
    script = """
import dataclasses, sys, pathlib, numpy as np, tensorflow as tf
# Each XLA program blocks a thread of the CPU's pool, so two at once deadlock on a host with two cores.
tf.config.threading.set_intra_op_parallelism_threads(8)
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from training.test_recogniser_training import PLAN, TEXTS, checkpoint, host, small, tone_clips, training
from earwitness_training.recognisers.deep_speech.replicas import Distributed
devices = Distributed(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
batches = [{"x": np.float32([1, 2])}, {"x": np.float32([5, 10])}]
assert devices.averaged(lambda batch, y: batch["x"] * y)(batches, np.float32(2)).numpy().tolist() == [6, 12]
assert devices.agreed(np.float32(3)) == 3
clips = tone_clips(pathlib.Path(sys.argv[1]))
model, path = small("edge", clips), pathlib.Path(sys.argv[1], "model.npz")
outcome = training.train(model, clips, dataclasses.replace(PLAN, mixed_precision=True), devices=devices)
checkpoint.save(path, model)
assert host.transcribe_clips(checkpoint.load(path), clips) == TEXTS, outcome
assert abs(outcome.audio_seconds - 2 * PLAN.steps * sum(clip.seconds for clip in clips)) < 0.2, outcome
"""
    run_script(script, tmp_path, CUDA_VISIBLE_DEVICES="")


def test_jax_trains_on_augmented_copies_without_tensorflow(tmp_path):
    script = """
import dataclasses, sys, pathlib
sys.modules["tensorflow"] = None
from training.test_recogniser_training import PLAN, small, tone_clips, training
clips = tone_clips(pathlib.Path(sys.argv[1]))
plan = dataclasses.replace(PLAN, augment=True, steps=60)
outcome = training.train(small("edge", clips), clips, plan)
assert outcome.loss[-1] < outcome.loss[0] / 3 and not outcome.skipped_steps, outcome
"""
    run_script(script, tmp_path, KERAS_BACKEND="jax", JAX_PLATFORMS="cpu")


@pytest.mark.parametrize("shape", [(2, 40, 90), (2, 90, 40)])
def test_muon_steps_along_the_gradients_singular_vectors(shape):
    matrices = np.random.default_rng(0).standard_normal(shape, np.float32)
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    core = left.swapaxes(1, 2) @ np.array(orthogonalised(matrices, "float32")) @ right.swapaxes(1, 2)
    assert np.abs(core - np.eye(40)).max() < 0.35


@pytest.mark.parametrize("preset", checkpoint.PRESETS)
def test_no_recurrent_loop_reads_a_weight_as_the_gradient_would_keep_a_copy_a_step(preset):
    import tensorflow as tf  # JAX imports this file above

    model = checkpoint.build(preset, width=8, **({"blocks": 1} if preset == "edge" else {}))
    forward = tf.function(lambda audio: model(model.windows(audio)), autograph=False)
    loops = forward.get_concrete_function(tf.zeros((1, 8000))).graph.as_graph_def().library.function
    inside = {node.op for loop in loops for node in loop.node_def}
    assert any("MatMul" in op for op in inside) and "ReadVariableOp" not in inside


def test_an_overflow_changes_only_the_loss_scale():
    optimiser = Optimiser([keras.Variable(np.ones((40, 40), "float32")), keras.Variable([1.0])], "float32")
    before = optimiser.start()
    after = optimiser.update(before, np.full(1601, np.inf, np.float32), 0.1)
    assert float(after.pop("loss_scale")) == before["loss_scale"] / 2
    for name, value in after.items():
        np.testing.assert_array_equal(value, before[name])


def test_both_augmented_copies_keep_the_clips_timing_and_words(genuine):
    clip = Clip(genuine.path, genuine.text, "", len(genuine.samples))
    batches = Batches([clip] * 3, batch_s=60, shapes=1, seed=0)
    batch = batches.load(0)
    batch |= augmentation.draw(np.random.default_rng(0), batch, strength=0.5)
    audio = augmentation.waveforms(batch, augmentation.noise_bank([], [], 2, seed=0))
    recogniser = Bundle().recogniser
    heard = [ctc.greedy(recogniser.start().rest(row)) for row in np.array(augmentation.windows(audio, batch))]
    assert error_rates([clip.text] * 6, heard)["cer"] < 0.25
    likeness = np.abs(np.corrcoef(audio))
    assert all(0.3 < likeness[at, at + 3] < 1 and likeness[at, (at + 1) % 3] < 0.3 for at in range(3))


def test_error_rates_match_jiwer():
    said, heard = ["open the door", "stop"], ["open a door now", ""]
    assert error_rates(said, heard) == pytest.approx(
        {"wer": jiwer.wer(said, heard), "cer": jiwer.cer(said, heard)}, abs=1e-5
    )


def test_a_file_that_is_no_checkpoint_is_named(tmp_path):
    (tmp_path / "notes.npz").write_text("hello")
    with pytest.raises(BundleError, match=r"notes\.npz: not a checkpoint"):
        checkpoint.load(tmp_path / "notes.npz")
