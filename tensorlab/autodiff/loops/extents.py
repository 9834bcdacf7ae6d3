"""How many versions a tape needs room for. On JAX that may depend on the arguments' sizes, and on nothing else."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.ir import Value
from tensorlab.loops import Body, Expr, Facts, Load, Loop, Size, Store, as_expr, walk
from tensorlab.loops.arithmetic import ceildiv, maximum, sure_loads, unwrapped
from tensorlab.loops.bounds import extreme


class Extents:
    def __init__(self, body: Body) -> None:
        self._nests: dict[Value, tuple[Loop, ...]] = {}
        """For each loop's variable, the loops from the outermost down to its own."""
        for loop in (each for each in walk(body) if isinstance(each, Loop)):
            for inner in (each for each in walk([loop]) if isinstance(each, Loop)):
                self._nests[inner.variable] = (*self._nests.get(inner.variable, ()), loop)

    def size(self, expr: Expr) -> Expr | None:
        """A bound in terms of the arguments' sizes."""
        loops = max([self._nests.get(value, ()) for value in expr.values], key=len, default=())
        bound = extreme(expr, loops, 1, varies=lambda term: bool(term.reads or term.values), by_cases=True)
        return bound and (bound if isinstance(bound, Size) or Facts().proves(bound) else maximum(bound, 0))

    def trip_count(self, loop: Loop) -> Expr | None:
        length = self.size(loop.stop - loop.start)
        return length and ceildiv(length, loop.step.number or 1)

    def trip_count_by_subscripts(self, loop: Loop) -> Expr | None:
        """Where data decide: if each iteration takes another element of an array, its size is a bound."""
        for element in _sure_accesses(loop.body):
            for subscript, size in zip(element.indices, element.buffer.shape, strict=True):
                terms = unwrapped(subscript).linear.terms
                is_linear = loop.var in terms and all(term is loop.var or loop.is_invariant(term) for term in terms)
                if is_linear and (bound := self.size(size)):
                    # Python's subscripts run from -size.
                    return bound if unwrapped(subscript) is subscript else bound * 2
        return None


def _sure_accesses(body: Body) -> Iterator[Load]:
    """Those that are made whenever the body runs, with subscripts that name no loop inside it."""
    for statement in body:
        own = [statement.target, statement.value] if isinstance(statement, Store) else statement.expressions
        yield from sure_loads(own)
        if isinstance(statement, Loop) and statement.trip_count:
            for element in _sure_accesses(statement.body):
                zero = as_expr(0)
                yield element.buffer[[zero if statement.variable in x.values else x for x in element.indices]]
