"""`transfer_read` and `transfer_write`: a vector whose dimensions run along any axes of a tensor or a memref."""

from __future__ import annotations

import numpy as np

from tensorlab.dialects._lanes import Lanes, lanes_along, read_lanes, write_lanes
from tensorlab.dialects._shaped import shaped, verify_indices
from tensorlab.dialects.vector.dialect import (
    MASK,
    VECTOR,
    Extent,
    declare,
    extents,
    row_bits,
    vector_of,
    verify_type,
)
from tensorlab.dialects.vector.masks import MASKABLE, Maskable, mask_around, select
from tensorlab.ir import (
    ArrayOf,
    Instance,
    Machine,
    Number,
    Op,
    ShapedType,
    TensorType,
    Type,
    UnsupportedError,
    VectorType,
    VerifyError,
    as_constraint,
    counted,
    i1,
    require,
)
from tensorlab.ir.affine import Constant, Dim
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

BASE = as_constraint("ranked-memref|ranked-tensor")


def _moved(op: Op) -> Type:
    return (op["valueToStore"] if "valueToStore" in op.decl.getters else op.result).type


def _axes(op: Op) -> list[int | None]:
    """The axis of the base along which each dimension of the vector runs. `None` is a broadcast."""
    return [each.position if isinstance(each, Dim) else None for each in op["permutation_map"].results]


def _masked_dims(op: Op) -> list[int]:
    """The vector's dimensions as a mask has them: without the broadcasts, and in the order of the base's axes."""
    return [dim for _, dim in sorted((axis, dim) for dim, axis in enumerate(_axes(op)) if axis is not None)]


def _mask_type(op: Op) -> Type:
    return vector_of([extents(_moved(op))[dim] for dim in _masked_dims(op)] or [Extent(1)], i1)


def _default_map(base: ShapedType, moved: Type) -> AffineMap | None:
    """The vector runs along the last axes, if there are enough of them."""
    count = len(moved.lanes) - len(base.element.lanes)
    if not base.rank and moved.lanes == (1,) and count:
        return AffineMap(0, 0, (Constant(0),))
    return AffineMap(base.rank, 0, tuple(map(Dim, range(base.rank - count, base.rank)))) if count <= base.rank else None


# Checks.


def _verify_transfer(op: Op) -> None:
    base, moved, map = shaped(op["base"]), _moved(op), op["permutation_map"]
    verify_indices(base, op["indices"])
    count = len(moved.lanes) - len(base.element.lanes)
    require(count >= 0, f"needs {moved} to have at least the dimensions of an element of {base}.")
    require(row_bits(moved) % row_bits(base.element) == 0, f"needs each row of {moved} to hold whole elements.")
    require(map.dims == base.rank and not map.symbols, f"needs a map that takes just the dimensions of {base}.")
    require(len(map.results) == count, f"needs a map with {counted(count, 'result')} for {moved}, not {map}.")
    dims = [each for each in map.results if each is not Constant(0)]
    is_permutation = len({each for each in dims if isinstance(each, Dim)}) == len(dims)
    require(is_permutation, f"needs each result of {map} to be 0 or a dimension, and no dimension to be repeated.")
    require(len(op["in_bounds"]) == count, f"needs one flag in 'in_bounds' for each result of {map}.")
    if op["mask"]:
        require(not isinstance(base.element, VectorType), f"takes no mask for {base}, whose elements are vectors.")
        verify_type(op["mask"], _mask_type(op), "mask")


def _verify_read(op: Op) -> None:
    _verify_transfer(op)
    verify_type(op["padding"], op["base"].type.element, "padding")


def _verify_write(op: Op) -> None:
    _verify_transfer(op)
    require(None not in _axes(op), f"cannot broadcast, as {op['permutation_map']} does.")


def written_types(op: Op) -> list[Type]:
    """An op that writes to a tensor gives the new one."""
    return [op["base"].type] if isinstance(op["base"].type, TensorType) else []


# Meanings.


def _spread(machine: Machine, op: Op, mask: Array) -> Array:
    """The mask, with its dimensions placed as the vector has them."""
    dims, shape = _masked_dims(op), _moved(op).lanes
    ordered = machine.xp.transpose(mask, np.argsort(dims).tolist()) if dims else mask
    return ordered.reshape([size if dim in dims else 1 for dim, size in enumerate(shape)])


def _lanes(machine: Machine, op: Op, base: Array, starts: tuple[Array, ...], own: tuple[Array, ...]) -> Lanes:
    type, moved, axes = shaped(op["base"]), _moved(op), _axes(op)
    if moved.scalar is not type.element.scalar or moved.lanes[len(axes) :] != type.element.lanes:
        raise UnsupportedError(f"takes the bits of {type} for {moved}, which depends on how they lie in memory.")
    lanes = lanes_along(base, starts, moved.lanes, [*axes, *range(type.rank, len(base.shape))])
    active = np.True_
    for axis, is_promised in zip(axes, op["in_bounds"], strict=True):
        if axis is not None and not is_promised:
            active = active & (lanes.subscripts[axis] < base.shape[axis])
    for mask in *own, mask_around():
        if mask is not None:
            active = active & _spread(machine, op, mask)
    return lanes._replace(active=active)


def _read(machine: Machine, op: Op, base: Array, *operands: Array) -> Array:
    rank = len(op["indices"])
    lanes = _lanes(machine, op, base, operands[:rank], operands[rank + 1 :])
    return read_lanes(machine, op["base"].type, base, lanes, operands[rank])


def _write(machine: Machine, op: Op, value: Array, base: Array, *operands: Array) -> list[Array]:
    rank = len(op["indices"])
    return write_lanes(
        machine, op["base"].type, base, _lanes(machine, op, base, operands[:rank], operands[rank:]), value
    )


def _fill(machine: Machine, op: Op, mask: Array, result: Array, passthru: Array) -> Array:
    return select(machine, _spread(machine, op, mask), result, passthru)


# Text, which leaves out the default map, and flags that promise nothing.


def _parse_defaults(parser: Parser, draft: Draft) -> None:
    base = draft.operands["base"][0].type
    moved = draft.operands["valueToStore"][0].type if "valueToStore" in draft.operands else draft.results["vector"][0]
    if not (BASE.accepts(base) and VECTOR.accepts(moved)):
        raise VerifyError(f"'{draft.decl.name}' moves a vector to or from {BASE.description}, not {moved} and {base}.")
    assert isinstance(base, ShapedType)
    if (map := draft.attrs.setdefault("permutation_map", _default_map(base, moved))) is None:
        raise VerifyError(
            f"'{draft.decl.name}' needs a permutation_map, since {moved} has more dimensions than {base}."
        )
    draft.attrs.setdefault("in_bounds", [False] * len(map.results) if isinstance(map, AffineMap) else [])
    if "valueToStore" in draft.operands:
        draft.all_results = [base] if isinstance(base, TensorType) else []


def _show_attributes(printer: Printer, op: Op) -> str:
    is_default = {
        "permutation_map": op["permutation_map"] is _default_map(shaped(op["base"]), _moved(op)),
        "in_bounds": not any(op["in_bounds"]),
    }
    return printer.attr_dict(op, [name for name, holds in is_default.items() if holds]).lstrip()


_ATTRS = {"permutation_map": Instance("an affine map", AffineMap), "in_bounds": ArrayOf(Number(i1))}
_ATTRIBUTES = Custom(lambda parser, draft: parser.attributes_into(draft), _show_attributes)
_DEFAULTS = Custom(_parse_defaults, lambda printer, op: "")

_decl = declare(
    "transfer_read",
    "Reads a vector along the axes that a map picks. A lane that is masked off or past the end gets the padding.",
    "tensor_or_memref maskable",
    operands={"base": BASE, "indices*": "index", "padding": "any", "mask?": MASK},
    results={"vector": VECTOR},
    attrs=_ATTRS,
    effects={"base": "read"},
    syntax=[
        "$base `[` $indices `]` `,` $padding (`,` $mask^)?",
        _ATTRIBUTES,
        "`:` type($base) `,` type($vector)",
        _DEFAULTS,
    ],
    verify=_verify_read,
    run=_read,
)
MASKABLE[_decl] = Maskable(_mask_type, _fill)
_decl = declare(
    "transfer_write",
    "Writes a vector along the axes that a map picks, but for the lanes that are masked off or past the end.",
    "tensor_or_memref maskable",
    operands={"valueToStore": VECTOR, "base": BASE, "indices*": "index", "mask?": MASK},
    results={"result?": "ranked-tensor"},
    attrs=_ATTRS,
    effects={"base": "write"},
    syntax=[
        "$valueToStore `,` $base `[` $indices `]` (`,` $mask^)?",
        _ATTRIBUTES,
        "`:` type($valueToStore) `,` type($base)",
        _DEFAULTS,
    ],
    infer=written_types,
    verify=_verify_write,
    run=_write,
)
MASKABLE[_decl] = Maskable(_mask_type)
