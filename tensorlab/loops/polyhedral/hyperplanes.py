"""Pluto's search for new loops, as an integer program over their coefficients.

A *hyperplane* is an affine function of a nest's variables. It can be a loop, and be cut into tiles, if it does not
decrease along any dependence. Farkas' lemma turns that demand on all iterations into a few on the coefficients.

isl's own scheduler is not used, since its result would need a code generator and could not be replayed as steps.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from tensorlab.loops import Expr, Loop, Statement, as_expr, total
from tensorlab.loops.building import counter
from tensorlab.loops.polyhedral.dependences import Dependence
from tensorlab.loops.polyhedral.sets import coordinates, isl

MAX_COEFFICIENT = 8
"""Larger ones would make one loop of two short ones, which orders all their iterations and gains nothing."""

Bands = Mapping[Statement, Sequence[Loop]]
"""For each of some statements, the loops around its accesses that are to be replaced."""


class Hyperplane(NamedTuple):
    coefficients: tuple[int, ...]
    shift: int = 0


class Edge:
    """All the dependences from one statement to another, as pairs of iterations of their bands."""

    def __init__(self, source: Statement, target: Statement, pairs: isl.Map) -> None:
        self.source, self.target = source, target
        # Each row is an inequality on the constant and the coefficients of a function that no pair makes negative.
        self._rows: list[list[int]] = []
        for each in pairs.wrap().flatten().remove_divs().coalesce().coefficients().get_constraints():
            axes = range(each.get_space().dim(isl.dim_type.set))
            row = [each.get_coefficient_val(isl.dim_type.set, axis).to_python() for axis in axes]
            self._rows += [row, [-x for x in row]] if each.is_equality() else [row]

    def keeping(self, source: Sequence[Expr], target: Sequence[Expr], constant: Expr) -> list[Expr]:
        """What must not be negative if `target @ y - source @ x + constant` is not, for each pair `(x, y)`."""
        function = [constant, *(-each for each in source), *target]
        return [total(zip(function, row, strict=True)) for row in self._rows]


def edges_of(dependences: Iterable[Dependence], bands: Bands) -> list[Edge]:
    groups: dict[tuple[Statement, Statement], list[isl.Map]] = defaultdict(list)
    for each in dependences:
        source, target = (next(x for x in end.site.path if x in bands) for end in (each.source, each.target))
        groups[source, target].append(each.between(bands[source], bands[target]))
    return [Edge(source, target, reduce(or_, pairs)) for (source, target), pairs in groups.items()]


class Problem:
    """Natural numbers, and inequalities on them. The earlier an unknown is made, the more its being small counts."""

    def __init__(self) -> None:
        self._unknowns: list[Expr] = []

    def natural(self) -> Expr:
        self._unknowns.append(counter(f"x{len(self._unknowns)}"))
        return self._unknowns[-1]

    def integer(self) -> Expr:
        """The difference of two natural numbers, which is least when it is nearest to zero."""
        return -self.natural() + self.natural()

    def where(self, nonnegative: Iterable[Expr]) -> isl.Set:
        conditions = " and ".join(f"{each} >= 0" for each in dict.fromkeys([*self._unknowns, *nonnegative]))
        return isl.Set(f"{{ {self._unknowns} : {conditions} }}")

    def least(self, solutions: isl.Set, wanted: Iterable[Expr]) -> list[int] | None:
        """The values of some sums of unknowns at the best solution, if there is one."""
        if (best := solutions.lexmin().sample_point()).is_void():
            return None
        values = dict(zip(self._unknowns, coordinates(best), strict=True))
        return [sum(values[x] * n for x, n in each.linear.terms.items()) + each.linear.constant for each in wanted]


def permutable(bands: Bands, edges: Sequence[Edge]) -> list[list[Hyperplane]]:
    """For each band, as many independent hyperplanes as all can have. The dependences are shortest along the first."""
    found: list[list[Hyperplane]] = [[] for _ in bands]
    while len(found[0]) < min(map(len, bands.values())):
        if not (new := _next(bands, edges, found, is_bounded=True) or _next(bands, edges, found, is_bounded=False)):
            break
        found = [[*old, each] for old, each in zip(found, new, strict=True)]
    return found


def _next(
    bands: Bands, edges: Sequence[Edge], found: Sequence[Sequence[Hyperplane]], is_bounded: bool
) -> list[Hyperplane] | None:
    """First the longest dependence is least, so that a parallel loop wins, and then the sum of the coefficients."""
    problem = Problem()
    distance, size = problem.natural(), problem.natural()
    shifts: dict[Statement, Expr] = {}
    rows: dict[Statement, list[Expr]] = {}
    for each, band in bands.items():
        shifts[each] = problem.integer() if shifts else as_expr(0)
        # Of equal choices, a loop that is further out and that keeps its direction is taken.
        rows[each] = [problem.integer() for _ in band][::-1]
    parts = [part for row in rows.values() for each in row for part in each.linear.terms]
    demands = [size - total((part, 1) for part in parts), *(MAX_COEFFICIENT - part for part in parts)]
    for edge in edges:
        source, target, gap = rows[edge.source], rows[edge.target], shifts[edge.target] - shifts[edge.source]
        demands += edge.keeping(source, target, gap)
        demands += edge.keeping([-x for x in source], [-x for x in target], distance - gap) if is_bounded else []
    choices = [problem.where(demands)]
    for row, earlier in zip(rows.values(), found, strict=True):
        normals = _normals([each.coefficients for each in earlier], len(row))
        products = [total(zip(row, normal, strict=True)) for normal in normals]
        choices.append(reduce(or_, [problem.where([each * sign - 1]) for each in products for sign in (1, -1)]))
    values = problem.least(reduce(and_, choices), [x for each in bands for x in (shifts[each], *rows[each])])
    if values is None:
        return None
    numbers = iter(values)
    return [Hyperplane(shift=next(numbers), coefficients=tuple(next(numbers) for _ in row)) for row in rows.values()]


def _normals(rows: Sequence[Sequence[int]], rank: int) -> list[list[int]]:
    """A row is independent of these if its product with one of the vectors is not zero. They are cofactors."""
    normals = []
    for axes in combinations(range(rank), len(rows) + 1):
        minors = {axis: _determinant([[row[x] for x in axes if x != axis] for row in rows]) for axis in axes}
        normals.append([(-1) ** axes.index(axis) * minors[axis] if axis in axes else 0 for axis in range(rank)])
    return normals


def _determinant(rows: Sequence[Sequence[int]]) -> int:
    return round(float(np.linalg.det(np.reshape(rows, (len(rows), len(rows))))))


def completed(hyperplanes: Sequence[Hyperplane], rank: int) -> list[tuple[int, ...]] | None:
    """Their coefficients, and then old loops in their old order, if that makes a map that is one to one."""
    rows = [each.coefficients for each in hyperplanes]
    for old in np.eye(rank, dtype=int).tolist():
        rows += [tuple(old)] if np.linalg.matrix_rank([*rows, old]) > len(rows) else []
    return rows if abs(_determinant(rows)) == 1 else None
