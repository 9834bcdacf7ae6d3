"""Which devices take part in a collective together.

StableHLO numbers devices by replica and by partition. A program here is one replica, whose partitions are the
devices of the `sdy.manual_computation` that is running.
"""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.dialects.sdy.annotations import mesh_named, require_axes
from tensorlab.dialects.stablehlo.dialect import stablehlo
from tensorlab.ir import (
    ArrayOf,
    Attribute,
    AttrKind,
    DenseAttr,
    Op,
    Record,
    RunError,
    UnsupportedError,
    counted,
    require,
)

Groups = list[list[int]]
Lookup = Callable[[str], Op]

CHANNEL = stablehlo.attribute(Record("stablehlo.channel_handle", {"handle": "i64", "type": "i64"}))
_AXIS = stablehlo.attribute(Record("stablehlo.axis_ref", {"name": "string"}))


class _Axes(ArrayOf):
    def show(self, attr: Attribute) -> str:
        return str(attr)


_ALONG_AXES = stablehlo.attribute(Record("stablehlo.replica_group_mesh_axes", {"mesh": "symbol", "axes": _Axes(_AXIS)}))


class _Table(AttrKind):
    description = "a matrix of different device numbers"

    def accepts(self, attr: Attribute) -> bool:
        """A splat may state any size, but beyond one pair it only repeats a device."""
        if not isinstance(attr, DenseAttr) or attr.value.ndim != 2 or attr.value.dtype != "int64":
            return False
        return all(length <= max(attr.data.size, 2) for length in attr.value.shape)


class _TableOrAxes(_Table):
    description = "a matrix of different device numbers, or a #stablehlo.replica_group_mesh_axes"

    def accepts(self, attr: Attribute) -> bool:
        return super().accepts(attr) or _ALONG_AXES.accepts(attr)


PAIRS, GROUPS = _Table(), _TableOrAxes()


def stated_groups(op: Op, symbol: Lookup) -> Groups:
    """Short rows of the matrix are padded with -1."""
    stated = op["replica_groups"]
    if isinstance(op.attrs["replica_groups"], DenseAttr):
        return [[number for number in row if number != -1] for row in stated.tolist() if row]
    mesh, axes = mesh_named(stated["mesh"], symbol), [axis["name"] for axis in stated["axes"]]
    require_axes(axes, mesh, stated["mesh"])
    require(len(set(axes)) == len(axes), "names an axis twice.")
    return mesh.groups(axes)


def has_channel(op: Op) -> bool:
    return bool(op["channel_handle"] and op["channel_handle"]["handle"] > 0)


def counts_partitions(op: Op) -> bool:
    """Whether the op's numbers are those of partitions, and not of replicas."""
    return has_channel(op) and ("use_global_device_ids" not in op.decl.attrs or op["use_global_device_ids"])


def require_present(op: Op, rows: Groups, count: int) -> None:
    """The rows name only devices that there are, when `count` of them run the op."""
    highest = max((number for row in rows for number in row), default=0)
    if highest and not counts_partitions(op):
        flag = " and use_global_device_ids" * ("use_global_device_ids" in op.decl.attrs)
        raise UnsupportedError(
            f"names replica {highest}, but a program runs as one replica. "
            f"To number the devices of a mesh, it needs a channel_handle{flag}."
        )
    if highest >= count:
        hint = " It belongs inside an sdy.manual_computation." * (count == 1)
        raise RunError(f"names device {highest}, but runs on {counted(count, 'device')}.{hint}")


def groups_of(op: Op, symbol: Lookup, count: int) -> Groups:
    """The groups of partitions, when `count` of them run the op."""
    groups = stated_groups(op, symbol)
    require_present(op, groups, count)
    if not has_channel(op):
        return [[device] for device in range(count)]
    if not groups or not counts_partitions(op):
        return [list(range(count))]
    if op.name != "stablehlo.collective_broadcast" and (named := sum(map(len, groups))) != count:
        raise RunError(f"has {named} devices in its groups, but runs on {count}.")
    return groups


def sources_of(op: Op, symbol: Lookup, count: int) -> dict[int, int]:
    """For each device that gets something from a permute or a broadcast, the one that sends it."""
    if op.name == "stablehlo.collective_broadcast":
        return {device: group[0] for group in groups_of(op, symbol, count) for device in group}
    pairs = op["source_target_pairs"].tolist()
    require_present(op, pairs, count)
    if not has_channel(op):
        return {device: device for device in range(count) if pairs}
    return {target: source for source, target in pairs}
