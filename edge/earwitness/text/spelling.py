"""Written English in, the ways it can be spoken out, in the CTC alphabet.

Every character is either read out, known to be silent punctuation, or refused.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from earwitness.errors import EarwitnessError
from earwitness.text import numbers
from earwitness.text.numbers import Ways, either, in_turn

# A minute of very fast speech, which is all that an utterance can hold.
MAX_CLAIM_CHARACTERS = 2000


class Unspeakable(EarwitnessError, ValueError):
    """Text with a character that has no reading in English."""


def _table(entries: str) -> dict[str, Ways]:
    pairs = (entry.strip().split(": ") for entry in entries.split(";"))
    return {written: tuple(spoken.split("|")) for written, spoken in pairs}


_LETTER_NAMES = _table("""a: ay; b: bee; c: see; d: dee; e: ee; f: ef; g: gee; h: aitch; i: eye; j: jay;
    k: kay; l: el; m: em; n: en; o: oh; p: pee; q: cue; r: are; s: es; t: tee; u: you; v: vee; w: double you;
    x: ex; y: why; z: zee""")
_SYMBOLS = _table("""%: percent|per cent; °: degrees|degree; &: and; +: plus; =: equals|is; @: at; ¢: cents;
    #: number|hash|hashtag|pound; *: times|star; \u00d7: times|by; ÷: divided by; $: dollars|dollar;
    €: euros|euro; £: pounds|pound""")
_ABBREVIATIONS = _table("""mr: mister|mr; mrs: missus|mrs; ms: miss|ms; dr: doctor|drive; st: saint|street;
    ave: avenue|ave; rd: road; jr: junior; vs: versus; etc: et cetera; ok: okay|ok; okay: okay|ok;
    wifi: wifi|why fi; tv: tv|t v|tee vee; ac: ac|a c|ay see; pm: p m|pee em; alright: alright|all right""")
_UNITS = _table("""km: kilometer; cm: centimeter; mm: millimeter; m: meter|minute; kg: kilogram|kilo; g: gram;
    mg: milligram; ml: milliliter; l: liter; oz: ounce; lb: pound; lbs: pound; h: hour; hr: hour; hrs: hour;
    min: minute; mins: minute; sec: second; secs: second; s: second; w: watt; kw: kilowatt; v: volt;
    kwh: kilowatt hour; db: decibel; gb: gigabyte; mb: megabyte""")
_MEASURES = _table("""am: a m|ay em; pm: p m|pee em; mph: miles per hour|miles an hour|m p h;
    ft: feet|foot; k: k|kay|thousand|kelvin; x: times|x|by; c: celsius|c|degrees celsius;
    f: fahrenheit|f|degrees fahrenheit; °c: degrees celsius|degrees|celsius|degrees c|degrees centigrade;
    °f: degrees fahrenheit|degrees|fahrenheit|degrees f""")

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2212", "-")
    | dict.fromkeys("“”„«»", '"')
    | {"\u2014": " - ", "º": "°", "æ": "ae", "œ": "oe", "ø": "o", "Æ": "Ae", "Œ": "Oe", "Ø": "O"}
    | {sign: " " + unicodedata.normalize("NFKD", sign).replace("\u2044", "/") for sign in "¼½¾⅓⅔⅛"}
)
# Only true accents: an overlaid stroke, say, would turn "=" into its opposite.
_ACCENT = re.compile(r"(?<=[A-Za-z])[\u0300-\u030c\u0327\u0328]{1,2}")
_WHOLE = r"(?:\d{1,3}(?:,\d{3}(?!\d))+|\d+)"
_DECIMAL = rf"(?:{_WHOLE}(?:\.\d+)?|(?<![\w.])\.\d+)"


def _letters(letters: str) -> Ways:
    return " ".join(letters), " ".join(_LETTER_NAMES[letter][0] for letter in letters)


def _word(written: str) -> Ways:
    word = written.lower()
    if word in _ABBREVIATIONS:
        return _ABBREVIATIONS[word]
    if word.isalpha() and len(word) <= 5:
        if not set(word) & set("aeiouy") or (len(word) == 1 and word not in "ai"):
            return either([word], _letters(word))
        if written.isupper() and 1 < len(word) <= 4:
            return either([word], _letters(word))
    return (word,)


def _unit(written: str) -> Ways:
    unit = written.lower().replace(".", "").replace(" ", "")
    if unit in _MEASURES:
        return _MEASURES[unit]
    return either([name + "s" for name in _UNITS[unit]], _UNITS[unit], _word(unit)[:2])


def is_unit(word: str) -> bool:
    """Whether a spoken word names a unit of time or measure."""
    name = word.removesuffix("s")
    others = {word, name} & {"day", "week", "degree", "percent", "celsius", "centigrade", "fahrenheit"}
    return bool(others) or any(name in names for names in _UNITS.values())


def _decade(digits: str) -> Ways:
    plurals = [re.sub("y$", "ie", way) + "s" for way in reversed(numbers.whole(digits)) if "zero" not in way]
    return either(
        (way for way in plurals if not way.endswith("ohs")), in_turn(numbers.whole(digits), ["seconds"])
    )


# Tried in this order at each place in the text. A reader gets its pattern's groups.
_RULES: list[tuple[str, Callable[..., Ways]]] = [
    (
        rf"([{''.join(numbers.CURRENCIES)}]) ?({_DECIMAL})(?: (thousand|million|billion|trillion)\b)?",
        lambda sign, amount, scale: numbers.money(sign, amount, scale and scale.lower()),
    ),
    (r"(\d\d?):(\d\d)(?!\d)", numbers.clock),
    (r"(\d{1,3})/(\d{1,3})(?![\d/])", numbers.fraction),
    (rf"({_WHOLE})(?:st|nd|rd|th)\b", lambda digits: numbers.ordinal(digits.replace(",", ""))),
    (r"([1-9](?:\d\d)?0)'?s\b", _decade),
    (rf"({_DECIMAL})", numbers.decimal),
    (rf"(?<=\d) ?([ap]\. ?m|° ?[cf]|{'|'.join(_UNITS | _MEASURES)})(?![a-z'])", _unit),
    (r"wi-fi\b", lambda: _ABBREVIATIONS["wifi"]),
    (r"([a-z](?:\.[a-z]){1,7})(?![a-z])", lambda dotted: _letters(dotted.lower().replace(".", ""))),
    (r"([a-z]+(?:'[a-z]+)*)", _word),
    (r"(?<=\b\d)-(?=\d\d\b)", lambda: ("to", "minus", "dash")),  # a silent one would make 110 of "1-10"
    (r"(?<=\d)-(?=\d)", lambda: ("", "to", "minus", "dash")),
    (r"(?<=\d )-(?= \d)", lambda: ("minus", "to", "")),
    (rf"(?<![\w%°-])-(?=[{''.join(numbers.CURRENCIES)}]?\.?\d)", lambda: ("minus", "negative")),
    (r"(?<=\w)/(?=\w)", lambda: ("", "slash", "or", "per")),
    (r"(?<=\w)\.(?=\w)", lambda: ("dot", "", "point")),
    (r"(?<=\w)_(?=\w)", lambda: ("", "underscore")),
    (rf"([{re.escape(''.join(_SYMBOLS))}])", _SYMBOLS.__getitem__),
    (r"""[ \t\r\n.,!?;:"'()\[\]-]""", lambda: ()),
]
_READERS = [(re.compile(pattern, re.ASCII | re.IGNORECASE).match, read) for pattern, read in _RULES]


class Piece(NamedTuple):
    """A word, number or sign."""

    written: str  # with the punctuation and space that follow it
    ways: Ways  # to say it, the usual one first. A way is one or more words, never empty


def pieces(text: str) -> list[Piece]:
    """The text's pieces in order. Text that is all punctuation has none."""
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text.translate(_TYPOGRAPHY)))
    read_so_far: list[Piece] = []
    at = 0
    while at < len(plain):
        for match, read in _READERS:
            if found := match(plain, at):
                ways, at = read(*found.groups()), found.end()
                break
        else:
            name = unicodedata.name(plain[at], f"U+{ord(plain[at]):04X}").lower()
            raise Unspeakable(f"{plain[at]!r} ({name}) has no reading in English; write it as it is spoken")
        if ways and "" not in ways:
            read_so_far.append(Piece(found[0], ways))
        elif read_so_far:
            last = read_so_far.pop()
            read_so_far.append(
                Piece(last.written + found[0], in_turn(last.ways, ways) if ways else last.ways)
            )
    return read_so_far


def readings(text: str) -> list[Ways]:
    """The ways to say each piece of a text.

    "TV to 21%" gives [("tv", "t v", "tee vee"), ("to",), ("twenty one", "two one"), ("percent", "per cent")].
    """
    return [piece.ways for piece in pieces(text)]


def spell(text: str) -> str:
    """The usual way to say a text: "Set it to 21%." is "set it to twenty one percent"."""
    return " ".join(ways[0] for ways in readings(text))
