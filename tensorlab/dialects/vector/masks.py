"""Making masks, and `vector.mask`, which switches off lanes of the op inside it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from tensorlab.dialects._functions import declare_return
from tensorlab.dialects._regions import parse_results
from tensorlab.dialects.vector.dialect import BOOLEANS, MASK, declare, extents, vector, verify_type
from tensorlab.ir import Block, Interface, Machine, Op, Region, Type, Values, counted, require, types_of
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import ONCE, REGION_FLOW
from tensorlab.ir.types import spell_results
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _verify_count(op: Op, bounds: Sequence[object]) -> None:
    type, count = op.result.type, len(op.result.type.lanes) or 1
    require(len(bounds) == count, f"needs {counted(count, 'bound')} for {type}, but has {len(bounds)}.")


def _verify_constant_mask(op: Op) -> None:
    type, bounds = op.result.type, op["mask_dim_sizes"]
    _verify_count(op, bounds)
    for bound, (size, is_scalable) in zip(bounds, extents(type) or [(1, False)], strict=True):
        require(0 <= bound <= size, f"has the bound {bound}, which lies outside {type}.")
        require(not is_scalable or bound in (0, size), "sets either all of a scalable dimension or none of it.")
    require(all(bounds) or not any(bounds), "sets no lane if one bound is 0, so the others must be 0 too.")


def _below(machine: Machine, op: Op, *bounds: Array) -> Array:
    shape = op.result.type.lanes
    counters = np.indices(shape or (1,), sparse=True)
    return reduce(and_, [counter < bound for counter, bound in zip(counters, bounds, strict=True)]).reshape(shape)


vector.op(
    "create_mask",
    "A mask that is set where each index is below its bound.",
    operands={"bounds*": "index"},
    results={"result": BOOLEANS},
    traits="pure",
    syntax="$bounds attr-dict `:` type($result)",
    verify=lambda op: _verify_count(op, op.operands),
    run=_below,
)
vector.op(
    "constant_mask",
    "A mask that is set where each index is below its constant bound.",
    results={"result": BOOLEANS},
    attrs={"mask_dim_sizes": "i64s"},
    traits="pure",
    syntax="$mask_dim_sizes attr-dict `:` type($result)",
    verify=_verify_constant_mask,
    run=lambda machine, op: _below(machine, op, *op["mask_dim_sizes"]),
)


class Maskable(NamedTuple):
    """An op that may stand in a `vector.mask`. Its meaning asks `mask_around` which lanes are on."""

    mask_type: Callable[[Op], Type]
    fill: Callable[[Machine, Op, Array, Array, Array], Array] | None = None
    """`fill(machine, op, mask, result, passthru)` gives the lanes that are off the values of a pass-through."""


MASKABLE: Interface[Maskable] = Interface("maskable")

_mask: ContextVar[Array] = ContextVar("mask", default=None)


def mask_around() -> Array:
    """The mask of the `vector.mask` around the running op, or `None`."""
    return _mask.get()


def _verify_mask(op: Op) -> None:
    *masked, end = op.body.ops
    passthru = op["passthru"]
    require(len(masked) <= 1, f"masks only one op, but holds {len(masked)}.")
    require(not op.body.args, "needs its body to take no arguments.")
    if masked:
        (inner,), row = masked, MASKABLE.get(masked[0].decl)
        require(row or "unknown" in inner.decl.traits, f"cannot mask '{inner.name}'.")
        require(end.operands == inner.results, f"must yield just the results of '{inner.name}'.")
        if row:
            verify_type(op["mask"], row.mask_type(inner), "mask")
            require(passthru is None or row.fill, f"takes no pass-through value for '{inner.name}'.")
    require(types_of(end.operands) == types_of(op.results), "needs results of the types that it yields.")
    if passthru:
        require(len(op.results) == 1, "needs one result, since it has a pass-through value.")
        verify_type(passthru, op.result.type, "pass-through value")


def _run_masked(machine: Machine, op: Op, mask: Array, *passthru: Array) -> Values:
    token = _mask.set(mask)
    try:
        results = machine.region(op.regions[0])
    finally:
        _mask.reset(token)
    if not passthru:
        return results
    inner = op.body.ops[0]
    if (row := MASKABLE.get(inner.decl)) and row.fill:
        return (row.fill(machine, inner, mask, *results, *passthru),)
    return (select(machine, mask, *results, *passthru),)


def select(machine: Machine, mask: Array, on: Array, off: Array) -> Array:
    """A lane's poison counts only if the lane is chosen."""
    return machine.derive(lambda on, off: machine.xp.where(mask, on, off), on, off)


def _parse_body(parser: Parser, draft: Draft) -> None:
    """A yield of the op's results may be left out."""
    region = parser.region()
    ops = region.entry.ops if region.blocks else ()
    if len(region.blocks) < 2 and not (ops and "terminator" in ops[-1].decl.traits):
        end = Op(vector.ops["yield"], ops[-1].results if ops else (), location=parser.location(parser.position - 1))
        region = Region((Block((*ops, end), region.entry.args if region.blocks else ()),))
    draft.regions.append(region)


def _show_results(printer: Printer, op: Op) -> str:
    return f"-> {spell_results(types_of(op.results))}" if op.results else ""


declare_return(vector, "yield", "Gives the results of a masked op.", "mask")
declare(
    "mask",
    "Runs the op inside it on only the lanes that a mask sets. The others may take a pass-through value.",
    "recursive masks implicit_terminator",
    operands={"mask": MASK, "passthru?": "any"},
    results={"results*": "any"},
    regions={"maskRegion": "vector.yield"},
    syntax=[
        "$mask (`,` $passthru^)?",
        Custom(_parse_body, lambda printer, op: printer.region(op.regions[0])),
        "attr-dict `:` type($mask)",
        Custom(parse_results, _show_results),
    ],
    verify=_verify_mask,
    run=_run_masked,
)
REGION_FLOW[vector.ops["mask"]] = ONCE
