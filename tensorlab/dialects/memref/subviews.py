"""Views that keep a memref's dimensions: `subview` takes a box of them, and `transpose` changes their order."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects._boxes import (
    BOX_ATTRS,
    BOX_OPERANDS,
    BOX_SYNTAX,
    LISTS,
    box,
    checked_box,
    kept_axes,
    verify_box,
)
from tensorlab.dialects._mixed import static_entries
from tensorlab.dialects.memref.descriptors import descriptor_in, strided, verify_same_memory, viewed
from tensorlab.dialects.memref.dialect import memref, memref_type
from tensorlab.ir import Instance, Machine, MemRefType, Op, require
from tensorlab.ir.affine import Dim, as_expr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.layouts import Descriptor, StridedLayout, descriptor_of, times
from tensorlab.ir.machine import Array, Memref
from tensorlab.ir.memory_access import VIEW, VIEW_TYPE, IndexMap, Indices
from tensorlab.syntax import Custom, Draft, Parser, Printer
from tensorlab.syntax.affine import parse_bare_map


def with_descriptor(type: MemRefType, descriptor: Descriptor) -> MemRefType:
    return MemRefType(descriptor.sizes, type.element, StridedLayout(*descriptor[1:]), type.space)


def _picked(descriptor: Descriptor, axes: Sequence[int]) -> Descriptor:
    sizes, strides = (tuple([each[axis] for axis in axes]) for each in descriptor[:2])
    return Descriptor(sizes, strides, descriptor.offset)


def _sliced(whole: Descriptor, offsets: Sequence[Array], sizes: Sequence[Array], steps: Sequence[Array]) -> Descriptor:
    return Descriptor(tuple(sizes), tuple(map(times, whole.strides, steps)), whole.position(offsets))


def _static_slice(op: Op) -> Descriptor:
    return _sliced(strided(memref_type(op["source"])), *(static_entries(op, name) for name in LISTS))


def _kept(op: Op) -> list[int] | None:
    """The axes that the result has. Its strides tell which dimensions of size 1 it leaves out."""
    full, result = _static_slice(op), descriptor_of(memref_type(op.result))
    if result is None or result.offset != full.offset:
        return None
    wanted, kept = [*zip(result.sizes, result.strides, strict=True)], list[int]()
    for axis, pair in enumerate(zip(full.sizes, full.strides, strict=True)):
        if [pair] == wanted[len(kept) : len(kept) + 1]:
            kept.append(axis)
    return kept if len(kept) == len(wanted) and kept_axes(full.sizes, result.sizes) is not None else None


def _subview_type(op: Op) -> MemRefType:
    full, result = _static_slice(op), memref_type(op.result)
    return with_descriptor(result, _picked(full, _kept(op) or kept_axes(full.sizes, result.shape) or ()))


def _verify_subview(op: Op) -> None:
    source, result = verify_same_memory(op)
    verify_box(op, source, result)
    full = with_descriptor(source, _static_slice(op))
    require(_kept(op) is not None, f"gives {full}, less any dimensions of size 1, and not {result}.")


def _subview(machine: Machine, op: Op, source: Memref, *operands: Array) -> Memref:
    whole = descriptor_in(source, op["source"].type)
    part = _sliced(whole, *checked_box(machine, op, source, operands))
    return viewed(machine, op, source, _picked(part, _kept(op) or ()), is_part=True)


def _subview_indices(op: Op, dims: Indices, operands: Indices) -> IndexMap:
    offsets, sizes, steps = ([*map(as_expr, each)] for each in box(op, operands))
    kept, subscripts = _kept(op) or [], list(offsets)
    bounds = [*zip(offsets, dims, strict=True)]
    for at, axis in enumerate(kept):
        subscripts[axis] += Dim(at) * steps[axis]
        bounds.append((offsets[axis] + (sizes[axis] - 1) * steps[axis], dims[axis]))
    return IndexMap([sizes[axis] for axis in kept], subscripts, bounds)


_decl = memref.op(
    "subview",
    "A view of the part of a memref at these offsets, sizes and strides, which may leave out dimensions of size 1.",
    operands={"source": "ranked-memref", **BOX_OPERANDS},
    results={"result": "ranked-memref"},
    attrs=BOX_ATTRS,
    traits="may_trap",
    syntax=["$source", *BOX_SYNTAX, "attr-dict `:` type($source) `to` type($result)"],
    verify=_verify_subview,
    run=_subview,
)
VIEW[_decl], VIEW_TYPE[_decl] = _subview_indices, _subview_type


def _order(op: Op) -> list[int]:
    return [expr.position for expr in op["permutation"].results if isinstance(expr, Dim)]


def _transposed_type(op: Op) -> MemRefType:
    source = memref_type(op["in"])
    return with_descriptor(source, _picked(strided(source), _order(op)))


def _verify_transpose(op: Op) -> None:
    (source, result), map = verify_same_memory(op), op["permutation"]
    is_permutation = map.inputs == map.dims == len(map.results) and sorted(_order(op)) == [*range(source.rank)]
    require(is_permutation and map.dims == source.rank, f"needs a permutation of the dimensions of {source}.")
    wanted = _transposed_type(op)
    require(descriptor_of(result) == descriptor_of(wanted), f"gives {wanted}, and not {result}.")


def _transpose(machine: Machine, op: Op, source: Memref) -> Memref:
    return viewed(machine, op, source, _picked(descriptor_in(source, op.result.type), _order(op)), is_part=True)


def _transposed_indices(op: Op, sizes: Indices, operands: Indices) -> IndexMap:
    order = _order(op)
    return IndexMap([sizes[axis] for axis in order], [Dim(order.index(axis)) for axis in range(len(order))])


def _parse_permutation(parser: Parser, draft: Draft) -> None:
    with parser.blaming(parser.position):
        draft.attrs["permutation"] = parse_bare_map(parser)


def _show_permutation(printer: Printer, op: Op) -> str:
    return str(op["permutation"]).removeprefix("affine_map<").removesuffix(">")


_decl = memref.op(
    "transpose",
    "A view of a memref with its dimensions in another order.",
    operands={"in": "ranked-memref"},
    results={"result": "ranked-memref"},
    attrs={"permutation": Instance("an affine map", AffineMap)},
    traits="pure",
    syntax=[
        "$in",
        Custom(_parse_permutation, _show_permutation, attrs=["permutation"]),
        "attr-dict `:` type($in) `to` type($result)",
    ],
    verify=_verify_transpose,
    run=_transpose,
)
VIEW[_decl], VIEW_TYPE[_decl] = _transposed_indices, _transposed_type
