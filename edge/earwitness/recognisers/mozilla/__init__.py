"""Running the .tflite files of Mozilla DeepSpeech and Coqui STT."""

from earwitness.recognisers.mozilla.recogniser import MozillaRecogniser

__all__ = ["MozillaRecogniser"]
