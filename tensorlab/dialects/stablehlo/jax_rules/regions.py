"""The small function in a region of `reduce`, `scatter` or `sort`: calling it, and recognising the usual ones.

JAX has a fast, differentiable primitive for a sum or a maximum, but not for an arbitrary region.
"""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from tensorlab.dialects._reductions import OF_STABLEHLO
from tensorlab.dialects.stablehlo.dialect import kind_of, returning
from tensorlab.dialects.stablehlo.numerics import spare_bits
from tensorlab.dialects.stablehlo.terms import spelled
from tensorlab.ir import Block, Machine, Op, UnsupportedError, Value, Values, free_values
from tensorlab.ir.machine import Array

_DIFFERENCE = ("subtract", 0, 1)
_LOG_ADD_EXP = (
    "select",
    ("NE", _DIFFERENCE, _DIFFERENCE),
    ("add", 0, 1),
    ("add", ("maximum", 0, 1), ("log_plus_one", ("exponential", ("negate", ("abs", _DIFFERENCE))))),
)
_COMMUTATIVE = [name.removeprefix("stablehlo.") for name in OF_STABLEHLO]
_FOR_BOOLEANS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}
_MIRRORED = {"GE": "LE", "LE": "GE"}


def values_of(machine: Machine, values: Sequence[Value]) -> Values:
    """What these values of the running function hold."""
    return machine.region(returning(values))


class Function:
    """A region of the running op."""

    def __init__(self, machine: Machine, op: Op, name: str) -> None:
        self.machine, self.region = machine, op[name]
        self.block: Block = self.region.entry
        # Passes may move a region's constants out of it, so ask for the values that it takes from outside.
        outer = tuple(free_values(op.replace(operands=(), regions=[self.region])))
        values = values_of(machine, outer) if outer else ()
        self._captured = dict(zip(outer, values, strict=True))
        self.is_closed = not any(isinstance(value, jax.core.Tracer) for value in values)
        """Whether all those are constants."""
        self.terms = spelled(self.block, self._captured)
        """What the region returns. Empty if it may also have effects."""

    def __call__(self, *scalars: Array) -> Values:
        return self.machine.region(self.region, *scalars)

    def mapped(self, *arrays: Array) -> Values:
        """Calls it on each element of arrays that have one shape."""
        return tuple(result.reshape(arrays[0].shape) for result in jax.vmap(self)(*map(jnp.ravel, arrays)))

    def combine(self, accumulators: Values, elements: Values) -> Values:
        """Calls it as `lax.reduce` does, which like XLA lets the region use only constants from outside."""
        if not self.is_closed:
            raise UnsupportedError("has a region that uses a computed value from outside, which XLA does not allow.")
        return tuple(self(*accumulators, *elements))

    @property
    def kind(self) -> str | None:
        """What the region does to two elements, if that is something usual."""
        type = self.block.args[0].type
        if len(self.block.args) != 2 or spare_bits(type):
            return None
        match self.terms:
            case [1]:
                return "replace"
            case [(name, 0, 1)]:
                pass
            case [(name, 1, 0)] if name in (*_COMMUTATIVE, *_MIRRORED):
                name = _MIRRORED.get(name, name)
            case _:
                return "log_add_exp" if self.terms == [_LOG_ADD_EXP] else None
        return str(_FOR_BOOLEANS.get(name, name) if kind_of(type) == "b" else name)
