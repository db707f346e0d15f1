"""Export of the `edge` preset as a streaming TFLite model with explicit state."""

from earwitness.arrays import Tensor
from earwitness.features.filter_banks import WINDOW_FEATURES
from earwitness_training import tflite
from earwitness_training.recognisers.deep_speech.edge import EdgeDeepSpeech

# More steps a call read the weights less often; fewer waste less on an utterance's last, part-filled call.
STEPS_PER_CALL = 16


def export_recogniser(model: EdgeDeepSpeech, int8: bool = True) -> bytes:
    """The file that `earwitness.recognisers.deep_speech.network.LiteRecogniser` runs."""

    def stream(windows: Tensor, state: Tensor) -> dict[str, Tensor]:
        logits, next_state = model.stream(windows, state)
        return {"logits": logits, "next_state": next_state}

    shapes = {"windows": (STEPS_PER_CALL, 1, WINDOW_FEATURES), "state": model.state_shape(1)}
    return tflite.convert(model, stream, dict(shapes), int8)
