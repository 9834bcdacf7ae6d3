"""What an op's meaning may ask of whoever runs it.

A meaning is written once, as `run(machine, op, *operands)`. It computes with `machine.xp`, which is
NumPy or `jax.numpy`, and leaves control flow and memory to the methods here. The same function then
folds constants, runs on the `reference` backend and traces through JAX.

A value is a scalar or an array of `type.dtype`. A memref is whatever `allocate` returns, which has
a `shape`. A value of a dialect's own type is any tuple or list of such values, or a Python constant.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from tensorlab.ir.nodes import Module, Op, Region
from tensorlab.ir.types import Type

Values = tuple[Any, ...]


class Machine(ABC):
    xp: Any
    """The array namespace."""

    module: Module
    """The program that is running."""

    # Faults. A condition may be an array, and counts if any element holds. A message is a sentence
    # without the op's name; its `{}` fields are filled from `details`, and only when it is shown.

    @abstractmethod
    def fail_if(self, condition: Any, message: str, *details: Any) -> None:
        """The program's own assertion, which raises `RunError` on every backend."""

    @abstractmethod
    def undefined_if(self, condition: Any, message: str, *details: Any) -> None:
        """Undefined behaviour. `reference` raises `RunError`, folding declines, and JAX carries on."""

    @abstractmethod
    def poison_if(self, condition: Any, message: str, *details: Any) -> None:
        """The op's results are poison: harmless, until they reach memory, a branch or the caller."""

    @abstractmethod
    def concrete(self, value: Any) -> Any:
        """The value as NumPy, for a size that shapes depend on. JAX refuses one that depends on data."""

    # Control flow.

    @abstractmethod
    def region(self, region: Region, *args: Any) -> Values:
        """Runs a region, and gives the operands of the terminator that leaves it."""

    @abstractmethod
    def symbol(self, name: str) -> Op:
        """The op of this name, in the symbol table around the running op."""

    @abstractmethod
    def call(self, name: str, *args: Any) -> Values:
        """Calls a function."""

    @abstractmethod
    def branch(self, index: Any, cases: Sequence[Callable[[], Values]]) -> Values:
        """Runs the case at this index, which must be in range. A boolean picks the second case if it is true."""

    @abstractmethod
    def loop(self, start: Any, stop: Any, step: Any, body: Callable[..., Values], carries: Values) -> Values:
        """`carries = body(i, *carries)` for each `i` in a range with a positive step. `i` has the dtype of `start`."""

    @abstractmethod
    def repeat(self, proceed: Callable[..., Any], body: Callable[..., Values], carries: Values) -> Values:
        """`carries = body(*carries)` while `proceed(*carries)`, which has no effects."""

    # Memory and output.

    @abstractmethod
    def allocate(self, shape: Sequence[Any], element: Type) -> Any:
        """A new memref, whose contents are undefined."""

    @abstractmethod
    def free(self, memref: Any) -> None: ...

    @abstractmethod
    def load(self, memref: Any, indices: Sequence[Any] = ()) -> Any:
        """One element, or all of them as an array if there are no indices."""

    @abstractmethod
    def store(self, memref: Any, value: Any, indices: Sequence[Any] = ()) -> None:
        """Writes one element, or all of them if there are no indices."""

    @abstractmethod
    def print(self, format: Callable[..., str], *values: Any) -> None:
        """Writes `format(*values)` to standard output, in program order. `format` is given NumPy values."""
