"""A character that the author can't see is named, unless it does no harm."""

import pytest

from earwitness import EarwitnessError
from earwitness.grammar import load_grammar

GRAMMAR = """language: en
intents:
  TurnOn:
    data:
      - sentences:
          - turn on the light
        slots:
          level: 5
"""


def edited(folder, old, new):
    (folder / "grammar.yaml").write_text(GRAMMAR.replace(old, new), encoding="utf-8")
    return load_grammar(folder / "grammar.yaml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("language: en", "language:\xa0en", r"line 1 has a no-break space \(U\+00A0\)"),
        ("  TurnOn", "\xa0\xa0TurnOn", "line 3 has a no-break space"),
        ("- sentences", "-\xa0sentences", "line 5 has a no-break space"),
        ("- turn", "-\xa0turn", "no-break space"),
        ("level: 5", "level:\xa05", "no-break space"),
        ("level: 5", "level: 5\xa0", "'5' has a no-break space"),
        ("level: 5", "level: \u200b5", "zero width space"),
        ("level: 5", 'level: "a\\0"', "line 8 has a NUL"),
        ("TurnOn", '"Turn\\0On"', "line 3 has a NUL"),
        ("TurnOn", "Turn\0On", "line 3 has a NUL"),
        ("TurnOn", "Turn\x1bOn", r"line 3 has a control character \(U\+001B\)"),
        ("TurnOn", "TurnOn\u200e", "line 3 has a left-to-right mark"),
        ("  TurnOn", "\u3000TurnOn", "an ideographic space"),
    ],
)
def test_it_is_named(tmp_path, old, new, cause):
    with pytest.raises(EarwitnessError, match=cause):
        edited(tmp_path, old, new)


@pytest.mark.parametrize("new", ["turn\xa0on the light", "turn on the light\xa0", "turn on the light #\xa0"])
def test_a_no_break_space_among_words_is_a_space(tmp_path, new):
    assert edited(tmp_path, "turn on the light", new).parse("turn on the light").slots == {"level": 5}
