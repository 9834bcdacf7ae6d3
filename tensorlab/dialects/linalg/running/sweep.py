"""Running a structured op on whole arrays: its outputs are read once, carried from tile to tile, and written once."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tensorlab.dialects.linalg.dialect import INDEX
from tensorlab.dialects.linalg.running.convolutions import convolution_of, convolved
from tensorlab.dialects.linalg.running.folding import folded
from tensorlab.dialects.linalg.running.lanes import Lanewise, apply
from tensorlab.dialects.linalg.running.operands import broadcast, read, write
from tensorlab.dialects.linalg.running.tiles import Tile, Window
from tensorlab.dialects.linalg.running.tiling import Plan
from tensorlab.dialects.linalg.structure import Structure
from tensorlab.ir import Machine, Values
from tensorlab.ir.machine import Array

_MAX_UNROLLED = 64
"""Up to this many tiles, JAX traces each on its own, which makes its windows slices at known places."""


@dataclass
class Sweep:
    machine: Machine
    structure: Structure
    operands: Values
    body: Lanewise
    plan: Plan

    def run(self) -> Values:
        whole, count = Tile((np.int64(0),) * len(self.plan.sizes), self.plan.sizes), len(self.structure.inputs)
        windows = dict(enumerate([whole.window(self.machine.xp, map) for map in self.structure.maps[count:]], count))
        totals = tuple([self._elements(*each) for each in windows.items()])
        totals = self._convolved(totals) or self._tiles(whole, 0, totals)
        return sum([self._write(*each, total) for each, total in zip(windows.items(), totals, strict=True)], ())

    def _elements(self, number: int, window: Window) -> Array:
        """Zeros stand for an operand that the body ignores, whose memory is then not read."""
        arg = self.body.block.args[number]
        if arg not in self.body.used:
            return np.broadcast_to(arg.type.dtype.type(0), window.shape)
        elements = read(self.machine, self.structure.operands[number], self.operands[number], window.where)
        return self.machine.derive(window.to_lanes, elements)

    def _write(self, number: int, window: Window, total: Array) -> Values:
        machine, operand, given = self.machine, self.structure.operands[number], self.operands[number]
        elements = machine.derive(window.from_lanes, total)
        if window.covers(given.shape):
            return write(machine, operand, given, machine.derive(lambda x: x.reshape(given.shape), elements))
        return write(machine, operand, given, elements, window.where)

    def _convolved(self, totals: Values) -> Values | None:
        """NumPy has no convolution, and takes a product for each place in the window."""
        machine, (reduction, *_) = self.machine, self.body.reductions
        if machine.xp is np or not reduction or not (found := convolution_of(self.body, self.structure.maps)):
            return None
        inputs = [read(machine, *each) for each in zip(self.structure.inputs, self.operands, strict=False)]
        sums = convolved(found, self.plan.sizes, reduction.term.type.dtype, *inputs)
        return apply(machine, reduction.combine, *totals, sums)

    def _tiles(self, box: Tile, loop: int, totals: Values) -> Values:
        """Goes through a box that is still whole from this loop inwards."""
        sizes, lengths = self.plan.sizes, self.plan.lengths
        if sizes[loop:] == lengths[loop:]:
            return self._tile(box, totals)
        size, length = sizes[loop], lengths[loop]

        def visit(start: Array, *totals: Array, length: int = length) -> Values:
            return self._tiles(box.part(loop, start, length), loop + 1, totals)

        end = size - size % length
        if math.prod(-(-a // b) for a, b in zip(sizes, lengths, strict=True)) > _MAX_UNROLLED:
            totals = self.machine.loop(np.int64(0), np.int64(end), np.int64(length), visit, totals)
        else:
            for start in np.arange(0, end, length, dtype=np.int64):
                totals = visit(start, *totals)
        return visit(np.int64(end), *totals, length=size - end) if end < size else totals

    def _tile(self, tile: Tile, totals: Values) -> Values:
        machine, (*ops, end), count = self.machine, self.body.block.ops, len(self.structure.inputs)
        values = {value: machine.value_of(value) for value in self.body.outside}
        values.update(zip(self.body.block.args[count:], totals, strict=True))
        for number, arg in enumerate(self.body.block.args[:count]):
            if arg in self.body.used:
                values[arg] = self._elements(number, tile.window(machine.xp, self.structure.maps[number]))

        rows = zip(self.body.reductions, self.plan.reduced, totals, strict=True)
        regrouped = [(each, loops, total) for each, loops, total in rows if each and loops and self.plan.is_regrouped]
        deferred = {op for reduction, _, _ in regrouped for op in (reduction.combine, reduction.product)}
        for op in ops:
            if op.name == INDEX:
                values[op.result] = tile.counter(machine.xp, op["dim"])
            elif op not in deferred:
                values.update(zip(op.results, apply(machine, op, *map(values.get, op.operands)), strict=True))
        for reduction, loops, total in regrouped:
            first = reduction.product or reduction.combine
            operands = machine.disturbed(first, tuple([values[each] for each in first.operands]))
            terms = operands if reduction.product else [operands[first.operands.index(reduction.term)]]
            part = folded(machine, reduction, terms, tile.shape_along(loops))
            (values[reduction.combine.result],) = apply(machine, reduction.combine, total, part)
        return tuple(
            [broadcast(machine, values[new], old.shape) for new, old in zip(end.operands, totals, strict=True)]
        )
