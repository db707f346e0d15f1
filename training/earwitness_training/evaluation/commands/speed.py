"""What a grammar costs to compile and to decode, from the default one to a house with 5,000 devices."""

import json
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from earwitness import shipped
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE, to_16_bit_units
from earwitness.bundle import Bundle
from earwitness.claims.commands import proposals
from earwitness.grammar import Grammar, load_grammar
from earwitness.grammar.document import read_document, typed
from earwitness.grammar.graph import Search
from earwitness.recognisers.deep_speech.transcriber import Transcriber, Transcription
from earwitness_training.data.folders import Data
from earwitness_training.evaluation.tables import Table

_CLIPS = 60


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


def real_time_factor(
    grammar: Grammar, clips: Sequence[tuple[Transcription, float]], most_misfit: float
) -> float:
    """CPU seconds of finding the proposals, for each second of audio."""
    began = time.process_time()
    for raw, _ in clips:
        grammar.meanings.cache_clear()  # as if no command were ever repeated
        if (search := Search(grammar.graph, raw.log_probs)).misfit <= most_misfit:
            proposals(grammar, search)
    return (time.process_time() - began) / sum(seconds for _, seconds in clips)


def _transcribed(bundle: Bundle, paths: Sequence[Path]) -> list[tuple[Transcription, float]]:
    clips = []
    for samples in map(read_audio, paths[:_CLIPS]):
        transcriber = Transcriber(bundle.recogniser)
        transcriber.feed(to_16_bit_units(samples))
        clips.append((transcriber.flushed(), len(samples) / RATE))
    return clips


def run(data: Data, bundle: Bundle) -> Iterator[Table]:
    """In CPU time. The names are pairs of random words, in each template that switches, locks or opens
    something. The real-time factor is that of decoding alone.
    """
    examples = [each.path for each in shipped.examples() if each.kind == "genuine"]
    talk, orders = (_transcribed(bundle, data.audio(name)) for name in ("benign", "coffee"))
    commands = _transcribed(bundle, examples) * 10
    text = " ".join(path.read_text("utf-8") for path in data.need("text/*.txt"))
    words = sorted(
        {word for word in text.lower().split() if word.isascii() and word.isalpha() and len(word) > 3}
    )
    most_misfit = bundle.decider("choice").spec.settings["most_misfit"]
    with tempfile.TemporaryDirectory() as folder:
        grammars = [
            ("default", shipped.HOME_GRAMMAR, commands),
            ("coffee", data.need("coffee/commands.yaml")[0], orders),
        ]
        for count in (500, 5_000):
            path = house(device_names(words, count), Path(folder, f"{count}.yaml"))
            grammars.append((f"default and {count:,} names", path, commands))
        rows = []
        for name, path, spoken in grammars:
            began = time.process_time()
            grammar = load_grammar(path)
            seconds = time.process_time() - began
            factors = (f"{real_time_factor(grammar, clips, most_misfit):.5f}" for clips in (spoken, talk))
            rows.append([name, f"{grammar.graph.num_states:,}", f"{seconds:.2f} s", *factors])
    yield Table("Cost", ["Grammar", "States", "Compiling", "Real-time factor, commands", "Other talk"], rows)
