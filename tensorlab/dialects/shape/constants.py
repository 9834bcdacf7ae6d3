"""Constant shapes, sizes and witnesses."""

from __future__ import annotations

import numpy as np

from tensorlab.dialects.shape.dialect import (
    ANY_SHAPE,
    SHAPE,
    SIZE,
    WITNESS,
    by_default,
    extent_tensor,
    is_extent_tensor,
    shape,
    stated_rank,
)
from tensorlab.dialects.shape.values import Faulty, as_extents
from tensorlab.ir import Attribute, Builder, DenseAttr, Instance, Machine, Op, Type, Value, index, require
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _extents_attr(extents: Array) -> Attribute:
    return DenseAttr(np.array(extents, np.int64), extent_tensor(len(extents)))


def _parse_extents(parser: Parser, draft: Draft) -> None:
    draft.attrs["shape"] = parser.bracketed("[", lambda: parser.number(index).value, "]")


def _show_extents(printer: Printer, op: Op) -> str:
    return str(op["shape"].tolist())


def _verify_const_shape(op: Op) -> None:
    attr, type = op.attrs["shape"], op.result.type
    assert isinstance(attr, DenseAttr)
    require(is_extent_tensor(attr.type), f"needs 'shape' to be a list of indices, not a {attr.type}.")
    require(type in (SHAPE, attr.type), f"gives {attr.type} or {SHAPE}, but is written as giving {type}.")


def _const_shape(machine: Machine, op: Op) -> Array:
    return as_extents(op["shape"]) if op.result.type is SHAPE else op["shape"]


shape.op(
    "const_shape",
    "A shape that is known before the program runs.",
    results={"result": ANY_SHAPE},
    attrs={"shape": Instance("a dense constant", DenseAttr, _extents_attr)},
    traits="constant",
    syntax=["attr-dict", Custom(_parse_extents, _show_extents, attrs=["shape"]), "`:` type($result)"],
    infer=by_default(lambda op: extent_tensor(op["shape"].size)),
    verify=_verify_const_shape,
    run=_const_shape,
)
shape.op(
    "const_size",
    "A size that is known before the program runs.",
    results={"result": SIZE},
    attrs={"value": "index"},
    traits="constant",
    scalars=["value"],
    syntax="$value attr-dict",
    run=lambda machine, op: np.int64(op["value"]),
)
shape.op(
    "const_witness",
    "The witness of a constraint that is known to hold, or known to fail.",
    results={"result": WITNESS},
    attrs={"passing": "bool"},
    traits="constant",
    syntax="$passing attr-dict",
    run=lambda machine, op: np.bool_(op["passing"]),
)


def _make_constant(builder: Builder, value: Array, type: Type) -> Value | None:
    """No constant stands for an error. Nor has one the type `tensor<?xindex>`, so that takes a cast."""
    if isinstance(value, Faulty):
        return None
    made = None
    if type is SIZE:
        made = builder.shape.const_size(value=int(value))
    elif type is WITNESS:
        made = builder.shape.const_witness(passing=bool(value))
    elif ANY_SHAPE.accepts(type) and np.ndim(value) == 1 and stated_rank(type) in (None, len(value)):
        made = builder.shape.const_shape(shape=value, results=SHAPE if type is SHAPE else None)
        if made.type is not type:
            made = builder.tensor.cast(made, results=type)
    return made


shape.make_constant = _make_constant
