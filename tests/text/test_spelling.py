import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earwitness.ctc import ALPHABET
from earwitness.text.spelling import Unspeakable, readings, spell


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Set the TV to 21%.", "set the tv to twenty one percent"),
        ("Switch off Wi-Fi!", "switch off wifi"),
        ("7:30 p.m.", "seven thirty p m"),
        ("7:05AM", "seven oh five a m"),
        ("$5", "five dollars"),
        ("£1.50", "one pound and fifty pence"),
        ("$3 million", "three million dollars"),
        ("-5°C", "minus five degrees celsius"),
        ("21.5 degrees", "twenty one point five degrees"),
        ("1,200 km", "one thousand two hundred kilometers"),
        ("the 22nd", "the twenty second"),
        ("the 80s", "the eighties"),
        ("1990s", "nineteen nineties"),
        ("Don\u2019t open the café\u00a0door…", "don't open the cafe door"),
        ("UNLOCK THE DOOR", "unlock the door"),
        ("a 12-ounce mocha", "a twelve ounce mocha"),
        ("Mr. Smith & Co", "mister smith and co"),
        ("'quoted'", "quoted"),
        (" ... ", ""),
    ],
)
def test_the_usual_reading(written, spoken):
    assert spell(written) == spoken


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("100%", "a hundred per cent"),
        ("105", "one hundred and five"),
        ("1984", "nineteen eighty four"),
        ("code 4071", "code four oh seven one"),
        ("7:00", "seven"),
        ("7.30", "seven thirty"),
        ("730", "seven thirty"),
        ("7:45", "quarter to eight"),
        ("1½ hours", "one and a half hours"),
        ("5-10", "five to ten"),
        ("BBC", "bee bee see"),
        ("$2.50", "two fifty"),
    ],
)
def test_other_readings(written, spoken):
    assert spoken in map(" ".join, itertools.product(*readings(written)))


@pytest.mark.parametrize(
    "text",
    [
        "открой дверь",
        "开门",
        "open 🔓",
        "\u043epen",
        "un\u200block",
        "a\x00",
        "\x1b[2J",
        "a ≠ b",
        "{{x}}",
        "٣",
    ],
)
def test_what_has_no_reading_is_refused(text):
    with pytest.raises(Unspeakable, match="has no reading"):
        readings(text)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.text("0015 9.,:/-$%°'_ampst½é", max_size=14) | st.text(max_size=6))
def test_any_text_is_refused_or_read_in_the_alphabet(text):
    try:
        pieces = readings(text)
    except Unspeakable:
        return
    assert pieces or not any(map(str.isalnum, text.replace("\u02bc", "").replace("º", "")))
    for way in itertools.chain(*pieces):
        assert way and way == " ".join(way.split()) and set(way) <= set(ALPHABET)
