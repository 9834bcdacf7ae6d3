"""The ops through which devices share values. Each `run` is what one device does, in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from tensorlab.dialects.stablehlo.checks import combined_elements, require_dimensions, shape_of, type_of
from tensorlab.dialects.stablehlo.dialect import RETURN, TENSOR, stablehlo
from tensorlab.dialects.stablehlo.groups import (
    CHANNEL,
    GROUPS,
    PAIRS,
    counts_partitions,
    groups_of,
    has_channel,
    sources_of,
    stated_groups,
)
from tensorlab.dialects.stablehlo.reductions import sole_op
from tensorlab.ir import (
    Context,
    Machine,
    Op,
    TensorType,
    Type,
    Value,
    Values,
    VerifyError,
    listed,
    require,
    type_of_dtype,
    types_of,
)
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array

# Types. A collective cuts one dimension into a part for each device of a group, or joins the parts along one, or both.

_CUTS = {"stablehlo.reduce_scatter": "scatter_dimension", "stablehlo.all_to_all": "split_dimension"}
_JOINS = {"stablehlo.all_gather": "all_gather_dim", "stablehlo.all_to_all": "concat_dimension"}


def _result_type(op: Op, operand: Value, count: int) -> Type:
    shape = list(shape_of(operand))
    if name := _CUTS.get(op.name):
        require(shape[op[name]] % count == 0, f"cannot cut the {shape[op[name]]} of {operand.type} in {count}.")
        shape[op[name]] //= count
    if name := _JOINS.get(op.name):
        shape[op[name]] *= count
    element = combined_elements(op, "computation", [operand])[0] if op.regions else operand.type.scalar
    return TensorType(tuple(shape), element)


def _require_types(op: Op, count: int) -> None:
    wanted, stated = tuple(_result_type(op, operand, count) for operand in op.operands), types_of(op.results)
    if wanted != stated:
        raise VerifyError(f"gives {listed(wanted)} in groups of {count}, but is written as giving {listed(stated)}.")


def _verify_groups(op: Op, context: Context) -> None:
    require(op.operands, "needs at least one operand.")
    for name in filter(None, (_CUTS.get(op.name), _JOINS.get(op.name))):
        for operand in op.operands:
            require_dimensions(f"'{name}'", [op[name]], len(shape_of(operand)), "the operand")
    groups = stated_groups(op, context.symbol)
    named = sorted(number for group in groups for number in group)
    if op.name == "stablehlo.collective_broadcast":
        require(len(set(named)) == len(named) and min(named, default=0) >= 0, "needs distinct devices in its groups.")
    else:
        require(named == list(range(len(named))), f"needs each device from 0 once in its groups, but has {groups}.")
    if op.attrs.get("use_global_device_ids"):
        require(has_channel(op), "needs a channel_handle above 0 to use_global_device_ids.")
    sizes = {len(group) for group in groups}
    if op.name not in _CUTS | _JOINS:
        sizes = {1}
    elif op.name == "stablehlo.all_to_all":
        require(op["split_count"] > 0 and sizes <= {op["split_count"]}, "needs 'split_count' devices in each group.")
        sizes = {op["split_count"]}
    elif has_channel(op) and not counts_partitions(op):
        return  # All the partitions take part, and only a run knows how many there are.
    require(len(sizes) <= 1, "needs groups of one size.")
    for size in sizes:
        _require_types(op, size)


def _infer_permute(op: Op) -> Type:
    pairs = op["source_target_pairs"]
    require(pairs.shape[1] == 2 and (pairs >= 0).all(), "needs pairs of device numbers.")
    for noun, column in zip(("source", "target"), pairs.T, strict=True):
        require(len(set(column)) == len(column), f"has the same {noun} in two pairs.")
    return type_of(op["operand"])


_ONE = {"operands": {"operand": TENSOR}, "results": {"result": TENSOR}}
_MANY = {"operands": {"operands*": TENSOR}, "results": {"results*": TENSOR}}


def _in_groups(name: str, values: dict[str, Any], **attrs: str) -> Callable[[Meaning], Meaning]:
    """Declares the op that has the decorated function as its meaning, and its docstring as its description."""

    def declare(run: Meaning) -> Meaning:
        stablehlo.op(
            name,
            run.__doc__ or "",
            **values,
            attrs={**attrs, "replica_groups": GROUPS, "channel_handle?": CHANNEL},
            regions={"computation": RETURN} if "reduce" in name else None,
            traits="collective recursive" if "reduce" in name else "collective",
            verify_in=_verify_groups,
            run=run,
        )
        return run

    return declare


# Meanings.


def _meet(machine: Machine, op: Op, operands: Values) -> tuple[int, list[Values]]:
    """This device's place in its group, and for each operand what all the members have."""
    groups = groups_of(op, machine.symbol, machine.device_count)
    group = next(group for group in groups if machine.device in group)
    return group.index(machine.device), list(zip(*machine.exchange(group, operands), strict=True))


def _combined(machine: Machine, op: Op, arrays: Sequence[Array]) -> Array:
    """The region works on scalars. If it is one element-wise op, that op's meaning can take whole arrays."""
    inner, dtype = sole_op(op), op.body.args[0].type.dtype
    combine: Callable[..., Array]
    if inner and inner.operands == op.body.args and inner.decl.run and "elementwise" in inner.decl.traits:
        combine = partial(inner.decl.run, machine, inner)
    else:
        combine = np.vectorize(lambda a, b: machine.region(op["computation"], dtype.type(a), dtype.type(b))[0], [dtype])
    return reduce(combine, [np.asarray(array, dtype) for array in arrays])


@_in_groups("all_reduce", _MANY, use_global_device_ids="flag")
def _all_reduce(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    """Combines the arrays of a group of devices, and gives each the result."""
    return [_combined(machine, op, arrays) for arrays in _meet(machine, op, operands)[1]]


@_in_groups("reduce_scatter", _ONE, scatter_dimension="i64", use_global_device_ids="flag")
def _reduce_scatter(machine: Machine, op: Op, operand: Array) -> Array:
    """Combines the arrays of a group of devices, and gives each one slice of the result."""
    place, (arrays,) = _meet(machine, op, (operand,))
    return _combined(machine, op, [np.split(array, len(arrays), op["scatter_dimension"])[place] for array in arrays])


@_in_groups("all_gather", _MANY, all_gather_dim="i64", use_global_device_ids="flag")
def _all_gather(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    """Joins the arrays of a group of devices, and gives each the result."""
    return [np.concatenate(arrays, op["all_gather_dim"]) for arrays in _meet(machine, op, operands)[1]]


@_in_groups("all_to_all", _MANY, split_dimension="i64", concat_dimension="i64", split_count="i64")
def _all_to_all(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    """Each device of a group sends a slice to every other, and joins those that it gets."""
    place, gathered = _meet(machine, op, operands)
    parts = [[np.split(array, len(arrays), op["split_dimension"])[place] for array in arrays] for arrays in gathered]
    return [np.concatenate(each, op["concat_dimension"]) for each in parts]


@_in_groups("collective_broadcast", _ONE)
def _receive(machine: Machine, op: Op, operand: Array) -> Array:
    """The array of the first device in the group, or zeros outside any."""
    source = sources_of(op, machine.symbol, machine.device_count).get(machine.device)
    sent = machine.exchange(range(machine.device_count), (operand,))
    return np.zeros_like(operand) if source is None else sent[source][0]


stablehlo.op(
    "collective_permute",
    "Sends an array from each source to its target. A device that is no target gets zeros.",
    operands={"operand": TENSOR},
    results={"result": TENSOR},
    attrs={"source_target_pairs": PAIRS, "channel_handle?": CHANNEL},
    traits="collective",
    infer=_infer_permute,
    run=_receive,
)

_NUMBER = TensorType((), type_of_dtype(np.dtype(np.uint32)))
for name, doc, run in [
    ("partition_id", "The number of the device that runs it.", lambda machine, op: np.uint32(machine.device)),
    ("replica_id", "The number of the program's replica, of which there is one.", lambda machine, op: np.uint32(0)),
]:
    stablehlo.op(
        name, doc, results={"result": _NUMBER}, traits="collective", syntax="attr-dict `:` type($result)", run=run
    )
