"""Whether a structured op on memrefs may read or write what another of its points has written."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.dialects.linalg.running.lanes import Lanewise
from tensorlab.dialects.linalg.running.tiling import Plan, are_apart
from tensorlab.dialects.linalg.structure import Structure
from tensorlab.ir import Machine, MemRefType, Values
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.machine import Array, Memref


def has_overlap(machine: Machine, structure: Structure, operands: Values, body: Lanewise, plan: Plan) -> bool:
    """Other than in place, where each point reads only the element that it alone writes."""
    if not isinstance(structure.outputs[0].type, MemRefType):
        return False
    count, rows = len(structure.inputs), zip(structure.operands, operands, structure.maps, body.block.args, strict=True)
    touched: list[tuple[int, Any, AffineMap | None]] = [
        (number, memref, map)
        for number, (operand, memref, map, arg) in enumerate(rows)
        if isinstance(operand.type, MemRefType) and (number >= count or arg in body.used)
    ]
    loaded = [op.operands[0] for op in body.block.ops if op.operands and op.decl.effects]
    if not set(loaded) <= set(body.outside):
        return True
    touched += [(-1, machine.value_of(memref), None) for memref in loaded]
    for output, reduced in enumerate(plan.reduced, count):
        written = operands[output]
        strides = written.descriptor.strides
        if _are_known(*strides) and not are_apart(zip(strides, written.shape, strict=True)):
            return True
        for number, memref, map in touched:
            if number != output and memref.allocation is written.allocation:
                is_in_place = number < count and map is structure.maps[output] and not reduced
                if not (is_in_place and _is_same(memref, written)) and _may_meet(memref, written):
                    return True
    return False


def _are_known(*numbers: Array) -> bool:
    return all(isinstance(number, int | np.integer) for number in numbers)


def _are_comparable(*views: Memref) -> bool:
    """Whether their descriptors are known, and count from the start of the allocation, in its own elements."""
    base = views[0].allocation
    return all(
        (view.dtype, view.capacity) == (base.dtype, base.capacity)
        and _are_known(view.descriptor.offset, *view.descriptor.strides)
        for view in views
    )


def _is_same(a: Memref, b: Memref) -> bool:
    return a is b or (_are_comparable(a, b) and a.descriptor == b.descriptor)


def _may_meet(a: Memref, b: Memref) -> bool:
    return not _are_comparable(a, b) or bool(np.isin(a.descriptor.positions(), b.descriptor.positions()).any())
