"""What is evident about the integers of a function while it is read, which lets `x[i : i + 3]` have a static shape."""

from __future__ import annotations

from collections.abc import Hashable

from tensorlab.frontends.python.values import Size
from tensorlab.ir import Op, Value, i64, index
from tensorlab.ir.linear import Linear, combination

Sum = Linear[Value]
"""Over the values that are not sums themselves."""


def _may_wrap(a: Sum) -> bool:
    """Even if its terms are sizes and loop variables."""
    return abs(a.constant) >= 1 << 62 or any(abs(scale) >= 1 << 18 for scale in a.terms.values())


class Bounds:
    def __init__(self) -> None:
        self.sizes: set[Value] = set()
        """The symbolic sizes."""
        self.least_size = 0
        self.limits: dict[Size, Size] = {}
        """For the length of a slice, the most that it can be."""
        self._steady: set[Value] = set()
        self.maxima: dict[Size, list[Size]] = {}
        """For a limit that is the greatest of others, those."""
        self._natural: set[Value] = set()
        self._sums: dict[Value, Sum] = {}
        self._first: dict[Hashable, Value] = {}
        """For each way to compute an integer, the first value that was computed so. It stands for all of them."""
        self._counters: dict[Value, tuple[int, Sum, Sum]] = {}
        """For each loop variable, a number that is higher for inner ones, and its lowest and highest values."""

    def _sum(self, x: Size) -> Sum:
        return self._sums.get(x) or Linear({x: 1}) if isinstance(x, Value) else Linear({}, x)

    def is_steady(self, x: Size) -> bool:
        """Whether it follows from the shapes of the arguments alone."""
        return isinstance(x, int) or x in self._steady or x in self.sizes

    def limit(self, x: Size) -> Size:
        """The most that a size can be, or else the size itself."""
        return x if self.is_steady(x) else self.limits.get(x, x)

    def note_slice(self, length: Size, size: Size) -> None:
        limit = self.limits.get(size, size)
        if isinstance(length, Value) and (isinstance(limit, int) or limit in self.sizes):  # Those are seen everywhere.
            self.limits.setdefault(length, limit)

    def learn(self, op: Op) -> None:
        if op.name.startswith(("arith.", "loop.wrap")) and all(map(self.is_steady, op.operands)):
            self._steady.update(op.results)
        if op.name == "arith.select" and (limit := self.limits.get(op.operands[1])) is not None:
            self.limits |= {op.result: limit} if self.limits.get(op.operands[2]) == limit else {}
        is_arithmetic = op.name.startswith(("arith.", "loop.wrap")) and len(op.results) == 1
        if op.name in ("arith.extsi", "arith.extui", "arith.index_cast", "arith.index_castui"):
            self.identify(op.result, (op.name, op.result.type), *op.operands)
        if not is_arithmetic or any(x.type not in (index, i64) for x in op.operands + op.results):
            return
        match op.name.removeprefix("arith."), [*map(self._sum, op.operands)]:
            case "constant", []:
                self._sums[op.result] = self._sum(int(op["value"]))
            case "index_cast", [a]:
                self._sums[op.result] = a
            case "addi" | "subi" as name, [a, b]:
                self._sums[op.result] = a.plus(b, 1 if name == "addi" else -1)
            case "muli", [a, b]:
                for factor, other in (a.number, b), (b.number, a):
                    if factor is not None:
                        self._sums[op.result] = combination([(other, factor)])
            case "maxsi", [_, Linear(number=0)]:
                self._natural.add(op.result)
        if op.name != "arith.constant" and _may_wrap(self._sum(op.result)):
            del self._sums[op.result]
        if op.result not in self._sums:
            self.identify(op.result, op.name, *op.operands)

    def identify(self, value: Value, how: Hashable, *operands: Size) -> None:
        """Notes that a value equals any other that is computed in the same way, from equal operands."""
        if (first := self._first.setdefault((how, *map(self._sum, operands)), value)) is not value:
            self._sums[value] = self._sum(first)

    def equate(self, value: Value, original: Value) -> None:
        self._sums[value] = self._sum(original)
        if self.is_steady(original):
            self._steady.add(value)

    def count(self, counter: Value, start: Size, stop: Size, step: Size) -> None:
        """Notes a loop variable, which is in scope only where its loop runs."""
        if isinstance(step, int):
            first, last = self._sum(start), self._sum(stop).plus(self._sum(-1 if step > 0 else 1))
            if (distance := last.plus(first, -1).number) is not None:
                last = first.plus(self._sum(distance // step * step))
            self._counters[counter] = (len(self._counters), *((first, last) if step > 0 else (last, first)))

    def difference(self, a: Size, b: Size) -> int | None:
        """`a - b`, if that is a constant."""
        return self._sum(a).plus(self._sum(b), -1).number

    def is_ordered(self, low: Size, high: Size, gap: int = 0) -> bool:
        """Whether `low + gap <= high` holds even with each loop variable at its worse end."""
        slack = combination([(self._sum(high), 1), (self._sum(low), -1)], -gap)
        while counters := [term for term in slack.terms if term in self._counters]:
            innermost = max(counters, key=lambda counter: self._counters[counter][0])
            scale, (_, lowest, highest) = slack.terms[innermost], self._counters[innermost]
            slack = slack.plus(Linear({innermost: 1}), -scale).plus(lowest if scale > 0 else highest, scale)
        sizes = sum(scale for term, scale in slack.terms.items() if term in self.sizes)
        rises = (scale > 0 and (term in self.sizes or term in self._natural) for term, scale in slack.terms.items())
        return all(rises) and slack.constant + self.least_size * sizes >= 0
