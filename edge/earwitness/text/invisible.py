"""Characters that an editor doesn't show, or shows as a space. They come with text pasted from web pages."""

import unicodedata

_CATEGORIES = {"Cc", "Cf", "Zs", "Zl", "Zp"}  # controls, format marks and separators
_ORDINARY = " \t\r\n"


def name_invisible(text: str) -> str | None:
    """The first such character in words, as in "a no-break space (U+00A0)". None if there is none."""
    for character in text:
        if character not in _ORDINARY and unicodedata.category(character) in _CATEGORIES:
            name = "NUL" if character == "\0" else unicodedata.name(character, "control character").lower()
            return f"{'an' if name[0] in 'aeio' else 'a'} {name} (U+{ord(character):04X})"
    return None


def locate_invisible(document: str) -> str | None:
    """As in "line 3 has a no-break space (U+00A0)", for the first such line that isn't a `#` comment."""
    for number, line in enumerate(document.split("\n"), 1):
        if not line.lstrip(" \t").startswith("#") and (name := name_invisible(line)):
            return f"line {number} has {name}"
    return None
