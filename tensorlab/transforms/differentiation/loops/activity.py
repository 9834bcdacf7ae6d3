"""Which buffers need a gradient: those that vary with a chosen argument, and that an output varies with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from tensorlab.analysis.nests import Apply, Body, Buffer, Choice, Effect, Expr, Load, Store, walk
from tensorlab.ir import FloatType
from tensorlab.transforms.differentiation.loops.custom import is_range
from tensorlab.transforms.differentiation.loops.derivatives import FLAT


@lru_cache(maxsize=4096)
def sources(expr: Expr) -> frozenset[Buffer]:
    """The buffers that an expression varies with. No gradient passes through an integer or a condition."""
    if not isinstance(expr.type, FloatType):
        return frozenset()
    if isinstance(expr, Load):
        return frozenset([expr.buffer])
    if isinstance(expr, Choice) or (isinstance(expr, Apply) and expr.name not in FLAT):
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


def _flows(body: Body) -> Iterator[tuple[Buffer, Buffer]]:
    for statement in walk(body):
        if isinstance(statement, Store):
            yield from ((source, statement.buffer) for source in sources(statement.value))
        elif isinstance(statement, Effect) or is_range(statement):
            yield from ((source, target) for source in statement.reads for target in statement.writes)


def _reached(starts: Iterable[Buffer], edges: dict[Buffer, set[Buffer]]) -> frozenset[Buffer]:
    seen, pending = set(), list(starts)
    while pending:
        if (buffer := pending.pop()) not in seen:
            seen.add(buffer)
            pending += edges[buffer]
    return frozenset(seen)
