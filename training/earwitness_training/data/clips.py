"""A corpus as a list of clips that are known to be usable, and its split. The audio stays on disk."""

import functools
import hashlib
import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from earwitness import ctc
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.errors import AudioError
from earwitness.features.filter_banks import STEP_SAMPLES
from earwitness.text.spelling import Unspeakable, spell
from earwitness_training.cache import Cache, digest, file_state, source_of
from earwitness_training.data.splits import group_of
from earwitness_training.data.tables import CorpusError, Row, Unusable, find_tables, read_table

MAX_CLIP_S = 36  # LibriSpeech's longest is 35 s

_ROWS_AT_ONCE = 256
_NAMED_IN_SUMMARY = 3


@dataclass(frozen=True)
class Clip:
    """One utterance."""

    path: Path
    text: str  # in the CTC alphabet
    speaker: str  # "" if unknown
    samples: int  # at 16 kHz

    @property
    def seconds(self) -> float:
        return self.samples / RATE


@dataclass(frozen=True)
class Corpus:
    """Every row of a corpus, as a clip or with the reason why it isn't one."""

    clips: list[Clip]
    unusable: list[Unusable]

    def summary(self) -> str:
        """What is there and what was left out, with the first few places for each cause."""
        hours = sum(clip.seconds for clip in self.clips) / 3600
        lines = [f"{len(self.clips)} clips, {hours:.2f} h; {len(self.unusable)} left out"]
        for cause, count in Counter(row.cause for row in self.unusable).most_common():
            rows = itertools.islice((row for row in self.unusable if row.cause == cause), _NAMED_IN_SUMMARY)
            named = "; ".join(f"{row.place} ({row.detail})" if row.detail else row.place for row in rows)
            lines.append(f"{count} x {cause}: {named}")
        return "\n  ".join(lines)


def corpus_state(corpus: Path) -> str:
    """Changes whenever a table of the corpus does, or any audio file that one names."""
    digest = hashlib.sha256()
    for table in find_tables(corpus)[0]:
        for row in read_table(table):
            digest.update(repr((row, isinstance(row, Row) and file_state(row.audio))).encode())
    return digest.hexdigest()


def _length(path: Path) -> int:
    samples = read_audio(path)
    if not samples.any():
        raise AudioError(f"{path}: nothing but silence")
    return len(samples)


def _examine(row: Row | Unusable, lengths: Cache | None) -> Clip | Unusable:
    if isinstance(row, Unusable):
        return row
    try:
        text = spell(row.text)
        if not text:
            return Unusable(row.place, "no transcript")
        measure = functools.partial(_length, row.audio)
        samples = lengths.get(measure, file_state(row.audio)) if lengths else measure()
    except Unspeakable as error:
        return Unusable(row.place, "transcript can't be spelled in English", str(error))
    except AudioError as error:
        return Unusable(row.place, "unusable audio", str(error))
    if samples > MAX_CLIP_S * RATE:
        return Unusable(row.place, f"longer than {MAX_CLIP_S} s")
    if ctc.steps_needed(text) * STEP_SAMPLES > samples:
        return Unusable(row.place, "transcript too long for its audio", f"{samples / RATE:.2f} s")
    return Clip(row.audio, text, row.speaker, samples)


def _once_each(tables: Sequence[Path]) -> Iterator[Row | Unusable]:
    first_places: dict[str, str] = {}
    speakers: dict[str, str] = {}  # each as first written, which is the name that decides their fold
    for row in itertools.chain.from_iterable(map(read_table, tables)):
        if isinstance(row, Row):
            first = first_places.setdefault(os.path.normpath(row.audio), row.place)
            if first != row.place:
                yield Unusable(row.place, "audio file listed twice", f"first at {first}")
                continue
            row = replace(row, speaker=speakers.setdefault(row.speaker.casefold(), row.speaker))
        yield row


def read_corpus(corpus: Path, cache: Path | None = None) -> Corpus:
    """Read a folder or one table, and decode every clip once, so that none fails hours into training."""
    tables, unusable = find_tables(corpus.absolute())
    result, rows = Corpus([], unusable), _once_each(tables)
    lengths = Cache(cache, "lengths", source_of("earwitness.audio.files")) if cache else None
    with ThreadPoolExecutor(os.cpu_count()) as pool, tqdm(desc="Reading the corpus", unit="row") as progress:
        while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            for found in pool.map(_examine, some, itertools.repeat(lengths)):
                if isinstance(found, Clip):
                    result.clips.append(found)
                else:
                    result.unusable.append(found)
            progress.update(len(some))
    if not result.clips:
        raise CorpusError(f"{corpus}: no usable clip: {' '.join(result.summary().split())}")
    return result


def shuffled(clips: Sequence[Clip]) -> list[Clip]:
    """An arbitrary order that depends on neither the tables' order nor where the corpus is kept."""
    return sorted(clips, key=lambda clip: digest(clip.path.name, clip.text))


def split(clips: Sequence[Clip], share: float, most: int) -> tuple[list[Clip], list[Clip]]:
    """Clips to train on, and about that share of them, or `most`, held out.

    No speaker is on both sides. Where the speaker is unknown, or there is only one, no sentence is.
    """
    one_speaker = len({clip.speaker for clip in clips}) == 1
    groups = defaultdict(list)
    for clip in shuffled(clips):
        groups[group_of("" if one_speaker else clip.speaker, clip.text)].append(clip)
    if len(groups) < 2:
        raise CorpusError("the corpus needs at least two speakers or two sentences, to hold one out")
    wanted = max(1, min(most, round(share * len(clips))))
    # Groups that would overshoot by far come last.
    order = sorted(groups, key=lambda name: (max(len(groups[name]), 2 * wanted), digest(name)))
    training: list[Clip] = list(groups[order.pop()])
    held_out: list[Clip] = []
    for name in order:
        (held_out if len(held_out) < wanted else training).extend(groups[name])
    return shuffled(training), shuffled(held_out)
