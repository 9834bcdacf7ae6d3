"""Collecting the statements of a function, body by body."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from tensorlab.conversions.linalg_to_loops.views import Indices, Tensor
from tensorlab.dialects.linalg.structure import loop_names
from tensorlab.dialects.tensor.sizes import MISMATCH
from tensorlab.ir import UNKNOWN, Location, Type, UnsupportedError
from tensorlab.loops import Body, Buffer, Declare, Effect, Expr, Statement, Store, Var, as_expr, walk
from tensorlab.loops.arithmetic import compare
from tensorlab.loops.building import counter, counting


@dataclass
class Open:
    """A body that is being written."""

    statements: list[Statement] = field(default_factory=list)
    variables: set[Buffer] = field(default_factory=set)
    """Those whose scope it is."""


class Emitter:
    def __init__(self, original: Body) -> None:
        self.bodies = [Open()]
        """From the outermost."""
        self.location: Location = UNKNOWN
        self._numbers = count(1)
        writes = Counter(buffer for each in walk(original) if not each.bodies for buffer in each.writes)
        self.steady = {buffer for buffer, number in writes.items() if number == 1 and buffer.is_variable}
        """The variables that one statement alone sets, so that a size may go on reading them."""

    @contextmanager
    def about(self, location: Location, subject: str) -> Iterator[None]:
        """Gives new statements their location, and refusals their subject."""
        around, self.location = self.location, location
        try:
            yield
        except UnsupportedError as error:
            if not error.names_op:
                error.message, error.names_op = f"{subject} {error.message}", True
            raise error.at(location) from None
        self.location = around

    def add(self, *statements: Statement) -> None:
        self.bodies[-1].statements += statements

    def nested(self, add: Callable[[], object]) -> Body:
        """The statements that `add` adds, as a body of their own."""
        self.bodies.append(Open())
        add()
        return tuple(self.bodies.pop().statements)

    def local(self, name: str | None, type: Type, shape: Indices, freed: bool = True, depth: int = -1) -> Buffer:
        """Arrays without a name are numbered, so that an outline tells them apart and a schedule can name them."""
        buffer = Buffer(f"t{next(self._numbers)}" if shape and not name else name, type, shape)
        self.bodies[depth].statements.append(Declare(buffer, freed, location=self.location))
        self.bodies[depth].variables.add(buffer)
        return buffer

    def variable(self, name: str | None, value: Expr) -> Expr:
        """The value as it is now."""
        self.add(Store(variable := self.local(name, value.type, ()), (), value, location=self.location))
        self.steady.add(variable)
        return variable[()]

    def steadied(self, shape: Indices) -> Indices:
        """A buffer's sizes must stay what they were when it was made."""
        return tuple(size if self.steady.issuperset(size.reads) else self.variable("size", size) for size in shape)

    def agreed(self, one: Indices, other: Sequence[Expr | int | None]) -> Indices:
        """The shape that both must be, in numbers where either has one."""
        pairs = [(x, x if y is None else as_expr(y)) for x, y in zip(one, other, strict=True)]
        self.add(*(Effect.asserting(compare("eq", x, y), MISMATCH, self.location) for x, y in pairs if x is not y))
        return tuple(x if y.number is None else y for x, y in pairs)

    def put(self, buffer: Buffer, x: Tensor, where: Callable[[Indices], Indices] = tuple) -> None:
        """Copies a tensor. A loop of one iteration is left out."""
        if all(size.number != 0 for size in x.shape):
            names = loop_names(len(x.shape))
            at = tuple(as_expr(0) if size.number == 1 else counter(names[n]) for n, size in enumerate(x.shape))
            stops = [(var, size) for var, size in zip(at, x.shape, strict=True) if isinstance(var, Var)]
            self.add(*counting(stops, [Store(buffer, where(at), x.at(at), location=self.location)], self.location))
