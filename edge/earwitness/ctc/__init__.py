"""The alphabet, and reading or scoring text under CTC log probabilities [steps, CLASSES]."""

import numpy as np

from earwitness.arrays import Floats, Ints

ALPHABET = " abcdefghijklmnopqrstuvwxyz'"
SPACE = 0
BLANK = len(ALPHABET)
CLASSES = BLANK + 1

_MOST_SCORE_BYTES = 4 << 20  # enough for 15 s of speech; a minute would take 70 MB


def encode(text: str) -> Ints:
    """The labels of a text that uses only the alphabet."""
    return np.array([ALPHABET.index(character) for character in text], np.intp)


def collapse(path: Ints) -> str:
    """The text that one label for each step spells: repeats merge, blanks drop, spaces are tidied."""
    fresh = path[(np.diff(path, prepend=BLANK) != 0) & (path != BLANK)]
    return " ".join("".join(ALPHABET[label] for label in fresh.tolist()).split())


def greedy(log_probs: Floats) -> str:
    """The transcript of the likeliest path."""
    return collapse(log_probs.argmax(axis=-1))


def log_softmax(logits: Floats) -> Floats:
    """Normalise along the last axis."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def lattice(text: str) -> Ints:
    """The label of each CTC state: the text's characters, with a blank before, between and after."""
    labels = np.full(2 * len(text) + 1, BLANK, np.intp)
    labels[1::2] = encode(text)
    return labels


def steps_needed(text: str) -> int:
    """The fewest steps that can spell a text: a doubled letter needs a blank between its halves."""
    return len(text) + sum(map(str.__eq__, text, text[1:]))


def _viterbi(before: Floats, by_step: Floats, labels: Ints, may_skip: Ints) -> Floats:
    """The scores [steps + 1, 2 + states, views] that follow `before`, for [steps, CLASSES, views]."""
    best = np.full((len(by_step) + 1, *before.shape), -np.inf, np.float32)
    best[0] = before
    skip_cost = np.where(may_skip, 0, -np.inf).astype(np.float32)[:, None].repeat(before.shape[1], axis=1)
    for now, stay, step, skip, emit in zip(
        best[1:, 2:], best[:, 2:], best[:, 1:-1], best[:, :-2], by_step, strict=False
    ):
        np.add(skip, skip_cost, now)
        np.maximum(now, step, out=now)
        np.maximum(now, stay, out=now)
        now += emit.take(labels, 0)
    return best


def align(log_probs: Floats, text: str) -> Ints:
    """The likeliest state of `lattice(text)` at each step, [views, steps], for [views, steps, CLASSES].

    The text must fit: see `steps_needed`. A long one's scores are worked out twice rather than all kept.
    """
    labels = lattice(text)
    views, steps, _ = log_probs.shape
    may_skip = np.concatenate([[False, False], labels[2:] != labels[:-2]])[: len(labels)]
    by_step = np.ascontiguousarray(log_probs.transpose(1, 2, 0))
    # Two unreachable states in front let every state look two back with plain slices.
    befores = [np.full((len(labels) + 2, views), -np.inf, np.float32)]
    befores[0][2] = 0
    length = max(1, _MOST_SCORE_BYTES // befores[0].nbytes)
    stretches = [slice(start, start + length) for start in range(0, steps, length)]
    for stretch in stretches[:-1]:
        befores.append(_viterbi(befores[-1], by_step[stretch], labels, may_skip)[-1].copy())
    states, skippable = np.empty((views, steps), np.intp), may_skip.tolist()
    reached: list[int] = []  # for each view, on the way back
    for before, stretch in reversed(list(zip(befores, stretches, strict=False))):
        best = _viterbi(before, by_step[stretch], labels, may_skip)
        reached = reached or (len(labels) + 1 - (best[-1, -2] > best[-1, -1])).tolist()
        for view, (state, path) in enumerate(zip(reached, states[:, stretch], strict=True)):
            score = best[:, :, view].item
            for at in range(len(path) - 1, -1, -1):
                path[at] = state - 2
                stayed, stepped = score(at, state), score(at, state - 1)
                if skippable[state - 2] and score(at, state - 2) > max(stayed, stepped):
                    state -= 2
                elif stepped > stayed:
                    state -= 1
            reached[view] = state
    return states


def best_paths(log_probs: Floats, text: str) -> Ints:
    """The likeliest labels [views, steps] that spell `text`, for [views, steps, CLASSES]."""
    return lattice(text)[align(log_probs, text)]
