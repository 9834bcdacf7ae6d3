"""A window on the iterations of one or two loops, with the dependences between them as arrows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from tensorlab.ir import Displayable, Error, IndexType, IntegerType, suggestion
from tensorlab.loops import Body, Expr, Loop, Size, Var, walk
from tensorlab.loops.arithmetic import constant
from tensorlab.loops.polyhedral import Access, Dependence, Model
from tensorlab.loops.polyhedral.sets import Iteration, coordinates, first_point, integer, isl
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.statements import loops_in

TRIP_COUNT = 5
_MAX_TRIP_COUNT = 12
_BORDER = 2
"""A size is this much more than the trip count by default, since a stencil leaves out its edges."""
_LARGER_SIZES = (16, 64, 256, 1024)
"""For loops that count tiles, and so would have too few iterations."""


class Arrow(NamedTuple):
    source: Iteration
    target: Iteration
    kind: str
    """That of a dependence, or "reduction" for one that commutes."""


@dataclass(frozen=True, eq=False, repr=False)
class IterationSpace(Displayable):
    """The iterations of one or two loops, with an arrow for each dependence between them.

    Loops further out stay in one iteration. An arrow is left out if the others imply it.
    """

    loops: tuple[str, ...]
    points: tuple[Iteration, ...]
    """The iterations that are shown, each as the values of the loops' variables."""
    arrows: tuple[Arrow, ...]
    """For each dependence between two points: the earlier point, the later one, and its kind."""
    sizes: Mapping[str, int]
    """The values that were taken for symbolic sizes."""

    def __repr__(self) -> str:
        return f"<IterationSpace of {', '.join(self.loops)}: {len(self.points)} points, {len(self.arrows)} arrows>"


def iteration_space(body: Body, loops: Sequence[Loop], trip_count: int, sizes: Mapping[str, int]) -> IterationSpace:
    if not isinstance(trip_count, int) or not 1 <= trip_count <= _MAX_TRIP_COUNT:
        raise Error(f"trips must be a number from 1 to {_MAX_TRIP_COUNT}, but is {trip_count!r}.")
    order = list(walk(body))
    loops = sorted(loops, key=order.index)
    labels = tuple(str(loop.label) for loop in loops)
    if len(loops) > 2 or (len(loops) == 2 and loops[1] not in walk(loops[0].body)):
        raise Error(f"an iteration space is of one loop or two nested ones, not of {', '.join(labels)}.")
    views: list[_View] = []
    for size in trip_count + _BORDER, *_LARGER_SIZES:
        views.append(view := _View(body, loops, trip_count, _values(body, size, sizes)))
        if len(view.points) == trip_count ** len(loops) or not view.values:
            break
    view = max(views, key=lambda each: len(each.points))
    inside = view.loops[-1].body
    found = list(view.model.dependences(inside, inside, view.loops)) if view.points else []
    taken = {str(symbol): number for symbol, number in view.values.items()}
    return IterationSpace(labels, view.points, _arrows(found, view.loops, view.points), taken)


class _View:
    """The first iterations of the loops, in a copy of the body that has numbers for its sizes."""

    def __init__(self, body: Body, loops: Sequence[Loop], trip_count: int, values: Mapping[Expr, int]) -> None:
        copy = Copier({symbol: constant(number, symbol.type) for symbol, number in values.items()}).body(body)
        self.loops = [
            new for old, new in zip(walk(body), walk(copy), strict=True) if old in loops and isinstance(new, Loop)
        ]
        self.values, self.model = values, Model(copy)
        sites = {self.model.domain(each.site): each.site for each in self.model.inside(self.loops[-1].body)}
        counters = [domain.relation(site, map(site.loops.index, self.loops)).map for domain, site in sites.items()]
        domains = [each.range().project_out_all_params() for each in counters]
        self.points = tuple(_window(reduce(or_, domains), trip_count)) if domains else ()


def _values(body: Body, default: int, sizes: Mapping[str, int]) -> dict[Expr, int]:
    """For what the user names, and for each argument and size that bounds a loop."""
    loops = loops_in(walk(body))
    counters = {loop.var for loop in loops}

    def symbols(expressions: Sequence[Expr]) -> list[Expr]:
        parts = [part for expr in expressions for part in expr.walk() if isinstance(part, Var | Size)]
        return [each for each in parts if each not in counters and isinstance(each.type, IndexType | IntegerType)]

    named = {str(each): each for statement in walk(body) for each in symbols(statement.expressions)}
    if not isinstance(sizes, Mapping) or not all(isinstance(each, int) for each in sizes.values()):
        raise Error(f"sizes gives an integer for each name, as in {{'n': 8}}, but is {sizes!r}.")
    for name in sizes:
        if name not in named:
            offer = suggestion(str(name), named) or f" Its sizes are: {', '.join(named) or 'none'}."
            raise Error(f"the function has no size {name!r}.{offer}")
    bounding = [each for loop in loops for each in symbols([loop.start, loop.stop])]
    return dict.fromkeys(bounding, default) | {named[name]: number for name, number in sizes.items()}


def _window(domain: isl.Set, trip_count: int, axis: int = 0) -> Iterator[Iteration]:
    """The first iterations of each loop. One whose start depends on data is shown from zero."""
    variables = isl.dim_type.set
    rank = domain.dim(variables)
    for inner in range(rank):
        if not domain.is_empty() and domain.dim_min_val(inner).is_neginfty():
            domain = domain.lower_bound_val(variables, inner, integer(0))
    for _ in range(trip_count):
        if domain.is_empty():
            return
        first = first_point(domain)
        row = domain.fix_val(variables, axis, integer(first[axis]))
        yield from [first] if axis + 1 == rank else _window(row, trip_count, axis + 1)
        domain = domain.lower_bound_val(variables, axis, integer(first[axis] + 1))


def _arrows(found: Sequence[Dependence], loops: Sequence[Loop], points: Sequence[Iteration]) -> tuple[Arrow, ...]:
    window = isl.Set(f"{{ {'; '.join(str(list(point)) for point in points) or '[]'} }}").coalesce()
    groups: dict[tuple[Access, Access], set[Arrow]] = defaultdict(set)
    for each in found:
        pairs: list[isl.Point] = []
        shown = each.between(loops).intersect_domain(window).intersect_range(window)
        shown.wrap().flatten().foreach_point(pairs.append)
        kind = "reduction" if each.commutes else each.kind
        for numbers in map(coordinates, pairs):
            groups[each.source, each.target].add(Arrow(numbers[: len(loops)], numbers[len(loops) :], kind))
    return tuple(sorted({arrow for arrows in groups.values() for arrow in _direct(arrows)}))


def _direct(arrows: set[Arrow]) -> Iterable[Arrow]:
    """From a read to the next write, and otherwise from the last write. The order of the writes implies the rest."""
    if next(iter(arrows)).kind == "write after read":
        return {arrow.source: arrow for arrow in sorted(arrows, reverse=True)}.values()
    return {arrow.target: arrow for arrow in sorted(arrows)}.values()
