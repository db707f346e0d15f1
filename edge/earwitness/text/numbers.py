"""The ways that English speakers read out numbers, times and sums of money. The usual way comes first."""

import functools
import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

Ways: TypeAlias = tuple[str, ...]

CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
}
_LONGEST_NAMED = 15  # digits; longer numbers are only ever read digit by digit
_MOST_WAYS = 16


@functools.cache
def _engine() -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")


def _named(number: int, *rules: str) -> Ways:
    names = (_engine().format_number(number, ruleset_names=[f"spellout-{rule}"]).text for rule in rules)
    return either(name.replace("-", " ").replace(",", "") for name in names)


def either(*groups: Iterable[str]) -> Ways:
    """All the ways of all groups, each once."""
    return tuple(dict.fromkeys(itertools.chain(*groups)))


def in_turn(*parts: Iterable[str]) -> Ways:
    """The ways to say one part after the other. A part that may be left out has "" among its ways."""
    combinations = itertools.islice(itertools.product(*parts), _MOST_WAYS)
    return either(" ".join(filter(None, combination)) for combination in combinations)


def cardinal(number: int) -> Ways:
    """105 is "one hundred five", "one hundred and five", "a hundred five" or "a hundred and five"."""
    names = _named(number, "cardinal", "cardinal-verbose")
    return either(names, ("a" + name.removeprefix("one") for name in names if name.startswith("one ")))


def ordinal(digits: str) -> Ways:
    """21 is "twenty first"."""
    if len(digits) > _LONGEST_NAMED:
        return digit_by_digit(digits)
    return _named(int(digits), "ordinal", "ordinal-verbose")


def digit_by_digit(digits: str) -> Ways:
    """With "zero" or "oh" for 0."""
    names = " ".join(cardinal(int(digit))[0] for digit in digits)
    return either([names, names.replace("zero", "oh")])


def _past_the_hour(digits: str) -> Ways:
    return cardinal(int(digits)) if digits[0] != "0" else digit_by_digit(digits)[::-1]


def quantity(number: int) -> Ways:
    """A `cardinal`, or its short form: 350 is also "three fifty", and 1500 "fifteen hundred"."""
    if not (100 < number < 10_000 and number % 1000):
        return cardinal(number)
    last_two = _past_the_hour(f"{number % 100:02}") if number % 100 else ("hundred",)
    return either(cardinal(number), in_turn(cardinal(number // 100), last_two))


def whole(written: str) -> Ways:
    """Digits, perhaps grouped by commas: as a quantity, a year, a time without its colon, or a code."""
    digits = written.replace(",", "")
    if len(digits) > _LONGEST_NAMED:
        return digit_by_digit(digits)
    number = int(digits)
    if digits[0] == "0":
        return either(digit_by_digit(digits), cardinal(number))
    return either(quantity(number), digit_by_digit(digits) if digits == written else ())


def decimal(written: str) -> Ways:
    """A number with or without a decimal point, which some recognisers also put in times ("7.30")."""
    units, point, places = written.partition(".")
    if not point:
        return whole(units)
    before = whole(units) if units.strip("0") else ("zero", "", "oh", "nought")
    ways = [in_turn(before[:4], ["point"], digit_by_digit(places))]
    if places == "5":
        ways.append(in_turn(before[:4], ["and a half"]) if units.strip("0") else ("half", "half a"))
    if len(places) == 2 and len(units) in (1, 2):
        ways += [in_turn(before[:1], ["point"], _past_the_hour(places)), clock(units, places)]
    return either(*ways)


def clock(hours: str, minutes: str) -> Ways:
    """A time of day, from hours and two digits of minutes."""
    hour, past = either(cardinal(int(hours))[:1], whole(hours)[:2]), int(minutes)
    if not past:
        return in_turn(hour, ["o'clock", "", "hundred"])
    ways = [in_turn(hour, _past_the_hour(minutes))]
    if past in (15, 30):
        ways.append(in_turn(["quarter past" if past == 15 else "half past"], hour[:1]))
    if past == 45:
        ways.append(in_turn(["quarter to"], cardinal(int(hours) % 12 + 1)))
    return either(*ways)


def fraction(above: str, below: str) -> Ways:
    """Two numbers around a slash: a fraction, or a pair such as "24/7"."""
    pair = in_turn(whole(above)[:1], ["", "over", "slash", "out of", "divided by"], whole(below)[:1])
    if not 0 < int(above) < int(below):
        return pair
    part = {2: "half", 4: "quarter"}.get(int(below)) or ordinal(below)[0]
    if int(above) == 1:
        return either(in_turn(["one", "a", "and a", ""], [part]), pair)
    return either(in_turn(["", "and"], whole(above)[:1], [part + "s"]), pair)


def money(sign: str, amount: str, scale: str | None) -> Ways:
    """A sum such as "$5", "£2.50" or, with `scale`, "$3 million"."""
    one, many, small_one, small_many = CURRENCIES[sign]
    if scale:
        return in_turn(decimal(amount), [scale], [many])
    units, _, places = amount.partition(".")
    count = either(whole(units or "0"), ["a"] if units == "1" else [])
    unit = [one] if units == "1" else [many, one]
    if not places.strip("0"):
        return in_turn(count, [*unit, "bucks"] if sign == "$" else unit)
    if len(places) != 2:
        return in_turn(decimal(amount), [many])
    change = in_turn(cardinal(int(places)), [small_one if places == "01" else small_many])
    if not units.strip("0"):
        return change
    return either(
        in_turn(count[:2], unit[:1], ["and", ""], change),
        in_turn(count[:2], [unit[0], ""], _past_the_hour(places)),
    )
