"""whisper-tiny.en as it is usually run: by faster-whisper, which pads every clip to 30 s and has no guard."""

from pathlib import Path

from earwitness.arrays import Floats
from earwitness.errors import EarwitnessError

FOLDER_HELP = "whisper-tiny.en as converted for faster-whisper; see docs/whisper.md"


class FullWhisper:
    """Greedy and on one thread, which is its cheapest setting."""

    def __init__(self, folder: Path, *, int8: bool) -> None:
        try:
            from faster_whisper import WhisperModel
        except ImportError as error:
            raise EarwitnessError("this comparison needs `pip install faster-whisper`") from error
        self._model = WhisperModel(
            str(folder), "cpu", compute_type="int8" if int8 else "float32", cpu_threads=1
        )

    def __call__(self, samples: Floats) -> str:
        """The transcript of 16 kHz samples within ±1."""
        segments, _ = self._model.transcribe(samples, beam_size=1, temperature=0, without_timestamps=True)
        return "".join(segment.text for segment in segments).strip()
