"""What an op's meaning may ask of whoever runs it.

A meaning is written once, as `run(machine, op, *operands)`. It computes with `machine.xp`, which is
NumPy or `jax.numpy`, and leaves control flow and memory to the methods here. The same function then
folds constants, runs on the `reference` backend and traces through JAX.

A value is a scalar or an array of `type.dtype`. A memref is whatever `allocate` or `view` returns.
It has a `shape`, and a `descriptor` that places its `shape` among the `capacity` elements of its `allocation`.
A value of a dialect's own type is any tuple or list of such values, or a Python constant.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from tensorlab.ir.errors import UnsupportedError
from tensorlab.ir.layouts import Descriptor
from tensorlab.ir.nodes import Module, Op, Region
from tensorlab.ir.types import MemRefType, Type
from tensorlab.ir.values import Value

Array: TypeAlias = Any
"""A scalar or an array of NumPy or of JAX, traced or not. The two have no type in common."""

Memref: TypeAlias = Any
"""What a machine's `allocate` gives."""

Values = tuple[Array, ...]


class Variable(NamedTuple):
    """What the meaning of a global gives: the memref that a run starts with."""

    type: MemRefType
    contents: NDArray[Any] | None
    """A NumPy array, or `None` if they are undefined."""
    constant: bool


class Machine(ABC):
    """What an op's `run` computes with: the interpreter, the constant folder, or a tracer."""

    xp: Any
    """The array namespace: NumPy, `jax.numpy`, or their like for symbols."""

    module: Module
    """The program that is running."""

    may_regroup = True
    """Whether an op that is a nest of loops may add or multiply its floats in another order than the loops do."""

    # Faults. A condition may be an array, and counts if any element holds. A message is a sentence
    # without the op's name; its `{}` fields are filled from `details`, and only when it is shown.

    @abstractmethod
    def fail_if(self, condition: Array, message: str, *details: object) -> None:
        """The program's own assertion, which raises `RunError` on every backend."""

    @abstractmethod
    def undefined_if(self, condition: Array, message: str, *details: object) -> None:
        """Undefined behaviour. A run raises `RunError`, and folding declines. Traced code goes on to its end first."""

    @abstractmethod
    def poison_if(self, condition: Array, message: str, *details: object) -> None:
        """The op's results are poison: harmless, until they reach memory, a branch or the caller."""

    @abstractmethod
    def concrete(self, value: Array) -> Array:
        """The value as NumPy, for a size that shapes depend on. JAX refuses one that depends on data."""

    # An op's results are poison if any element of an operand is, unless its meaning says how it uses that operand.

    def move(self, function: Callable[..., Array], *values: Array) -> Array:
        """`function(*values)`, which only moves the elements of the op's first operands. Poison moves with them."""
        return function(*values)

    def derive(
        self, function: Callable[..., Array], *values: Array, reach: Callable[..., Array] | None = None
    ) -> Array:
        """`function(*values)`, in an op that `tracks_poison`. The values need not be its operands.

        The result is poison where `reach` of the values' masks holds. A function that only moves elements needs none.
        """
        return function(*values)

    def shape_of(self, value: Array) -> tuple[int, ...]:
        """The shape of the op's first operand, whose elements do not matter."""
        return tuple(value.shape)

    # Control flow.

    @abstractmethod
    def region(self, region: Region, *args: Array) -> Values:
        """Runs a region, and gives the operands of the terminator that leaves it."""

    @abstractmethod
    def symbol(self, name: str) -> Op:
        """The op of this name, in the symbol table around the running op."""

    @abstractmethod
    def call(self, name: str, *args: Array) -> Values:
        """Calls a function."""

    def call_natively(self, name: str, *args: Array) -> Values:
        """Calls a function without effects, which the program asks to have compiled by tensorlab."""
        return self.call(name, *args)

    @abstractmethod
    def branch(self, index: Array, cases: Sequence[Callable[[], Values]]) -> Values:
        """Runs the case at this index, which must be in range. A boolean picks the second case if it is true."""

    @abstractmethod
    def loop(self, start: Array, stop: Array, step: Array, body: Callable[..., Values], carries: Values) -> Values:
        """`carries = body(i, *carries)` for each `i` in a range with a positive step. `i` has the dtype of `start`."""

    @abstractmethod
    def repeat(self, proceed: Callable[..., Array], body: Callable[..., Values], carries: Values) -> Values:
        """`carries = body(*carries)` while `proceed(*carries)`, which has no effects."""

    def scan(self, body: Callable[..., Any], carries: Values, rows: Any, length: int | None, reverse: bool) -> Any:
        """For JAX rules: `jax.lax.scan`, with a body that may run ops that fail or write memory."""
        raise NotImplementedError

    def independent(self, body: Callable[..., Values], marked: bool = False) -> Callable[..., Values]:
        """Says that the running op may make its calls of `body` in any order, or at once. Gives what to call instead.

        `body` takes the counters. If `marked`, it is that of a `for` loop, and takes one counter and the carries.
        """
        return body

    def disjoint(self, memref: Memref) -> None:  # noqa: B027
        """Says that no two iterations of the loop directly around the running op write one element of this memref."""

    # A body of scalar ops on whole arrays. The op around it goes through those ops itself, in place of `region`.

    def value_of(self, value: Value) -> Array:
        """What the body gets for a value from outside, poison included."""
        raise UnsupportedError("runs its body on arrays, which exist only while the program runs.")

    def lanewise(self, op: Op, *operands: Array) -> Values:
        """Runs one of its ops on arrays of one shape, in place of scalars. Poison goes element by element."""
        raise UnsupportedError("runs its body on arrays, which exist only while the program runs.")

    def disturbed(self, op: Op, operands: Values) -> Values:
        """The operands with a check's noise in them, for one of its ops whose work is done without running it."""
        return operands

    def running(self, op: Op) -> AbstractContextManager[None]:
        """Surrounds code whose faults are those of this op."""
        return nullcontext()

    # Devices. A machine that simulates them has `spread` and `exchange`. One that traces for them has `apart`.

    device, device_count = 0, 1
    """Which of the simulated devices this machine is, and how many there are."""

    def spread(self, count: int, job: Callable[[Machine], Values]) -> list[Values]:
        """What the job gives on each of this many devices."""
        raise UnsupportedError("runs on several devices, which exist only while the program runs.")

    def exchange(self, group: Sequence[int], values: Values) -> list[Values]:
        """Waits until each device of the group is at the running op, and gives the values that each brought."""
        return [values]

    def apart(self) -> AbstractContextManager[None]:
        """Surrounds the tracing of a region that each device runs on its own."""
        return nullcontext()

    # Memory and output.

    @abstractmethod
    def allocate(self, shape: Sequence[Array], element: Type, scoped: bool = False) -> Memref:
        """A new memref, whose contents are undefined. If `scoped`, it is freed when the running function returns."""

    def view(self, memref: Memref, descriptor: Descriptor, is_part: bool = False) -> Memref:
        """Other elements of the same allocation. If `is_part`, they are known to be a box of the memref."""
        raise UnsupportedError("views memory, which exists only while the program runs.")

    def retype(self, memref: Memref, shape: Sequence[int], element: Type) -> Memref:
        """A row of bytes, as a dense memref of other elements that take as much room."""
        raise UnsupportedError("views memory, which exists only while the program runs.")

    def address(self, memref: Memref) -> int:
        """A number that is the same for all the views of an allocation, and for nothing else."""
        raise UnsupportedError("asks for an address, which exists only while the program runs.")

    def frame(self) -> AbstractContextManager[None]:
        """Surrounds code at whose end the `scoped` memory that it allocates is freed."""
        return nullcontext()

    def atomically(self) -> AbstractContextManager[None]:
        """Surrounds a load and a store between which no other iteration of a parallel loop can come."""
        return nullcontext()

    def variable(self, name: str) -> Memref:
        """The memref of a global, which is a symbol whose meaning gives a `Variable`. Each run has its own."""
        raise UnsupportedError(f"uses the global @{name}, which exists only while the program runs.")

    @abstractmethod
    def free(self, memref: Memref) -> None: ...

    @abstractmethod
    def load(self, memref: Memref, indices: Sequence[Array] = ()) -> Array:
        """One element, or all of them as an array if there are no indices."""

    @abstractmethod
    def store(self, memref: Memref, value: Array, indices: Sequence[Array] = ()) -> None:
        """Writes one element, or all of them if there are no indices."""

    def load_at(self, memref: Memref, where: Array) -> Array:
        """`elements[where]`, for a NumPy index that the meaning has checked to be in bounds."""
        raise UnsupportedError("reads memory, which exists only while the program runs.")

    def store_at(self, memref: Memref, value: Array, where: Array) -> None:
        """`elements[where] = value`, on the same terms."""
        raise UnsupportedError("writes memory, which exists only while the program runs.")

    def load_lanes(self, memref: Memref, where: Array) -> Array:
        """`load_at`, in an op that `tracks_poison`: an element that was never written is poison in its own lane."""
        return self.load_at(memref, where)

    def store_lanes(self, memref: Memref, value: Array, where: Array) -> None:
        """`store_at`, in the same. In the program's own memory, a poison lane counts as never written."""
        self.store_at(memref, value, where)

    @abstractmethod
    def print(self, format: Callable[..., str], *values: Array) -> None:
        """Writes `format(*values)` to standard output, in program order. `format` is given NumPy values."""
