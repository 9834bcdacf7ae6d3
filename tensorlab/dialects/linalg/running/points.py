"""Running a structured op as its nest of loops, one point at a time. That suits any body, and is slow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from tensorlab.dialects.linalg.dialect import INDEX
from tensorlab.dialects.linalg.running.operands import read
from tensorlab.dialects.linalg.structure import Structure, is_array
from tensorlab.ir import Block, Machine, Region, TensorType, Values, use_counts
from tensorlab.ir.machine import Array


@lru_cache(maxsize=1024)
def _as_region(body: Block) -> tuple[Region, list[int], list[int]]:
    """The body, taking the elements that it reads and then each `linalg.index`; which operands, and which loops."""
    uses, indices = use_counts(body.ops), [op for op in body.ops if op.name == INDEX]
    used = [number for number, arg in enumerate(body.args) if uses[arg]]
    args = [body.args[number] for number in used] + [op.result for op in indices]
    block = Block(tuple([op for op in body.ops if op.name != INDEX]), tuple(args))
    return Region((block,)), used, [op["dim"] for op in indices]


def run_points(machine: Machine, structure: Structure, operands: Values, sizes: Sequence[int]) -> Values:
    region, used, loops = _as_region(structure.body)
    values, count = structure.operands, len(structure.inputs)
    scratch = {}  # A tensor that is an output lives in memory meanwhile, or each point would copy it.
    for number in range(count, len(values)):
        if isinstance(values[number].type, TensorType):
            scratch[number] = machine.allocate(operands[number].shape, values[number].type.scalar)
            machine.store_lanes(scratch[number], operands[number], ...)

    def element(number: int, point: Values) -> Array:
        where = structure.maps[number].evaluate(*point)
        if number in scratch:
            found = machine.load_lanes(scratch[number], where)
        else:
            found = read(machine, values[number], operands[number], where)
        return machine.derive(lambda array: array[()], found) if is_array(values[number].type) else found

    def nest(*point: Array) -> Values:
        if len(point) < len(sizes):
            return machine.loop(np.int64(0), np.int64(sizes[len(point)]), np.int64(1), partial(nest, *point), ())
        args = [element(number, point) for number in used] + [point[loop] for loop in loops]
        for number, value in enumerate(machine.region(region, *args), count):
            machine.store_lanes(scratch.get(number, operands[number]), value, structure.maps[number].evaluate(*point))
        return ()

    nest()
    return tuple([machine.load_lanes(memory, ...) for memory in scratch.values()])
