"""Words that turn a command into something else when they come just before or after it.

The decoder listens for them too. Otherwise a faint "don't" would be heard as the nearest thing that the
grammar allows there, such as "please" or the "un" of "unlock". `fit` catches clear additions of any words.
"""

from earwitness.grammar.templates import InTurn, OneOf, Part, Templates

_BEFORE = (
    "don't, dont, do not, never, not, no, can't, cannot, can not, won't, didn't, shouldn't, mustn't, "
    "i, we, you, they, to, i'll, i will, did you, did i, should i, why, who, when, if, later, tomorrow"
)
_AFTER = "not, later, tomorrow, tonight, today, yesterday, again, soon, then"


def _capitals(part: Part) -> Part:
    if isinstance(part, str):
        return part.upper()
    assert isinstance(part, InTurn | OneOf)
    return type(part)(tuple(map(_capitals, part.parts)))


def surroundings(templates: Templates) -> tuple[Part, Part]:
    """What the decoder listens for before and after a command: the wake phrase, skipped phrases and decoys.

    The last two are in capitals, which tells the graph to hear them only where there is evidence for them.
    """
    skipped = _capitals(templates.skipped)
    leading, trailing = (OneOf((skipped, *words.upper().split(", "))) for words in (_BEFORE, _AFTER))
    return InTurn((templates.wake, " ", skipped, " ", leading, " ")), InTurn((" ", trailing))
