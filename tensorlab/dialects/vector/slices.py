"""Ops that read or replace a box of a vector, at constant offsets."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.tensor.dialect import updated
from tensorlab.dialects.vector.dialect import ROWS, Extent, declare, extents, vector_of, verify_same_element
from tensorlab.ir import ArrayOf, Machine, Number, Op, Type, counted, i64, require
from tensorlab.ir.machine import Array

_NUMBERS = ArrayOf(Number(i64))


def _verify_box(op: Op, whole: Type, box: Sequence[Extent]) -> None:
    """The box covers the leading dimensions of the whole."""
    require(set(op["strides"]) <= {1}, f"takes only strides of 1, not {list(op['strides'])}.")
    for axis, (offset, part, dim) in enumerate(zip(op["offsets"], box, extents(whole), strict=False)):
        fits = offset >= 0 and 0 < part.size <= dim.size - offset
        require(fits, f"takes {part.size} from {offset}, out of bounds of dimension {axis} of {whole}.")


def _extracted(op: Op) -> Type:
    type, sizes = op["source"].type, op["sizes"]
    require(len(op["offsets"]) == len(sizes) == len(op["strides"]), "needs as many offsets as sizes and strides.")
    require(len(sizes) <= type.rank, f"has {counted(len(sizes), 'size')}, which is too many for {type}.")
    box = [dim._replace(size=size) for dim, size in zip(extents(type), sizes, strict=False)]
    _verify_box(op, type, box)
    _verify_scalable(type, box, extents(type))
    return vector_of([*box, *extents(type)[len(box) :]], type.element)


def _inserted(op: Op) -> Type:
    part, whole = shaped(op["valueToStore"]), shaped(op["dest"])
    verify_same_element(part, whole)
    require(len(op["offsets"]) == whole.rank, f"needs {counted(whole.rank, 'offset')} for {whole}.")
    require(len(op["strides"]) == part.rank, f"needs {counted(part.rank, 'stride')} for {part}.")
    require(part.rank <= whole.rank, f"cannot put {part} into {whole}, which has fewer dimensions.")
    _verify_box(op, whole, [Extent(1)] * (whole.rank - part.rank) + list(extents(part)))
    _verify_scalable(whole, extents(part), extents(whole)[-part.rank :])
    return whole


def _verify_scalable(whole: Type, box: Sequence[Extent], dims: Sequence[Extent]) -> None:
    for part, dim in zip(box, dims, strict=False):
        is_fixed = not part.is_scalable and not dim.is_scalable
        require(is_fixed or part == dim, f"needs its slice to have just the scalable dimensions of {whole}, in full.")


def _box(offsets: Sequence[int], sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple([slice(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True)])


def _insert(machine: Machine, op: Op, part: Array, dest: Array) -> Array:
    box = _box(op["offsets"], (1,) * (dest.ndim - part.ndim) + part.shape)
    return machine.derive(lambda part, dest: updated(machine.xp, dest, box, part), part, dest)


declare(
    "extract_strided_slice",
    "The part of a vector at these offsets and sizes in its leading dimensions.",
    "pure layout",
    operands={"source": ROWS},
    results={"result": ROWS},
    attrs=dict.fromkeys(["offsets", "sizes", "strides"], _NUMBERS),
    syntax="$source attr-dict `:` type($source) `to` type($result)",
    infer=_extracted,
    run=lambda machine, op, x: machine.derive(lambda x: x[_box(op["offsets"], op["sizes"])], x),
)
declare(
    "insert_strided_slice",
    "A vector with the part at these offsets replaced by another, which may lack leading dimensions.",
    "pure layout",
    operands={"valueToStore": ROWS, "dest": ROWS},
    results={"result": ROWS},
    attrs=dict.fromkeys(["offsets", "strides"], _NUMBERS),
    syntax="$valueToStore `,` $dest attr-dict `:` type($valueToStore) `into` type($dest)",
    infer=_inserted,
    run=_insert,
)
