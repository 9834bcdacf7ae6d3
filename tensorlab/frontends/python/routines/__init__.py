"""Calls of NumPy's functions. Each is read in the first of these ways that takes its arguments:

1. With constants alone, NumPy computes it.
2. `library` builds its ops. That has the element-wise functions, the reductions and the products.
3. `axes` makes a view.
4. `definitions` has it as a kernel.
5. `tracing` gets its ops from JAX.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from types import FunctionType

import numpy as np

from tensorlab.frontends.python import varying
from tensorlab.frontends.python.arithmetic import where
from tensorlab.frontends.python.arrays import astype
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.library import FUNCTIONS, MAKERS
from tensorlab.frontends.python.nested import Inline
from tensorlab.frontends.python.primitives import same_size
from tensorlab.frontends.python.routines import axes, ufuncs
from tensorlab.frontends.python.routines.arguments import Call, bind, has_unknown_sizes, make_arrays
from tensorlab.frontends.python.routines.definitions import (
    DEFINITIONS,
    FOR_ANY_UFUNC,
    FOR_UNKNOWN_SIZES,
    is_defined_for,
)
from tensorlab.frontends.python.routines.names import GROWING, TRACED
from tensorlab.frontends.python.routines.rehearsal import perform, rehearse
from tensorlab.frontends.python.values import (
    List,
    Number,
    Object,
    View,
    describe,
    is_array,
    is_known,
    kind_of,
    leaves,
    mapped,
    numpy_kind,
    shape_of,
    spell,
)
from tensorlab.frontends.python.views import in_memory
from tensorlab.ir import TensorType, UnsupportedError, type_of_dtype
from tensorlab.ir.loading import uninterrupted

_MAX_CONSTANT = 1 << 16
"""The elements of a result that is stored in the program, rather than computed by it."""
_MAX_GROWTH = 1 << 10
"""The product of the integers from which NumPy may make an array."""

_BUILT = {**FUNCTIONS, np.diagonal: axes.diagonal}
_MADE = {*MAKERS, np.eye, np.identity, np.tri}
"""The program makes these arrays even from constants, which is cheaper than loading them."""
_KNOWN: set[Object] = {*_BUILT, *axes.REARRANGING, *axes.SPLITTING, *DEFINITIONS, *TRACED}
_METHODS_LIKE_FUNCTIONS = (
    "all any argmax argmin argpartition argsort clip conj conjugate copy cumprod cumsum diagonal dot max mean min "
    "nonzero prod ravel repeat reshape round searchsorted squeeze std sum swapaxes take trace transpose var"
)
METHODS: dict[str, Object] = {
    **{name: getattr(np, name) for name in _METHODS_LIKE_FUNCTIONS.split() if getattr(np, name) in _KNOWN},
    **{each.__name__: each for each in _KNOWN if getattr(each, "__objclass__", None) is np.ndarray},
}
"""For each method of an array, the function that takes the array first."""


def _ufunc_of(method: Object) -> np.ufunc | None:
    """As in `np.add.outer`."""
    owner = getattr(method, "__self__", None)
    return owner if isinstance(owner, np.ufunc) and method.__name__ in (*ufuncs.METHODS, *FOR_ANY_UFUNC) else None


def is_routine(function: Object) -> bool:
    return function in _KNOWN or _ufunc_of(function) in _KNOWN


def _is_numpys(function: Object) -> bool:
    """Besides a method of an array, which is of use only with an array."""
    module = getattr(function, "__module__", None) or ""
    return _ufunc_of(function) is not None or isinstance(function, np.ufunc) or module.startswith("numpy")


class Routines:
    def __init__(self, code: Code, inline: Inline) -> None:
        self.code, self.inline = code, inline

    def __call__(self, function: Object, *args: Object) -> Object:
        return self.read(Call(f"np.{function.__name__}", function, args, {}))

    def read(self, call: Call) -> Object:
        is_ufunc = isinstance(call.function, np.ufunc) and call.function.nout == 1
        if is_ufunc and len(call.args) == call.function.nin + 1:
            call = call._replace(args=call.args[:-1], keywords={**call.keywords, "out": call.args[-1]})
        if call.keywords.get("order") == "C" and call.function is not np.asarray:  # Every new array is in that order.
            call = call.without("order")
        if "out" in call.keywords and _is_numpys(call.function):
            return self._into(call.keywords["out"], call.without("out"), is_ufunc)
        for way in self._computed, self._built, self._viewed, self._defined, self._traced:
            if (result := way(call)) is not NotImplemented:
                return result
        raise UnsupportedError(f"{call.name} is not supported with these arguments.")

    def _into(self, out: Object, call: Call, is_ufunc: bool) -> Object:
        code, out = self.code, out[0] if isinstance(out, tuple) and len(out) == 1 else out
        if out is None:
            return self.read(call)
        if not is_array(out):
            raise UnsupportedError(f"'out' must be an array, not {describe(out)}.")
        result, out = self.read(call.without("where") if is_ufunc else call), in_memory(code, out)
        if not np.can_cast(dtype := kind_of(result).dtype, out.kind.dtype, "same_kind"):
            raise UnsupportedError(f"{call.name} gives {dtype}, which cannot go into {describe(out)}.")
        message = f"{call.name} gives the shape {spell(shape_of(result))}, but 'out' has {spell(out.shape)}"
        if not is_ufunc:  # A ufunc's operands are broadcast to it.
            same_size(code, len(shape_of(result)), len(out.shape), message)
            for size, room in zip(shape_of(result), out.shape, strict=True):
                same_size(code, size, room, message)
        elif "where" in call.keywords:
            result = where(code, call.keywords["where"], astype(code, result, out.kind.dtype), out)
        varying.assign(code, out, result)
        return out

    def _computed(self, call: Call) -> Object:
        if not (_is_numpys(call.function) and is_known(tuple(call.leaves))) or call.function in _MADE:
            return NotImplemented
        if call.function in GROWING and prod(abs(x) or 1 for x in call.leaves if isinstance(x, int)) > _MAX_GROWTH:
            return NotImplemented
        result = perform(call)
        is_small = sum(map(np.size, leaves(result))) <= _MAX_CONSTANT
        return mapped(self._constant, result, List) if is_small else NotImplemented

    def _constant(self, x: Object) -> Object:
        if not isinstance(x, np.ndarray):
            return self.code.capture("constant", x)
        if not x.ndim:
            return self(np.array, x[()])
        kind = numpy_kind(x.dtype)
        type = TensorType(x.shape, type_of_dtype(kind.dtype))
        return Number(self.code.constant(np.ascontiguousarray(x), type, "stablehlo"), kind, x.shape)

    def _built(self, call: Call) -> Object:
        builtin, first = _BUILT.get(call.function), list[Object]([self.code])
        if not builtin and (ufunc := _ufunc_of(call.function)):
            builtin, first = ufuncs.METHODS.get(call.function.__name__), [self.code, partial(self, ufunc)]
        if not (builtin and (bound := bind(builtin, *first, *call.args, **call.keywords))):
            return NotImplemented
        if _is_numpys(call.function) and call.function not in MAKERS:
            make_arrays(self.code, bound)
        return builtin(*bound.args, **bound.kwargs)

    def _viewed(self, call: Call) -> Object:
        if call.function in axes.REARRANGING:
            return axes.rearranged(self.code, call)
        return axes.split(self.code, call) if call.function in axes.SPLITTING else NotImplemented

    def _defined(self, call: Call) -> Object:
        definition, args = DEFINITIONS.get(call.function), call.args
        if (ufunc := _ufunc_of(call.function)) and call.function.__name__ in FOR_ANY_UFUNC:
            definition, args = FOR_ANY_UFUNC[call.function.__name__], (ufunc, *args)
        definition = definition or FOR_UNKNOWN_SIZES.get(call.function)
        if not (definition and (bound := bind(definition, *args, **call.keywords))):
            return NotImplemented
        is_traced = call.function not in DEFINITIONS and call.function in TRACED and not has_unknown_sizes(bound)
        if is_traced or not is_defined_for(call.function, bound.arguments):
            return NotImplemented
        result: Object = next(leaves(rehearse(call).result), None)
        if "dtype" in bound.signature.parameters:
            bound.arguments["dtype"] = result.dtype
        make_arrays(self.code, bound)
        return self.inline(definition, bound.args, bound.kwargs)

    def _traced(self, call: Call) -> Object:
        if call.function not in TRACED:
            return NotImplemented
        with uninterrupted():
            from tensorlab.frontends.python.routines.tracing import traced  # Loads JAX.

        return traced(self.code, call)
