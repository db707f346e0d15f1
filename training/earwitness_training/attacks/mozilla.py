"""A Mozilla DeepSpeech or Coqui STT file as the victim of an attack."""

from pathlib import Path

from keras import ops

from earwitness.arrays import Tensor
from earwitness.recognisers.mozilla import MozillaRecogniser
from earwitness_training.attacks.batch import Victim
from earwitness_training.recognisers.mozilla.preset import import_model


def mozilla_victim(path: Path) -> Victim:
    """Gradients come from the file's imported weights, and the file itself judges success."""
    model, _ = import_model(path)

    def hear(samples: Tensor) -> Tensor:
        # A batch pads its clips with exact zeros, and the perturbation leaves next to none inside them.
        ends = ops.where(ops.not_equal(samples, 0), ops.arange(1, samples.shape[-1] + 1), 0)
        return model(model.windows(samples, ops.max(ends, axis=-1)))

    return Victim(hear, model.output_steps, MozillaRecogniser(path).transcribe)
