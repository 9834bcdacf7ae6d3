"""Reductions, searches and scans. A reduced dimension stays, with size 1."""

from __future__ import annotations

from tensorlab.dialects.nn.attributes import INT
from tensorlab.dialects.nn.checks import axis_of, index_type, resized, spelled
from tensorlab.dialects.nn.dialect import NUMERIC, declare, nn_op
from tensorlab.ir import Op, TensorType, require

_X, _DIM = {"x": NUMERIC}, {"dim": INT}


def _reduced(op: Op, x: TensorType) -> TensorType:
    return x.with_shape([1]) if op["dim"] is None else resized(x, axis_of(op, x.rank), 1)


def _extreme(op: Op, x: TensorType) -> TensorType:
    count = x.size if op["dim"] is None else x.shape[axis_of(op, x.rank)]
    require(count, f"has no element to choose in the shape {spelled(x.shape)}.")
    return _reduced(op, x)


@nn_op("topk", _X, {**_DIM, "k": INT}, traits="pure reduction")
def _top(op: Op, x: TensorType) -> TensorType:
    """The k largest elements along `dim`, largest first."""
    axis, k = axis_of(op, x.rank), op["k"]
    require(0 <= k <= x.static_shape[axis], f"cannot take {k} elements from dimension {axis} of {spelled(x.shape)}.")
    return resized(x, axis, k)


@nn_op("argtopk", _X, {**_DIM, "k": INT}, traits="pure reduction")
def _top_indices(op: Op, x: TensorType) -> TensorType:
    """The indices of the k largest elements along `dim`. Of equal ones, the lowest comes first."""
    return index_type(op, _top(op, x))


def _index(op: Op, x: TensorType) -> TensorType:
    return index_type(op, _extreme(op, x))


def _with_index(op: Op, x: TensorType) -> list[TensorType]:
    return [_extreme(op, x), index_type(op, _extreme(op, x), 1)]


def _scanned(op: Op, x: TensorType) -> TensorType:
    axis_of(op, x.rank)
    return x


for _name, _what, _infer in [
    ("sum", "sum", _reduced),
    ("mean", "mean, which truncates for integers,", _reduced),
    ("prod", "product", _reduced),
    ("max", "largest element", _extreme),
    ("min", "smallest element", _extreme),
    ("max_abs", "largest magnitude", _extreme),
]:
    _doc = f"The {_what} along `dim`. Without one, of all elements, in the shape [1]."
    declare(_name, _doc, _X, _infer, {"dim?": INT}, traits="pure reduction")

for _name, _what in ("max", "largest"), ("min", "smallest"):
    _doc = f"The index of the first {_what} element along `dim`, or of the first NaN."
    declare(f"arg{_name}", _doc, _X, _index, _DIM, traits="pure reduction")
    _doc = f"The {_what} element along `dim`, and its first index."
    declare(f"{_name}_with_indices", _doc, _X, _with_index, _DIM, results="y indices", traits="pure reduction")

for _name, _what in ("cumsum", "sum"), ("cumprod", "product"), ("cummin", "minimum"), ("cummax", "maximum"):
    declare(_name, f"The running {_what} along `dim`, each element included.", _X, _scanned, _DIM)
