"""From a spoken sentence back to the words that its grammar has for it: "fifty per cent" to "50%"."""

import contextlib
from collections.abc import Iterator

from earwitness.grammar.meaning import Matcher, Progress, Reading, ranked_readings
from earwitness.grammar.templates import Part, Slot, Templates, Value, Worded
from earwitness.text.spelling import Unspeakable, spell

_NO_VALUE = Value("", None, {})


def _is_named_by_its_output(value: Value) -> bool:
    """True of "(TV|television)" that gives "TV", as the rest are nicknames. Not of "half" that gives 30."""
    with contextlib.suppress(Unspeakable):
        if isinstance(value.out, str) and not isinstance(value.said, str | Worded):
            return Matcher(spell(value.out)).spells(value.said)
    return False


class _Writer(Matcher):
    """Follows one reading again. Where a matcher notes a slot's name, it notes each piece of written text."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading.command.sentence)
        self._plain = Matcher(reading.command.sentence)
        self._said = reading.template.said
        self._values = {value for _, value, _, _ in reading.filled}

    def ways(self, templates: Templates) -> Iterator[str]:
        begun: Progress = {(end, ()) for end, _ in self._plain.then({(1, ())}, templates.before)}
        for end, noted in self.then(begun, self._said):
            if self._plain.spells(templates.after, end):
                yield "".join(text for text, *_ in noted)

    def _noting(self, text: str, part: Part, at: int) -> Progress:
        return {(end, ((text, _NO_VALUE, at, end),)) for end, _ in self._plain.then({(at, ())}, part)}

    def _match(self, part: Part, at: int) -> Progress:
        if isinstance(part, str | Worded):
            return self._noting(part if isinstance(part, str) else part.written, part, at)
        return super()._match(part, at)

    def _slot(self, slot: Slot, at: int) -> Progress:
        found: Progress = set()
        for value in self._values.intersection(slot.values.entries):
            named = _is_named_by_its_output(value)
            found |= self._noting(value.out, value.said, at) if named else self._match(value.said, at)
        return found


def as_written(templates: Templates, sentence: str) -> str:
    """One of the grammar's sentences in its template's own words, or as its block's `release` has it."""
    reading = ranked_readings(templates, sentence)[0]
    if reading.template.release:
        return reading.template.release
    # Where a phrase could be skipped or be part of the template, it stays.
    return max(
        (" ".join(way.split()) for way in _Writer(reading).ways(templates)), key=lambda way: (len(way), way)
    )
