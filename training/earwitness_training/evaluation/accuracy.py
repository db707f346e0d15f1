"""How well a recogniser transcribes, in float and as exported."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from earwitness.bundle import Bundle
from earwitness_training import options
from earwitness_training.data.clips import read_corpus
from earwitness_training.data.folders import Data
from earwitness_training.evaluation import subject
from earwitness_training.evaluation.tables import Table
from earwitness_training.recognisers.deep_speech.checkpoint import checkpoint_of


def rates_table(rates: Mapping[str, Mapping[str, float]], note: str = "") -> Table:
    """Float and int8 side by side."""
    rows = [[unit.upper(), *(f"{each[unit]:.2%}" for each in rates.values())] for unit in ("wer", "cer")]
    return Table("Error rates", ["", *rates], rows, note)


def run(
    data: Data,
    bundle: Bundle,
    *,
    corpus: Annotated[Path | None, "a folder of speech, instead of benign/", options.existing] = None,
    model: Annotated[Path | None, "a checkpoint or a Mozilla .tflite file", options.existing] = None,
) -> Iterator[Table]:
    """Greedy decoding, with all edits counted over all words (WER) or characters (CER)."""
    checkpoint_of(bundle, model)
    clips = read_corpus(corpus or data.need("benign/index.csv")[0]).clips
    with subject.exported(model) as recogniser:
        yield rates_table(recogniser.error_rates(clips), f"On {len(clips)} clips.")
