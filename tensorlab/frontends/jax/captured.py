"""The arrays that a function captures. A large one passes through JAX's text as a number, and not as its elements."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend import core
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from tensorlab.frontends.callables import outer_variables
from tensorlab.ir import DenseAttr, Op, ShapedType, op_decl, weight
from tensorlab.ir.buffers import frozen, identity_of, is_uniform
from tensorlab.ir.limits import MAX_PRINTED_BYTES
from tensorlab.ir.machine import Array
from tensorlab.ir.names import unused_names
from tensorlab.ir.numbers import weight_in

TARGET = "tensorlab.weight"
"""Of the custom call that holds a weight's place."""

_MOST_INLINE = 256
"""Elements of an array that stays an ordinary constant."""


def _lower(context: mlir.LoweringRuleContext, *, number: int, aval: ShapedArray) -> Any:
    type = mlir.ir.RankedTensorType.get(aval.shape, mlir.dtype_to_ir_type(aval.dtype))
    return stablehlo.CustomCallOp([type], [], TARGET, backend_config=mlir.ir_attribute(str(number))).results


placeholder = core.Primitive("constant")
placeholder.def_abstract_eval(lambda number, aval: aval)
mlir.register_lowering(placeholder, _lower)


class Captured:
    """Those of one function. Nothing is copied until the text has been read."""

    def __init__(self, function: object) -> None:
        self._function = function
        self._arrays: list[Array] = []
        self._numbers: dict[Hashable, int] = {}
        self._constants: dict[int, DenseAttr] = {}
        self._taken: set[str] = set()
        self._unnamed = unused_names("weight_", self._taken)

    def number(self, array: Array, aval: ShapedArray) -> int | None:
        """For a `placeholder`, unless the array is better left to JAX."""
        if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.extended) or aval.size <= _MOST_INLINE:
            return None
        if (key := _identity(array)) not in self._numbers:
            self._numbers[key] = len(self._arrays)
            self._arrays.append(array)
        return self._numbers[key]

    def filled(self, op: Op) -> Op:
        """The constant whose place this op holds, or else the op itself."""
        if op.name != "stablehlo.custom_call" or op["call_target_name"] != TARGET:
            return op
        number, type = int(op["backend_config"]), op.result.type
        assert isinstance(type, ShapedType)
        if number not in self._constants:
            self._constants[number] = self._constant(self._arrays[number], type)
        constant = Op(op_decl("stablehlo.constant"), (), op.results, location=op.location)
        return constant.replace(attrs={"value": self._constants[number]})

    def _constant(self, array: Array, type: ShapedType) -> DenseAttr:
        """Only what `print` would leave out is named, since XLA reads no resources. One number repeated never is."""
        data = np.asarray(array)
        if (known := weight_in(data)) and known.type is type:
            return known
        is_plain = self._is_small or data.dtype != type.dtype or not any(data.strides)
        if is_plain or is_uniform(data := frozen(data, type.dtype)):
            return DenseAttr(data, type)
        name = self._names.get(_identity(array), "")
        if not name or name in self._taken:
            name = next(self._unnamed)
        self._taken.add(name)
        return weight(name, data)

    @cached_property
    def _is_small(self) -> bool:
        return sum(array.nbytes for array in self._arrays) <= MAX_PRINTED_BYTES

    @cached_property
    def _names(self) -> dict[Hashable, str]:
        """As the function itself would spell them: `params.h.0.kernel`."""
        names: dict[Hashable, str] = {}
        for name, value in _variables(self._function):
            with suppress(ValueError):  # JAX refuses a dict whose keys cannot be sorted.
                for path, leaf in jax.tree.leaves_with_path(value):
                    if isinstance(leaf, np.ndarray | jax.Array):
                        words = [name, jax.tree_util.keystr(path, simple=True, separator=".")]
                        names.setdefault(_identity(leaf), ".".join(filter(None, words)))
        return names


def _identity(array: Array) -> Hashable:
    """JAX holds a view of a NumPy array, and one of its own as it is."""
    return identity_of(array) if isinstance(array, np.ndarray) else id(array)


def _variables(function: Any) -> Iterator[tuple[str, object]]:
    """What a function can reach by name."""
    if isinstance(function, partial):
        yield from (("", each) for each in function.args)
        yield from function.keywords.items()
        yield from _variables(function.func)
    elif hasattr(function, "__wrapped__"):
        yield from _variables(inspect.unwrap(function))
    elif inspect.isfunction(function):
        yield from outer_variables(function).items()
    else:
        yield "", getattr(function, "__self__", function)
