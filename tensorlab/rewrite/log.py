"""The record that a pass keeps of its single rewrites."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tensorlab.ir import UNKNOWN, Displayable, Location, Op, Value


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Rewrite(Displayable):
    """One change. `removed` starts with the op that was rewritten, followed by those that it left unused."""

    rule: str
    removed: tuple[Op, ...]
    added: tuple[Op, ...]
    _results: tuple[Value, ...] = ()
    """What took the place of the op's results, if a rule chose that."""

    def __repr__(self) -> str:
        removed, added = (", ".join(op.name for op in ops) or "nothing" for ops in (self.removed, self.added))
        return f"<Rewrite by {self.rule}: {removed} -> {added}>"


@dataclass(frozen=True, repr=False)
class Miss:
    """An op that a rule or a pass left alone. `op` is `None` if the program has no op of the pattern's kind."""

    rule: str
    op: Op | None
    reason: str
    nearness: float = 0.0

    @property
    def location(self) -> Location:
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
