"""Names that stand for one array or another, as after `old, new = new, old`, where a copy would not do.

A number tells which case holds, and the code that follows is read once for each case. So each access
still names its buffer, and nothing is copied.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tensorlab.frontends.python.code import Binding, Code, Draft, Names, Path
from tensorlab.frontends.python.values import View
from tensorlab.ir import UnsupportedError, Value, index

MAX_CASES = 24


@dataclass(frozen=True)
class Choice:
    """A name's array in each case. The choices that exist at one time all have the same cases."""

    case: Value
    """The variable that holds the number of the case."""
    views: tuple[View, ...]


def choices_in(names: Mapping[str, Binding]) -> dict[str, Choice]:
    return {name: each for name, each in names.items() if isinstance(each, Choice)}


def tabulate(case: Value, arrays: Sequence[Mapping[str, View]]) -> dict[str, Choice]:
    """A case for each way in which the paths bind the names. One that does not need a name may give it any array."""
    anything = {name: view for each in reversed(arrays) for name, view in each.items()}
    rows: list[dict[str, View]] = []
    for each in arrays:
        if not any(each.items() <= row.items() for row in rows):
            rows.append(anything | dict(each))
    if len(rows) > MAX_CASES:
        raise UnsupportedError(f"these arrays exchange their names in over {MAX_CASES} ways: {', '.join(anything)}.")
    return {name: Choice(case, tuple(row[name] for row in rows)) for name in anything} if len(rows) > 1 else {}


def case_of(choices: Mapping[str, Choice], names: Mapping[str, Binding]) -> int | None:
    """The first case that agrees with these bindings."""
    for at, views in enumerate(zip(*(choice.views for choice in choices.values()), strict=True)):
        pairs = ((names.get(name, view), view) for name, view in zip(choices, views, strict=True))
        if all(isinstance(given, View) and given == view for given, view in pairs):
            return at
    return None


@contextmanager
def each_case(code: Code, names: Names) -> Iterator[list[Path]]:
    """Gives a path without choices for each case. The branch to them is added to the present block afterwards."""
    if not (choices := choices_in(names)):
        yield [Path(code.block, names)]
        return
    first = next(iter(choices.values()))
    blocks, rest = [], code.block
    branches: list[tuple[Draft, Draft, Draft]] = []
    for _ in first.views[1:]:
        branches.append((rest, then := Draft(rest), rest := Draft(rest)))
        blocks.append(then)
    yield [
        Path(block, names | {name: choice.views[at] for name, choice in choices.items()})
        for at, block in enumerate([*blocks, rest])
    ]
    for at, (outer, then, otherwise) in enumerate(branches):
        with code.inside(outer):
            holds = code.arith.cmpi(code.memref.load(first.case), code.constant(at, index), predicate="eq")
            code.nest("flow.if", [holds], then, otherwise)


def without_choices(code: Code, paths: Sequence[Path]) -> list[Path]:
    """The same ends of blocks, each split into its cases."""
    plain: list[Path] = []
    for path in paths:
        with code.inside(path.block), each_case(code, path.names) as cases:
            plain += cases
    return plain
