"""A box in an array, given by offsets, sizes and strides: what the slices of tensors and of memrefs share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorlab.dialects._mixed import Entry, mixed_list, split_entries, static_entries, verify_entries
from tensorlab.dialects._shaped import known_shape, shaped, with_sizes
from tensorlab.ir import Builder, Machine, Op, Shape, ShapedType, Type, Value, counted, require
from tensorlab.ir.machine import Array

LISTS = ("offsets", "sizes", "strides")

BOX_SYNTAX = [mixed_list(name, glued=name == LISTS[0]) for name in LISTS]
BOX_OPERANDS = {f"{name}*": "index" for name in LISTS}
BOX_ATTRS = {f"static_{name}": "i64s" for name in LISTS}


def box(op: Op, operands: Sequence[Any]) -> list[list[Any]]:
    """The offsets, the sizes and the strides, with these for the op's operands after its arrays."""
    entries = with_sizes(sum((static_entries(op, name) for name in LISTS), ()), operands)
    rank = len(entries) // 3
    return [entries[at * rank : (at + 1) * rank] for at in range(3)]


def whole_box(sizes: Sequence[Entry]) -> list[Sequence[Entry]]:
    """The offsets, the sizes and the strides of all of an array."""
    return [[0] * len(sizes), sizes, [1] * len(sizes)]


def box_parts(*lists: Sequence[Entry]) -> tuple[Sequence[list[Value]], dict[str, list[int]]]:
    """The three groups of operands, and the attributes, that state these offsets, sizes and strides."""
    operands, numbers = zip(*map(split_entries, lists), strict=True)
    return operands, dict(zip(BOX_ATTRS, numbers, strict=True))


def boxed(builder: Builder, name: str, arrays: Sequence[Value], type: Type, *lists: Sequence[Entry]) -> Value:
    """Builds an op that takes these offsets, sizes and strides."""
    operands, attrs = box_parts(*lists)
    result: Value = builder.build(name, *arrays, *operands, results=type, **attrs)
    return result


def kept_axes(sizes: Shape, dims: Shape) -> list[int] | None:
    """Which of a box's dimensions the slice has, since it may leave out those of size 1. `None` if it does not fit."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if len(kept) < len(dims) and dims[len(kept)] == size:
            kept.append(axis)
        elif size != 1:
            return None
    return kept if len(kept) == len(dims) else None


def verify_lists(op: Op, counts: Sequence[int], type: ShapedType) -> None:
    """The op has so many offsets, sizes and strides, as this type needs."""
    for name, count in zip(LISTS, counts, strict=True):
        static = static_entries(op, name)
        require(len(static) == count, f"needs {counted(count, name[:-1])} for {type}, not {len(static)}.")
        verify_entries(op, name)
        require(name == "strides" or all(n is None or n >= 0 for n in static), f"cannot have negative {name}.")


def verify_box(op: Op, whole: ShapedType, part: ShapedType) -> None:
    verify_lists(op, [whole.rank] * 3, whole)
    offsets, sizes, strides = (static_entries(op, name) for name in LISTS)
    fits = part.element is whole.element and kept_axes(sizes, part.shape) is not None
    require(fits, f"has a slice of {whole.with_shape(sizes)}, less any dimensions of size 1, and not {part}.")
    for axis, (dim, offset, size, stride) in enumerate(zip(whole.shape, offsets, sizes, strides, strict=True)):
        if dim is not None and offset is not None:
            last = offset if size is None or stride is None else offset + (size - 1) * stride
            require(max(offset, last) < dim, f"reaches {max(offset, last)} in dimension {axis} of {whole}.")


def checked_box(
    machine: Machine, op: Op, whole: Array, operands: Sequence[Array]
) -> tuple[Array, tuple[int, ...], Array]:
    """The box of a running op, which must lie inside the whole tensor."""
    offsets, sizes, strides = box(op, operands)
    shape = known_shape(machine, sizes, op.operands[0].type)
    for axis, (dim, offset, size, stride) in enumerate(zip(whole.shape, offsets, shape, strides, strict=False)):
        if size:
            reach = (size - 1) * (stride * 1.0)  # As a float, which cannot wrap around into bounds.
            outside = (offset < 0) | (offset >= dim) | (offset + reach < 0) | (offset + reach >= dim)
            message = f"takes {size} from {{}} in steps of {{}}, out of bounds of dimension {axis} of {whole.shape}."
            machine.undefined_if(outside, message, offset, stride)
    return offsets, shape, strides


def slice_shape(op: Op, part: Value, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple([shape[axis] for axis in kept_axes(static_entries(op, "sizes"), shaped(part).shape) or ()])
