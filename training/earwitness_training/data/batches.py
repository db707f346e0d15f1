"""Clips to padded batches of a few fixed shapes, streamed from disk. Each shape costs one compilation."""

import collections
import functools
import itertools
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from earwitness import ctc
from earwitness.arrays import Tensor
from earwitness.audio.samples import RATE
from earwitness.errors import EarwitnessError
from earwitness.features.filter_banks import FLUSH_SAMPLES
from earwitness_training import backend
from earwitness_training.data.clips import Clip
from earwitness_training.data.decoded import decode

Batch = dict[str, Tensor]

_WIDTH_UNIT = 8192
_SLACK_SAMPLES = RATE // 4  # room to slow down and delay even a bucket's longest clip
_MOST_CLIPS = 160
_BATCHES_AHEAD = 16


@dataclass(frozen=True)
class Bucket:
    """Clips of similar length, which share one batch shape."""

    clips: list[Clip]
    width: int  # samples
    rows: int
    characters: int


def _width(clip: Clip) -> int:
    return -(-(clip.samples + _SLACK_SAMPLES + FLUSH_SAMPLES) // _WIDTH_UNIT) * _WIDTH_UNIT


def least_padding(widths: Iterable[int], shapes: int) -> list[int]:
    """At most that many widths, such that padding each of `widths` up to one of them adds the least."""
    values, counts = np.unique(list(widths), return_counts=True)
    before = [0, *np.cumsum(counts).tolist()]

    @functools.cache
    def best(end: int, left: int) -> tuple[int, list[int]]:
        width = int(values[end - 1])
        options = [(before[end] * width, [width])]
        for cut in range(1, end if left > 1 else 0):
            cost, narrower = best(cut, left - 1)
            options.append((cost + (before[end] - before[cut]) * width, [*narrower, width]))
        return min(options)

    return best(len(values), shapes)[1]


class Batches:
    """An endless series of batches. Each depends only on its number, so a run can resume anywhere."""

    def __init__(
        self,
        clips: Sequence[Clip],
        batch_s: float,
        shapes: int,
        seed: int,
        decode: Callable[[Clip], Tensor] = decode,
    ) -> None:
        widths = least_padding(map(_width, clips), shapes)
        self.buckets = []
        for narrower, width in itertools.pairwise([0, *widths]):
            members = [clip for clip in clips if narrower < _width(clip) <= width]
            rows = max(1, min(int(batch_s * RATE / width), _MOST_CLIPS, len(members)))
            self.buckets.append(Bucket(members, width, rows, max(len(clip.text) for clip in members)))
        # An epoch's batches, as a bucket and a place in that bucket's shuffled clips.
        self._turns = [
            (which, start)
            for which, bucket in enumerate(self.buckets)
            for start in range(0, len(bucket.clips), bucket.rows)
        ]
        self._seed = seed
        self._shuffle = functools.lru_cache(maxsize=4 * (shapes + 1))(self._permutation)
        self._decode = decode

    @property
    def steps_per_epoch(self) -> int:
        """For one replica."""
        return len(self._turns)

    def _permutation(self, epoch: int, which: int, size: int) -> Tensor:
        return np.random.default_rng([self._seed, epoch, which]).permutation(size)

    def load(self, step: int, replica: int = 0, replicas: int = 1) -> Batch:
        """That replica's batch for a step. All replicas get the same shape, so none waits for another."""
        epoch, turn = divmod(step, len(self._turns))
        which, start = self._turns[self._shuffle(epoch, len(self.buckets), len(self._turns))[turn]]
        bucket = self.buckets[which]
        order = self._shuffle(epoch * replicas + replica, which, len(bucket.clips))
        chosen = np.take(order, range(start, start + bucket.rows), mode="wrap")
        return self.pad(bucket, [bucket.clips[at] for at in chosen])

    def pad(self, bucket: Bucket, clips: Sequence[Clip]) -> Batch:
        """int16 `audio` [clips, width] and `labels` [clips, characters], with each row's true sizes."""
        audio = np.zeros((len(clips), bucket.width), np.int16)
        labels = np.zeros((len(clips), bucket.characters), np.int32)
        for row, clip in enumerate(clips):
            audio[row, : clip.samples] = self._decode(clip)
            labels[row, : len(clip.text)] = ctc.encode(clip.text)
        return {
            "audio": audio,
            "samples": np.array([clip.samples for clip in clips], np.int32),
            "labels": labels,
            "characters": np.array([len(clip.text) for clip in clips], np.int32),
        }


def _through_threads(load: Callable[[int], Batch], numbers: range) -> Generator[Batch, None, None]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        waiting: collections.deque[Future[Batch]] = collections.deque()
        for number in numbers:
            waiting.append(pool.submit(load, number))
            if len(waiting) > _BATCHES_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _through_tf_data(load: Callable[[int], Batch], numbers: range) -> Generator[Batch, None, None]:
    import tensorflow as tf

    types = {name: tf.as_dtype(array.dtype) for name, array in load(numbers.start).items()}
    failures: list[EarwitnessError] = []

    def arrays(number: Tensor) -> list[Tensor]:
        try:
            return list(load(int(number)).values())
        except EarwitnessError as error:  # tf.data would bury it in a traceback
            failures.append(error)
            raise

    dataset = tf.data.Dataset.range(numbers.start, numbers.stop).map(
        lambda number: tf.numpy_function(arrays, [number], list(types.values())),
        num_parallel_calls=min(os.cpu_count() or 1, _BATCHES_AHEAD),
    )
    try:
        yield from (dict(zip(types, batch, strict=True)) for batch in dataset.prefetch(2).as_numpy_iterator())
    except tf.errors.OpError as error:
        if failures:
            raise failures[0] from error
        raise


def stream(load: Callable[[int], Batch], numbers: range) -> Generator[Batch, None, None]:
    """`load(number)` for each number in order, a bounded way ahead: by tf.data, or by threads under JAX."""
    return (_through_threads if backend.ON_JAX else _through_tf_data)(load, numbers)
