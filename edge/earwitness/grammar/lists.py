"""Lists of values and ranges of numbers."""

from collections.abc import Callable
from typing import Any

import hassil

from earwitness.grammar.document import expect, fields, marked_risky, typed
from earwitness.grammar.templates import GrammarError, Part, Value, Values, Worded, naming
from earwitness.grammar.wording import spoken
from earwitness.text import numbers

MAX_VALUES = 10_000
_MAX_NUMBER = 10**12
_FRACTIONS = {None: [], "halves": [5], "tenths": list(range(1, 10))}


def _require_few_enough(count: int) -> None:
    if count > MAX_VALUES:
        raise GrammarError(f"it has {count:,} values, more than the limit of {MAX_VALUES:,}")
    if not count:
        raise GrammarError("it has no values")


def number_range(settings: dict[str, Any]) -> Values:
    """The numbers that a `range` mapping describes."""
    first, last, step = settings.get("from"), settings.get("to"), settings.get("step", 1)
    if not (type(first) is type(last) is type(step) is int and -_MAX_NUMBER < first <= last < _MAX_NUMBER):
        raise GrammarError(
            "a range needs whole numbers for `from`, `to` and `step`, with `from` at most `to`"
        )
    multiplier, fractions = settings.get("multiplier", 1), settings.get("fractions")
    if step < 1 or type(multiplier) not in (int, float) or fractions not in list(_FRACTIONS):
        raise GrammarError("`step` must be positive, `multiplier` a number, and `fractions` halves or tenths")
    wholes = range(first, last + 1, step)
    _require_few_enough(len(wholes) * (1 + len(_FRACTIONS[fractions])))
    entries = []
    for tenths in (10 * whole + part for whole in wholes for part in [0, *_FRACTIONS[fractions]]):
        short: numbers.Ways = ()
        if tenths % 10:
            number, ways = tenths / 10, numbers.decimal(str(abs(tenths) / 10))
        else:
            # Not digit by digit, as different numbers would then sound alike.
            number, ways = tenths // 10, numbers.quantity(abs(tenths) // 10)
            short = ways[len(numbers.cardinal(abs(tenths) // 10)) :]  # "two twenty" may be two numbers
        if tenths < 0:
            ways = numbers.in_turn(["minus", "negative"], ways)
        entries.append(Value(Worded(ways, str(number)), round(number * multiplier, 9), {}, short=short))
    return Values(tuple(entries))


def _value(entry: Any, template: Callable[[str], Part]) -> Value:
    if isinstance(entry, dict):
        fields(entry, "a value", "in out context metadata")
        written = expect(str, entry.get("in"), "`in`")
        out, context = typed(entry.get("out")), typed(expect(dict, entry.get("context"), "`context`"))
    else:
        written, out, context = expect(str, entry, "a value"), None, {}
    with naming(f"value {written!r:.80}"):
        confirm = isinstance(entry, dict) and marked_risky(entry)
        if hassil.is_template(written):
            return Value(template(written), out, context, confirm)
        said = spoken(written.strip())
        if said in ("", " "):
            raise GrammarError("there is nothing to say")
        return Value(said, written.strip() if out is None else out, context, confirm)


def read_list(definition: Any, template: Callable[[str], Part]) -> Values:
    """One entry of `lists`. `template` reads the values that are templates."""
    definition = fields(definition, "it", "values range wildcard")
    if typed(definition.get("wildcard")):
        raise GrammarError(
            "a wildcard stands for any words, so it can't be verified; list the values instead"
        )
    if "range" in definition:
        if "values" in definition:
            raise GrammarError("it has both `values` and `range`")
        known = "from to step type multiplier fractions digits words words_language"
        return number_range(typed(fields(definition["range"], "`range`", known)))
    entries = expect(list, definition.get("values"), "`values`")
    _require_few_enough(len(entries))
    # "Lamp" beside "lamp" is one value. As two, they would tie, and neither could ever be heard.
    distinct: dict[object, Any] = {}
    for at, entry in enumerate(entries):
        distinct.setdefault(" ".join(entry.casefold().split()) if isinstance(entry, str) else at, entry)
    return Values(tuple(_value(entry, template) for entry in distinct.values()))
