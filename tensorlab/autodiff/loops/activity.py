"""Which buffers need a gradient: those that vary with a chosen argument, and that an output varies with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from tensorlab.autodiff.loops import custom
from tensorlab.autodiff.loops.derivatives import is_flat
from tensorlab.ir import FloatType, UnsupportedError
from tensorlab.loops import Apply, Body, Buffer, Choice, Effect, Expr, Load, Statement, Store, declared_in, walk


@lru_cache(maxsize=4096)
def sources(expr: Expr) -> frozenset[Buffer]:
    """The buffers that an expression varies with. No gradient passes through an integer or a condition."""
    if not isinstance(expr.type, FloatType):
        return frozenset()
    if isinstance(expr, Load):
        return frozenset([expr.buffer])
    if isinstance(expr, Choice) or (isinstance(expr, Apply) and not is_flat(expr)):
        return frozenset().union(*map(sources, expr.parts))
    return frozenset()


def active_buffers(body: Body, inputs: Iterable[Buffer], outputs: Iterable[Buffer]) -> frozenset[Buffer]:
    onward: dict[Buffer, set[Buffer]] = defaultdict(set)
    backward: dict[Buffer, set[Buffer]] = defaultdict(set)
    for source, target in _flows(body):
        if isinstance(source.element, FloatType) and isinstance(target.element, FloatType):
            onward[source].add(target)
            backward[target].add(source)
    return _reached(inputs, onward) & _reached(outputs, backward)


def refuse_lost_scalars(body: Body, inputs: Iterable[Buffer], active: frozenset[Buffer]) -> None:
    """The user's code cannot name a scalar's gradient. It can only add to those of the arrays behind the scalar."""
    for scope in _ranges(body):
        if active.isdisjoint(scope.writes - declared_in([scope])):
            continue
        onward: dict[Buffer, set[Buffer]] = defaultdict(set)
        supplied = custom.supplied(scope)
        for source, target in _flows(body):
            if source not in supplied and target in active:
                onward[source].add(target)
        lost = _reached(inputs, onward) - supplied
        for marker in scope.bodies[0]:
            if isinstance(marker, Effect) and custom.is_scalar_marker(marker) and lost & sources(*marker.args):
                message = f"a custom gradient has none for {marker.op[custom.SCALAR]}, which its range reads."
                raise UnsupportedError(f"{message} Keep that in an array, and add to its gradient.", scope.location)


def _ranges(body: Body) -> Iterator[Statement]:
    """The outermost ones, which overrule those inside them."""
    for statement in body:
        yield from [statement] if custom.is_range(statement) else _ranges(sum(statement.bodies, ()))


def _flows(body: Body) -> Iterator[tuple[Buffer, Buffer]]:
    for statement in walk(body):
        if isinstance(statement, Store):
            yield from ((source, statement.buffer) for source in sources(statement.value))
        elif isinstance(statement, Effect) or custom.is_range(statement):
            yield from ((source, target) for source in statement.reads for target in statement.writes)


def _reached(starts: Iterable[Buffer], edges: dict[Buffer, set[Buffer]]) -> frozenset[Buffer]:
    seen, pending = set(), list(starts)
    while pending:
        if (buffer := pending.pop()) not in seen:
            seen.add(buffer)
            pending += edges[buffer]
    return frozenset(seen)
