"""Ops between tensors and memrefs. Each copies: a tensor never changes, whatever becomes of the memory."""

from __future__ import annotations

from tensorlab.dialects._shaped import misfit_if, shaped, verify_sizes
from tensorlab.dialects.bufferization.dialect import bufferization
from tensorlab.dialects.memref.allocation import allocated
from tensorlab.dialects.memref.dialect import memref_type
from tensorlab.dialects.tensor.sources import run_empty
from tensorlab.ir import Machine, MemRefType, Op, Values, compatible_shapes, listed, require, types_of
from tensorlab.ir.machine import Array, Memref


def _verify_alike(op: Op) -> None:
    first, second = map(shaped, (*op.operands, *op.results)[:2])
    fits = first.element is second.element and compatible_shapes(first.dims, second.dims)
    require(fits, f"needs one shape and one type of element, but has {first} and {second}.")


def _verify_alloc(op: Op) -> None:
    type = shaped(op.result)
    if op["copy"] is None:
        verify_sizes(type, op["dynamic_sizes"])
    else:
        require(not op["dynamic_sizes"], "takes its sizes from the tensor that it copies, so it needs no others.")
        require(op["copy"].type is type, f"gives {type}, so it cannot copy {op['copy'].type}.")


def _alloc(machine: Machine, op: Op, *operands: Array) -> Array:
    if op["copy"] is not None:
        return machine.move(lambda same: same, operands[0])
    return run_empty(machine, op, *operands)


bufferization.op(
    "alloc_tensor",
    "A tensor that is to get memory of its own: a copy of another, or one whose elements are undefined.",
    operands={"dynamic_sizes*": "index", "copy?": "tensor", "size_hint?": "index"},
    results={"result": "ranked-tensor"},
    attrs={"memory_space?": "any"},
    traits="may_trap",
    syntax="`(` $dynamic_sizes `)` (`copy` `(` $copy^ `)`)? (`size_hint` `` `=` `` $size_hint^)?"
    " attr-dict `:` type($result)",
    verify=_verify_alloc,
    run=_alloc,
)
bufferization.op(
    "dealloc_tensor",
    "Frees the memory that a tensor is to get. The tensor itself stays as it is.",
    operands={"tensor": "tensor"},
    traits="tracks_poison",
    syntax="$tensor attr-dict `:` type($tensor)",
    run=lambda machine, op, tensor: None,
)


def _to_tensor(machine: Machine, op: Op, memory: Memref) -> Array:
    type = shaped(op.result)
    misfit_if(machine, not compatible_shapes(memory.shape, type.dims), f"reads the shape {memory.shape} as a {type}.")
    return machine.load(memory)


bufferization.op(
    "to_tensor",
    "What a memref holds now, as a tensor.",
    operands={"buffer": "memref"},
    results={"result": "tensor"},
    attrs={"restrict": "flag", "writable": "flag"},
    effects={"buffer": "read"},
    syntax="$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict `:` type($buffer) `to` type($result)",
    verify=_verify_alike,
    run=_to_tensor,
)


def _to_buffer(machine: Machine, op: Op, tensor: Array) -> Memref:
    type = memref_type(op.result)
    misfit_if(machine, not compatible_shapes(tensor.shape, type.dims), f"puts the shape {tensor.shape} in a {type}.")
    memory = allocated(machine, type, tensor.shape)
    machine.store_lanes(memory, tensor, ...)
    return memory


bufferization.op(
    "to_buffer",
    "Memory that holds a tensor's elements.",
    operands={"tensor": "tensor"},
    results={"buffer": "memref"},
    attrs={"read_only": "flag"},
    traits="tracks_poison",
    effects={"buffer": "allocate"},
    syntax="$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($buffer)",
    verify=_verify_alike,
    run=_to_buffer,
)


def _verify_materialize(op: Op) -> None:
    _verify_alike(op)
    dest = op["dest"].type
    is_memory = isinstance(dest, MemRefType)
    wanted = () if is_memory else (dest,)
    require(
        types_of(op.results) == wanted,
        f"gives {listed(wanted)}, but is written as giving {listed(types_of(op.results))}.",
    )
    require(op["writable"] == is_memory, "must be 'writable' if its destination is a memref, and only then.")
    require(is_memory or not op["restrict"], "can be 'restrict' only if its destination is a memref.")


def _materialize(machine: Machine, op: Op, source: Array, dest: Array) -> Values:
    misfit_if(machine, source.shape != dest.shape, f"puts the shape {source.shape} in the shape {dest.shape}.")
    if op.results:
        return (source,)
    machine.store_lanes(dest, source, ...)
    return ()


bufferization.op(
    "materialize_in_destination",
    "Writes a tensor to a memref, or gives it back as the new value of another tensor, whose memory it is to take.",
    operands={"source": "tensor", "dest": "tensor|memref"},
    results={"result?": "tensor"},
    attrs={"restrict": "flag", "writable": "flag"},
    traits="tensor_or_memref tracks_poison",
    effects={"dest": "write"},
    syntax="$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest"
    " attr-dict `:` functional-type(operands, results)",
    verify=_verify_materialize,
    run=_materialize,
)
