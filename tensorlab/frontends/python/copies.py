"""Checking that where the IR copies an array that Python would share, the program cannot tell."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab.frontends.python.values import Buffer
from tensorlab.ir import Location, UnsupportedError


class _Copy(NamedTuple):
    source: Buffer
    target: Buffer
    is_shared: bool
    """Whether something else still refers to the source."""
    since: int
    """From when on a write to the source may follow the copy."""
    location: Location


class Copies:
    def __init__(self) -> None:
        self.made: list[_Copy] = []
        self.loops: list[int] = []
        """When each loop around the present statement began, from the outermost."""

    def record(self, source: Buffer, target: Buffer, is_shared: bool, now: int, location: Location) -> None:
        since = next((start for start in self.loops if start >= source.born), now)
        self.made.append(_Copy(source, target, is_shared, since, location))

    def fault(self) -> UnsupportedError | None:
        """A write to one of two buffers that Python has as one would not reach the other."""
        for copy in filter(lambda copy: copy.is_shared, self.made):
            heirs = [copy.target]
            for heir in heirs:
                heirs += {each.target: None for each in self.made if each.source is heir and each.target not in heirs}
            writes = [place for time, place in copy.source.writes if time > copy.since]
            for place in writes + [place for heir in heirs for _, place in heir.writes]:
                return UnsupportedError(
                    f"this writes to an array that gets a second name on line {copy.location.line}, in a way that "
                    "memory cannot follow. Make a .copy() there, or assign its elements, as in a[:] = b.",
                    place,
                )
        return None
