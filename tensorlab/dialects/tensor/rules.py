"""How `canonicalize` simplifies `tensor`: it finds sizes and elements where they were made, and looks through casts."""

from __future__ import annotations

import numpy as np

from tensorlab.dialects._boxes import box
from tensorlab.dialects._shaped import (
    joined,
    known_size,
    knows_as_much,
    refined,
    shaped,
    shared_rules,
    size_operand,
    static_dim,
)
from tensorlab.dialects.tensor import padding, reshapes, slices, sources  # noqa: F401  A rule can only name ops that are declared.
from tensorlab.dialects.tensor.dialect import tensor
from tensorlab.ir import Cloner, DenseAttr, Op, Value, compatible, has_only, single_number
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import known_array
from tensorlab.rewrite import Rewriter, rule

_SIZES = {"tensor.empty": "dynamicSizes", "tensor.splat": "dynamicSizes", "tensor.generate": "dynamicExtents"}
"""The ops that are given a size for each `?` in their type, and the name of those operands."""

# Shapes.


@rule("tensor.dim(source, const(axis))")
def known_dim(source: Value, axis: Array, op: Op, builder: Rewriter) -> Op | Value | int | None:
    if (size := static_dim(source, int(axis))) is not None:
        return size
    if (made := builder.definition(source)) is None:
        return None
    if made.name in _SIZES:
        return size_operand(shaped(source), made[_SIZES[made.name]], int(axis))
    if made.name == "tensor.extract_slice":
        return size_operand(shaped(source), made["sizes"], int(axis))
    if made.name in ("tensor.insert", "tensor.insert_slice"):
        return op.replace(operands=[made["dest"], op["index"]])
    return None


@rule(" | ".join(_SIZES))
def constant_sizes(op: Op, builder: Rewriter) -> Value | None:
    sizes = op[_SIZES[op.name]]
    type, left = refined(shaped(op.result), sizes, builder)
    if type is op.result.type:
        return None
    made = builder.add(op.replace(operands=[*op.operands[: -len(sizes)], *left], results=[Value(type)]))
    return builder.create("tensor.cast", made.results, results=op.result.type).result


# Casts.


@rule("tensor.cast(tensor.cast(source))")
def cast_chain(source: Value, op: Op) -> Op | None:
    """The type in the middle may go if it claims nothing that the two ends do not."""
    first, middle, last = shaped(source), shaped(op.operands[0]), shaped(op.result)
    if not compatible(first, last):
        return None
    both = first.with_shape(joined(first.dims, last.dims))
    return op.replace(operands=[source]) if knows_as_much(both, middle) else None


@rule("tensor.dim(tensor.cast(source), axis)")
def dim_of_cast(source: Value, axis: Value, op: Op) -> Op | None:
    return op.replace(operands=[source, axis]) if shaped(source).dims != () else None


@rule("tensor.rank(tensor.cast(source))")
def rank_of_cast(source: Value, op: Op) -> Op:
    return op.replace(operands=[source])


@rule("tensor.extract(tensor.cast(source), *indices)")
def extract_of_cast(source: Value, op: Op) -> Op | None:
    return op.replace(operands=[source, *op["indices"]]) if shaped(source).is_ranked else None


# Reshapes.


@rule("tensor.reshape(tensor.reshape(source, _), shape)")
def reshape_chain(source: Value, shape: Value, op: Op) -> Op | None:
    first, last = shaped(source), shaped(op.result)
    cannot_fit = first.is_static and last.is_static and first.size != last.size
    return None if cannot_fit else op.replace(operands=[source, shape])


def _has_one_shape(source: Value) -> bool:
    """With at most one unknown size, the number of elements leaves only one shape, unless there are none."""
    dims = shaped(source).dims
    return dims is not None and dims.count(None) <= (0 not in dims)


@rule("tensor.collapse_shape(tensor.expand_shape(source, *_)) | tensor.expand_shape(tensor.collapse_shape(source), *_)")
def regrouped_and_back(source: Value, op: Op) -> Value | None:
    return source if source.type is op.result.type and _has_one_shape(source) else None


@rule("tensor.pad(source)")
def nothing_to_pad(source: Value, op: Op) -> Value | None:
    is_needless = source.type is op.result.type and not any(op["static_low"] + op["static_high"])
    return source if is_needless and not op["nofold"] else None


# Elements.


@rule("tensor.splat(const(element))")
def constant_splat(element: Array, op: Op, builder: Rewriter) -> Value | None:
    return None if op.result.type.scalar.storage is None else builder.constant(element, op.result.type)


@rule("tensor.extract(source, *indices)")
def known_element(source: Value, op: Op, builder: Rewriter) -> Value | None:
    made, constant, type = builder.definition(source), builder.constant_of(source), shaped(source)
    if made and made.name == "tensor.splat":
        return made.operands[0]
    if made and made.name == "tensor.insert" and made["indices"] == op["indices"]:
        return made.operands[0]
    if isinstance(constant, DenseAttr) and single_number(constant) is not None and _has_constants(op):
        return builder.constant(constant.data[()], op.result.type)
    place = [known_size(i, builder) for i in op["indices"]]
    if not all(i is not None and size is not None and i < size for i, size in zip(place, type.shape, strict=True)):
        return None
    if made and made.name == "tensor.from_elements":
        return made.operands[int(np.arange(type.size).reshape(type.static_shape)[tuple(place)])]
    if (array := known_array(constant)) is not None and _has_constants(op):
        return builder.constant(array[tuple(place)], op.result.type)
    return None


def _has_constants(op: Op) -> bool:
    """`arith.constant` has no complex numbers, and no integers with a sign."""
    return op.result.type.dtype.kind != "c" and not getattr(op.result.type, "sign", "")


@rule("tensor.extract(source, *indices)")
def generated_element(source: Value, op: Op, builder: Rewriter) -> Value | None:
    made = builder.definition(source)
    if made is None or made.name != "tensor.generate" or not has_only(made):
        return None
    return builder.inline(Cloner().region(made.regions[0]).entry, op["indices"])[0]


# Slices.


def _is_whole(op: Op) -> bool:
    """Whether a slice that has the type of the whole tensor is that tensor."""
    offsets, _, strides = (op[f"static_{name}"] for name in ("offsets", "sizes", "strides"))
    return shaped(op.result).is_static and not any(offsets) and set(strides) <= {1}


@rule("tensor.extract_slice(source, *entries)")
def slice_just_inserted(source: Value, op: Op, builder: Rewriter) -> Value | None:
    made = builder.definition(source)
    if made is None or made.name != "tensor.insert_slice" or made["source"].type is not op.result.type:
        return None
    return made.operands[0] if box(made, made.operands[2:]) == box(op, op.operands[1:]) else None


tensor.rules += [
    known_dim,
    *shared_rules(tensor),
    constant_sizes,
    cast_chain,
    dim_of_cast,
    rank_of_cast,
    extract_of_cast,
    reshape_chain,
    rule("tensor.reshape(source, _) -> source", where=_has_one_shape, name="identity_reshape"),
    rule("tensor.collapse_shape(source) -> source", name="identity_collapse"),
    rule("tensor.expand_shape(source, *_) -> source", name="identity_expansion"),
    regrouped_and_back,
    nothing_to_pad,
    constant_splat,
    known_element,
    generated_element,
    rule("tensor.extract_slice(source, *_) -> source", where=_is_whole, name="whole_slice"),
    rule("tensor.insert_slice(source, *_) -> source", where=_is_whole, name="whole_insertion"),
    slice_just_inserted,
    rule("tensor.concat(only) -> only", name="concat_of_one"),
]
