"""Turning the published files into the ones that the device runs."""

import fcntl
import hashlib
import io
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from earwitness.arrays import Floats
from earwitness.errors import BundleError, EarwitnessError
from earwitness.recognisers.whisper import source, store
from earwitness.recognisers.whisper.filling import filled, quantised
from earwitness.recognisers.whisper.shapes import HEAD_WIDTH, HEADS, LAYERS, MOST_STEPS
from earwitness.recognisers.whisper.tail import TAIL_STEPS, silence
from earwitness.recognisers.whisper.tokens import token_tables
from earwitness.recognisers.whisper.weights import (
    DECODER_POSITIONS,
    EMBEDDING,
    ENCODER_POSITIONS,
    read_weights,
)
from earwitness.runtime.elastic import ElasticNetwork
from earwitness.saving import save


def prepare(folder: Path, published_in: Path | None = None) -> None:
    """Make the folder hold a whole Whisper, unless it does. Without `published_in`, the hub is asked.

    Each file is replaced in one step and the checksums come last, so a killed run leaves nothing that loads.
    """
    if store.open_verified(folder):
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if store.open_verified(folder):  # by whoever held the lock
                return
            for leftover in folder.glob(".*.partial"):
                leftover.unlink()
            sums = []
            for name, content in _files(folder, published_in):
                save(folder / name, content)
                sums.append(store.checksum_line(name, hashlib.sha256(content).hexdigest()))
            save(folder / store.CHECKSUMS, b"".join(sums))
    except OSError as error:
        raise BundleError(
            f"{folder}: Whisper can't be kept here: {error.strerror}; "
            "set EARWITNESS_CACHE to a folder that you can write to, and run `earwitness setup`"
        ) from error


def prepare_for_parent(folder: str) -> None:
    """`prepare` as a whole process, which says on standard output why it failed."""
    try:
        prepare(Path(folder))
    except EarwitnessError as error:
        sys.stdout.buffer.write(str(error).encode(errors="backslashreplace"))
    except KeyboardInterrupt:
        pass  # the parent got it too


def _files(folder: Path, published_in: Path | None) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content."""
    tables = token_tables(bytes(source.published(source.TOKENIZER, published_in)))
    weights = read_weights(source.published(source.WEIGHTS, published_in))
    tail = _tail(folder, weights)
    positions = np.concatenate([weights.pop(ENCODER_POSITIONS), weights.pop(DECODER_POSITIONS)])
    embedding = weights.pop(EMBEDDING)
    # What all tokens share, and a few columns far wider than the rest, would take up most of the bits.
    mean = embedding.mean(0, np.float64).astype(np.float32)
    spread = np.sqrt(sum(np.square(row - mean) for row in embedding) / len(embedding))
    fine, rough = (quantised(((row - mean) / spread for row in embedding), bits) for bits in (8, 4))
    tables |= {"mean": mean, "spread": spread, "scales": fine.scales}
    rounded = {name: quantised(array) for name, array in weights.items() if array.ndim == 2}
    for name in store.MODELS:
        yield name, filled((store.GRAPHS / name).read_bytes(), {**weights, **rounded, EMBEDDING: rough})
    yield store.EMBEDDING, fine.rows.tobytes()
    yield store.POSITIONS, positions.astype("<f2").tobytes()  # they were trained in 16 bits
    yield store.TAIL, tail.astype("<f4").tobytes()
    archive = io.BytesIO()
    np.savez(archive, **tables)  # type: ignore[arg-type]
    yield store.TABLES, archive.getvalue()


def _tail(folder: Path, weights: Mapping[str, Floats]) -> Floats:
    """Every layer's keys and values [4 * LAYERS, 1, HEADS, TAIL_STEPS, HEAD_WIDTH] for silence."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(filled((store.GRAPHS / store.TAIL_GRAPH).read_bytes(), weights))
        file.flush()
        shapes = [(1, HEADS, MOST_STEPS, HEAD_WIDTH)] * 4 * LAYERS
        memories, _ = ElasticNetwork(file)([silence(), weights[ENCODER_POSITIONS]], shapes)
    return np.stack([memory[:, :, TAIL_STEPS] for memory in memories])
