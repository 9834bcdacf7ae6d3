"""Ops that give sizes: arithmetic, measuring a shape, and reducing over its extents."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects._regions import (
    verify_yields,
)
from tensorlab.dialects.shape.dialect import (
    ANY_SHAPE,
    ANY_SIZE,
    SHAPE,
    SHAPED,
    SIZE,
    gives_errors,
    infer_size,
    shape,
    typed,
    verify_propagates,
)
from tensorlab.dialects.shape.values import UNKNOWN, Computation, as_extents, as_size, is_known, meaning, some
from tensorlab.ir import Machine, Op, TypeConstraint, VerifyError, index, listed, types_of
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _add(c: Computation, lhs: Any, rhs: Any) -> Any:
    lhs, rhs = as_size(lhs), as_size(rhs)
    total = lhs + rhs
    c.error_if(((total < lhs) != (rhs < 0)) | (total == UNKNOWN), "overflows when it adds {} and {}.", lhs, rhs)
    return total


def _product(factors: Sequence[Any]) -> tuple[Any, Any]:
    """The product, and whether it overflows on the way. It fits while its high half only repeats its sign."""
    product, *others = factors or [np.int64(1)]
    overflows = []
    for factor in others:
        high, product = integers(index).signed_high(product, factor), product * factor
        overflows.append((high != product >> 63) | (product == UNKNOWN))
    return product, some(overflows)


def _mul(c: Computation, lhs: Any, rhs: Any) -> Any:
    factors = as_size(lhs), as_size(rhs)
    product, overflows = _product(factors)
    c.error_if(overflows, "overflows when it multiplies {} by {}.", *factors)
    return product


def _num_elements(c: Computation, value: Any) -> Any:
    extents = as_extents(value)
    product, overflows = _product(extents)
    c.error_if(overflows, "overflows when it counts the elements of the shape {}.", extents)
    return product


def _div(c: Computation, lhs: Any, rhs: Any) -> Any:
    lhs, rhs = as_size(lhs), as_size(rhs)
    c.error_if(rhs == 0, "divides {} by zero.", lhs)
    c.error_if((lhs == UNKNOWN) & (rhs == -1), "overflows when it divides {} by {}.", lhs, rhs)
    return lhs // rhs


def _get_extent(c: Computation, value: Any, position: Any) -> Any:
    extents, position, found = as_extents(value), as_size(position), np.int64(0)
    c.error_if((position < 0) | (position >= len(extents)), "finds no extent {} in the shape {}.", position, extents)
    for at, extent in enumerate(extents):
        found = choose(c.xp, position == at, extent, found)
    return found


def _size_op(
    name: str,
    doc: str,
    operands: dict[str, TypeConstraint],
    traits: str,
    compute: Callable[..., Any],
    result: str = "result",
    verify: Callable[[Op], None] | None = verify_propagates,
) -> None:
    shape.op(
        name,
        doc,
        operands=operands,
        results={result: ANY_SIZE},
        traits=traits,
        syntax=typed(*operands, result=result),
        infer=infer_size,
        verify=verify,
        run=meaning(compute),
        safe=gives_errors,
    )


_TWO_SIZES, _ONE_SHAPE = {"lhs": ANY_SIZE, "rhs": ANY_SIZE}, {"shape": ANY_SHAPE}

_size_op("add", "The sum of two sizes.", _TWO_SIZES, "may_trap commutative", _add)
_size_op("mul", "The product of two sizes.", _TWO_SIZES, "may_trap commutative", _mul)
_size_op("div", "The quotient of two sizes, rounded down.", _TWO_SIZES, "may_trap", _div)
_size_op("rank", "How many extents a shape has.", _ONE_SHAPE, "pure", lambda c, s: np.int64(len(as_extents(s))), "rank")
_size_op("num_elements", "The product of a shape's extents.", _ONE_SHAPE, "may_trap", _num_elements)
_size_op("get_extent", "One extent of a shape.", {**_ONE_SHAPE, "dim": ANY_SIZE}, "may_trap", _get_extent, "extent")
_size_op(
    "dim",
    "One extent of a tensor or a memref.",
    {"value": SHAPED, "index": ANY_SIZE},
    "may_trap",
    lambda c, value, position: _get_extent(c, c.machine.shape_of(value), position),
    "extent",
    verify=None,
)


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
    wanted, taken = (index, SIZE if op["shape"].type is SHAPE else index, *carried), types_of(op.body.args)
    if taken != wanted:
        what = f"a position, an extent and the accumulators, {listed(wanted)}"
        raise VerifyError(f"needs its body to take {what}, not {listed(taken)}.")
    verify_yields(op.body, carried, "its body")


def _reduce(machine: Machine, op: Op, value: Any, *accumulators: Any) -> list[Any]:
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
shape.op(
    "yield",
    "Ends the body of a `shape.reduce`, with the next values of the accumulators.",
    operands={"operands*": "any"},
    traits="returns pure",
    parents=["shape.reduce"],
    syntax=RETURN_SYNTAX,
)
