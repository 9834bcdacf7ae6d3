"""Checking that where the IR copies an array that Python would share, the program cannot tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations
from typing import NamedTuple

from tensorlab.frontends.python.values import Buffer
from tensorlab.ir import Location, MemRefType, UnsupportedError, Value


class _Copy(NamedTuple):
    source: Buffer
    target: Buffer
    is_shared: bool
    """Whether something else still refers to the source."""
    since: int
    """From when on a write to the source may follow the copy."""
    location: Location
    is_view: bool
    """Whether it stands for a view such as a `reshape`, rather than for a variable."""


class Copies:
    def __init__(self) -> None:
        self.made: list[_Copy] = []
        self.loops: list[int] = []
        """When each loop around the present statement began, from the outermost."""
        self._loops_at: dict[int, tuple[int, ...]] = {}
        self._uses: defaultdict[Value, list[int]] = defaultdict(list)

    def note_uses(self, operands: Iterable[Value], now: int) -> None:
        for memref in (each for each in operands if isinstance(each.type, MemRefType)):
            self._uses[memref].append(now)
        self._loops_at[now] = tuple(self.loops)

    def record(self, source: Buffer, target: Buffer, is_shared: bool, is_view: bool, now: int, at: Location) -> None:
        since = next((start for start in self.loops if start >= source.born), now)
        self.made.append(_Copy(source, target, is_shared, since, at, is_view))

    def fault(self) -> UnsupportedError | None:
        """A write to one of two buffers that Python has as one would not reach the other."""
        for copy in filter(lambda copy: copy.is_shared, self.made):
            for place in self._revealing_writes(copy):
                return UnsupportedError(
                    f"this writes to an array that gets a second name on line {copy.location.line}. In NumPy both "
                    "names would see the write, but here one is a copy. Make a .copy() there, or assign its elements, "
                    "as in a[:] = b.",
                    place,
                )
        return None

    def _revealing_writes(self, copy: _Copy) -> list[Location]:
        group, links = [copy.source], list[_Copy]()
        for buffer in group:
            links += (found := [each for each in self.made if buffer in (each.source, each.target)])
            group += dict.fromkeys(end for each in found for end in (each.source, each.target) if end not in group)
        if all(each.is_view for each in links):
            pairs = permutations(group, 2)
            return [place for one, other in pairs for time, place in one.writes if self._is_used_after(other, time)]
        heirs = [copy.target]
        for heir in heirs:
            heirs += {each.target: None for each in self.made if each.source is heir and each.target not in heirs}
        writes = [place for time, place in copy.source.writes if time > copy.since]
        return writes + [place for heir in heirs for _, place in heir.writes]

    def _is_used_after(self, buffer: Buffer, time: int) -> bool:
        """Whether what it holds then may be used later, perhaps in the next iteration of a loop, or by the caller."""
        if not 0 < buffer.born < time:
            return not buffer.born
        since = next((start for start in self._loops_at[time] if start >= buffer.born), time)
        return any(use > since for use in self._uses[buffer.memref])
