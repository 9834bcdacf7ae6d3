"""The `convert-toy-to-affine` pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.conversions.linalg_to_loops.nests import as_loops
from tensorlab.conversions.toy.common import convert_functions, origin
from tensorlab.dialects.linalg.building import generic
from tensorlab.dialects.linalg.structure import PARALLEL
from tensorlab.ir import Block, Builder, DenseAttr, FloatAttr, MemRefType, Module, Op, Value, f64
from tensorlab.ir.affine import Constant, Dim, total
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.layouts import Descriptor
from tensorlab.rewrite import Log

_NAME = "convert-toy-to-affine"


def convert_toy_to_affine(module: Module, log: Log) -> Module:
    """Gives each Toy tensor a buffer, and each op a nest of `affine` loops that fills it. Only `toy.print` stays.

    Tensor parameters and results become memrefs, and a reshape of a computed value becomes loops too. Every shape must
    be known: run `inline,canonicalize,toy-shape-inference` first.
    """
    return convert_functions(module, log, _NAME, lambda body: _Lowering(body).block())


def _memref_type(tensor: Any) -> MemRefType:
    return MemRefType(tensor.type.shape, f64)


def _same_position(old: Sequence[int], new: Sequence[int]) -> AffineMap:
    """From an index into the new shape, to the index into the old one that is as far along in row-major order."""
    position = total(Dim(axis) * stride for axis, stride in enumerate(Descriptor.dense(new).strides))
    indices = [position // stride for stride in Descriptor.dense(old).strides]
    wrapped = [index % size for index, size in zip(indices[1:], old[1:], strict=True)]
    return AffineMap(len(new), 0, (*indices[:1], *wrapped))


class _Lowering:
    """A function becomes its numbers, then its allocations, then its loops, and then it frees in reverse order."""

    def __init__(self, body: Block) -> None:
        self.body, self.start, self.builder = body, Builder(), Builder()
        self.buffers = {arg: Value(_memref_type(arg), arg.name) for arg in body.args}
        self.numbers: dict[FloatAttr, Value] = {}
        self.allocations: list[Op] = []

    def block(self) -> Block:
        for op in self.body.ops:
            self.start.location = self.builder.location = origin(op, _NAME)
            self.lower(op, *(self.buffers[operand] for operand in op.operands))
        ops = (*self.start.ops, *reversed(self.allocations), *self.builder.ops)
        return Block(ops, tuple(self.buffers[arg] for arg in self.body.args))

    def lower(self, op: Op, *inputs: Any) -> None:
        b = self.builder
        match op.name:
            case "toy.constant":
                self.constant(op)
            case "toy.add" | "toy.mul":
                self.fill(op, inputs, operation="arith.addf" if op.name == "toy.add" else "arith.mulf")
            case "toy.transpose":
                each = AffineMap.identity(inputs[0].type.rank)
                self.fill(op, inputs, AffineMap(each.dims, 0, each.results[::-1]))
            case "toy.reshape":
                self.fill(op, inputs, _same_position(inputs[0].type.shape, op["result"].type.shape))
            case "toy.cast":
                self.buffers[op.result] = inputs[0]
            case "toy.print":
                b.toy.print(*inputs)
            case "toy.return":
                for allocation in self.allocations:
                    if allocation.result not in inputs:
                        b.memref.dealloc(allocation.result)
                b.func.return_(*inputs)

    def allocate(self, tensor: Value) -> Value:
        builder = Builder(self.builder.location)
        self.buffers[tensor] = builder.memref.alloc(results=_memref_type(tensor))
        self.allocations += builder.ops
        return self.buffers[tensor]

    def fill(self, op: Op, inputs: Sequence[Value], map: AffineMap | None = None, operation: str = "") -> None:
        """Fills the result's buffer with the one input's elements, or with what an operation makes of all of theirs."""
        buffer, b = self.allocate(op.result), Builder(self.builder.location)
        each = AffineMap.identity(op["result"].type.rank)

        def body(*elements: Value) -> Value:
            return b.create(operation, elements[:-1]).result if operation else elements[0]

        generic(b, inputs, [buffer], [*[map or each] * len(inputs), each], [PARALLEL] * each.dims, body)
        as_loops(b.ops[0], self.builder)

    def constant(self, op: Op) -> None:
        literal = op.attr("value")
        assert isinstance(literal, DenseAttr)
        if literal.is_splat:
            self.fill(op, [self.number(literal.data)], AffineMap(literal.type.rank, 0, ()))
            return
        buffer = self.allocate(op.result)
        for at, number in np.ndenumerate(literal.data):
            place = AffineMap(0, 0, tuple(map(Constant, at)))
            self.builder.create("affine.store", [self.number(number), buffer], attrs={"map": place})

    def number(self, number: Any) -> Value:
        attr = FloatAttr.of(number, f64)
        if attr not in self.numbers:
            self.numbers[attr] = self.start.arith.constant(value=attr, results=f64)
        return self.numbers[attr]
