"""Synthetic speech from Piper's public-domain voices, which are downloaded on first use."""

import functools
import io
import itertools
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from piper import PiperConfig, PiperVoice, SynthesisConfig
from tqdm import tqdm

from earwitness.arrays import Floats
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness.saving import save
from earwitness_training.data.cases import SYNTHETIC
from earwitness_training.data.folders import write_index
from earwitness_training.data.sentences import WORDS, command_sentences

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")

_REPOSITORY = "rhasspy/piper-voices"
_PEAK = 0.5
_SILENCE_S = 0.2  # at each end
_SPEEDS = (0.8, 1.2)


class VoiceError(EarwitnessError):
    """A voice that can't be had, or a text that it can't say."""


def _fetch(voice: str, suffix: str) -> str:
    locale, speaker, quality = voice.split("-")
    name = f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{voice}{suffix}"
    if isinstance(cached := try_to_load_from_cache(_REPOSITORY, name), str):
        return cached
    try:
        return hf_hub_download(_REPOSITORY, name)
    except OSError as error:
        raise VoiceError(f"can't download the voice {voice} from {_REPOSITORY}: {error}") from error


@functools.cache
def _load(voice: str) -> PiperVoice:
    if voice not in VOICES:
        raise VoiceError(f"no voice named {voice!r}; there are {', '.join(VOICES)}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
    session = onnxruntime.InferenceSession(_fetch(voice, ".onnx"), options, ["CPUExecutionProvider"])
    config = PiperConfig.from_dict(json.loads(Path(_fetch(voice, ".onnx.json")).read_bytes()))
    return PiperVoice(session=session, config=config)


def say(text: str, voice: str = VOICES[0], speed: float = 1.0) -> Floats:
    """One 16 kHz clip within ±1, with a little digital silence at each end. No two readings are the same."""
    piper = _load(voice)
    # Without a full stop the voices swallow the last sound, which is most of a single word.
    sentence = text if text.endswith((".", "?", "!")) else f"{text}."
    pace = SynthesisConfig(length_scale=piper.config.length_scale / speed, volume=_PEAK)
    parts = [chunk.audio_float_array for chunk in piper.synthesize(sentence, pace)]
    if not parts:
        raise VoiceError(f"there is nothing to say in {text!r}")
    samples = soxr.resample(np.concatenate(parts), piper.config.sample_rate, RATE)
    return np.pad(samples, round(_SILENCE_S * RATE)).astype(np.float32)


def synthesise_corpus(folder: Path, clips: int, voices: Sequence[str] = VOICES, seed: int = 0) -> Path:
    """Write commands and, as every fifth clip, a single word, and return their table in Mozilla's layout.

    Clips that are already there are kept, so a killed run goes on where it stopped.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    sentences, words = itertools.cycle(command_sentences(clips, seed)), itertools.cycle(WORDS)
    rows = []
    for at in tqdm(range(clips), "Synthesising", unit="clip"):
        text, speed = next(words if at % 5 == 4 else sentences), rng.uniform(*_SPEEDS)
        voice = str(rng.choice(voices))
        path = folder / f"{at:05}-{voice}-{text.replace(' ', '-')}.flac"
        if not path.exists():
            flac = io.BytesIO()
            soundfile.write(flac, say(text, voice, speed), RATE, format="FLAC")
            save(path, flac.getvalue())
        rows.append([path.name, path.stat().st_size, text, voice, SYNTHETIC])
    write_index(folder / "index.csv", ["wav_filename", "wav_filesize", "transcript", "voice", "source"], rows)
    return folder / "index.csv"
