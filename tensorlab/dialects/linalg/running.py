"""The meaning of a structured op."""

from __future__ import annotations

import numpy as np

from tensorlab.dialects.linalg.dialect import INDEX
from tensorlab.dialects.linalg.structure import Structure, is_array, loop_sizes
from tensorlab.ir import Block, Machine, MemRefType, Region, TensorType, Values
from tensorlab.ir.machine import Array


def run_structure(machine: Machine, structure: Structure, operands: Values) -> Values:
    body, count = structure.body, len(structure.inputs)
    indices = [op for op in body.ops if op.name == INDEX]
    region = Region(
        (Block(tuple(op for op in body.ops if op not in indices), body.args + tuple(op.result for op in indices)),)
    )
    sizes = loop_sizes(structure, [np.shape(each) if not hasattr(each, "shape") else each.shape for each in operands])
    types = [each.type for each in structure.operands]
    memory = list(operands)
    for number, each in enumerate(operands):
        if number >= count and isinstance(types[number], TensorType):
            memory[number] = machine.allocate(each.shape, types[number].scalar)
            machine.store(memory[number], getattr(each, "value", each))

    def element(number: int, point: Values) -> Array:
        where = tuple(np.int64(0) + each for each in structure.maps[number].evaluate(*point))
        if memory[number] is not operands[number] or isinstance(types[number], MemRefType):
            return machine.load(memory[number], where)
        each = getattr(operands[number], "value", operands[number])
        return machine.xp.asarray(each)[where] if is_array(types[number]) else each

    def nest(*point: Array) -> Values:
        if len(point) < len(sizes):
            return machine.loop(np.int64(0), np.int64(sizes[len(point)]), np.int64(1), lambda i: nest(*point, i), ())
        elements = [element(number, point) for number in range(len(operands))]
        for number, value in enumerate(machine.region(region, *elements, *(point[op["dim"]] for op in indices)), count):
            machine.store(
                memory[number], value, tuple(np.int64(0) + each for each in structure.maps[number].evaluate(*point))
            )
        return ()

    nest()
    return tuple(
        machine.load(each)
        for each, type in zip(memory[count:], types[count:], strict=True)
        if isinstance(type, TensorType)
    )
