"""Splitting and merging dimensions: what `expand_shape` and `collapse_shape` share between tensors and memrefs.

A reassociation, such as `[[0, 1], [2]]`, has a group for each collapsed dimension: the expanded ones that make it up.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from tensorlab.dialects._mixed import mixed_list, static_entries, verify_entries
from tensorlab.dialects._shaped import known_shape, misfit_if, shaped, with_sizes
from tensorlab.ir import Machine, Op, Shape, ShapedType, compatible_shapes, counted, i64, require
from tensorlab.ir.attr_kinds import ArrayOf, KindLike, Number
from tensorlab.ir.machine import Array

Groups = Sequence[Sequence[int]]

COLLAPSE_ATTRS: dict[str, KindLike] = {"reassociation": ArrayOf(ArrayOf(Number(i64)))}
EXPAND_ATTRS: dict[str, KindLike] = {**COLLAPSE_ATTRS, "static_output_shape": "i64s"}

_TYPES = "attr-dict `:` type($src) `into` type($result)"
COLLAPSE_SYNTAX = f"$src $reassociation {_TYPES}"
EXPAND_SYNTAX = ["$src $reassociation `output_shape`", mixed_list("output_shape"), _TYPES]


def collapsed_dims(dims: Shape, groups: Groups) -> Shape:
    """The product of each group's sizes, which is unknown if one of them is."""
    sizes = ([dims[axis] for axis in group] for group in groups)
    return tuple([None if None in each else math.prod(size or 0 for size in each) for each in sizes])


def verify_reassociation(op: Op, expanded: ShapedType, collapsed: ShapedType) -> None:
    groups = op["reassociation"]
    require(expanded.element is collapsed.element, f"needs one type of element in {expanded} and {collapsed}.")
    wanted = counted(collapsed.rank, "group")
    require(len(groups) == collapsed.rank, f"needs {wanted} of dimensions for {collapsed}, but has {len(groups)}.")
    if not groups:
        require(set(expanded.shape) <= {1}, f"needs every size of {expanded} to be 1, since {collapsed} has none.")
        return
    require(all(groups), "cannot have an empty group of dimensions.")
    is_in_order = [axis for group in groups for axis in group] == [*range(expanded.rank)]
    require(is_in_order, f"needs its groups to list each dimension of {expanded} once, in order.")
    dims = collapsed_dims(expanded.shape, groups)
    require(
        dims == collapsed.shape, f"has groups that make {expanded} a {collapsed.with_shape(dims)}, not {collapsed}."
    )


def verify_collapse(op: Op) -> None:
    verify_reassociation(op, shaped(op["src"]), shaped(op.result))


def verify_expand(op: Op) -> None:
    type, sizes = shaped(op.result), static_entries(op, "output_shape")
    verify_reassociation(op, type, shaped(op["src"]))
    verify_entries(op, "output_shape")
    require(compatible_shapes(sizes, type.shape), f"has an output_shape that does not fit {type}.")


def collapsed_shape(op: Op, shape: Sequence[int]) -> tuple[int, ...]:
    """What the op's groups make of the expanded shape."""
    return tuple([math.prod(shape[axis] for axis in group) for group in op["reassociation"]])


def expanded_shape(machine: Machine, op: Op, shape: Sequence[int], sizes: Sequence[Array]) -> tuple[int, ...]:
    """The shape that a running `expand_shape` gives to a value of this shape. `sizes` are its other operands."""
    type = shaped(op.result)
    expanded = known_shape(machine, with_sizes(static_entries(op, "output_shape"), sizes), type)
    misfit_if(
        machine, not compatible_shapes(expanded, type.dims), f"gives the shape {expanded}, which is not a {type}."
    )
    misfit_if(
        machine, collapsed_shape(op, expanded) != tuple(shape), f"cannot split the shape {shape} into {expanded}."
    )
    return expanded
