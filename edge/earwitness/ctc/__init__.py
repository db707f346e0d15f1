"""The alphabet, and reading or scoring text under CTC log probabilities [steps, CLASSES]."""

import numpy as np

from earwitness.arrays import Floats, Ints

ALPHABET = " abcdefghijklmnopqrstuvwxyz'"
SPACE = 0
BLANK = len(ALPHABET)
CLASSES = BLANK + 1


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


def align(log_probs: Floats, text: str) -> Ints:
    """The likeliest state of `lattice(text)` at each step, [views, steps], for [views, steps, CLASSES].

    The text must fit: see `steps_needed`.
    """
    labels = lattice(text)
    views, steps, _ = log_probs.shape
    # Two unreachable states in front let every state look two back with plain slices.
    best = np.full((steps + 1, len(labels) + 2, views), -np.inf, np.float32)
    best[0, 2] = 0
    may_skip = np.concatenate([[False, False], labels[2:] != labels[:-2]])[: len(labels)]
    skip_cost = np.where(may_skip, 0, -np.inf).astype(np.float32)[:, None].repeat(views, axis=1)
    by_step = np.ascontiguousarray(log_probs.transpose(1, 2, 0))
    for now, stay, step, skip, emit in zip(
        best[1:, 2:], best[:, 2:], best[:, 1:-1], best[:, :-2], by_step, strict=False
    ):
        np.add(skip, skip_cost, now)
        np.maximum(now, step, out=now)
        np.maximum(now, stay, out=now)
        now += emit.take(labels, 0)
    states = np.empty((views, steps), np.intp)
    skippable = may_skip.tolist()
    for view in range(views):
        score = best[:, :, view].item
        state = len(labels) + 1
        state -= score(steps, state - 1) > score(steps, state)
        for at in range(steps - 1, -1, -1):
            states[view, at] = state - 2
            stayed, stepped = score(at, state), score(at, state - 1)
            if skippable[state - 2] and score(at, state - 2) > max(stayed, stepped):
                state -= 2
            elif stepped > stayed:
                state -= 1
    return states


def best_paths(log_probs: Floats, text: str) -> Ints:
    """The likeliest labels [views, steps] that spell `text`, for [views, steps, CLASSES]."""
    return lattice(text)[align(log_probs, text)]
