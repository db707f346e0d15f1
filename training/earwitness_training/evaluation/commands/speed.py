"""What a grammar costs to compile and to decode, from the default one to a house with 5,000 devices."""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from earwitness import shipped
from earwitness.audio.files import read_audio
from earwitness.audio.folders import audio_files_in
from earwitness.audio.samples import RATE, to_16_bit_units
from earwitness.bundle import SHIPPED, Bundle
from earwitness.grammar import Grammar, load_grammar
from earwitness.grammar.document import read_document, typed
from earwitness.recognisers.deep_speech.transcriber import Transcriber, Transcription
from earwitness_training.evaluation.tables import markdown_table

_CLIPS = 60
_BLOCK_STEPS = 16


def house(names: Sequence[str], path: Path) -> Path:
    """Write the default grammar with more devices to switch, lock and open."""
    document = typed(read_document(shipped.HOME_GRAMMAR))
    for kind in ("appliance", "door", "cover"):
        document["lists"][kind]["values"] += names
    path.write_text(json.dumps(document))
    return path


def device_names(words: Sequence[str], count: int) -> list[str]:
    """Names of two random words. They share far less than real ones do: the hard case for a graph."""
    rng = random.Random(0)
    return [" ".join(rng.sample(words, 2)) for _ in range(count)]


def real_time_factor(grammar: Grammar, clips: Sequence[tuple[Transcription, float]]) -> float:
    """CPU seconds of decoding, as the guard streams it, for each second of audio."""
    began = time.process_time()
    for raw, _ in clips:
        grammar.meanings.cache_clear()  # as if no command were ever repeated
        decoder = grammar.start()
        for start in range(0, raw.settled_steps, _BLOCK_STEPS):
            decoder.push(raw.log_probs[start : min(start + _BLOCK_STEPS, raw.settled_steps)])
        decoder.best(raw)
    return (time.process_time() - began) / sum(seconds for _, seconds in clips)


def _transcribed(paths: Sequence[Path]) -> list[tuple[Transcription, float]]:
    recogniser, clips = Bundle(SHIPPED).recogniser, []
    for samples in map(read_audio, paths[:_CLIPS]):
        transcriber = Transcriber(recogniser)
        transcriber.feed(to_16_bit_units(samples))
        clips.append((transcriber.flushed(), len(samples) / RATE))
    return clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with benign/, coffee/ and text/")
    data = parser.parse_args().data
    talk, orders = (_transcribed(list(audio_files_in(data / name))) for name in ("benign", "coffee"))
    commands = _transcribed([each.path for each in shipped.examples() if each.kind == "genuine"]) * 10
    text = " ".join(path.read_text("utf-8") for path in sorted((data / "text").glob("*.txt")))
    words = sorted(
        {word for word in text.lower().split() if word.isascii() and word.isalpha() and len(word) > 3}
    )
    with tempfile.TemporaryDirectory() as folder:
        grammars = [
            ("default", shipped.HOME_GRAMMAR, commands),
            ("coffee", data / "coffee/commands.yaml", orders),
        ]
        for count in (500, 5_000):
            path = house(device_names(words, count), Path(folder, f"{count}.yaml"))
            grammars.append((f"default and {count:,} names", path, commands))
        rows = []
        for name, path, spoken in grammars:
            began = time.process_time()
            grammar = load_grammar(path)
            seconds = time.process_time() - began
            factors = (f"{real_time_factor(grammar, clips):.5f}" for clips in (spoken, talk))
            rows.append([name, f"{grammar.graph.num_states:,}", f"{seconds:.2f} s", *factors])
    print(
        markdown_table(["Grammar", "States", "Compiling", "Real-time factor, commands", "Other talk"], rows)
    )


if __name__ == "__main__":
    main()
