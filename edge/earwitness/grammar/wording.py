"""Written templates, parsed by hassil and spelled as they are spoken."""

import itertools
import math
import re
from collections.abc import Callable

import hassil
from hassil.parser import ParseError

from earwitness.grammar.templates import AnyOrder, GrammarError, InTurn, OneOf, Part, Worded
from earwitness.text.spelling import Unspeakable, readings

MAX_PERMUTED = 8
MAX_TEMPLATE_CHARACTERS = 5_000
_MOST_LISTED_WAYS = 32
_BRACKETS = {")": "(", "]": "[", "}": "{", ">": "<"}

Reference = hassil.ListReference | hassil.RuleReference


def _one_of(parts: list[Part]) -> Part:
    flat = [inner for part in parts for inner in (part.parts if type(part) is OneOf else [part])]
    return flat[0] if len(flat) == 1 else OneOf(tuple(dict.fromkeys(flat)))


def spoken(text: str, glued: bool = False) -> Part:
    """The ways to say plain text. Letters at its ends join their neighbours, as in "light[s]".

    Where it is `glued` to the word before, a lone first letter is an ending and not a letter's name.
    """
    try:
        pieces = readings(text)
    except Unspeakable as error:
        raise GrammarError(str(error)) from error
    if not pieces:
        return " " if text else ""
    # Signs and digits are words of their own even where nothing parts them from a neighbour: "{level}%".
    opening = "'" if re.match(r"['\u2019][a-zA-Z]{1,2}\b", text) else "" if text[0].isalpha() else " "
    closing = "" if text[-1].isalpha() else " "
    if opening == "'" or (glued and re.match(r"[a-z]\b", text)):
        pieces[0] = pieces[0][:1]
    if math.prod(map(len, pieces)) <= _MOST_LISTED_WAYS:
        said = [opening + " ".join(words) + closing for words in itertools.product(*pieces)]
        return said[0] if said == [text.lower()] else Worded(tuple(dict.fromkeys(said)), text)
    parts: list[Part] = [part for ways in pieces for part in (_one_of(list(ways)), " ")]
    return Worded((InTurn((opening, *parts[:-1], closing)),), text)


def _parse(written: str) -> hassil.Expression:
    if len(written) > MAX_TEMPLATE_CHARACTERS:
        raise GrammarError(f"it is longer than the limit of {MAX_TEMPLATE_CHARACTERS:,} characters")
    # hassil takes some stray brackets for text.
    opened = []
    for sign in re.sub(r"\\.", "", written):
        if sign in _BRACKETS.values():
            opened.append(sign)
        elif sign in _BRACKETS and (not opened or opened.pop() != _BRACKETS[sign]):
            raise GrammarError(f"the {sign!r} closes nothing")
    if opened:
        raise GrammarError(f"the {opened[-1]!r} is never closed")
    try:
        return hassil.parse_sentence(" ".join(written.split())).expression
    except (ParseError, AssertionError) as error:
        raise GrammarError("it is empty, has empty brackets, or ends in a backslash") from error


def _with_text_joined(items: list[hassil.Expression]) -> list[hassil.Expression]:
    """hassil cuts text at each word, but "21 °C" and "5 min" can only be read as a whole."""
    joined: list[hassil.Expression] = []
    for item in items:
        if isinstance(item, hassil.TextChunk) and joined and isinstance(last := joined[-1], hassil.TextChunk):
            joined[-1] = hassil.TextChunk(last.original_text + item.original_text)
        else:
            joined.append(item)
    return joined


def template(written: str, resolve: Callable[[Reference], Part]) -> Part:
    """The ways to say a template. `resolve` gives the rules and lists that it names."""

    def convert(expression: hassil.Expression, glued: bool) -> Part:
        if isinstance(expression, hassil.TextChunk):
            return spoken(expression.original_text, glued)
        if isinstance(expression, Reference):
            return resolve(expression)
        assert isinstance(expression, hassil.Group)
        if isinstance(expression, hassil.Alternative):
            return _one_of([convert(item, glued) for item in expression.items])
        if isinstance(expression, hassil.Permutation):
            if len(expression.items) > MAX_PERMUTED:
                raise GrammarError(f"a permutation has more than the limit of {MAX_PERMUTED} parts")
            return AnyOrder(tuple(convert(item, False) for item in expression.items))
        parts = []
        for item in _with_text_joined(expression.items):
            parts.append(convert(item, glued))
            glued = not isinstance(item, hassil.TextChunk) or item.original_text[-1:].isalpha()
        return parts[0] if len(parts) == 1 else InTurn(tuple(parts))

    return convert(_parse(written), False)
