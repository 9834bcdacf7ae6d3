"""`dependences`: what a schedule must respect, under the names that it gives to loops and statements."""

from __future__ import annotations

from tensorlab.ir import Error, Module
from tensorlab.loops.polyhedral.report import DependenceReport
from tensorlab.scheduling.schedule import Schedule


def dependences(m: Module | Schedule, *, entry: str | None = None) -> DependenceReport:
    """The pairs of accesses in a function that must keep their order, as a sequence of dependences.

    Loops and statements have the labels that a `Schedule` gives them. The result displays as:

    - a graph of the statements, framed by their loops. An edge shows the array and the loops that carry the dependence.
      A statement's dependence on itself is written under it, after ↻. `.graph()` gives this alone;
    - the iteration space of the two loops that carry the most dependences;
    - a table of each dependence's kind, accesses, carrying loop and distance.

    The analysis uses isl. It is exact for subscripts, bounds and conditions that are affine in the loop variables and
    the sizes, with `min`, `max` and division by constants. It reports a dependence that exists for any sizes, even if
    another write comes between the two accesses. A local that is declared inside a loop carries nothing.

    A subscript that depends on data, on a product of variables or on bit operations is assumed to touch every element,
    unless `loop.no_deps` promises otherwise. But a term that has the same value in both iterations counts as a
    constant, so `y[index[i] + j]` does not constrain an inner loop over `j`.

    Integers wrap around at 64 bits, so a sum counts as affine only if it cannot overflow. That may follow from bounds,
    sizes, narrow types or conditions, or be promised by an affine map or by `overflow<nsw>`. `a[i + k]` counts for any
    `k`, since it is out of bounds if it overflows. A hash such as `key * 6364136223846793005 + 1` does not.

    Args:
        m: A module, or a `Schedule`.
        entry: The module's function to look at. By default `main`, or the only public function.
    """
    if isinstance(m, Schedule) and entry is not None:
        raise Error("a schedule has chosen its function already, so entry= goes to Schedule.")
    return DependenceReport((m if isinstance(m, Schedule) else Schedule(m, entry=entry)).draft.nest)
