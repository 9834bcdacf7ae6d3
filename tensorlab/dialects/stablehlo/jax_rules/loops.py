"""Recognising the `while` loop that `lax.scan` or `lax.fori_loop` became, so that it can be a scan again.

JAX differentiates a scan in reverse, but not a while loop. Reading a row on each iteration, or writing one,
must be handed back to the scan too, or each iteration of the gradient would touch the whole array.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorlab.dialects.stablehlo.dialect import returning
from tensorlab.dialects.stablehlo.jax_rules.regions import values_of
from tensorlab.ir import (
    Block,
    Cloner,
    IntegerType,
    Machine,
    Op,
    Region,
    Value,
    Values,
    array_of,
    constant_of,
    free_values,
    has_only,
    substitute,
    use_counts,
)
from tensorlab.ir.effects import function_run_by, is_container
from tensorlab.ir.machine import Array

_SIGNS = {"stablehlo.add": 1, "stablehlo.subtract": -1}
_ROW_OPS = {"stablehlo.dynamic_slice", "stablehlo.dynamic_update_slice"}


class Line(NamedTuple):
    """An integer that is `start + step * iteration`."""

    start: int
    step: int = 0


@dataclass(frozen=True)
class Scan:
    """A counted loop. The numbers are positions among the operands of the `while`."""

    length: int
    reverse: bool
    carried: list[int]
    read: list[Array]
    """The arrays of which each iteration reads one row."""
    written: list[int]
    """Each iteration writes one row of these."""
    body: Region
    """Takes all the loop's values, then the rows read. Gives the carried values, then the rows written."""


def changing(op: Op) -> list[int]:
    """The positions of the values that the body does not just pass on."""
    body = op.regions[1].entry
    return [at for at, (arg, new) in enumerate(zip(body.args, body.terminator.operands, strict=True)) if arg is not new]


def as_scan(machine: Machine, op: Op, inits: Values) -> Scan | None:
    """The loop as a scan, if its trip count is known while tracing."""
    if not _only_computes(machine, op, set()):
        return None
    cond, body = op.regions[0].entry, _with_row_helpers_inlined(machine, op.regions[1].entry)
    outside = free_values(op.replace(operands=()))
    known = dict(zip(outside, values_of(machine, list(outside)), strict=True))
    moving = changing(op)
    for at, init in enumerate(inits):
        if at not in moving:
            known[cond.args[at]] = known[body.args[at]] = init
    fixed = {value: Line(number) for value, held in known.items() if (number := _integer(value, held)) is not None}

    counters = {at: line for at in moving if (line := _counter(body, at, inits[at], fixed))}
    length = _trip_count(cond, _lines(cond.ops, fixed | {cond.args[at]: line for at, line in counters.items()}))
    if length is None:
        return None
    lines = _lines(body.ops, fixed | {body.args[at]: line for at, line in counters.items()})
    return _scan(body, length, lines, known, moving)


def _only_computes(machine: Machine, around: Op, called: set[str]) -> bool:
    """Memory, prints and assertions can only cross the machine's own loops."""
    for op in around.walk():
        if op.name == "stablehlo.custom_call":
            if op["has_side_effect"] or not op.results:
                return False
        elif (callee := function_run_by(op)) is None:
            if not is_container(op) and not has_only(op):
                return False
        elif callee not in called:
            called.add(callee)
            if not _only_computes(machine, machine.symbol(callee), called):
                return False
    return True


def _with_row_helpers_inlined(machine: Machine, body: Block) -> Block:
    """JAX reads and writes rows through small functions."""
    ops: list[Op] = []
    results: dict[Value, Value] = {}
    for op in body.ops:
        op = substitute(op, results) if results else op
        blocks = machine.symbol(op["callee"]).regions[0].blocks if op.name == "func.call" else ()
        if len(blocks) == 1 and any(inner.name in _ROW_OPS for inner in blocks[0].ops):
            *inlined, end = Cloner(zip(blocks[0].args, op.operands, strict=True)).ops(blocks[0].ops)
            ops += inlined
            results.update(zip(op.results, end.operands, strict=True))
        else:
            ops.append(op)
    return body.with_ops(ops)


# Counting.


def _integer(value: Value, held: Array) -> int | None:
    """The number, if the value is one integer that does not depend on data."""
    is_scalar = isinstance(held, np.ndarray | np.generic) and held.shape == () and held.dtype.kind in "iu"
    return int(held) if is_scalar and isinstance(value.type.scalar, IntegerType) else None


def _lines(ops: Sequence[Op], given: dict[Value, Line]) -> dict[Value, Line]:
    """These lines, and those that the ops make of them and of constants."""
    lines = dict(given)
    for op in ops:
        if (constant := constant_of(op)) is not None and getattr(op.result.type, "shape", None) == ():
            if (number := _integer(op.result, array_of(constant))) is not None:
                lines[op.result] = Line(number)
        elif (sign := _SIGNS.get(op.name)) and all(value in lines for value in op.operands):
            a, b = (lines[value] for value in op.operands)
            lines[op.result] = Line(a.start + sign * b.start, a.step + sign * b.step)
    return lines


def _counter(body: Block, at: int, init: Array, fixed: dict[Value, Line]) -> Line | None:
    """The line of a value to which each iteration adds the same number."""
    if (start := _integer(body.args[at], init)) is None:
        return None
    after = _lines(body.ops, fixed | {body.args[at]: Line(0, 1)}).get(body.terminator.operands[at])
    return Line(start, after.start) if after and after.step == 1 else None


def _trip_count(cond: Block, lines: dict[Value, Line]) -> int | None:
    test = next((op for op in cond.ops if op.results == cond.terminator.operands), None)
    if test is None or test.name != "stablehlo.compare" or not all(value in lines for value in test.operands):
        return None
    direction, (low, high) = test["comparison_direction"], (lines[value] for value in test.operands)
    if direction in ("GT", "GE") or (direction == "NE" and low.start > high.start):
        low, high = high, low
    gap, speed = high.start - low.start + (direction in ("LE", "GE")), low.step - high.step
    if direction == "EQ" or speed <= 0 or (direction == "NE" and gap % speed):
        return None
    length = max(0, -(-gap // speed))
    element = test["lhs"].type.scalar
    ends = [line.start + line.step * iteration for line in (low, high) for iteration in (0, length)]
    limits = np.iinfo(element.dtype)
    wraps = element.width != limits.bits or not all(limits.min <= end <= limits.max for end in ends)
    return None if wraps else length


# Rows.


def _scan(body: Block, length: int, lines: dict[Value, Line], known: dict[Value, Array], moving: list[int]) -> Scan:
    accesses = {op: way for op in body.ops if (way := _direction(op, length, lines)) is not None}
    reverse = next(iter(accesses.values()), False)
    accesses_in_order = [op for op, way in accesses.items() if way == reverse]
    reads = [op for op in accesses_in_order if op.name == "stablehlo.dynamic_slice" and op.operands[0] in known]

    # An array is only filled if nothing looks at it before or after its row is written.
    uses, yielded = use_counts(body.ops), body.terminator.operands
    updates = {(op.operands[0], op.result): op for op in accesses_in_order if op.name != "stablehlo.dynamic_slice"}
    writes = {
        at: op
        for at in moving
        if (op := updates.get((body.args[at], yielded[at]))) and uses[body.args[at]] == uses[yielded[at]] == 1
    }

    carried, taken_over = [at for at in moving if at not in writes], {*reads, *writes.values()}
    region = returning(
        [*(yielded[at] for at in carried), *(op.operands[1] for op in writes.values())],
        ops=(op for op in body.ops[:-1] if op not in taken_over),
        args=[*body.args, *(op.result for op in reads)],
    )
    return Scan(length, reverse, carried, [known[op.operands[0]] for op in reads], list(writes), region)


def _direction(op: Op, length: int, lines: dict[Value, Line]) -> bool | None:
    """If the op reads or writes each row of an array in turn: whether it starts from the last."""
    if op.name not in _ROW_OPS:
        return None
    is_read = op.name == "stablehlo.dynamic_slice"
    whole, row = op["operand"].type.shape, op["result" if is_read else "update"].type.shape
    if not whole or whole[0] != length or row != (1, *whole[1:]):
        return None
    # The other indices do not matter: they are clamped to 0, where a whole row fits.
    index = op["start_indices"][0]
    if np.iinfo(index.type.dtype).max < length - 1:
        return None
    return {Line(0, 1): False, Line(length - 1, -1): True}.get(lines.get(index, Line(0)))
