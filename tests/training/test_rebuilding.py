import numpy as np

from earwitness import ctc
from earwitness_training import shipped
from earwitness_training.recognisers.deep_speech import checkpoint


def test_without_a_clone_the_checkpoint_is_rebuilt_and_hears_as_the_original(genuine, tmp_path, monkeypatch):
    """After a new checkpoint, write `rebuilding.small_weights` of it to `shipped.SMALL_WEIGHTS`."""
    original = shipped.CHECKPOINT
    monkeypatch.setattr(shipped, "CHECKPOINT", tmp_path / "absent.npz")
    monkeypatch.setenv("EARWITNESS_CACHE", str(tmp_path / "cache"))
    rebuilt, true = checkpoint.load(), checkpoint.load(original)
    for ours, theirs in zip(rebuilt.get_weights(), true.get_weights(), strict=True):
        assert np.linalg.norm(ours - theirs) <= 0.05 * np.linalg.norm(theirs)
    heard = rebuilt(rebuilt.windows(np.pad(genuine.samples * 32768, (0, 8000))[None]))
    assert ctc.greedy(np.asarray(heard)[0]) == genuine.text
