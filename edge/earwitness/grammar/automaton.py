"""Templates as the smallest deterministic automaton that spells their sentences.

Templates can't recurse, so there are no cycles. The automaton is built from the end of a sentence backwards,
and a state is known by its arcs, so equal endings are shared as they are made and no sentence is ever listed.
"""

from typing import TypeAlias

from earwitness.grammar.templates import (
    AnyOrder,
    GrammarError,
    InTurn,
    OneOf,
    Part,
    Templates,
    Values,
    naming,
)

MAX_STATES = 500_000

# Arcs are (character, next state), sorted. A state where a sentence may end has `STOP` as its first arc.
Arcs: TypeAlias = tuple[tuple[str, int], ...]
DEAD, END = 0, 1
STOP = ("", DEAD)
_MARK = "!"  # ends a value while its list stands alone; it sorts after the space and before all else


class Automaton:
    """`arcs[state]` leads only to lower states. `start` spells each sentence, with single spaces inside."""

    def __init__(self, templates: Templates) -> None:
        self.arcs: list[Arcs] = [(), (STOP,)]
        self._states = {arcs: state for state, arcs in enumerate(self.arcs)}
        self._unions: dict[frozenset[int], int] = {}
        self._built: dict[tuple[object, int], int] = {}
        self._empty: dict[Part, bool] = {}
        self._lists: dict[Values, list[int]] = {}
        ending, commands = self._before(templates.after, END), []
        for command in templates.commands:
            with naming(f"intent {command.intent}: template {command.written!r:.120}"):
                self._require_words(command.said)
                commands.append(self._before(command.said, ending))
        if templates.wake != "":
            with naming("wake phrase"):
                self._require_words(templates.wake)
        self.start = self._unspaced(self._before(templates.before, self._union(commands)))
        del self._states, self._unions, self._built, self._lists  # most of the memory, and only for building
        if self.start == DEAD:
            raise GrammarError("no list has a value with the context that the templates require")

    def _require_words(self, part: Part) -> None:
        if self._may_be_empty(part):
            raise GrammarError("all of it is optional, so silence would match")

    def _may_be_empty(self, part: Part) -> bool:
        if isinstance(part, str):
            return not part.strip()
        if part not in self._empty:
            if isinstance(part, OneOf):
                self._empty[part] = any(map(self._may_be_empty, part.parts))
            elif isinstance(part, InTurn | AnyOrder):
                self._empty[part] = all(map(self._may_be_empty, part.parts))
            else:
                self._empty[part] = any(self._may_be_empty(value.said) for value in part.values.entries)
        return self._empty[part]

    def _state(self, arcs: Arcs) -> int:
        state = self._states.setdefault(arcs, len(self.arcs))
        if state == len(self.arcs):
            self.arcs.append(arcs)
            if state > MAX_STATES:
                raise GrammarError(
                    f"the grammar is larger than the limit of {MAX_STATES:,} states; "
                    "use long lists in fewer templates"
                )
        return state

    def _union(self, states: list[int]) -> int:
        key = frozenset(states) - {DEAD}
        if len(key) < 2:
            return max(key, default=DEAD)
        if key not in self._unions:
            targets: dict[str, list[int]] = {}
            for state in key:
                for character, target in self.arcs[state]:
                    targets.setdefault(character, []).append(target)
            self._unions[key] = self._state(
                tuple([(c, to[0] if len(to) == 1 else self._union(to)) for c, to in sorted(targets.items())])
            )
        return self._unions[key]

    def _unspaced(self, state: int) -> int:
        """The same continuations, without a space in front."""
        arcs = self.arcs[state]
        for character, target in arcs[:2]:
            if character == " ":
                return self._union([self._state(tuple(arc for arc in arcs if arc[0] != " ")), target])
        return state

    def _spaced(self, state: int) -> int:
        """The same continuations, with exactly one space in front of any but the empty one."""
        state = self._unspaced(state)
        arcs = self.arcs[state]
        if state in (DEAD, END):
            return state
        if arcs[0] == STOP:
            return self._state((STOP, (" ", self._state(arcs[1:]))))
        return self._state(((" ", state),))

    def _before(self, part: Part, state: int) -> int:
        """The state that spells `part` and goes on as `state` does."""
        if state == DEAD:
            return DEAD
        if isinstance(part, str):
            for character in reversed(part):
                state = self._spaced(state) if character == " " else self._state(((character, state),))
            return state
        key = (part if isinstance(part, InTurn | OneOf | AnyOrder) else part.values, state)
        if key not in self._built:
            if isinstance(part, InTurn):
                for inner in reversed(part.parts):
                    state = self._before(inner, state)
            elif isinstance(part, OneOf):
                state = self._union([self._before(inner, state) for inner in part.parts])
            elif isinstance(part, AnyOrder):
                state = self._permuted(part.parts, state)
            else:
                state = self._grafted(self._list(part.values), state)
            self._built[key] = state
        return self._built[key]

    def _permuted(self, parts: tuple[Part, ...], state: int) -> int:
        """One state for each subset of parts still to be said, rather than one for each order."""
        remaining = [state]
        for subset in range(1, 1 << len(parts)):
            firsts = [at for at in range(len(parts)) if subset >> at & 1]
            remaining.append(
                self._union([self._before(parts[at], remaining[subset ^ 1 << at]) for at in firsts])
            )
        return remaining[-1]

    def _list(self, values: Values) -> list[int]:
        """The states of a list on its own, its start last."""
        if values not in self._lists:
            # A mark that no text has keeps a value's last space, which the end of a sentence would drop.
            mark = self._state(((_MARK, END),))
            self._lists[values] = self.reachable(
                self._union([self._before(value.said, mark) for value in values.entries])
            )
        return self._lists[values]

    def _grafted(self, states: list[int], onto: int) -> int:
        """A copy of a list's states that goes on as `onto` does wherever a value ends."""
        copies: dict[int, int] = {}
        for state in states:
            arcs = self.arcs[state]
            if arcs and arcs[0][0] > _MARK:
                copies[state] = self._state(tuple([(c, copies[target]) for c, target in arcs]))
                continue
            ways = [onto for c, _ in arcs if c == _MARK]
            ways += [self._spaced(copies[target]) for c, target in arcs if c == " "]
            ways.append(self._state(tuple([(c, copies[target]) for c, target in arcs if c > _MARK])))
            copies[state] = self._union(ways)
        return copies[states[-1]]

    def reachable(self, start: int) -> list[int]:
        """The states that can follow `start`, in rising order, and then `start`."""
        seen, waiting = {start}, [start]
        while waiting:
            for character, target in self.arcs[waiting.pop()]:
                if character and target not in seen:
                    seen.add(target)
                    waiting.append(target)
        return sorted(seen)
