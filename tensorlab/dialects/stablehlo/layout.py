"""The ops that move elements without computing with them: broadcasts, reshapes, slices and padding."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from tensorlab.dialects.stablehlo.checks import (
    require_at_least,
    require_dimensions,
    require_length,
    require_same_elements,
    require_slice_fits,
    shape_of,
    type_of,
    without,
)
from tensorlab.dialects.stablehlo.dialect import SCALAR, TENSOR, TYPES, VALUE, scalar, stablehlo
from tensorlab.ir import Machine, Op, Type, VerifyError, listed, require, types_of
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

_declare = partial(stablehlo.sized_op, operands={"operand": VALUE}, results={"result": VALUE}, traits="layout pure")
"""Each op states where it differs from this."""


def _verify_broadcast(op: Op) -> None:
    source, target, dims = type_of(op["operand"]), type_of(op.result), op["broadcast_dimensions"]
    require_same_elements(op["operand"], op.result)
    require_length("dims", dims, source.rank, "dimension of the operand")
    require_dimensions("'dims'", dims, target.rank, "the result")
    for axis, (size, dim) in enumerate(zip(source.shape, dims, strict=True)):
        if size not in (None, 1, target.shape[dim]):
            raise VerifyError(
                f"cannot stretch dimension {axis} of {source} to dimension {dim} of {target}: "
                f"its size must be 1 or {target.shape[dim]}."
            )


def _broadcast(machine: Machine, op: Op, x: Array) -> Array:
    shape, dims = shape_of(op.result), op["broadcast_dimensions"]
    ordered = np.transpose(x, sorted(range(len(dims)), key=dims.__getitem__))
    return np.broadcast_to(np.expand_dims(ordered, without(range(len(shape)), dims)), shape)


_declare(
    "broadcast_in_dim",
    "Repeats a tensor to fill a larger shape; `dims` says where each of its dimensions goes.",
    results={"result": TENSOR},
    attrs={"broadcast_dimensions": "i64s"},
    traits="broadcast layout pure",
    syntax=f"$operand `,` `dims` `=` $broadcast_dimensions {TYPES}",
    verify=_verify_broadcast,
    run=_broadcast,
)


def _verify_reshape(op: Op) -> None:
    source, target = type_of(op["operand"]), type_of(op.result)
    require_same_elements(op["operand"], op.result)
    require(source.size == target.size, f"cannot turn the {source.size:,} elements of {source} into {target}.")


_declare(
    "reshape",
    "Gives the same elements, in row-major order, another shape.",
    results={"result": TENSOR},
    syntax=f"$operand {TYPES}",
    verify=_verify_reshape,
    run=lambda machine, op, x: np.reshape(x, shape_of(op.result)),
)


def _infer_transpose(op: Op) -> Type:
    type, permutation = type_of(op["operand"]), op["permutation"]
    require_length("dims", permutation, type.rank)
    require_dimensions("'dims'", permutation, type.rank, "the operand")
    return type.with_shape(type.shape[dim] for dim in permutation)


_declare(
    "transpose",
    "Reorders dimensions: dimension i of the result is dimension `dims[i]` of the operand.",
    attrs={"permutation": "i64s"},
    syntax=f"$operand `,` `dims` `=` $permutation {TYPES}",
    infer=_infer_transpose,
    run=lambda machine, op, x: np.transpose(x, op["permutation"]),
)
_declare(
    "reverse",
    "Reverses the order of the elements along some dimensions.",
    attrs={"dimensions": "i64s"},
    traits="layout pure same_type",
    syntax="$operand `,` `dims` `=` $dimensions attr-dict `:` type($operand)",
    verify=lambda op: require_dimensions("'dims'", op["dimensions"], op["operand"].type.rank, "the operand"),
    run=lambda machine, op, x: np.flip(x, op["dimensions"]),
)


# Slices.

RANGES = ("start_indices", "limit_indices", "strides")


def _ranges(op: Op) -> list[tuple[int, int, int]]:
    return list(zip(*(op[name] for name in RANGES), strict=True))


def _parse_ranges(parser: Parser, draft: Draft) -> None:
    def one() -> tuple[int, int, int]:
        start = parser.integer()
        parser.expect(":")
        return start, parser.integer(), parser.integer() if parser.accept(":") else 1

    ranges = parser.bracketed("[", one, "]")
    draft.attrs.update({name: [each[part] for each in ranges] for part, name in enumerate(RANGES)})


def _show_ranges(printer: Printer, op: Op) -> str:
    return f"[{', '.join(f'{start}:{stop}' + (f':{step}' if step != 1 else '') for start, stop, step in _ranges(op))}]"


def _infer_slice(op: Op) -> Type:
    type = type_of(op["operand"])
    for name in RANGES:
        require_length(name, op[name], type.rank)
    require_at_least("strides", op["strides"], 1)
    for axis, ((start, stop, _), size) in enumerate(zip(_ranges(op), type.static_shape, strict=True)):
        require(0 <= start <= stop <= size, f"cannot take {start}:{stop} from dimension {axis} of {type}.")
    return type.with_shape(len(range(*each)) for each in _ranges(op))


_declare(
    "slice",
    "Takes a fixed range, `start:limit:stride`, of each dimension.",
    attrs=dict.fromkeys(RANGES, "i64s"),
    syntax=["$operand", Custom(_parse_ranges, _show_ranges, attrs=RANGES), TYPES],
    infer=_infer_slice,
    run=lambda machine, op, x: np.asarray(x)[tuple(slice(*each) for each in _ranges(op))],
    ranges=RANGES,
)


def _check_start_indices(op: Op) -> None:
    starts = op["start_indices"]
    require_length("start_indices", starts, op["operand"].type.rank)
    require_same_elements(*starts)


def _infer_dynamic_slice(op: Op) -> Type:
    _check_start_indices(op)
    require_slice_fits(op["slice_sizes"], op["operand"])
    return type_of(op["operand"]).with_shape(op["slice_sizes"])


def _infer_dynamic_update_slice(op: Op) -> Type:
    whole, part = type_of(op["operand"]), type_of(op["update"])
    _check_start_indices(op)
    require_same_elements(op["operand"], op["update"])
    fits = part.rank == whole.rank and all(a <= b for a, b in zip(part.static_shape, whole.static_shape, strict=True))
    require(fits, f"cannot fit the update, a {part}, into {whole}.")
    return whole


def _clamped_window(shape: Sequence[int], starts: Sequence[Array], sizes: Sequence[int]) -> tuple[slice, ...]:
    """A window that would stick out is moved back inside."""
    moved = [min(max(int(start), 0), whole - size) for start, size, whole in zip(starts, sizes, shape, strict=True)]
    return tuple(slice(start, start + size) for start, size in zip(moved, sizes, strict=True))


def _dynamic_update_slice(machine: Machine, op: Op, x: Array, update: Array, *starts: Array) -> Array:
    result = np.array(x)
    result[_clamped_window(result.shape, starts, update.shape)] = update
    return result


_declare(
    "dynamic_slice",
    "Takes a window of fixed size at a computed position, which is clamped to keep it inside.",
    operands={"operand": VALUE, "start_indices*": scalar("iu")},
    attrs={"slice_sizes": "i64s"},
    syntax=f"operands `,` `sizes` `=` $slice_sizes {TYPES}",
    infer=_infer_dynamic_slice,
    run=lambda machine, op, x, *starts: np.asarray(x)[_clamped_window(x.shape, starts, op["slice_sizes"])],
)
_declare(
    "dynamic_update_slice",
    "Replaces a window at a computed position, which is clamped to keep it inside.",
    operands={"operand": VALUE, "update": VALUE, "start_indices*": scalar("iu")},
    syntax=f"operands {TYPES}",
    infer=_infer_dynamic_update_slice,
    run=_dynamic_update_slice,
)


# Growing a tensor.


def _infer_concatenate(op: Op) -> Type:
    inputs, axis = op["inputs"], op["dimension"]
    require(inputs, "needs at least one operand.")
    require_same_elements(*inputs)
    shapes = [shape_of(value) for value in inputs]
    require_dimensions("'dim'", [axis], min(map(len, shapes)), "an operand")
    if len({without(shape, [axis]) for shape in shapes}) > 1:
        raise VerifyError(f"needs shapes that differ only in dimension {axis}, but has {listed(types_of(inputs))}.")
    first = shapes[0]
    return type_of(inputs[0]).with_shape([*first[:axis], sum(shape[axis] for shape in shapes), *first[axis + 1 :]])


_declare(
    "concatenate",
    "Joins tensors along one dimension.",
    operands={"inputs*": VALUE},
    attrs={"dimension": "i64"},
    syntax=f"$inputs `,` `dim` `=` $dimension {TYPES}",
    infer=_infer_concatenate,
    run=lambda machine, op, *inputs: np.concatenate(inputs, op["dimension"]),
)

PADDINGS = {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"}


def paddings(op: Op) -> list[tuple[int, int, int]]:
    """Low, high and interior, for each dimension."""
    return list(zip(*(op[name] for name in PADDINGS.values()), strict=True))


def _infer_pad(op: Op) -> Type:
    type = type_of(op["operand"])
    require_same_elements(*op.operands)
    for keyword, name in PADDINGS.items():
        require_length(keyword, op[name], type.rank)
    require_at_least("interior", op["interior_padding"], 0)
    shape = [
        low + size + max(size - 1, 0) * interior + high
        for size, (low, high, interior) in zip(type.static_shape, paddings(op), strict=True)
    ]
    require(min(shape, default=0) >= 0, f"removes more than {type} has, which leaves the sizes {shape}.")
    return type.with_shape(shape)


def _pad(machine: Machine, op: Op, x: Array, fill: Array) -> Array:
    result = np.full(shape_of(op.result), fill)
    kept, placed = [], []
    for size, padded, (low, _, interior) in zip(x.shape, result.shape, paddings(op), strict=True):
        # Element i lands at low + i * step. Negative padding pushes some off either end.
        step = interior + 1
        first = len(range(low, 0, step))
        stop = max(first, min(size, len(range(low, padded, step))))
        kept.append(slice(first, stop))
        placed.append(slice(low + first * step, low + stop * step, step))
    result[tuple(placed)] = np.asarray(x)[tuple(kept)]
    return result


_declare(
    "pad",
    "Puts a value before, after and between the elements; negative padding removes elements.",
    operands={"operand": VALUE, "padding_value": SCALAR},
    attrs=dict.fromkeys(PADDINGS.values(), "i64s"),
    syntax=["$operand `,` $padding_value", *(f"`,` `{word}` `=` ${name}" for word, name in PADDINGS.items()), TYPES],
    infer=_infer_pad,
    run=_pad,
)
