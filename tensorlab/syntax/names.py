"""Choosing the name under which each value is printed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tensorlab.ir import Value

_FORBIDDEN = re.compile(r"[^\w$.-]|^(?=\d)", re.ASCII)


class Names(dict[Value, str]):
    """A value keeps its own name where that is free. Unnamed and numbered values are numbered afresh, as in MLIR."""

    __slots__ = ("_promised", "_reserved", "_suffixes", "arguments", "results", "taken")

    def __init__(self) -> None:
        self.taken: dict[str, None] = {}
        """The names in scope, in the order in which they were taken."""
        self.results = self.arguments = 0
        self._reserved: set[str] = set()
        self._promised: set[str] = set()  # Arguments are named before their blocks come into scope.
        self._suffixes: dict[str, int] = {}

    def __missing__(self, value: Value) -> str:
        """A value from outside, or one used above its definition, keeps its name in every scope."""
        name = self._fresh(value.name)
        while name in self._promised:
            name = self._fresh(value.name)
        self[value] = name
        self._reserved.add(name)
        return name

    def _fresh(self, hint: str | None) -> str:
        taken, reserved = self.taken, self._reserved
        if not hint or hint.isdigit():
            name, self.results = f"%{self.results}", self.results + 1
            return self._fresh(None) if name in reserved else name
        base = name = "%" + (hint if hint.isidentifier() and hint.isascii() else _FORBIDDEN.sub("_", hint))
        while name in taken or name in reserved:
            self._suffixes[base] = suffix = self._suffixes.get(base, -1) + 1
            name = f"{base}_{suffix}"
        taken[name] = None
        return name

    def define(self, value: Value) -> str:
        if (name := self.get(value)) is None:
            self[value] = name = self._fresh(value.name)
        return name

    def define_results(self, values: Sequence[Value]) -> str:
        """What stands before an op's `=`. Results that share a name are written as a group: `%r:2`."""
        if len(values) == 1 and (value := values[0]) not in self:
            self[value] = name = self._fresh(value.name)
            return name
        hints = {value.name if value.is_named else None for value in values}
        if len(hints) > 1 or any(value in self for value in values):
            return ", ".join(map(self.define, values))
        name = self._fresh(hints.pop())
        self.update((value, f"{name}#{number}") for number, value in enumerate(values))
        return f"{name}:{len(values)}"

    def define_arguments(self, values: Sequence[Value]) -> list[str]:
        names = []
        for value in values:
            if name := self.get(value):
                self.taken[name] = None
            elif value.is_named:
                self[value] = name = self._fresh(value.name)
            else:
                self[value] = name = self._fresh(f"arg{self.arguments}")
                self.arguments += 1
            self._promised.add(name)
            names.append(name)
        return names

    def release(self, keep: int) -> None:
        """Frees the names taken since there were this many, on leaving a region."""
        taken = self.taken
        if not keep:
            taken.clear()
        while len(taken) > keep:
            taken.popitem()

    def restart(self, results: int, arguments: int) -> None:
        """Numbers again from here, after a function."""
        self.results, self.arguments = results, arguments
        self._suffixes.clear()
