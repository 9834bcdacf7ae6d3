"""The dialect itself, and the ops that read or replace one element, or give the elements another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorlab.dialects._shaped import (
    declare_cast,
    declare_queries,
    is_known,
    known_shape,
    misfit_if,
    shaped,
    verify_element,
    verify_indices,
)
from tensorlab.dialects.arith.casts import bitcast
from tensorlab.ir import (
    Dialect,
    Machine,
    Op,
    TensorType,
    Type,
    VerifyError,
    as_constraint,
    compatible_shapes,
    counted,
    listed,
    require,
    tensor_of,
    types_of,
)
from tensorlab.ir.machine import Array

tensor = Dialect("tensor", "Making, reading and rearranging immutable arrays.")
tensor.is_partial = True
declare_queries(tensor)
declare_cast(tensor, "tensor")


def updated(xp: Any, array: Array, place: tuple[Array, ...], value: Array) -> Array:
    """A copy of the array, with `array[place] = value` done to it."""
    if xp is not np:
        return xp.asarray(array).at[place].set(value)
    array = np.array(array)
    array[place] = value
    return array


def _place(machine: Machine, shape: Sequence[int], indices: Sequence[Array], verb: str) -> tuple[Array, ...]:
    """The indices, moved into bounds for a backend that carries on."""
    message = f"{verb} [{', '.join(['{}'] * len(indices))}], out of bounds of the shape {shape}."
    for i, size in zip(indices, shape, strict=True):
        machine.undefined_if((i < 0) | (i >= size), message, *indices)
    return tuple([i % max(size, 1) for i, size in zip(indices, shape, strict=True)])


def _extract(machine: Machine, op: Op, source: Array, *indices: Array) -> Array:
    place = _place(machine, source.shape, indices, "reads")
    if 0 in source.shape:
        return source.dtype.type(0)
    return machine.move(lambda source: machine.xp.asarray(source)[place], source)


def _insert(machine: Machine, op: Op, scalar: Array, dest: Array, *indices: Array) -> Array:
    place = _place(machine, dest.shape, indices, "writes")
    if 0 in dest.shape:
        return dest
    return machine.move(lambda scalar, dest: updated(machine.xp, dest, place, scalar), scalar, dest)


def _is_in_bounds(op: Op, *constants: Array) -> bool:
    dims = shaped(op.operands[-len(op["indices"]) - 1]).shape
    pairs = zip(constants[len(constants) - len(dims) :], dims, strict=True)
    return all(i is not None and size is not None and 0 <= i < size for i, size in pairs)


def _verify_extract(op: Op) -> None:
    verify_indices(shaped(op["tensor"]), op["indices"])
    verify_element(shaped(op["tensor"]), op.result)


def verify_gives_dest(op: Op) -> None:
    type = op["dest"].type
    require(op.result.type is type, f"gives {type}, but is written as giving {op.result.type}.")


def _verify_insert(op: Op) -> None:
    verify_indices(shaped(op["dest"]), op["indices"])
    verify_element(shaped(op["dest"]), op["scalar"])
    verify_gives_dest(op)


tensor.op(
    "extract",
    "One element of a tensor.",
    operands={"tensor": "ranked-tensor", "indices*": "index"},
    results={"result": "any"},
    traits="may_trap",
    syntax="$tensor `[` $indices `]` attr-dict `:` type($tensor)",
    infer=lambda op: op.operands[0].type.scalar,
    verify=_verify_extract,
    run=_extract,
    safe=_is_in_bounds,
)
tensor.op(
    "insert",
    "A tensor with one element replaced.",
    operands={"scalar": "any", "dest": "ranked-tensor", "indices*": "index"},
    results={"result": "ranked-tensor"},
    traits="may_trap",
    syntax="$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)",
    infer=lambda op: op.operands[1].type,
    verify=_verify_insert,
    run=_insert,
    safe=_is_in_bounds,
)


def _verify_reshape(op: Op) -> None:
    source, shape, result = map(shaped, op.operands + op.results)
    require(shape.is_ranked and shape.rank == 1, f"needs its shape to have one dimension, which {shape} does not.")
    require(source.element is result.element, f"cannot change the elements of {source} to {result.element}.")
    if result.is_ranked:
        require(shape.shape[0] == result.rank, f"gives {counted(result.rank, 'dimension')}, but its shape is {shape}.")
    if source.is_static and result.is_static:
        require(source.size == result.size, f"cannot make {result} from the {source.size} elements of {source}.")


def _reshape(machine: Machine, op: Op, source: Array, sizes: Array) -> Array:
    type = shaped(op.result)
    shape = known_shape(machine, type.shape if type.is_static and not is_known(sizes) else sizes, type)
    misfit_if(machine, math.prod(shape) != source.size, f"cannot give the shape {source.shape} the shape {shape}.")
    misfit_if(machine, not compatible_shapes(shape, type.dims), f"gives the shape {shape}, which is not a {type}.")
    return machine.move(lambda source: source.reshape(shape), source)


tensor.op(
    "reshape",
    "The same elements in the same order, in the shape that a second tensor holds.",
    operands={"source": "tensor", "shape": tensor_of(as_constraint("signless | index"))},
    results={"result": "tensor"},
    traits="may_trap layout",
    syntax="$source `(` $shape `)` attr-dict `:` functional-type(operands, results)",
    verify=_verify_reshape,
    run=_reshape,
)


_BITS = tensor_of(as_constraint("integer | float"))


def _verify_bitcast(op: Op) -> None:
    source, dest = shaped(op["source"]), shaped(op.result)
    is_as_wide = len({getattr(type.element, "width", 0) for type in (source, dest)}) == 1
    require(is_as_wide and compatible_shapes(source.dims, dest.dims), f"cannot read the bits of {source} as {dest}.")


def _bitcast(machine: Machine, op: Op, source: Array) -> Array:
    misfits = not compatible_shapes(source.shape, shaped(op.result).dims)
    misfit_if(machine, misfits, f"casts a value of shape {source.shape} to {op.result.type}.")
    return machine.derive(partial(bitcast, machine, op), source, reach=lambda mask: mask)


tensor.op(
    "bitcast",
    "Reads the bits of each element as another type of the same width.",
    operands={"source": _BITS},
    results={"dest": _BITS},
    traits="may_trap cast format_dependent tracks_poison",
    syntax="$source attr-dict `:` type($source) `to` type($dest)",
    verify=_verify_bitcast,
    run=_bitcast,
    safe=lambda op, source: shaped(op["source"]).dims == shaped(op.result).dims,
)


def _infer_concat(op: Op) -> Type:
    require(op.operands, "needs at least one operand.")
    axis, types = op["dim"], [shaped(operand) for operand in op.operands]
    if len({(type.rank, type.element) for type in types}) > 1:
        raise VerifyError(f"needs operands of one rank and element type, but has {listed(types_of(op.operands))}.")
    require(0 <= axis < types[0].rank, f"joins along dimension {axis}, which {types[0]} does not have.")
    dims: list[int | None] = []
    for at, sizes in enumerate(zip(*(type.shape for type in types), strict=True)):
        known = [size for size in sizes if size is not None]
        if at == axis:
            dims.append(sum(known) if len(known) == len(sizes) else None)
        else:
            require(len(set(known)) < 2, f"needs its operands to agree in dimension {at}, but has {listed(known)}.")
            dims.append(known[0] if known else None)
    return TensorType(tuple(dims), types[0].element)


def _concat(machine: Machine, op: Op, *parts: Array) -> Array:
    axis, type, shapes = op["dim"], shaped(op.result), [part.shape for part in parts]
    others = {shape[:axis] + shape[axis + 1 :] for shape in shapes}
    misfit_if(machine, len(others) > 1, f"cannot join the shapes {listed(shapes)} along dimension {axis}.")
    shape = known_shape(machine, [*shapes[0][:axis], sum(each[axis] for each in shapes), *shapes[0][axis + 1 :]], type)
    misfit_if(machine, not compatible_shapes(shape, type.dims), f"gives the shape {shape}, which is not a {type}.")
    return machine.move(lambda *parts: machine.xp.concatenate(parts, axis), *parts)


def is_static(op: Op, *constants: Array) -> bool:
    """Whether all the op's operands are tensors whose shapes the verifier has seen."""
    return all(isinstance(type, TensorType) and type.is_static for type in types_of(op.operands))


tensor.op(
    "concat",
    "Joins tensors along one dimension.",
    operands={"inputs*": "ranked-tensor"},
    results={"result": "ranked-tensor"},
    attrs={"dim": "i64"},
    traits="may_trap layout",
    syntax="`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)",
    infer=_infer_concat,
    run=_concat,
    safe=is_static,
)
