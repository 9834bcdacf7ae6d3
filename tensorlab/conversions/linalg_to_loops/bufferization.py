"""The ops of `bufferization` that hold tensors, as those that the later stages know."""

from __future__ import annotations

from tensorlab.dialects._boxes import whole_box
from tensorlab.dialects._shaped import shaped, with_sizes
from tensorlab.dialects.loop.slices import read_slice, write_slice
from tensorlab.dialects.tensor.sizes import cast_to, empty, require_equal, sizes_of
from tensorlab.ir import MemRefType, Op, TensorType, Value
from tensorlab.rewrite import Rewriter, rule


@rule("bufferization.alloc_tensor")
def alloc_as_empty(op: Op, builder: Rewriter) -> Value:
    return op["copy"] or empty(builder, op.result.type, with_sizes(shaped(op.result).shape, op["dynamic_sizes"]))


@rule("bufferization.dealloc_tensor")
def without_dealloc(op: Op) -> list[Value]:
    return []


@rule("bufferization.to_tensor(memref)")
def to_tensor_as_slice(memref: Value, op: Op, builder: Rewriter) -> Value:
    type = TensorType(shaped(memref).shape, memref.type.scalar)
    return cast_to(builder, read_slice(builder, memref, whole_box(sizes_of(builder, memref)), type), op.result.type)


@rule("bufferization.to_buffer(tensor)")
def to_buffer_as_slice(tensor: Value, op: Op, builder: Rewriter) -> Value:
    sizes, type = sizes_of(builder, tensor), MemRefType(shaped(tensor).shape, tensor.type.scalar)
    memref = empty(builder, type, sizes)
    write_slice(builder, tensor, memref, whole_box(sizes))
    return cast_to(builder, memref, op.result.type)


@rule("bufferization.materialize_in_destination(tensor, dest)")
def materialize_as_slice(tensor: Value, dest: Value, op: Op, builder: Rewriter) -> list[Value]:
    sizes = sizes_of(builder, tensor)
    for size, other in zip(sizes, sizes_of(builder, dest), strict=True):
        require_equal(builder, size, other)
    if op.results:
        return [cast_to(builder, tensor, op.result.type)]
    write_slice(builder, tensor, dest, whole_box(sizes))
    return []


BUFFERIZATION = [alloc_as_empty, without_dealloc, to_tensor_as_slice, to_buffer_as_slice, materialize_as_slice]
