"""Steps that visit the points of a nest in another order."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import SupportsIndex

import numpy as np

from tensorlab.ir import ScheduleError, Value, index
from tensorlab.loops import Expr, Loop, Var, as_expr, total
from tensorlab.loops.building import counter, nested
from tensorlab.loops.rewriting import Copier
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.legality import require_order
from tensorlab.scheduling.ranges import bounded, inequalities, require_unit_step, unit_stepped
from tensorlab.scheduling.steps.distribution import perfect_nest
from tensorlab.scheduling.steps.splitting import split


def reorder(draft: Draft, *loops: str) -> Draft:
    """Puts nested loops in this order, from the outermost. A loop between them that is not named keeps its place.

    No dependence may then run backwards. Triangular bounds are solved for the new order, and the nest need not be
    perfect:

    - Statements between the loops get loops of their own, and a local that they share gains a dimension.
    - An `if` between the loops moves inside them. One with an `else` becomes two.
    - A bound that might fail, such as `m // n`, moves out of a loop only under a test that the loop has iterations.
    """
    if len(loops) < 2:
        raise ScheduleError("name two loops or more, in the order that they are to have.")
    named = [draft.loop(label) for label in loops]
    present = sorted(named, key=lambda loop: len(draft.around(loop)))
    moved = [at for at, loop in enumerate(named) if loop is not present[at]]
    if not moved or len(set(named)) < len(named):
        perfect = all(outer in draft.around(inner) for outer, inner in pairwise(present))
        return draft if perfect else perfect_nest(draft, loops)[0]
    wanted = [label_of(loop) for loop in named[moved[0] : moved[-1] + 1]]
    draft, band = perfect_nest(draft, wanted)
    variables = {loop.variable for loop in band}
    is_rectangular = not any(bound.values & variables for loop in band for bound in loop.expressions)
    if not is_rectangular:
        draft, band = _unit_stepped(draft, band)
    queue = iter(wanted)
    order = [draft.loop(next(queue)) if loop.label in wanted else loop for loop in band]
    _require_band_order(draft, band, [loop.var for loop in order])
    # A promise is about iterations within one iteration of the loops around, so it lapses if one of those moves inside.
    order = [
        loop if set(band[: band.index(loop)]) <= set(order[:at]) else loop.replace(no_deps=())
        for at, loop in enumerate(order)
    ]
    if not is_rectangular:
        order = bounded(order, [each for loop in band for each in inequalities(loop)], draft.facts(band[0]))
    return draft.replaced(band[0], nested(order, band[-1].body))


def _require_band_order(draft: Draft, band: Sequence[Loop], time: Sequence[Expr]) -> None:
    require_order(draft, {band[0]: time}, {band[0]: time}, band)


def _unit_stepped(draft: Draft, band: Sequence[Loop]) -> tuple[Draft, list[Loop]]:
    labels = [label_of(loop) for loop in band]
    for label in labels:
        draft = draft.replaced(draft.loop(label), [unit_stepped(draft.loop(label))])
    return draft, [draft.loop(label) for label in labels]


def tile(draft: Draft, *loops: str, size: int | Sequence[int]) -> Draft:
    """Splits nested loops, and puts all the outer parts outside the inner ones. It is legal where that `reorder` is.

    Args:
        size: The size of a tile: one for all the loops, or one for each, as in `tile("i", "j", size=(32, 8))`.
    """
    sizes = list(size) if isinstance(size, Sequence) else [size] * len(loops)
    if not loops or len(sizes) != len(loops):
        raise ScheduleError(f"name some loops, and give one size or a size for each, not {size!r}.")
    pairs = []
    for label, factor in zip(loops, sizes, strict=True):
        before, draft = draft, split(draft, label, factor)
        pairs.append(draft.halves(before))
    return reorder(draft, *[pair[0] for pair in pairs], *[pair[1] for pair in pairs])


@dataclass(frozen=True, repr=False)
class Remapping:
    """An affine function of loop variables that prints as a lambda."""

    variables: tuple[Var, ...]
    results: tuple[Expr, ...]

    @classmethod
    def of(cls, function: Callable[..., object], labels: Sequence[str]) -> Remapping:
        names: list[str] = []
        for label in labels:
            name = re.sub(r"\W|^(?=\d)|^$", "_", str(label))
            while keyword.iskeyword(name) or name in names:
                name += "_"
            names.append(name)
        variables = tuple(map(counter, names))
        try:
            given = function(*variables)
            results = tuple(map(_as_index, given if isinstance(given, tuple | list | np.ndarray) else [given]))
        except (TypeError, AttributeError) as error:
            why = f"the map must take {len(names)} indices, and only add them and multiply them by integers"
            raise ScheduleError(f"{why} ({error}).") from None
        return cls(variables, results)

    def __call__(self, *indices: Expr) -> tuple[Expr, ...]:
        return tuple(map(Copier(dict(zip(self.variables, indices, strict=True))).expr, self.results))

    def __repr__(self) -> str:
        results = ", ".join(map(repr, self.results)) + "," * (len(self.results) == 1)
        return f"lambda {', '.join(map(repr, self.variables))}: ({results})"


def _as_index(result: object) -> Expr:
    expr = as_expr(result.__index__()) if isinstance(result, SupportsIndex) else result
    if isinstance(expr, Expr) and all(isinstance(n, int) for n in (*expr.linear.terms.values(), expr.linear.constant)):
        return expr
    raise TypeError(f"it gave {result!r}")


def permute(draft: Draft, loops: Sequence[str], coordinates: Callable[..., object]) -> Draft:
    """Gives nested loops new coordinates: `permute(["i", "j"], lambda i, j: (i + j, j))` skews them.

    Each new loop is named after the variables in its coordinate, here `i_j` and `j`. Marks are dropped. The map must be
    affine with the determinant 1 or -1, and each loop's step must be 1. Otherwise it is like `reorder`.
    """
    if isinstance(loops, str) or not isinstance(loops, Sequence) or not loops:
        raise ScheduleError(f"the loops must be a list of labels, not {loops!r}.")
    draft, band = perfect_nest(draft, loops)
    if band != [draft.loop(label) for label in loops]:
        raise ScheduleError(f"list the loops as they are nested: {[loop.label for loop in band]}.", band[0].location)
    require_unit_step(band)
    times = Remapping.of(coordinates, loops)(*[loop.var for loop in band])
    matrix = np.array([[time.linear.terms.get(loop.var, 0) for loop in band] for time in times], dtype=object)
    inverse = _inverse(matrix)
    _require_band_order(draft, band, times)
    new = []
    for row in matrix:
        sources = [loop for loop, scale in zip(band, row, strict=True) if scale]
        variable = Value(index, "_".join(loop.variable.name or "loop" for loop in sources))
        label = "_".join(label_of(loop) for loop in sources)
        new.append(sources[0].replace(variable=variable, label=label, marks={}, no_deps=()))
    shifted = [loop.var - time.linear.constant for loop, time in zip(new, times, strict=True)]
    copier = Copier({loop.var: total(zip(shifted, row, strict=True)) for loop, row in zip(band, inverse, strict=True)})
    domain = [copier.expr(each) for loop in band for each in inequalities(loop)]
    return draft.replaced(band[0], nested(bounded(new, domain, draft.facts(band[0])), copier.body(band[-1].body)))


def _inverse(matrix: np.ndarray) -> list[list[int]]:
    if matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]:
        inverse = [[round(x) for x in row] for row in np.linalg.pinv(matrix.astype(float)).tolist()]
        if (matrix @ np.array(inverse, dtype=object) == np.eye(len(matrix))).all():
            return inverse
    raise ScheduleError("the map must give one index for each loop, and have the determinant 1 or -1.")
