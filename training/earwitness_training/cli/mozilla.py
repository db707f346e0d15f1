"""Move weights between checkpoints and Mozilla's format."""

from pathlib import Path
from typing import Annotated

from earwitness import saving
from earwitness.errors import EarwitnessError
from earwitness_training.recognisers.deep_speech import checkpoint
from earwitness_training.recognisers.mozilla.preset import export_model, import_model


def to_checkpoint(
    model: Annotated[Path, "a Mozilla .tflite file"], output: Annotated[Path, "the .npz file to write"]
) -> None:
    """Turn a Mozilla DeepSpeech or Coqui STT file into a checkpoint of the mozilla preset."""
    saving.require_other_file(output, model)
    imported, sizes = import_model(model)
    built = checkpoint.build("mozilla", **sizes)
    built.set_weights(imported.get_weights())
    checkpoint.save(output, built)


def to_file(
    source: Annotated[Path, "a checkpoint of the mozilla preset"],
    output: Annotated[Path, "the .tflite file to write"],
    *,
    float: Annotated[bool, "keep the weights in float32, not int8"] = False,
) -> None:
    """Turn a checkpoint into a file that Mozilla's and Coqui's clients load."""
    saving.require_other_file(output, source)
    model = checkpoint.load(source)
    if (preset := checkpoint.preset_of(model)) != "mozilla":
        raise EarwitnessError(f"{source}: holds the {preset} preset, which doesn't fit Mozilla's format")
    saving.save(output, export_model(model, int8=not float))
