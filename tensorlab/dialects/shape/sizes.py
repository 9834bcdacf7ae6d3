"""Ops that give sizes: arithmetic, measuring a shape, and reducing over its extents."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.dialects._functions import declare_return
from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects._regions import verify_yields
from tensorlab.dialects.shape.declaring import ONE_SHAPE, declare
from tensorlab.dialects.shape.dialect import (
    ANY_SHAPE,
    ANY_SIZE,
    SHAPE,
    SHAPED,
    SIZE,
    gives_errors,
    shape,
    verify_propagates,
)
from tensorlab.dialects.shape.values import UNKNOWN, Computation, as_extents, as_size, is_known, some
from tensorlab.ir import Machine, Op, VerifyError, index, listed, types_of
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

_TWO_SIZES = {"lhs": ANY_SIZE, "rhs": ANY_SIZE}


@declare("add", _TWO_SIZES, {"result": ANY_SIZE}, "may_trap commutative", verify=verify_propagates)
def _add(c: Computation, lhs: Array, rhs: Array) -> Array:
    """The sum of two sizes."""
    lhs, rhs = as_size(lhs), as_size(rhs)
    total = lhs + rhs
    c.error_if(((total < lhs) != (rhs < 0)) | (total == UNKNOWN), "overflows when it adds {} and {}.", lhs, rhs)
    return total


def _product(factors: Sequence[Array]) -> tuple[Array, Array]:
    """The product, and whether it overflows on the way. It fits while its high half only repeats its sign."""
    product, *others = factors or [np.int64(1)]
    overflows = []
    for factor in others:
        high, product = integers(index).signed_high(product, factor), product * factor
        overflows.append((high != product >> 63) | (product == UNKNOWN))
    return product, some(overflows)


@declare("mul", _TWO_SIZES, {"result": ANY_SIZE}, "may_trap commutative", verify=verify_propagates)
def _mul(c: Computation, lhs: Array, rhs: Array) -> Array:
    """The product of two sizes."""
    factors = as_size(lhs), as_size(rhs)
    product, overflows = _product(factors)
    c.error_if(overflows, "overflows when it multiplies {} by {}.", *factors)
    return product


@declare("num_elements", ONE_SHAPE, {"result": ANY_SIZE}, verify=verify_propagates)
def _num_elements(c: Computation, value: Array) -> Array:
    """The product of a shape's extents."""
    extents = as_extents(value)
    product, overflows = _product(extents)
    c.error_if(overflows, "overflows when it counts the elements of the shape {}.", extents)
    return product


@declare("div", _TWO_SIZES, {"result": ANY_SIZE}, verify=verify_propagates)
def _div(c: Computation, lhs: Array, rhs: Array) -> Array:
    """The quotient of two sizes, rounded down."""
    lhs, rhs = as_size(lhs), as_size(rhs)
    c.error_if(rhs == 0, "divides {} by zero.", lhs)
    c.error_if((lhs == UNKNOWN) & (rhs == -1), "overflows when it divides {} by {}.", lhs, rhs)
    return lhs // rhs


@declare("get_extent", {**ONE_SHAPE, "dim": ANY_SIZE}, {"extent": ANY_SIZE}, verify=verify_propagates)
def _get_extent(c: Computation, value: Array, position: Array) -> Array:
    """One extent of a shape."""
    extents, position, found = as_extents(value), as_size(position), np.int64(0)
    c.error_if((position < 0) | (position >= len(extents)), "finds no extent {} in the shape {}.", position, extents)
    for at, extent in enumerate(extents):
        found = choose(c.xp, position == at, extent, found)
    return found


@declare("dim", {"value": SHAPED, "index": ANY_SIZE}, {"extent": ANY_SIZE})
def _dim(c: Computation, value: Array, position: Array) -> Array:
    """One extent of a tensor or a memref."""
    return _get_extent(c, c.machine.shape_of(value), position)


@declare("rank", ONE_SHAPE, {"rank": ANY_SIZE}, "pure", verify=verify_propagates)
def _rank(c: Computation, value: Array) -> Array:
    """How many extents a shape has."""
    return np.int64(len(as_extents(value)))


def _parse_reduce(parser: Parser, draft: Draft) -> None:
    draft.all_operands = operands = parser.bracketed("(", parser.operand, ")")
    parser.expect(":")
    start, type = parser.position, parser.type()
    draft.all_results = parser.result_types() if parser.accept("->") else []
    parser.check_types(operands, [type, *draft.all_results], start)


def _show_reduce(printer: Printer, op: Op) -> str:
    results = printer.types(op.results) if len(op.results) == 1 else f"({printer.types(op.results)})"
    return f"({printer.values(op.operands)}) : {op.operands[0].type}" + (f" -> {results}" if op.results else "")


def _verify_reduce(op: Op) -> None:
    carried = types_of(op["initVals"])
    wanted, taken = ((index, SIZE if op["shape"].type is SHAPE else index, *carried), types_of(op.body.args))
    if taken != wanted:
        what = f"a position, an extent and the accumulators, {listed(wanted)}"
        raise VerifyError(f"needs its body to take {what}, not {listed(taken)}.")
    verify_yields(op.body, carried, "its body")


def _reduce(machine: Machine, op: Op, value: Array, *accumulators: Array) -> list[Array]:
    c = Computation(machine, op, [value])
    is_error = any(is_known(fault.occurs) and fault.occurs for fault in c.faults)
    for position, extent in enumerate(() if is_error else as_extents(value)):
        accumulators = machine.region(op.regions[0], np.int64(position), extent, *accumulators)
    return [c.result(each, result.type) for each, result in zip(accumulators, op.results, strict=True)]


shape.op(
    "reduce",
    "Runs its body for each extent of a shape, carrying accumulators from one to the next.",
    operands={"shape": ANY_SHAPE, "initVals*": "any"},
    results={"result*": "any"},
    regions={"region": "shape.yield"},
    traits="recursive may_trap",
    syntax=[Custom(_parse_reduce, _show_reduce, glued=True), "$region attr-dict"],
    infer=lambda op: types_of(op["initVals"]),
    verify=_verify_reduce,
    run=_reduce,
    safe=gives_errors,
)
declare_return(shape, "yield", "Ends the body of a `shape.reduce`, with the next values of the accumulators.", "reduce")
