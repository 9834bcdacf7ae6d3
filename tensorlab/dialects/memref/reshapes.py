"""Views of the same elements in another shape: `expand_shape`, `collapse_shape` and `reshape`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

from tensorlab.dialects._mixed import static_entries
from tensorlab.dialects._reassociation import (
    COLLAPSE_ATTRS,
    COLLAPSE_SYNTAX,
    EXPAND_ATTRS,
    EXPAND_SYNTAX,
    Groups,
    collapsed_dims,
    collapsed_shape,
    expanded_shape,
    verify_collapse,
    verify_expand,
)
from tensorlab.dialects._shaped import known_shape, misfit_if, with_sizes
from tensorlab.dialects.memref.descriptors import descriptor_in, strided, verify_same_memory, viewed
from tensorlab.dialects.memref.dialect import memref, memref_type
from tensorlab.dialects.memref.subviews import with_descriptor
from tensorlab.ir import Machine, MemRefType, Op, compatible_shapes, index, require
from tensorlab.ir.affine import AffineExpr, Dim, as_expr
from tensorlab.ir.constraints import SIGNLESS
from tensorlab.ir.layouts import Descriptor, has_identity_layout
from tensorlab.ir.machine import Array, Memref
from tensorlab.ir.memory_access import VIEW, VIEW_TYPE, IndexMap, Indices


def _laid_out(op: Op, descriptor: Descriptor) -> MemRefType:
    source, result = memref_type(op["src"]), memref_type(op.result)
    plain = MemRefType(result.dims, result.element, None, result.space)
    return plain if has_identity_layout(source) else with_descriptor(source, descriptor)


def _verify_layout(op: Op, wanted: MemRefType) -> None:
    _, result = verify_same_memory(op)
    require(result is wanted, f"gives {wanted}, and not {result}.")


def _expanded(source: Descriptor, groups: Groups, sizes: Sequence[Array]) -> Descriptor:
    pairs = zip(groups, source.strides, strict=True)
    strides = [each for group, step in pairs for each in Descriptor.dense([sizes[at] for at in group], 0, step).strides]
    return Descriptor(tuple(sizes), tuple(strides) or (1,) * len(sizes), source.offset)


def _expanded_type(op: Op) -> MemRefType:
    return _laid_out(op, _expanded(strided(memref_type(op["src"])), op["reassociation"], memref_type(op.result).shape))


def _verify_expand(op: Op) -> None:
    verify_expand(op)
    _verify_layout(op, _expanded_type(op))


def _expand(machine: Machine, op: Op, source: Memref, *sizes: Array) -> Memref:
    whole = descriptor_in(source, op.result.type)
    shape = expanded_shape(machine, op, whole.sizes, sizes)
    return viewed(machine, op, source, _expanded(whole, op["reassociation"], shape), is_part=True)


def _expanded_indices(op: Op, dims: Indices, operands: Indices) -> IndexMap:
    sizes = [*map(as_expr, with_sizes(static_entries(op, "output_shape"), operands))]
    groups = [(Descriptor.dense([sizes[at] for at in group]), group) for group in op["reassociation"]]
    subscripts = [as_expr(dense.position([*map(Dim, group)])) for dense, group in groups]
    excesses = [math.prod(dense.sizes) - dim for (dense, _), dim in zip(groups, dims, strict=True)]
    return IndexMap(sizes, subscripts, [(excess, as_expr(1)) for excess in excesses])


_decl = memref.op(
    "expand_shape",
    "A view of a memref in which each dimension is split into a group of dimensions.",
    operands={"src": "ranked-memref", "output_shape*": "index"},
    results={"result": "ranked-memref"},
    attrs=EXPAND_ATTRS,
    traits="may_trap",
    syntax=EXPAND_SYNTAX,
    verify=_verify_expand,
    run=_expand,
)
VIEW[_decl], VIEW_TYPE[_decl] = _expanded_indices, _expanded_type


def _collapsed(source: Descriptor, groups: Groups) -> Descriptor:
    """A group takes the stride of its last dimension that is not 1."""
    strides = []
    for group in groups:
        last = next((axis for axis in reversed(group) if source.sizes[axis] != 1), group[0])
        strides.append(None if source.sizes[last] is None and last != group[0] else source.strides[last])
    return Descriptor(collapsed_dims(source.sizes, groups), tuple(strides), source.offset)


def _gaps(source: Descriptor, groups: Groups) -> list[Array]:
    """Whether each dimension fails to start where the next of its group ends, as far as that is known."""
    merged = _collapsed(source, groups)
    return source.contradictions(_expanded(merged, groups, source.sizes))


def _collapsed_type(op: Op) -> MemRefType:
    return _laid_out(op, _collapsed(strided(memref_type(op["src"])), op["reassociation"]))


def _verify_collapse(op: Op) -> None:
    verify_collapse(op)
    type, groups = memref_type(op["src"]), op["reassociation"]
    require(not any(_gaps(strided(type), groups)), f"cannot merge dimensions of {type} that are not contiguous.")
    _verify_layout(op, _collapsed_type(op))


def _require_contiguous(machine: Machine, whole: Descriptor, groups: Groups) -> None:
    if 0 not in whole.sizes:
        machine.undefined_if(reduce(or_, _gaps(whole, groups), False), "merges dimensions that are not contiguous.")


def _collapse(machine: Machine, op: Op, source: Memref) -> Memref:
    whole, groups = descriptor_in(source, op.result.type), op["reassociation"]
    _require_contiguous(machine, whole, groups)
    return viewed(machine, op, source, _collapsed(whole, groups)._replace(sizes=collapsed_shape(op, whole.sizes)))


def _collapsed_indices(op: Op, dims: Indices, operands: Indices) -> IndexMap:
    subscripts: list[AffineExpr] = [as_expr(0)] * len(dims)
    for at, group in enumerate(op["reassociation"]):
        rest: AffineExpr = Dim(at)
        for axis in reversed(group[1:]):
            rest, subscripts[axis] = rest // dims[axis], rest % dims[axis]
        subscripts[group[0]] = rest
    return IndexMap([as_expr(math.prod(dims[axis] for axis in group)) for group in op["reassociation"]], subscripts)


_decl = memref.op(
    "collapse_shape",
    "A view of a memref in which each group of dimensions, which must be contiguous, is merged into one.",
    operands={"src": "ranked-memref"},
    results={"result": "ranked-memref"},
    attrs=COLLAPSE_ATTRS,
    traits="may_trap",
    syntax=COLLAPSE_SYNTAX,
    verify=_verify_collapse,
    run=_collapse,
)
VIEW[_decl], VIEW_TYPE[_decl] = _collapsed_indices, _collapsed_type


def _verify_reshape(op: Op) -> None:
    source, shape, result = map(memref_type, (*op.operands, op.result))
    is_integer = shape.element is index or SIGNLESS.accepts(shape.element)
    require(shape.rank == 1 and is_integer, f"needs a row of integers for the shape, not {shape}.")
    require(source.element is result.element, f"cannot view {source} as {result}, which has other elements.")
    for type in source, result:
        require(has_identity_layout(type), f"needs the default layout, which {type} does not have.")
    require(not result.is_ranked or shape.shape == (result.rank,), f"cannot give {result} the sizes in a {shape}.")


def _reshape(machine: Machine, op: Op, source: Memref, sizes: Memref) -> Memref:
    whole, type = descriptor_in(source, op.result.type), memref_type(op.result)
    given = machine.load(sizes)
    if type.is_static:  # The sizes may be traced, as long as the type has them.
        machine.undefined_if(given != machine.xp.asarray(type.shape, given.dtype), f"is given other sizes than {type}.")
    shape = known_shape(machine, type.shape if type.is_static else machine.concrete(given), type)
    fits = compatible_shapes(shape, type.dims) and math.prod(shape) == math.prod(whole.sizes)
    misfit_if(machine, not fits, f"cannot view the shape {whole.sizes} as a {type} of shape {shape}.")
    _require_contiguous(machine, whole, [range(len(whole.sizes))] if whole.sizes else [])
    return viewed(machine, op, source, Descriptor.dense(shape, whole.offset))


memref.op(
    "reshape",
    "A view of a memref's elements in the shape that another memref holds.",
    operands={"source": "memref", "shape": "ranked-memref"},
    results={"result": "memref"},
    effects={"shape": "read"},
    syntax="$source `(` $shape `)` attr-dict `:` functional-type(operands, results)",
    verify=_verify_reshape,
    run=_reshape,
)
