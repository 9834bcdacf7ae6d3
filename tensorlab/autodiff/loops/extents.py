"""How many versions a tape needs room for. On JAX that may depend on the arguments' sizes, and on nothing else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tensorlab.loops import Body, Choice, Expr, Facts, Load, Loop, Size, Store, Var, as_expr, total, walk
from tensorlab.loops.arithmetic import args_of, ceildiv, floordiv, maximum, minimum


class Extents:
    def __init__(self, body: Body) -> None:
        self.loops: dict[Expr, Loop] = {each.var: each for each in walk(body) if isinstance(each, Loop)}
        self._order = {var: at for at, var in enumerate(self.loops)}

    def greatest(self, expr: Expr) -> Expr | None:
        """A bound in terms of the arguments' sizes."""
        terms, offset = expr.linear
        if counters := [term for term in terms if term in self.loops]:
            inner = max(counters, key=self._order.__getitem__)  # Its bounds may cancel the outer variables.
            loop = self.loops[inner]
            return self.greatest(expr + ((loop.stop - 1 if terms[inner] > 0 else loop.start) - inner) * terms[inner])
        for term, scale in terms.items():
            if cases := _cases(term):
                bounds = [self.greatest(expr + (side - term) * scale) for side in cases]
                found = [bound for bound in bounds if bound]
                if args_of(term, "arith.minsi" if scale > 0 else "arith.maxsi"):
                    return minimum(*found) if found else None
                return maximum(*found) if len(found) == len(bounds) else None
        ends = [(self._end(term, 1 if scale > 0 else -1), scale) for term, scale in terms.items()]
        return total([(end, scale) for end, scale in ends if end], offset) if all(end for end, _ in ends) else None

    def _end(self, term: Expr, sign: int) -> Expr | None:
        """The greatest that a term can be, or with a sign of -1 the least."""
        if not term.reads and not any(isinstance(part, Var) for part in term.walk()):
            return term
        if (sides := args_of(term, "arith.floordivsi")) and (sides[1].number or 0) > 0:
            bound = self.greatest(sides[0] * sign)
            return bound and floordiv(bound * sign, sides[1])
        return None

    def size(self, expr: Expr) -> Expr | None:
        bound = self.greatest(expr)
        return bound and (bound if isinstance(bound, Size) or Facts().proves(bound) else maximum(bound, 0))

    def trips(self, loop: Loop) -> Expr | None:
        length = self.size(loop.stop - loop.start)
        return length and ceildiv(length, loop.step.number or 1)

    def trips_by_subscripts(self, loop: Loop) -> Expr | None:
        """For bounds that depend on data: if each trip takes another element of an array, its size is a bound."""
        for element in _sure_accesses(loop.body):
            for subscript, size in zip(element.indices, element.buffer.shape, strict=True):
                wrapped = args_of(subscript, "loop.wrap")
                terms = (wrapped[0] if wrapped else subscript).linear[0]
                others = [term for term in terms if term is not loop.var]
                is_steady = all(loop.variable not in x.values and x.reads.isdisjoint(loop.writes) for x in others)
                if loop.var in terms and is_steady and (bound := self.size(size)):
                    return bound * (2 if wrapped else 1)  # Python's subscripts run from -size.
        return None


def _cases(term: Expr) -> tuple[Expr, ...]:
    if sides := term.parts if isinstance(term, Choice) else args_of(term, "arith.select"):
        return sides[1:]
    return args_of(term, "arith.minsi") or args_of(term, "arith.maxsi")


def _sure_accesses(body: Body) -> Iterator[Load]:
    """Those that are made whenever the body runs, with subscripts that name no loop inside it."""
    for statement in body:
        yield from _sure_loads(
            [statement.target, statement.value] if isinstance(statement, Store) else statement.expressions
        )
        if isinstance(statement, Loop) and statement.trip_count:
            for element in _sure_accesses(statement.body):
                zero = as_expr(0)
                yield element.buffer[[zero if statement.variable in x.values else x for x in element.indices]]


def _sure_loads(expressions: Iterable[Expr]) -> Iterator[Load]:
    pending = list(expressions)
    seen = set(pending)
    for expr in pending:
        if isinstance(expr, Load):
            yield expr
        parts = [part for part in (expr.parts[:1] if isinstance(expr, Choice) else expr.parts) if part not in seen]
        seen.update(parts)
        pending += parts
