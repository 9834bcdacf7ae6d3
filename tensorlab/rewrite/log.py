"""The record that a pass keeps of its single rewrites."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tensorlab.ir import UNKNOWN, Displayable, Location, Op, Value


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Rewrite(Displayable):
    """One change that a pass made. It displays its rule, and the ops that it removed and added."""

    rule: str
    """The name of the rule that made it."""
    removed: tuple[Op, ...]
    """The op that was rewritten, followed by those that this left unused."""
    added: tuple[Op, ...]
    """The new ops."""
    _results: tuple[Value, ...] = ()
    """What took the place of the op's results, if a rule chose that."""

    def __repr__(self) -> str:
        removed, added = (", ".join(op.name for op in ops) or "nothing" for ops in (self.removed, self.added))
        return f"<Rewrite by {self.rule}: {removed} -> {added}>"


@dataclass(frozen=True, repr=False)
class Miss:
    """A near miss: an op that a rule or a pass left alone, and the reason."""

    rule: str
    """The name of the rule or the pass."""
    op: Op | None
    """The op, or `None` if the program has no op of the pattern's kind. The reason then lists similar ops."""
    reason: str
    """A sentence that says what was in the way.

    The pattern may have met another op, constant or attribute, two values for one variable, a call, a function's
    argument, or a broadcast that it cannot look through. The guard may have declined, or the function returned `None`.
    The replacement may have had another type, a number that does not fit, or conflicting attributes to inherit. A loop
    pass leaves a function alone that selects between memrefs, branches between blocks, or may be passed one memref
    twice.
    """
    nearness: float = 0.0

    @property
    def location(self) -> Location:
        """Where the op is."""
        return self.op.location if self.op else UNKNOWN

    def __repr__(self) -> str:
        return f"<Miss{f' at {self.location}' if self.location.line else ''}: {self.reason}>"


class Log:
    """A pass records each change here, and makes no more once the log `is_full`.

    Running a pass again with a `limit` rebuilds the program as it stood after that many rewrites,
    so no snapshot has to be kept.
    """

    def __init__(self, *, keep: bool = False, limit: int | None = None) -> None:
        self.rewrites: list[Rewrite] = []
        self.skipped: dict[Op, str] = {}
        self.count = 0
        self.is_full = limit == 0
        self._keep, self._limit = keep, limit

    def record(
        self, rule: str, removed: Iterable[Op], added: Iterable[Op] = (), results: Sequence[Value] | None = None
    ) -> None:
        self.count += 1
        self.is_full = self.count == self._limit
        if self._keep:
            self.rewrites.append(Rewrite(rule, tuple(removed), tuple(added), tuple(results or ())))

    def skip(self, op: Op, reason: str) -> None:
        """Reports an op that the pass had to leave alone, with a sentence that says why. It is no rewrite."""
        if self._keep:
            self.skipped.setdefault(op, reason)
