"""What a challenge can be."""

import secrets

# Everyday words of one syllable. "On" and "off" are left out, as they are mistaken for each other.
WORDS = ("yes", "no", "up", "down", "left", "right", "stop", "go")
RISKY_WORDS, DOUBTFUL_WORDS = 5, 3

Words = tuple[str, ...]


def possible_answers(count: int) -> int:
    """How many answers of that length there are. All are equally likely."""
    return int(len(WORDS) * (len(WORDS) - 1) ** (count - 1))


def draw(count: int) -> Words:
    """From the system's entropy, whatever the guard's seed. No word follows itself, which is hard to say."""
    words: list[str] = []
    for _ in range(count):
        words.append(secrets.choice([word for word in WORDS if word not in words[-1:]]))
    return tuple(words)
