"""Ops that multiply lanes and add to them, with no reduction: `fma` and `outerproduct`."""

from __future__ import annotations

from functools import reduce
from operator import or_

from tensorlab.dialects.vector.combining import KIND, Combining, compute, verify_kind
from tensorlab.dialects.vector.dialect import (
    VECTOR,
    declare,
    extents,
    vector,
    vector_of,
    vectors,
    verify_same_element,
    verify_type,
)
from tensorlab.dialects.vector.masks import MASKABLE, Maskable, mask_around, select
from tensorlab.ir import FloatType, Machine, Op, Type, i1, require
from tensorlab.ir.machine import Array

_FLOATS = vectors("a vector of floats", lambda type: isinstance(type.element, FloatType))

vector.op(
    "fma",
    "a * b + c in each lane, without rounding the product.",
    operands=dict.fromkeys(["lhs", "rhs", "acc"], _FLOATS),
    results={"result": _FLOATS},
    traits="pure elementwise same_type",
    syntax="$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)",
    run=lambda machine, op, *operands: compute(machine, "math.fma", op.result.type.scalar, *operands),
)


def _product_type(op: Op) -> Type:
    lhs, rhs = op["lhs"].type, op["rhs"].type
    verify_same_element(lhs, rhs)
    is_row = rhs is lhs.element or (VECTOR.accepts(rhs) and rhs.rank == 1)
    require(lhs.rank == 1 and is_row, f"multiplies a 1-d vector by another or by a scalar, not {lhs} by {rhs}.")
    is_mixed = lhs.is_scalable and rhs.lanes and not rhs.is_scalable
    require(not is_mixed, "needs its second operand to be scalable if its first is.")
    type = vector_of(extents(lhs) + extents(rhs), lhs.element)
    if op["acc"]:
        verify_type(op["acc"], type, "accumulator")
    return type


def _outer_product(machine: Machine, op: Op, lhs: Array, rhs: Array, *acc: Array) -> Array:
    element, kind, mask = op.result.type.scalar, op["kind"], mask_around()

    def multiply(column: Array, row: Array, *acc: Array) -> Array:
        if acc and kind == "add" and isinstance(element, FloatType):
            return compute(machine, "math.fma", element, column, row, *acc)
        product = Combining(machine, "mul", element).pair(column, row)
        return Combining(machine, kind, element).pair(product, *acc) if acc else product

    column = machine.derive(lambda lhs: lhs[:, None] if rhs.ndim else lhs, lhs)
    result = machine.derive(multiply, column, rhs, *acc, reach=lambda *masks: reduce(or_, masks))
    return select(machine, mask, result, *acc) if acc and mask is not None else result


_decl = declare(
    "outerproduct",
    "Each lane of a vector times each of another, or times a scalar, combined with an accumulator if there is one.",
    "pure maskable",
    operands={"lhs": VECTOR, "rhs": "any", "acc?": VECTOR},
    results={"result": VECTOR},
    attrs={"kind": KIND},
    defaults={"kind": "add"},
    syntax="$lhs `,` $rhs (`,` $acc^)? attr-dict `:` type($lhs) `,` type($rhs)",
    infer=_product_type,
    verify=verify_kind,
    run=_outer_product,
)
MASKABLE[_decl] = Maskable(lambda op: op.result.type.with_scalar(i1))
