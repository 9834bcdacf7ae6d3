"""`manual_computation`, which `shard_map` and `pmap` become: each device runs a region on its own part of the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from tensorlab.dialects.sdy.annotations import mesh_named, require_axes, require_fit
from tensorlab.dialects.sdy.attributes import MANUAL_AXES, SHARDINGS
from tensorlab.dialects.sdy.dialect import sdy
from tensorlab.dialects.sdy.meshes import Mesh, Sharding
from tensorlab.ir import (
    Context,
    Machine,
    Op,
    TensorType,
    Type,
    TypeConstraint,
    UnsupportedError,
    Value,
    Values,
    VerifyError,
    counted,
    listed,
    require,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

_ATTRS = {"in_shardings": SHARDINGS, "out_shardings": SHARDINGS, "manual_axes": MANUAL_AXES}
_STATIC = TypeConstraint("a statically shaped tensor", lambda type: isinstance(type, TensorType) and type.is_static)


def _parse(parser: Parser, draft: Draft) -> None:
    draft.all_operands = parser.bracketed("(", parser.operand, ")")
    for name, kind in _ATTRS.items():
        parser.expect(name, "=")
        draft.attrs[name] = kind.parse(parser)

    def argument() -> Value:
        value = parser.argument()
        parser.stated_location()
        return value

    draft.regions = [parser.region(parser.bracketed("(", argument, ")"))]
    parser.attributes_into(draft)
    parser.expect(":")
    draft.all_results = parser.signature_of(draft.all_operands)


def _show(printer: Printer, op: Op) -> str:
    attrs = " ".join(f"{name}={kind.show(op.attrs[name])}" for name, kind in _ATTRS.items())
    args, body = ", ".join(map(printer.argument, op.body.args)), printer.region(op["body"], args=False)
    tail = f"{printer.attr_dict(op, _ATTRS)} : {printer.signature(op)}"
    return f"({printer.values(op.operands)}) {attrs} ({args}) {body}{tail}"


def _mesh_name(op: Op) -> str:
    names = {sharding.mesh for sharding in (*op["in_shardings"], *op["out_shardings"])}
    require(len(names) == 1, f"needs its shardings to name one mesh, not {len(names)}.")
    return str(names.pop())


def _local_type(type: Type, sharding: Sharding, mesh: Mesh, manual: Sequence[str]) -> Type:
    assert isinstance(type, TensorType)
    shape = []
    for size, split in zip(type.static_shape, sharding.dimensions, strict=True):
        axes = split.among(manual)
        is_first = all(axis.name in manual and not axis.factor for axis in split.axes[: len(axes)])
        require(is_first, f"needs the manual axes to be whole, and to come before the others, in {split}.")
        require(size % mesh.extent(axes) == 0, f"cannot cut the {size} of {type} into {mesh.extent(axes)} equal parts.")
        shape.append(size // mesh.extent(axes))
    return type.with_shape(shape)


def _verify(op: Op, context: Context) -> None:
    sides = [
        ("in_shardings", op.operands, "take", op.body.args),
        ("out_shardings", op.results, "return", op.body.terminator.operands),
    ]
    for name, whole, _, _ in sides:
        count = len(op[name])
        require(count == len(whole), f"has {counted(count, 'sharding')} in '{name}', for {listed(types_of(whole))}.")
    if not op.operands and not op.results:
        return
    mesh, manual = mesh_named(_mesh_name(op), context.symbol), op["manual_axes"]
    require_axes(manual, mesh, _mesh_name(op))
    outer = [axis for around in context.ancestors if around.decl is op.decl for axis in around["manual_axes"]]
    require(len({*manual, *outer}) == len(manual) + len(outer), "makes an axis manual twice.")
    for name, whole, verb, parts in sides:
        wanted = []
        for value, sharding in zip(whole, op[name], strict=True):
            require_fit(sharding, value.type, context)
            wanted.append(_local_type(value.type, sharding, mesh, manual))
        if list(types_of(parts)) != wanted:
            raise VerifyError(
                f"needs its body to {verb} one device's parts, {listed(wanted)}, not {listed(types_of(parts))}."
            )


def mesh_of(machine: Machine, op: Op) -> Mesh:
    if not op.operands and not op.results:
        raise UnsupportedError("has no operand and no result, so it names no mesh to run on.")
    mesh = mesh_named(_mesh_name(op), machine.symbol)
    if mesh.axes and mesh.device_ids not in ((), tuple(range(mesh.size))):
        raise UnsupportedError("cannot run on a mesh whose device_ids are out of order.")
    return mesh


# The meaning. Every device of the mesh runs the body, so those that differ only along other axes repeat each other.


def _window(
    shape: Sequence[int], sharding: Sharding, mesh: Mesh, manual: Sequence[str], device: int
) -> tuple[slice, ...]:
    """The index of a device's part in an array of this shape."""
    index = []
    for size, split in zip(shape, sharding.dimensions, strict=True):
        axes = split.among(manual)
        length, position = size // mesh.extent(axes), mesh.position(device, axes)
        index.append(slice(position * length, (position + 1) * length))
    return tuple(index)


def _part(whole: Array, sharding: Sharding, mesh: Mesh, manual: Sequence[str], device: int) -> Array:
    part = whole[_window(whole.shape, sharding, mesh, manual, device)]
    return np.zeros_like(part) if mesh.position(device, sharding.summed(manual)) else part


def _assemble(machine: Machine, op: Op, at: int, mesh: Mesh, parts: Mapping[int, Array]) -> Array:
    type, sharding, manual = op.results[at].type, op["out_shardings"][at], op["manual_axes"]
    assert isinstance(type, TensorType)
    summed = sharding.summed(manual)
    distinct = [*summed, *(axis for split in sharding.dimensions for axis in split.among(manual))]
    whole, holders = np.zeros(type.static_shape, type.dtype), dict[int, int]()
    for device, part in parts.items():
        first = holders.setdefault(mesh.position(device, distinct), device)
        if first == device:
            window = _window(whole.shape, sharding, mesh, manual, device)
            whole[window] = whole[window] + part if summed else part
        else:
            machine.undefined_if(
                (part != parts[first]) & ((part == part) | (parts[first] == parts[first])),  # A NaN matches a NaN.
                "says that devices {} and {} have the same result {}, but they differ. Is an all_reduce missing?",
                *(first, device, at),
            )
    return whole[()]


def _run(machine: Machine, op: Op, *operands: Array) -> Values:
    mesh, manual = mesh_of(machine, op), op["manual_axes"]
    inputs = list(zip(map(machine.concrete, operands), op["in_shardings"], strict=True))

    def job(device: Machine) -> Values:
        number = device.device % mesh.size
        return device.region(op["body"], *(_part(whole, sharding, mesh, manual, number) for whole, sharding in inputs))

    if mesh.size == 1:
        results = {0: job(machine)}
    elif machine.device_count == 1:
        results = dict(enumerate(machine.spread(mesh.size, job)))
    else:  # Inside another, which made other axes manual.
        group = next(group for group in mesh.groups(manual) if machine.device in group)
        results = dict(zip(group, machine.exchange(group, job(machine)), strict=True))
    return tuple(
        _assemble(machine, op, at, mesh, {device: parts[at] for device, parts in results.items()})
        for at in range(len(op.results))
    )


sdy.op(
    "manual_computation",
    "Cuts its operands along the manual axes, runs its body on each device's part, and joins what they return.",
    operands={"tensors*": _STATIC},
    results={"results*": _STATIC},
    attrs=_ATTRS,
    regions={"body": "sdy.return"},
    traits="recursive isolated no_fold",
    syntax=Custom(_parse, _show, glued=True),
    verify_in=_verify,
    run=_run,
)
sdy.op(
    "return",
    "Gives one device's parts of the results.",
    operands={"results*": "any"},
    traits="returns pure",
    parents=["sdy.manual_computation"],
    syntax="attr-dict ($results^ `:` type($results))?",
)
