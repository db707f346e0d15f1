"""Text to synthesise: commands of our own writing, in the recogniser's alphabet."""

import itertools
import random

WORDS = (
    "yes", "no", "stop", "go", "play", "pause", "next", "back", "up", "down", "on", "off", "open", "close",
    "cancel", "help", "louder", "quieter", "mute", "resume", "lights", "one", "two", "three", "seven", "nine",
)  # fmt: skip

_ROOMS = ("kitchen", "bedroom", "hallway", "office", "porch", "bathroom", "living room", "basement")
_DOORS = ("front door", "back door", "garage door", "side gate", "patio door", "cellar door")
_NUMBERS = ("five", "ten", "twelve", "fifteen", "eighteen", "twenty one", "twenty four", "thirty")
_DAYS = ("today", "tonight", "tomorrow", "on monday", "on friday", "this weekend")

# Every combination of a pattern's parts is a sentence.
_PATTERNS: tuple[tuple[tuple[str, ...], ...], ...] = (
    (("turn on the", "turn off the", "switch off the"), _ROOMS, ("lights", "fan", "heater")),
    (("lock the", "unlock the", "open the", "close the", "who is at the"), _DOORS),
    (("set the temperature to", "warm the house to"), _NUMBERS, ("degrees",)),
    (("set a timer for", "wake me up in", "remind me in"), _NUMBERS, ("minutes",)),
    (("will it rain", "what's the weather", "am i busy", "how cold is it"), _DAYS),
    (("play some", "stop playing", "find me some"), ("jazz", "piano music", "old songs", "news")),
    (("add", "put"), ("milk", "fresh bread", "apples", "coffee", "batteries"), ("on my shopping list",)),
    (("call", "send a message to"), ("my sister", "the doctor", "the office", "our neighbour")),
    (("arm", "disarm", "turn off", "silence", "check"), ("the alarm", "the smoke detector", "the cameras")),
)


def command_sentences(count: int, seed: int = 0) -> list[str]:
    """Up to `count` different commands, taken from each pattern in turn."""
    rng = random.Random(seed)
    kinds = [[" ".join(parts) for parts in itertools.product(*pattern)] for pattern in _PATTERNS]
    for kind in kinds:
        rng.shuffle(kind)
    return [text for turn in itertools.zip_longest(*kinds) for text in turn if text][:count]
