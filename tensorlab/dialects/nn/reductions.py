"""Reductions, searches and scans. A reduced dimension stays, with size 1."""

from __future__ import annotations

from functools import partial

from tensorlab.dialects.nn.attributes import INT
from tensorlab.dialects.nn.checks import axis_of, index_type, resized, spelled
from tensorlab.dialects.nn.dialect import NUMERIC, declare
from tensorlab.ir import Op, TensorType, require

_declare = partial(declare, traits="pure reduction")
_X, _DIM = {"x": NUMERIC}, {"dim": INT}


def _reduced(op: Op, x: TensorType) -> TensorType:
    return x.with_shape([1]) if op["dim"] is None else resized(x, axis_of(op, x.rank), 1)


def _extreme(op: Op, x: TensorType) -> TensorType:
    count = x.size if op["dim"] is None else x.shape[axis_of(op, x.rank)]
    require(count, f"has no element to choose in the shape {spelled(x.shape)}.")
    return _reduced(op, x)


def _top(op: Op, x: TensorType) -> TensorType:
    axis, k = axis_of(op, x.rank), op["k"]
    require(0 <= k <= x.static_shape[axis], f"cannot take {k} elements from dimension {axis} of {spelled(x.shape)}.")
    return resized(x, axis, k)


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
    _declare(
        _name, f"The {_what} along `dim`. Without one, of all elements, in the shape [1].", _X, _infer, {"dim?": INT}
    )

for _name, _what in ("max", "largest"), ("min", "smallest"):
    _declare(
        f"arg{_name}",
        f"The index of the first {_what} element along `dim`, or of the first NaN.",
        _X,
        lambda op, x: index_type(op, _extreme(op, x)),
        _DIM,
    )
    _declare(
        f"{_name}_with_indices",
        f"The {_what} element along `dim`, and its first index.",
        _X,
        lambda op, x: (_extreme(op, x), index_type(op, _extreme(op, x), 1)),
        _DIM,
        results="y indices",
    )

_declare("topk", "The k largest elements along `dim`, largest first.", _X, _top, {**_DIM, "k": INT})
_declare(
    "argtopk",
    "The indices of the k largest elements along `dim`. Of equal ones, the lowest comes first.",
    _X,
    lambda op, x: index_type(op, _top(op, x)),
    {**_DIM, "k": INT},
)

for _name, _what in ("cumsum", "sum"), ("cumprod", "product"), ("cummin", "minimum"), ("cummax", "maximum"):
    declare(_name, f"The running {_what} along `dim`, each element included.", _X, _scanned, _DIM)
