"""What JAX's primitives mean on unknown numbers.

Each is made of three steps: a function of each element, a move of elements, and a fold along an axis.
A move is found by running the primitive itself on the elements' numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import ml_dtypes
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal
from numpy.lib.stride_tricks import sliding_window_view

from tensorlab.checking.proofs.symbolic import array_of, elementwise, mapped, terms_of
from tensorlab.checking.proofs.terms import DType, apply
from tensorlab.checking.proofs.work import spend
from tensorlab.dialects._scalars.table import BY_NAME, round_half_away
from tensorlab.dialects.stablehlo import numerics
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array

Function = Callable[..., Array]


def is_known(x: Array) -> bool:
    return isinstance(x, np.ndarray | np.generic)


def numbered(*arrays: Array) -> list[Array]:
    """Arrays of the same shapes, which count through all the elements."""
    ends = np.cumsum([x.size for x in arrays])
    return [np.arange(end - x.size, end).reshape(x.shape) for x, end in zip(arrays, ends, strict=True)]


class Interpreter:
    """Runs a jaxpr, with a term for every element."""

    def __init__(self, is_strict: bool) -> None:
        self.is_strict = is_strict

    def each(self, function: Function, *operands: Array, dtype: DType) -> Array:
        return function(*operands)

    def move(self, function: Function, *operands: Array) -> Array:
        """`function` is given the operands' element numbers, and arranges them as the result."""
        numbers = np.asarray(function(*numbered(*operands)))
        spend(numbers.size)
        return array_of(np.concatenate([terms_of(x).ravel() for x in operands])[numbers], operands[0].dtype)

    def fold(self, function: Function, x: Array, dtype: DType) -> Array:
        """`function` takes the slices along the first axis, of which there is at least one."""
        return function(*x)

    def run(self, jaxpr: Jaxpr | ClosedJaxpr, *args: Array) -> list[Array]:
        constants = [np.asarray(x)[()] for x in getattr(jaxpr, "consts", ())]
        body: Jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
        env = dict(zip([*body.constvars, *body.invars], [*constants, *args], strict=True))

        def read(atom: Any) -> Array:
            return np.asarray(atom.val, atom.aval.dtype)[()] if isinstance(atom, Literal) else env[atom]

        for equation in body.eqns:
            results = self.apply(equation, *map(read, equation.invars))
            env.update(zip(equation.outvars, results, strict=True))
        return [*map(read, body.outvars)]

    def apply(self, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
        name, params = equation.primitive.name, equation.params
        avals: list[Any] = [atom.aval for atom in (*equation.outvars, *equation.invars)]
        if equation.effects or not all(isinstance(aval.dtype, np.dtype) and aval.dtype.kind != "c" for aval in avals):
            raise UnsupportedError(f"uses JAX's {name} on more than real numbers, which a proof cannot follow.")
        if name in _CONTROL:
            return _CONTROL[name](self, *operands, **params)
        if name in _MOVES and all(map(is_known, operands)):
            return [_MOVES[name](*operands, **params)[()]]
        if all(map(is_known, operands)) and name not in (*_EXACT, "convert_element_type"):
            return [np.asarray(x)[()] for x in _bind(equation, *operands)]
        shape, dtype = avals[0].shape, avals[0].dtype
        if not any(aval.size for aval in avals[: len(equation.outvars)]):
            return [np.zeros(aval.shape, aval.dtype) for aval in avals[: len(equation.outvars)]]
        if name in _ELEMENTWISE or name in _WITH_PARAMETERS or name in _ROWS:
            return [self.each(_function_of(name, params), *operands, dtype=dtype)]
        if name in _MOVES:
            return [self.move(partial(_MOVES[name], **params), *operands)]
        if name in _INDEXED and all(map(is_known, indices := operands[(count := _INDEXED[name]) :])):
            return _indexed(self, equation, operands[:count], indices)
        if name in _FOLDS:
            return [self.move(lambda x: x.reshape(shape), _FOLDS[name](self, *operands, dtype=dtype, **params))]
        reason = "at positions that depend on the arguments" if name in _INDEXED else "on unknown numbers"
        raise UnsupportedError(f"uses JAX's {name} {reason}, which a proof cannot follow.")


def _bind(equation: JaxprEqn, *operands: Array, **changes: Any) -> Sequence[Array]:
    results = equation.primitive.bind(*operands, **equation.params | changes)
    return results if equation.primitive.multiple_results else [results]


# Functions of each element.


def _convert(x: Array, new_dtype: DType, **_: Any) -> Array:
    """A float saturates on its way to an integer, and NaN gives 0."""
    if new_dtype.kind not in "iu" or x.dtype.kind in "biu":
        return x != 0 if new_dtype.kind == "b" else x.astype(new_dtype)
    x, limits = x.astype(np.float64), np.iinfo(new_dtype)
    inside = np.where((x > limits.min) & (x < limits.max), x, 0).astype(new_dtype)
    low, high = new_dtype.type(limits.min), new_dtype.type(limits.max)
    return np.where(x <= limits.min, low, np.where(x >= limits.max, high, inside))


def _select(which: Array, first: Array, *cases: Array) -> Array:
    for at, case in enumerate(cases, 1):
        first = np.where(which if which.dtype == bool else which == at, case, first)
    return first


def _integer_power(x: Array, y: int) -> Array:
    if y < 0:
        return 1 / _integer_power(x, -y)
    if y < 2:
        return x if y else np.ones_like(x)
    root = _integer_power(x * x, y // 2)
    return root * x if y % 2 else root


def _reduce_precision(x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    if exponent_bits >= (own := ml_dtypes.finfo(x.dtype)).nexp and mantissa_bits >= own.nmant:
        return x
    name = "reduce_precision", exponent_bits, mantissa_bits
    return mapped(partial(apply, "call", dtype=x.dtype, name=name), x, dtype=x.dtype)


def _extreme(name: str, x: Array, y: Array) -> Array:
    return getattr(np, name)(x, y) if x.dtype == bool else elementwise(name, x, y)


# fmt: off
_EXACT: dict[str, Function] = {
    "add": np.add, "add_any": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative, "abs": np.abs,
    "div": numerics.divide, "rem": numerics.remainder, "sign": numerics.sign, "square": np.square,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert,
    "is_finite": np.isfinite, "select_n": _select, "shift_left": np.left_shift,
    "shift_right_logical": numerics.shift_right_logical, "shift_right_arithmetic": numerics.shift_right_arithmetic,
}
"""On known numbers NumPy gives what XLA does, and need not compile."""
# fmt: on
_ELEMENTWISE: dict[str, Function] = _EXACT | {
    "max": partial(_extreme, "maximum"),
    "min": partial(_extreme, "minimum"),
    "clamp": lambda low, x, high: _extreme("minimum", _extreme("maximum", x, low), high),
    "pow": lambda x, y: np.power(x, y.astype(x.dtype)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
}
_WITH_PARAMETERS: dict[str, Function] = {
    "convert_element_type": _convert,
    "bitcast_convert_type": lambda x, new_dtype: x.view(new_dtype),
    "integer_pow": _integer_power,
    "reduce_precision": _reduce_precision,
    "round": lambda x, rounding_method: np.rint(x) if rounding_method else round_half_away(np, x),
}
_ROWS = {name: row.numpy.__name__ if row.numpy else name for name, row in BY_NAME.items() if row.llvm or row.numpy}
"""The functions of floats that JAX names as the scalar table does, each with its name in a term."""


def _function_of(name: str, params: dict[str, Any]) -> Function:
    if name in _WITH_PARAMETERS:
        return partial(_WITH_PARAMETERS[name], **params)
    if params.get("accuracy") or params.get("out_dtype"):
        raise UnsupportedError(f"asks JAX's {name} for a precision of its own, which a proof cannot follow.")
    return _ELEMENTWISE.get(name) or partial(elementwise, _ROWS[name])


# Moves. The usual ones are NumPy's, since XLA would compile each.


def _broadcast(x: Array, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any) -> Array:
    new = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, new), shape)


def _pad(x: Array, fill: Array, padding_config: Sequence[Sequence[int]]) -> Array:
    for axis, (low, high, interior) in enumerate(padding_config):
        places = low + np.arange(x.shape[axis]) * (interior + 1)
        size = low + high + max((x.shape[axis] - 1) * (interior + 1) + 1, 0)
        rows, kept = np.moveaxis(x, axis, 0), (places >= 0) & (places < size)
        padded = np.full((size, *rows.shape[1:]), fill)
        padded[places[kept]] = rows[kept]
        x = np.moveaxis(padded, 0, axis)
    return x


def _slice(x: Array, start_indices: Any, limit_indices: Any, strides: Any) -> Array:
    return np.asarray(x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))])


_MOVES: dict[str, Function] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "iota": lambda dtype, shape, dimension, **_: _broadcast(
        np.arange(shape[dimension]).astype(dtype), shape, [dimension]
    ),
    "pad": _pad,
    "reshape": lambda x, new_sizes, dimensions, **_: np.transpose(x, dimensions or range(x.ndim)).reshape(new_sizes),
    "rev": lambda x, dimensions: np.flip(x, dimensions),
    "slice": _slice,
    "squeeze": lambda x, dimensions: np.squeeze(x, dimensions),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "tile": lambda x, reps: np.tile(x, reps),
    "transpose": lambda x, permutation: np.transpose(x, permutation),
}
_INDEXED = {"dynamic_slice": 1, "dynamic_update_slice": 2, "gather": 1, "split": 1, "unstack": 1}
"""The other moves, each with how many of its operands are data. The rest are positions."""


def _indexed(run: Interpreter, equation: JaxprEqn, data: Sequence[Array], indices: Sequence[Array]) -> list[Array]:
    changes = {}
    if (fill := equation.params.get("fill_value")) is not None:  # For what a gather finds out of bounds.
        changes["fill_value"] = data[0].size
    results = map(np.asarray, _bind(equation, *numbered(*data), *indices, **changes))
    fills = [np.asarray(fill, data[0].dtype)] if changes else []
    return [run.move(lambda *_, numbers=numbers: numbers, *data, *fills) for numbers in results]


# Folds. Each puts what it combines along the first axis, and may give its result in any shape.

_COMBINERS: dict[str, Function] = {
    **{name: _ELEMENTWISE[name] for name in ("max", "min", "and", "or", "xor")},
    "sum": np.add,
    "prod": np.multiply,
}


def _identity(kind: str, dtype: DType) -> Array:
    if kind in ("max", "min") and dtype.kind != "b":
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)
        return np.asarray(low if kind == "max" else high, dtype)
    return np.asarray({"prod": 1, "min": 1, "and": -1}.get(kind, 0)).astype(dtype)


def _combined(run: Interpreter, kind: str, x: Array) -> Array:
    """XLA adds and multiplies floats in an order of its own, so only over the reals is more known of the result."""
    if not x.shape[0]:
        return np.broadcast_to(_identity(kind, x.dtype), x.shape[1:])
    if run.is_strict and kind in ("sum", "prod") and x.dtype.kind not in "biu":

        def unordered(*rows: Array) -> Array:
            spend(len(rows) * rows[0].size)
            columns = np.stack([*map(terms_of, rows)], -1).reshape(-1, len(rows))
            terms = [apply("call", *column, dtype=x.dtype, name=kind) for column in columns]
            return array_of(np.array(terms, object).reshape(rows[0].shape), x.dtype)

        return run.fold(unordered, x, x.dtype)
    return run.fold(lambda *rows: reduce(_COMBINERS[kind], rows), x, x.dtype)


def _grouped(x: Array, *groups: Sequence[int]) -> Array:
    """With one axis for each group of axes, and a last one for all the others."""
    groups = *groups, [axis for axis in range(x.ndim) if not any(axis in group for group in groups)]
    sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return x.transpose([axis for group in groups for axis in group]).reshape(sizes)


def _reduction(kind: str, run: Interpreter, x: Array, axes: Sequence[int], **_: Any) -> Array:
    return _combined(run, kind, run.move(lambda x: _grouped(x, axes), x))


def _arg_extreme(beats: Function, run: Interpreter, x: Array, axes: Sequence[int], dtype: DType, **_: Any) -> Array:
    def position(best: Array, *rows: Array) -> Array:
        found = np.zeros(best.shape, dtype)
        for at, row in enumerate(rows, 1):
            wins = beats(row, best) | ((row != row) & (best == best))
            best, found = np.where(wins, row, best), np.where(wins, dtype.type(at), found)
        return found

    return run.fold(position, run.move(lambda x: _grouped(x, axes), x), dtype)


def _cumulative(kind: str, run: Interpreter, x: Array, axis: int, reverse: bool, dtype: DType) -> Array:
    def prefixes(x: Array, identity: Array) -> Array:
        spend(x.size * x.shape[axis])
        places = np.indices(x.shape)[axis]
        reached = (places <= at if reverse else places >= at for at in range(x.shape[axis]))
        return np.stack([np.where(mask, x.take([at], axis), identity) for at, mask in enumerate(reached)])

    return _combined(run, kind, run.move(prefixes, x, _identity(kind, dtype)))


def _windows(x: Array, fill: Array, sizes: Any, strides: Any, padding: Any, spacing: Any, dilation: Any) -> Array:
    """Over the last axes of `x`, which come to count the windows. As many more axes run through each window."""
    others = x.ndim - len(sizes)
    edges = [(*pair, space - 1) for pair, space in zip(padding, spacing, strict=True)]
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilation, strict=True)]
    view = sliding_window_view(_pad(x, fill, [(0, 0, 0)] * others + edges), spans, tuple(range(others, x.ndim)))
    view = view[(..., *(slice(None, None, step) for step in (*strides, *dilation)))]
    spend(view.size // 100)
    return view


def _pool(kind: str, run: Interpreter, x: Array, dtype: DType, **params: Any) -> Array:
    names = "window_dimensions", "window_strides", "padding", "base_dilation", "window_dilation"

    def windows(x: Array, fill: Array) -> Array:
        return _grouped(_windows(x, fill, *(params[name] for name in names)), range(x.ndim, 2 * x.ndim))

    return _combined(run, kind, run.move(windows, x, _identity(kind, dtype)))


def _products(run: Interpreter, a: Array, b: Array, dtype: DType) -> Array:
    def product(a: Array, b: Array) -> Array:
        return _convert(a, dtype) * _convert(b, dtype)

    return _combined(run, "sum", run.each(product, a, b, dtype=dtype))


def _dot(run: Interpreter, a: Array, b: Array, dimension_numbers: Any, dtype: DType, precision: Any, **_: Any) -> Array:
    if not isinstance(precision, tuple | None):
        raise UnsupportedError("chooses an algorithm that may round its operands, which a proof cannot follow.")
    left, right = zip(*dimension_numbers, strict=True)
    a = run.move(lambda x: _grouped(x, *left)[..., None], a)
    return _products(run, a, run.move(lambda x: _grouped(x, *right)[:, :, None], b), dtype)


def _convolve(run: Interpreter, x: Array, kernel: Array, dtype: DType, **params: Any) -> Array:
    inputs, weights, outputs = params["dimension_numbers"]
    groups, rank = params["feature_group_count"], x.ndim - 2
    if params["batch_group_count"] > 1:
        raise UnsupportedError("convolves groups of a batch, which a proof cannot follow.")
    window = [params[name] for name in ("window_strides", "padding", "lhs_dilation", "rhs_dilation")]
    shape: list[int] = []

    def patches(x: Array, zero: Array) -> Array:
        """As (element of a patch, group, 1, place)."""
        x = _windows(x.transpose(inputs), zero, [kernel.shape[axis] for axis in weights[2:]], *window)
        shape[:] = kernel.shape[weights[0]], len(x), *x.shape[2 : 2 + rank]
        x = x.reshape(len(x), groups, -1, *x.shape[2:])
        return _grouped(x, [2, *range(3 + rank, x.ndim)], [1])[:, :, None]

    def filters(kernel: Array) -> Array:
        """As (element of a patch, group, feature, 1)."""
        rows = _grouped(kernel, weights[1:])
        return rows.reshape(len(rows), groups, -1, 1)

    sums = _products(run, run.move(patches, x, _identity("sum", x.dtype)), run.move(filters, kernel), dtype)
    return run.move(lambda y: y.reshape(shape).swapaxes(0, 1).transpose(np.argsort(outputs)), sums)


_FOLDS: dict[str, Function] = {
    **{f"reduce_{kind}": partial(_reduction, kind) for kind in _COMBINERS},
    **{f"cum{kind}": partial(_cumulative, kind) for kind in ("sum", "prod", "max", "min")},
    **{f"reduce_window_{kind}": partial(_pool, kind) for kind in ("sum", "max", "min")},
    "argmax": partial(_arg_extreme, np.greater),
    "argmin": partial(_arg_extreme, np.less),
    "dot_general": _dot,
    "conv_general_dilated": _convolve,
}


# Primitives that hold a jaxpr, and those that change no number.


def _row(run: Interpreter, x: Array, at: int) -> Array:
    return x[at] if is_known(x) else run.move(lambda x: x[at], x)


def _cond(run: Interpreter, index: Array, *operands: Array, branches: Sequence[ClosedJaxpr], **_: Any) -> list[Array]:
    if is_known(index):
        return run.run(branches[int(index)], *operands)
    outcomes = zip(*(run.run(branch, *operands) for branch in branches), strict=True)
    return [run.each(_select, index, *cases, dtype=cases[0].dtype) for cases in outcomes]


def _scan(run: Interpreter, *operands: Array, jaxpr: ClosedJaxpr, length: int, reverse: bool, **params: Any) -> Any:
    first, count = params["num_consts"], params["num_carry"]
    constants, carries, inputs = operands[:first], operands[first : first + count], operands[first + count :]
    if not length:
        return [*carries, *(np.zeros((0, *aval.shape), aval.dtype) for aval in jaxpr.out_avals[count:])]
    spend(length)
    outputs, order = [], -1 if reverse else 1
    for at in range(length)[::order]:
        results = run.run(jaxpr, *constants, *carries, *(_row(run, x, at) for x in inputs))
        carries = tuple(results[:count])
        outputs.append(results[count:])
    return [*carries, *(run.move(lambda *xs: np.stack(xs), *rows) for rows in zip(*outputs[::order], strict=True))]


def _reduce(run: Interpreter, *operands: Array, jaxpr: ClosedJaxpr, dimensions: Sequence[int], **_: Any) -> Any:
    """The body is one of scalars, and runs on whole slices. Any order of them is right, unless the body rounds."""
    names = {equation.primitive.name for equation in jaxpr.eqns}
    if run.is_strict and names & {"add", "mul"} and any(x.dtype.kind not in "biu" for x in operands):
        raise UnsupportedError("combines floats in an order of XLA's own.")
    inputs, totals = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    kept = [size for axis, size in enumerate(inputs[0].shape) if axis not in dimensions]
    count = math.prod(inputs[0].shape[axis] for axis in dimensions)
    rows = [run.move(lambda x: _grouped(x, dimensions).reshape(count, *kept), x) for x in inputs]
    for at in range(count):
        totals = tuple(run.run(jaxpr, *totals, *(_row(run, x, at) for x in rows)))
    return [run.move(lambda x: np.broadcast_to(x, kept), total) for total in totals]


_CONTROL: dict[str, Callable[..., Sequence[Array]]] = {
    **dict.fromkeys(["copy", "name", "optimization_barrier", "stop_gradient"], lambda run, *xs, **_: xs),
    **dict.fromkeys(["jit", "checkpoint", "remat2"], lambda run, *xs, jaxpr, **_: run.run(jaxpr, *xs)),
    **dict.fromkeys(
        ["closed_call", "custom_jvp_call", "custom_vjp_call"],
        lambda run, *xs, call_jaxpr, **_: run.run(call_jaxpr, *xs),
    ),
    "cond": _cond,
    "scan": _scan,
    "reduce": _reduce,
}
