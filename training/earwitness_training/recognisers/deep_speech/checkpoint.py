"""Presets, and half-precision checkpoints of them: the weights that training and attacks start from."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from earwitness import saving
from earwitness.arrays import Tensor
from earwitness.errors import BundleError
from earwitness_training import shipped
from earwitness_training.recognisers.deep_speech.edge import EdgeDeepSpeech
from earwitness_training.recognisers.deep_speech.paper import PaperDeepSpeech

if TYPE_CHECKING:
    from earwitness.bundle import Bundle


def _mozilla(**sizes: Any) -> keras.Model:
    # Its module reads TFLite files, and the other presets must load without LiteRT.
    from earwitness_training.recognisers.mozilla.preset import MozillaDeepSpeech

    return MozillaDeepSpeech(**sizes)


PRESETS: dict[str, Callable[..., keras.Model]] = {
    "edge": EdgeDeepSpeech,
    "paper": PaperDeepSpeech,
    "mozilla": _mozilla,
}
FORMAT_VERSION = 1

_LARGE = 10_000  # smaller arrays stay in single precision, as they cost nothing


def build(preset: str, **sizes: Any) -> keras.Model:
    """A new model that remembers how it was made, as `save` needs."""
    model = PRESETS[preset](**sizes)
    model.recipe = json.dumps({"format_version": FORMAT_VERSION, "preset": preset, "sizes": sizes})
    return model


def preset_of(model: keras.Model) -> str:
    """The name that the model was built by."""
    return str(json.loads(model.recipe)["preset"])


def _rebuilt(recipe: str, weights: list[Tensor]) -> keras.Model:
    fields = json.loads(recipe)
    if fields.get("format_version", 1) > FORMAT_VERSION:
        raise ValueError("it is from a later release")
    model = build(fields["preset"], **fields["sizes"])
    model.set_weights(weights)
    return model


def in_mixed_precision(model: keras.Model) -> keras.Model:
    """A copy that computes in float16 and keeps its weights in float32."""
    usual = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16")
    try:
        return _rebuilt(model.recipe, model.get_weights())
    finally:
        keras.config.set_dtype_policy(usual)


def save_arrays(path: Path, *arrays: Tensor, **named: Tensor) -> None:
    """An .npz file that appears whole or not at all."""
    file = io.BytesIO()
    np.savez(file, *arrays, **named)
    saving.save(path, file.getvalue())


def save(path: Path, model: keras.Model) -> None:
    """Write a model that came from `build` or `load`."""
    weights = [w.astype(np.float16) if w.size > _LARGE else w for w in model.get_weights()]
    save_arrays(path, *weights, model=model.recipe)


def load(path: Path | None = None) -> keras.Model:
    """The model in a checkpoint, or the shipped one."""
    path = path or shipped_path()
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            weights = [arrays[f"arr_{at}"].astype(np.float32) for at in range(len(arrays) - 1)]
            return _rebuilt(arrays["model"].item(), weights)
    except OSError as error:
        raise BundleError(f"{path}: {error.strerror}") from error
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise BundleError(f"{path}: not a checkpoint that this release reads: {error}") from error


def shipped_path() -> Path:
    """The shipped recogniser's checkpoint. A wheel has none, so there it is rebuilt once, in the cache."""
    if shipped.CHECKPOINT.exists():
        return shipped.CHECKPOINT
    from earwitness.bundle import SHIPPED
    from earwitness.recognisers.whisper.store import prepared_folder
    from earwitness_training.bundling import read_bundle
    from earwitness_training.recognisers.deep_speech.rebuilding import fill_matrices

    exported = read_bundle(SHIPPED).recogniser
    path = prepared_folder().with_name(f"edge-{hashlib.sha256(exported).hexdigest()[:8]}.npz")
    if not path.exists():
        fill_matrices(model := load(shipped.SMALL_WEIGHTS), exported)
        path.parent.mkdir(parents=True, exist_ok=True)
        save(path, model)
    return path


def checkpoint_of(bundle: "Bundle", given: Path | None) -> Path:
    """The float weights of a bundle's recogniser. Only those of the shipped one need not be named."""
    from earwitness.bundle import Bundle

    if given is None and bundle.manifest.fitted_to != Bundle().manifest.fitted_to:
        raise BundleError(f"{bundle.folder}: also give its checkpoint, the model.npz of the run that made it")
    return given or shipped_path()
