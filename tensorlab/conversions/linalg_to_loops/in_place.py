"""Which tensors are updated in place: those whose old elements nothing reads afterwards."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from tensorlab.ir import TensorType
from tensorlab.loops import Apply, Body, Buffer, Choice, Declare, Expr, Load, Nest, Statement, Store, While, walk
from tensorlab.loops.arithmetic import args_of

_UPDATED_OPERAND = {"tensor.insert": 1, "tensor.insert_slice": 1, "tensor.cast": 0}


def _source(value: Expr) -> Buffer | None:
    """The variable of which a tensor is a copy, apart from some of its elements."""
    while isinstance(value, Apply) and value.name in _UPDATED_OPERAND:
        value = value.args[_UPDATED_OPERAND[value.name]]
    if isinstance(value, Choice):
        return source if (source := _source(value.then)) is _source(value.otherwise) else None
    return value.buffer if isinstance(value, Load) and isinstance(value.type, TensorType) else None


def _copied(statement: Statement) -> Buffer | None:
    return _source(statement.value) if isinstance(statement, Store) else None


def heirs(nest: Nest) -> dict[Buffer, Buffer]:
    """For each variable whose memory another takes over, the last variable to have that memory."""
    found: dict[Buffer, Buffer] = {}
    _find(nest.body, nest.results, found)
    for statement in walk(nest.body):  # From the outside in, since an inner variable may borrow an outer one's memory.
        for body in statement.bodies:
            _find(body, statement.expressions if isinstance(statement, While) else (), found)
    return found


def _find(body: Body, after: Iterable[Expr], found: dict[Buffer, Buffer]) -> None:
    """`after` is computed at the end of the body."""
    declared = {
        each.buffer for each in body if isinstance(each, Declare) and isinstance(each.buffer.element, TensorType)
    }
    if not declared:
        return
    touches: dict[Buffer, list[int]] = defaultdict(list)
    for at, statement in enumerate(body):
        if not (isinstance(statement, Store) and args_of(statement.value, "tensor.dim")):  # Sizes outlive elements.
            for buffer in statement.touches:
                touches[buffer].append(at)
    for buffer in frozenset().union(*(expr.reads for expr in after)):
        touches[buffer].append(len(body))

    starts = [(at, each.buffer) for at, each in enumerate(body) if isinstance(each, Store) and each.buffer in declared]
    copies = [(at, new, old) for at, new in starts if touches[new][0] == at and (old := _copied(body[at]))]
    last: dict[Buffer, Buffer] = {}
    for at, new, old in reversed(copies):
        if old in declared and touches[old][-1] == at and old not in last:
            last[old] = last.get(new, new)
    found.update(last)

    # An outer variable, such as a loop's carry, lends its memory to a chain of updates whose end replaces it.
    chains: dict[Buffer, list[Buffer]] = defaultdict(list)
    for variable, end in last.items():
        chains[end].append(variable)
    for at, new, old in copies:
        if old not in declared and (later := bisect_right(touches[old], at)) < len(touches[old]):
            end, back = last.get(new, new), touches[old][later]
            store = body[back] if back < len(body) else None
            is_replaced = isinstance(store, Store) and store.buffer is old and old not in store.reads
            if store and is_replaced and _copied(store) is end and touches[end][-1] == back:
                found.update(dict.fromkeys([*chains[end], end], found.get(old, old)))
