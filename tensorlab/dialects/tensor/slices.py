"""Ops that read or replace a strided box of a tensor: `extract_slice` and `insert_slice`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorlab.dialects._shaped import known_shape, misfit_if, shaped, with_sizes
from tensorlab.dialects.tensor.dialect import is_static, tensor, updated, verify_gives_dest
from tensorlab.ir import Machine, Op, Shape, ShapedType, Value, Values, counted, i64, require
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

LISTS = ("offsets", "sizes", "strides")
"""Each is an attribute of numbers, `static_offsets`, and a group of operands for the entries that are `DYNAMIC`."""

DYNAMIC = -(1 << 63)


def static_entries(op: Op, name: str) -> Shape:
    """One of the `LISTS`, with `None` for each entry that is an operand."""
    return tuple([None if number == DYNAMIC else number for number in op[f"static_{name}"]])


def box(op: Op, operands: Sequence[Any]) -> list[list[Any]]:
    """The offsets, the sizes and the strides, with these for the op's operands after its tensors."""
    entries = with_sizes(sum((static_entries(op, name) for name in LISTS), ()), operands)
    rank = len(entries) // 3
    return [entries[at * rank : (at + 1) * rank] for at in range(3)]


def _parse_list(name: str, parser: Parser, draft: Draft) -> None:
    def entry() -> Value | int:
        return parser.operand() if parser.peek().startswith("%") else parser.number(i64).value

    entries = parser.bracketed("[", entry, "]")
    draft.operands[name] = [each for each in entries if isinstance(each, Value)]
    draft.attrs[f"static_{name}"] = [DYNAMIC if isinstance(each, Value) else each for each in entries]


def _show_list(name: str, printer: Printer, op: Op) -> str:
    return (
        f"[{', '.join(map(str, with_sizes(static_entries(op, name), [printer.value(value) for value in op[name]])))}]"
    )


BOX_SYNTAX = [
    Custom(partial(_parse_list, name), partial(_show_list, name), attrs=[f"static_{name}"], glued=name == LISTS[0])
    for name in LISTS
]
BOX_OPERANDS = {f"{name}*": "index" for name in LISTS}
BOX_ATTRS = {f"static_{name}": "i64s" for name in LISTS}


def kept_axes(sizes: Shape, dims: Shape) -> list[int] | None:
    """Which of a box's dimensions the slice has, since it may leave out those of size 1. `None` if it does not fit."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if len(kept) < len(dims) and dims[len(kept)] == size:
            kept.append(axis)
        elif size != 1:
            return None
    return kept if len(kept) == len(dims) else None


def verify_box(op: Op, whole: ShapedType, part: ShapedType) -> None:
    for name in LISTS:
        static = static_entries(op, name)
        require(len(static) == whole.rank, f"needs {counted(whole.rank, name[:-1])} for {whole}, not {len(static)}.")
        require(static.count(None) == len(op[name]), f"needs an operand for each of its dynamic {name}.")
        require(name == "strides" or all(n is None or n >= 0 for n in static), f"cannot have negative {name}.")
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
    for axis, (dim, offset, size, stride) in enumerate(zip(whole.shape, offsets, shape, strides, strict=True)):
        if size:
            reach = (size - 1) * (stride * 1.0)  # As a float, which cannot wrap around into bounds.
            outside = (offset < 0) | (offset >= dim) | (offset + reach < 0) | (offset + reach >= dim)
            message = f"takes {size} from {{}} in steps of {{}}, out of bounds of dimension {axis} of {whole.shape}."
            machine.undefined_if(outside, message, offset, stride)
    return offsets, shape, strides


def slice_shape(op: Op, part: Value, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple([shape[axis] for axis in kept_axes(static_entries(op, "sizes"), shaped(part).shape) or ()])


def _grid(xp: Any, dims: Sequence[int], offsets: Values, shape: Sequence[int], strides: Values) -> Values:
    """Indices for the box, moved into bounds for a backend that carries on."""
    rows = zip(dims, offsets, shape, strides, strict=True)
    return tuple(xp.ix_(*((offset + stride * np.arange(size)) % dim for dim, offset, size, stride in rows)))


def extract_slice(machine: Machine, op: Op, source: Array, *operands: Array) -> Array:
    offsets, shape, strides = checked_box(machine, op, source, operands)
    xp, reduced = machine.xp, slice_shape(op, op.result, shape)
    if 0 in shape or 0 in source.shape:
        return machine.move(lambda source: np.zeros(reduced, source.dtype), source)
    grid = _grid(xp, source.shape, offsets, shape, strides)
    return machine.move(lambda source: xp.asarray(source)[grid].reshape(reduced), source)


def insert_slice(machine: Machine, op: Op, source: Array, dest: Array, *operands: Array) -> Array:
    offsets, shape, strides = checked_box(machine, op, dest, operands)
    is_other = source.shape != slice_shape(op, op["source"], shape)
    misfit_if(machine, is_other, f"puts a value of shape {source.shape} into a slice of shape {shape}.")
    if 0 in shape or 0 in dest.shape:
        return machine.move(lambda _, dest: dest, source, dest)
    grid = _grid(machine.xp, dest.shape, offsets, shape, strides)
    return machine.move(lambda source, dest: updated(machine.xp, dest, grid, source.reshape(shape)), source, dest)


def _is_safe(op: Op, *constants: Array) -> bool:
    return is_static(op) and min(op["static_strides"], default=0) >= 0


def _verify_insert_slice(op: Op) -> None:
    verify_gives_dest(op)
    verify_box(op, shaped(op["dest"]), shaped(op["source"]))


tensor.op(
    "extract_slice",
    "The part of a tensor at these offsets, sizes and strides. The result may leave out dimensions of size 1.",
    operands={"source": "ranked-tensor", **BOX_OPERANDS},
    results={"result": "ranked-tensor"},
    attrs=BOX_ATTRS,
    traits="may_trap layout",
    syntax=["$source", *BOX_SYNTAX, "attr-dict `:` type($source) `to` type($result)"],
    verify=lambda op: verify_box(op, shaped(op["source"]), shaped(op.result)),
    run=extract_slice,
    safe=_is_safe,
)
tensor.op(
    "insert_slice",
    "A tensor with the part at these offsets, sizes and strides replaced by another tensor.",
    operands={"source": "ranked-tensor", "dest": "ranked-tensor", **BOX_OPERANDS},
    results={"result": "ranked-tensor"},
    attrs=BOX_ATTRS,
    traits="may_trap layout",
    syntax=["$source `into` $dest", *BOX_SYNTAX, "attr-dict `:` type($source) `into` type($dest)"],
    infer=lambda op: op.operands[1].type,
    verify=_verify_insert_slice,
    run=insert_slice,
    safe=_is_safe,
)
