"""Where scalar loops beat array code on a CPU, for which XLA compiles a small loop nest into one function.

Times are rough nanoseconds. They need only tell a large loss from a gain.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from tensorlab.conversions.vectorize_loops.memory import Memory
from tensorlab.conversions.vectorize_loops.ranges import Ranges, hull, is_element_of_array, leaves, subscripts, within
from tensorlab.conversions.vectorize_loops.tensors import shape_of
from tensorlab.ir import TensorType, index
from tensorlab.loops import Apply, Body, Buffer, Declare, Effect, Expr, If, Loop, Statement, Store, While, declared_in
from tensorlab.loops.arithmetic import compare, constant, maximum, unwrapped
from tensorlab.loops.building import counter, initialised
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.statements import parts_in

MIN_WEIGHED = 200_000
"""Array code that takes less than this in all is never given up."""
MIN_COUNTED = 1 << 22
"""How many lanes there must be before it pays to count those that are on."""

_MARGIN = 1.5
_LANES_PER_ITERATION = 16
"""How many lanes take as long as one scalar iteration."""
_SCALAR_STEP = 0.6
_MAX_SCALAR_LOADS = 32
"""With more in one body, XLA may stop compiling the loop as a whole, and start each op on its own."""
_START = 150
_ELEMENT, _GATHERED, _TRANSPOSED, _SCATTERED, _SCANNED = 0.3, 1, 4, 4, 8


def is_slower(raised: Body, loop: Loop, ranges: Ranges, memory: Memory) -> bool:
    """Whether this array code is likely to take much longer than the loop that it came from."""
    clock, repeats = _Clock(memory), prod(map(len, ranges.values()))
    time = clock.body(raised, ranges, repeats)
    return time > MIN_WEIGHED and time > _MARGIN * clock.body((loop,), ranges, repeats)


def occupancy(loop: Loop, lanes: range, ranges: Ranges) -> tuple[Body, Expr] | None:
    """If only the data tell how long the loops inside are: what counts their iterations, and if there are enough."""
    inside, counters = within(loop, ranges), {loop.variable, *ranges}
    changing = loop.writes.union(declared_in(loop.body))
    rows = {each: hull(each, inside) for each in loop.body if isinstance(each, Loop)}
    open_rows = {
        row: len(own)
        for row, own in rows.items()
        if own
        and any(bound.reads or not bound.values <= counters for bound in row.expressions)
        and all(changing.isdisjoint(bound.reads) for bound in row.expressions)
    }
    if (room := len(lanes) * sum(open_rows.values())) < MIN_COUNTED:
        return None
    count, at = Buffer("iterations", index), loop.location
    counts = tuple(Store(count, (), maximum(row.stop - row.start, 0), "add", location=at) for row in open_rows)
    i = counter("count")
    counting = Loop(i.value, loop.start, loop.stop, Copier({loop.var: i}).body(counts), location=at)
    test = *initialised(count, constant(0, index), at), counting
    return test, compare("sge", count[()], room // _LANES_PER_ITERATION)


class _Clock:
    def __init__(self, memory: Memory) -> None:
        self.sizes = {buffer: _size(tensor[()]) for buffer, tensor in memory.tensors.items()}
        self.owners = {tensor: buffer for buffer, tensor in memory.tensors.items()}

    def body(self, body: Body, ranges: Ranges, repeats: float) -> float:
        return sum(self._statement(statement, ranges, repeats) for statement in body)

    def _statement(self, statement: Statement, ranges: Ranges, repeats: float) -> float:
        match statement:
            case Loop():
                repeats *= _trip_count(statement, ranges, repeats)
                inside = self.body(statement.body, within(statement, ranges), repeats)
                return repeats * self._per_iteration(statement) + inside
            case If(_, then, otherwise):  # Where array code tests its data, it hopes for the first side.
                return self.body(then or otherwise, ranges, repeats)
            case While():
                return sum(self.body(body, ranges, repeats) for body in statement.bodies)
            case Declare(buffer):
                return repeats * _ELEMENT * self.sizes.get(buffer, 0)
        return repeats * _once(statement)

    def _per_iteration(self, loop: Loop) -> float:
        """XLA copies a whole buffer if an iteration writes it, and also uses it in another store to an array."""
        direct = list(_straight(loop.body))
        stores = [each for each in direct if isinstance(each, Store) and (each.indices or each.buffer in self.owners)]
        copied = {
            self._owner(store.buffer)
            for store in stores
            for other in stores
            if other is not store and self._owner(store.buffer) in map(self._owner, other.touches)
        }
        loads = list(filter(is_element_of_array, parts_in(direct)))
        starts = _START * len(loads) if len(loads) > _MAX_SCALAR_LOADS else 0
        return starts + _ELEMENT * sum(self.sizes.get(buffer, 0) for buffer in copied)

    def _owner(self, buffer: Buffer) -> Buffer:
        return self.owners.get(buffer, buffer)


def _straight(body: Body) -> Iterator[Statement]:
    """The statements that are in no further loop."""
    for statement in body:
        if isinstance(statement, If):
            yield from _straight((*statement.then, *statement.otherwise))
        elif not statement.bodies:
            yield statement


def _trip_count(loop: Loop, ranges: Ranges, repeats: float) -> float:
    """If nothing limits them, the loop is taken to go once in all through the array that it subscripts."""
    if (lanes := hull(loop, ranges)) is not None:
        is_triangular = any(not bound.values.isdisjoint(ranges) for bound in loop.expressions)
        return len(lanes) / 2 if is_triangular else len(lanes)
    sizes = [size for leaf in leaves(loop) for _, at, size in subscripts(leaf) if unwrapped(at) is loop.var]
    return max(1, min(sizes) / max(repeats, 1)) if sizes else _LANES_PER_ITERATION


def _once(statement: Statement) -> float:
    parts = set(statement.parts)
    tensors = [part for part in parts if isinstance(part, Apply) and isinstance(part.type, TensorType)]
    if not tensors:
        steps = [
            part for part in parts if is_element_of_array(part) or (isinstance(part, Apply) and part.type is not index)
        ]
        return 1 + _SCALAR_STEP * len(steps)
    times = [
        _size(part) * (_GATHERED if part.name == "stablehlo.gather" else _ELEMENT)
        for part in tensors
        if part.name != "stablehlo.dynamic_update_slice"
    ]
    match statement:
        case Store(value=Apply(name="stablehlo.transpose") as value):
            times.append(_TRANSPOSED * _size(value))
        case Effect(op, args) if op.name == "stablehlo.reduce_window":
            times.append(_SCANNED * _size(args[0]))
        case Effect(op, args) if op.name == "stablehlo.scatter":
            times.append(_SCATTERED * _size(args[1]))
    return _START + max(times, default=0)


def _size(tensor: Expr) -> int:
    return prod(shape_of(tensor))
