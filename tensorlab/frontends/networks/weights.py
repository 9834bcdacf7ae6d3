"""The weights of a graph under construction. Each is stored once, in the order of axes in which it is used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tensorlab import ir
from tensorlab.dialects.nn.dialect import kind_of
from tensorlab.dialects.nn.layout import axes_of
from tensorlab.ir import Builder, Op, Value
from tensorlab.ir.machine import Array
from tensorlab.ir.nodes import all_ops

Stored = dict[tuple[str, tuple[int, ...]], ir.DenseAttr]
"""The copies made so far, by name and order of axes."""
_COPYING_THREADS = 4


class Weights:
    """A weight has no op until the graph is whole, since only then is it known how it is used."""

    def __init__(self, stored: Stored) -> None:
        self._stored, self._sources = stored, dict[Value, tuple[str, Array]]()

    def add(self, value: Value, name: str, array: Array) -> None:
        self._sources[value] = name, array

    def array(self, value: Value) -> Array | None:
        return self._sources[value][1] if value in self._sources else None

    def placed(self, ops: Sequence[Op]) -> Iterator[Op]:
        """The ops, with each weight defined before its first user. If that alone permutes it, it is stored permuted."""
        users: dict[Value, list[Op]] = defaultdict(list)
        for op in ops:
            for value in (value for each in all_ops([op]) for value in each.operands if value in self._sources):
                users[value].append(op)
        first_used: dict[Op, list[Value]] = defaultdict(list)
        for value, (first, *_) in users.items():
            first_used[first].append(value)
        permuting = {op["x"]: op for op in ops if op.name == "nn.permute" and len(users.get(op["x"], ())) == 1}
        orders = [axes_of(permuting[each], self._sources[each][1].ndim) if each in permuting else () for each in users]
        with ThreadPoolExecutor(_COPYING_THREADS) as pool:
            copies = dict(zip(users, pool.map(self._copy, users, orders), strict=True))
        for op in ops:
            if op.operands and permuting.get(op.operands[0]) is op:
                yield _definition(copies[op["x"]], op.result, op)
            else:
                yield from (_definition(copies[value], value, op) for value in first_used.get(op, ()))
                yield op
        self._sources.clear()  # The graph has cycles, and would hold the arrays until the next collection.

    def _copy(self, weight: Value, axes: tuple[int, ...]) -> ir.Attribute:
        name, array = self._sources[weight]
        if (name, axes) not in self._stored:
            self._stored[name, axes] = ir.weight(name, array.transpose(axes) if axes else array)
        return self._stored[name, axes]


def _definition(data: ir.Attribute, result: Value, user: Op) -> Op:
    op, attr = ("stablehlo.constant", "value") if kind_of(result.type) == "?" else ("nn.init", "data")
    return Builder(user.location).create(op, attrs={attr: data}, results=result.type).replace(results=[result])
