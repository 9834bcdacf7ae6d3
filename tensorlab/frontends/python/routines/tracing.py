"""Tracing a function of `jax.numpy` to StableHLO, and splicing its ops in where the kernel calls NumPy's."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.errors import InconclusiveDimensionOperation

from tensorlab.conversions.stablehlo_to_linalg.control import composite_as_call
from tensorlab.frontends.jax.importing import import_function
from tensorlab.frontends.python.arrays import dtype_of, shared_with, size_of
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import convert, reshape, same_size, with_sign
from tensorlab.frontends.python.routines.arguments import DATA, Call, bind, make_arrays
from tensorlab.frontends.python.routines.counterparts import FAILURES, counterpart_of
from tensorlab.frontends.python.routines.names import TAKE_EMPTY_ARRAYS
from tensorlab.frontends.python.routines.rehearsal import rehearse, tied_sizes
from tensorlab.frontends.python.values import (
    BOOL,
    KNOWN_NUMBERS,
    Kind,
    List,
    Number,
    Object,
    Size,
    View,
    as_number,
    common_kind,
    leaves,
    mapped,
    numpy_kind,
)
from tensorlab.frontends.python.views import compute, read
from tensorlab.ir import Block, Op, TensorType, UnsupportedError, Value
from tensorlab.ir.builder import splice
from tensorlab.rewrite import Log, Rewriter, apply, rewrite_greedily, rule

_PLATFORM = "tpu"
"""It has no LAPACK, so its linear algebra is plain StableHLO."""
_HINTS = ("kind", "optimize", "overwrite_input", "stable")
"""Keywords that choose an algorithm."""
_REFUSALS = (IndexError, NotImplementedError, OverflowError, TypeError, ValueError, InconclusiveDimensionOperation)


@dataclass(frozen=True)
class _Operand:
    """In the place of an argument that the program computes. A symbolic size is a name."""

    shape: tuple[int | str, ...]
    dtype: np.dtype[Any]
    is_data: bool


class _Program(NamedTuple):
    body: Block
    shapes: list[tuple[Any, ...]]


def traced(code: Code, call: Call) -> Object:
    rehearsal, function = rehearse(call), counterpart_of(call.function)
    if not (bound := bind(function, *call.args, **call.without(*_HINTS).keywords)):
        raise UnsupportedError(f"{call.name} is not supported with these arguments.")
    make_arrays(code, bound)
    data = [x for name in bound.arguments if name in DATA for x in leaves(bound.arguments[name])]
    numbers = [x for x in data if isinstance(x, (Number, View, *KNOWN_NUMBERS))]
    symbols, sizes = _symbols(code, call)
    tensors: list[Value] = []

    def operand(is_data: bool, x: Object) -> Object:
        if not isinstance(x, Number | View):
            return x
        kind = Kind(common_kind(numbers).dtype if is_data else dtype_of(x))
        x = convert(code, read(code, x), kind)
        shape = tuple(symbols.get(size, size) for size in x.shape)
        tensors.append(_as_tensor(code, x, shape))
        return _Operand(shape, kind.dtype, is_data)

    for name, x in bound.arguments.items():
        bound.arguments[name] = mapped(partial(operand, name in DATA), x)
    arguments = _Arguments(bound.args, bound.kwargs)
    wanted = [*leaves(rehearsal.result)]
    dtypes = tuple(numpy_kind(np.result_type(x)).dtype for x in wanted)
    program = _program(call.name, call.function, arguments, dtypes)

    results = [*splice(program.body, tensors, code)]
    if failure := FAILURES.get(call.function):
        code.cf.assert_(code.emit("tensor.extract", results.pop()), msg=failure)
    made = []
    for value, shape, dtype, example in zip(results, program.shapes, dtypes, wanted, strict=True):
        tensor = Number(value, Kind(dtype), tuple(_size(code, _parsed(n), sizes) for n in shape))
        result = reshape(code, tensor, tensor.shape)
        made.append(shared_with(code, source, result) if (source := rehearsal.source_of(example)) else result)
    return mapped(lambda _: made.pop(0), rehearsal.result, List)


def _as_tensor(code: Code, x: Number, shape: Sequence[int | str]) -> Value:
    type = TensorType(tuple(n if isinstance(n, int) else None for n in shape), x.value.type.scalar)
    if not shape:
        element = with_sign(code, x)
        return code.emit("tensor.from_elements", element, results=type.with_scalar(element.type))
    return x.value if x.value.type is type else code.emit("tensor.cast", x.value, results=type)


# Symbolic sizes.


def _symbols(code: Code, call: Call) -> tuple[dict[Size, Any], dict[str, Size]]:
    """What JAX is told for each unknown size, and the size that each name stands for."""
    symbols: dict[Size, Any] = {}
    sizes: dict[str, Size] = {}
    for first, *others in tied_sizes(call):
        for size in others:
            same_size(code, first, size, f"the shapes of the arguments of {call.name} do not match")
        if isinstance(first, Value) and not (call.function in TAKE_EMPTY_ARRAYS or isinstance(call.function, np.ufunc)):
            is_filled = convert(code, as_number(first), BOOL).value
            code.cf.assert_(is_filled, msg=f"{call.name} cannot take an empty array whose size is not a constant")
        sizes[name := f"n{len(sizes)}"] = first
        symbols |= dict.fromkeys([first, *others], first if isinstance(first, int) else name)
    return symbols, sizes


_ON_SIZES = {"Add": "addi", "Sub": "subi", "Mult": "muli", "floordiv": "floordivsi", "max": "maxsi", "min": "minsi"}


def _parsed(size: object) -> ast.expr:
    return ast.parse(str(size).replace("^", "**"), mode="eval").body


def _size(code: Code, node: ast.expr, sizes: Mapping[str, Size]) -> Size:
    """Computes a size from JAX's text for it, such as `max(n0 - 1, 0)`."""
    of = partial(_size, code, sizes=sizes)
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return sizes[name]
        case ast.UnaryOp(ast.USub(), a):
            return compute(code, "subi", 0, of(a))
        case ast.BinOp(a, ast.Pow(), ast.Constant(int(count))):
            return size_of(code, [of(a)] * count)
        case ast.BinOp(a, op, b) if type(op).__name__ in _ON_SIZES:
            return compute(code, _ON_SIZES[type(op).__name__], of(a), of(b))
        case ast.Call(ast.Name(name), [a, b]) if name in _ON_SIZES:
            return compute(code, _ON_SIZES[name], of(a), of(b))
    raise UnsupportedError(f"gives an array of the size {ast.unparse(node)}, which needs constant sizes.")


# The program of a call.


@dataclass(frozen=True)
class _Arguments:
    """Equal if they are written alike, which tells `1` from `1.0`, and `0.0` from `-0.0`."""

    args: tuple[Object, ...]
    keywords: dict[str, Object]

    def __hash__(self) -> int:
        return hash(repr(self))

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)


@rule("stablehlo.custom_call")
def _unchecked(op: Op, builder: Rewriter) -> Sequence[Value] | None:
    """The kernel has asserted what JAX assumes of the sizes."""
    return [] if op["call_target_name"] == "shape_assertion" else None


@lru_cache(maxsize=256)
def _program(name: str, function: Object, arguments: _Arguments, dtypes: tuple[np.dtype[Any], ...]) -> _Program:
    """It takes the operands, and gives results of these dtypes. If it can fail, it also tells that it has not."""
    given = arguments.args, arguments.keywords
    operands = [x for x in leaves(given) if isinstance(x, _Operand)]
    scope = jax.export.SymbolicScope()
    shapes = [jax.export.symbolic_shape(",".join(map(str, x.shape)), scope=scope) for x in operands]
    specs = [jax.ShapeDtypeStruct(shape, x.dtype) for shape, x in zip(shapes, operands, strict=True)]

    def results(widen: Callable[[jax.Array], jax.Array], *arrays: jax.Array) -> list[jax.Array]:
        left = (widen(array) if x.is_data else array for x, array in zip(operands, arrays, strict=True))
        args, keywords = mapped(lambda x: next(left) if isinstance(x, _Operand) else x, given)
        return [*map(jnp.asarray, leaves(counterpart_of(function)(*args, **keywords)))]

    def main(*arrays: jax.Array) -> list[jax.Array]:
        widen = partial(_widened, [new for old, new in zip(plain, dtypes, strict=False) if old.dtype != new])
        return [x.astype(dtype) for x, dtype in zip(results(widen, *arrays), (*dtypes, np.dtype(bool)), strict=False)]

    with (
        jax.enable_x64(True),
        jax.default_matmul_precision("highest"),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
    ):
        try:
            plain = jax.eval_shape(partial(results, lambda x: x), *specs)
            module = import_function(main, tuple(specs), _PLATFORM)
        except (*_REFUSALS, UnsupportedError) as error:
            raise UnsupportedError(f"{name} {_refusal(operands, error)}.") from error
    module = apply(rewrite_greedily(module, [composite_as_call, _unchecked], Log()), "inline,canonicalize")
    for op in module["main"].walk():
        if op.name == "stablehlo.custom_call" and op["call_target_name"] != "LuDecomposition":
            raise UnsupportedError(f"{name} {_refusal(operands, 'it needs ' + op['call_target_name'])}.")
    return _Program(module["main"].body, [x.shape for x in plain[: len(dtypes)]])


def _refusal(operands: Sequence[_Operand], reason: object) -> str:
    """Why JAX does not take what NumPy has taken."""
    if any(not x.is_data and (x.dtype.kind in "bi" or not x.shape) for x in operands):
        return "needs a constant where it has a value that the program computes"
    if any(isinstance(size, str) for x in operands for size in x.shape):
        return "needs constant sizes here"
    return f"is not supported with these arguments: {str(reason).splitlines()[0].rstrip('.')}"


def _widened(dtypes: Sequence[np.dtype[Any]], x: jax.Array) -> jax.Array:
    """Where NumPy's result is wider than JAX's, as for a sum of `int32`, so is the computation."""
    for dtype in dtypes:
        real = np.finfo(dtype).dtype if dtype.kind == "c" and x.dtype.kind != "c" else dtype
        x = x.astype(real) if np.can_cast(x.dtype, real) else x
    return x
