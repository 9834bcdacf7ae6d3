"""Where an op came from: a place in a text or a file, a named scope, a call, or a rewrite."""

from __future__ import annotations

import linecache
import re
import site
import sys
import sysconfig
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, cached_property

_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|[%@^!#]?[\w.$]+|.?')
_QUOTED_WIDTH = 160


class Location:
    """A place, with `file`, `line` and `column` counted from 1. The line is 0 where it is unknown."""

    __slots__ = ()

    @property
    def place(self) -> FileLocation | None:
        """The place in a file that best stands for this location."""
        return None

    @property
    def scope(self) -> str:
        """The name given to this place, such as JAX's `jit(f)/Dense_0/dot_general`. Often empty."""
        return ""

    @property
    def file(self) -> str:
        """The path of the file, or the name of the cell."""
        return place.path if (place := self.place) else ""

    @property
    def line(self) -> int:
        """Counted from 1. It is 0 if the place is unknown."""
        return place.row if (place := self.place) else 0

    @property
    def column(self) -> int:
        """Counted from 1."""
        return max(place.col, 1) if (place := self.place) else 0

    def __str__(self) -> str:
        if not self.line:
            return self.scope or "unknown location"
        return f"{_cell_or_file(self.file)}, line {self.line}" if self.file else f"line {self.line}"

    def __repr__(self) -> str:
        return f"<Location {self}>"

    def quote(self) -> str:
        """The source line with carets under this place, or nothing if the source is not at hand."""
        place = self.place
        text = place.source_line() if place else ""
        if not text.strip():
            return ""
        column = min(self.column - 1, len(text))
        start = max(0, column - _QUOTED_WIDTH // 2) if len(text) > _QUOTED_WIDTH else 0
        text, column = text[start : start + _QUOTED_WIDTH], column - start
        word = _WORD.match(text, column)
        indent = re.sub(r"[^\t]", " ", text[:column])
        return f"{text}\n{indent}{'^' * max(1, len(word[0]) if word else 1)}"


UNKNOWN = Location()


@cache
def _libraries() -> tuple[str, ...]:
    return *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")


def is_in_library(location: Location) -> bool:
    """Whether it is in Python's own code or an installed package, and so not in the user's."""
    return location.file.startswith(_libraries())


def _cell_or_file(path: str) -> str:
    """IPython compiles each cell under the name of a temporary file, which means nothing to its user."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()  # Another thread may be importing it.
    cell = shell.compile.format_code_name(path) if shell else None
    return f"cell {cell[1].removeprefix('In[').removesuffix(']')}" if cell else path


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """A text that was parsed. Locations keep it, so that errors can quote a cell that has since changed."""

    name: str
    text: str
    lines_above: int = 0
    """In its file, if it is only a part of that."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text)), len(self.text) + 1]

    def place(self, offset: int) -> FileLocation:
        line = bisect_right(self._line_starts, offset)
        return FileLocation(self.name, self.lines_above + line, offset - self._line_starts[line - 1] + 1, source=self)

    def line(self, number: int) -> str:
        number -= self.lines_above
        return self.text[self._line_starts[number - 1] : self._line_starts[number] - 1]

    def part(self, start: int, end: int) -> Source:
        """From the start of a line. It keeps its line numbers."""
        return Source(self.name, self.text[start:end], self.place(start).row - 1)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class FileLocation(Location):
    """MLIR's `"model.py":3:7`, or the range `"model.py":3:7 to 4:2`."""

    path: str
    row: int
    col: int
    end: tuple[int, int] | None = None
    source: Source | None = None

    @property
    def place(self) -> FileLocation:
        return self

    def source_line(self) -> str:
        if self.source:
            return self.source.line(self.row)
        # Python's own files and notebook cells only: a program must not make us quote any file it names.
        known = self.path.endswith(".py") or self.path in linecache.cache
        return linecache.getline(self.path, self.row).rstrip("\n") if known else ""


@dataclass(slots=True, eq=False, repr=False)  # Not frozen, which would cost a twentieth of the time to parse.
class TextLocation(Location):
    """An offset in a parsed text. `stated` is the `loc(...)` written there, which is what prints."""

    source: Source
    offset: int
    stated: Location | None = None

    @property
    def place(self) -> FileLocation:
        return self.source.place(self.offset)

    @property
    def scope(self) -> str:
        return self.stated.scope if self.stated else ""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class NameLocation(Location):
    """MLIR's `"name"(child)`."""

    name: str
    child: Location = UNKNOWN

    @property
    def place(self) -> FileLocation | None:
        return self.child.place

    @property
    def scope(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class CallSiteLocation(Location):
    """MLIR's `callsite(callee at caller)`."""

    callee: Location
    caller: Location

    @property
    def place(self) -> FileLocation | None:
        return self.callee.place or self.caller.place

    @property
    def scope(self) -> str:
        return "/".join(filter(None, (self.caller.scope, self.callee.scope)))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class FusedLocation(Location):
    """MLIR's `fused<metadata>[first, second]`."""

    parts: tuple[Location, ...]
    metadata: object = None
    """An attribute, which is only ever printed."""

    @property
    def place(self) -> FileLocation | None:
        return next(filter(None, (part.place for part in self.parts)), None)

    @property
    def scope(self) -> str:
        return next(filter(None, (part.scope for part in self.parts)), "")


@dataclass(slots=True, eq=False, repr=False)  # Not frozen, since one is made for every match of a rule.
class RewrittenLocation(Location):
    """The origin of an op that a rewrite made: the first op's location, and the latest (rule, op name) steps."""

    original: Location
    steps: tuple[tuple[str, str], ...]

    @staticmethod
    def after(location: Location, rule: str, op_name: str) -> RewrittenLocation:
        if isinstance(location, RewrittenLocation):
            return RewrittenLocation(location.original, (*location.steps[-7:], (rule, op_name)))
        return RewrittenLocation(location, ((rule, op_name),))

    @property
    def place(self) -> FileLocation | None:
        return self.original.place

    @property
    def scope(self) -> str:
        return self.original.scope
