"""Meshes, and the annotations that say where an array should lie without changing what it holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab.dialects.sdy.attributes import MESH, SHARDING
from tensorlab.dialects.sdy.dialect import sdy
from tensorlab.dialects.sdy.meshes import Mesh, Sharding
from tensorlab.ir import Context, FunctionType, Module, Op, TensorType, Type, VerifyError, counted, require, suggestion

MAX_DEVICES = 1 << 16


def meshes_in(module: Module) -> list[Op]:
    """Those with more than one device."""
    return [op for op in module.ops if op.name == "sdy.mesh" and op["mesh"].size > 1]


def mesh_named(name: str, symbol: Callable[[str], Op]) -> Mesh:
    op = symbol(name)
    require(op.name == "sdy.mesh", f"needs @{name} to be an sdy.mesh.")
    mesh: Mesh = op["mesh"]
    return mesh


def require_axes(names: Sequence[str], mesh: Mesh, mesh_name: str) -> None:
    for name in names:
        if name not in mesh.shape:
            hint = suggestion(name, mesh.shape) or f" It has: {', '.join(mesh.shape) or 'none'}."
            raise VerifyError(f"names the axis {name!r}, which @{mesh_name} does not have.{hint}")


def require_fit(sharding: Sharding, type: Type, context: Context) -> None:
    mesh, axes = mesh_named(sharding.mesh, context.symbol), sharding.axes
    require_axes([axis.name for axis in axes], mesh, sharding.mesh)
    require(len(set(axes)) == len(axes), "uses an axis twice in one sharding.")
    is_on_one_device = not mesh.axes and not sharding.dimensions
    if isinstance(type, TensorType) and type.dims is not None and not is_on_one_device:
        count = len(sharding.dimensions)
        require(count == len(type.dims), f"has a sharding of {counted(count, 'dimension')} for {type}.")


def stated_shardings(function: Op, side: str) -> dict[int, Sharding]:
    """By position, those in a function's `arg_attrs` or `res_attrs`."""
    marks = attr.value if (attr := function.attrs.get(side)) else ()
    return {at: each["sdy.sharding"] for at, each in enumerate(marks) if isinstance(each.get("sdy.sharding"), Sharding)}


def _verify_mesh(op: Op) -> None:
    mesh = op["mesh"]
    require(len(mesh.shape) == len(mesh.axes), "has two axes of one name.")
    require(all(size > 0 for size in mesh.shape.values()), "needs each axis to have at least one device.")
    require(mesh.size <= MAX_DEVICES, f"has {mesh.size:,} devices, and the limit is {MAX_DEVICES:,}.")
    is_numbered = len(mesh.device_ids) == len(set(mesh.device_ids)) == mesh.size
    require(is_numbered or not mesh.device_ids, f"needs {mesh.size} different device_ids.")


def _verify_users(op: Op, context: Context) -> None:
    """A function knows nothing of the shardings on its arguments and results, so their mesh checks them."""
    size = op["mesh"].size
    for other in context.parent.body.ops:
        mesh = other["mesh"] if other.name == "sdy.mesh" else None  # A later op has not been checked yet.
        if isinstance(mesh, Mesh) and 1 not in (size, mesh.size) and mesh.size != size:
            raise VerifyError(f"has {size} devices, but @{other.symbol} has {mesh.size}.")
        if "function" in other.decl.traits and isinstance(type := other["function_type"], FunctionType):
            for side, types in ("arg_attrs", type.inputs), ("res_attrs", type.results):
                for at, sharding in stated_shardings(other, side).items():
                    if at >= len(types):  # The function's own check will say so.
                        break
                    try:
                        require_fit(sharding, types[at], context)
                    except VerifyError as error:
                        blamed = VerifyError(f"@{other.symbol} {error.message}", other.location)
                        blamed.names_op = True
                        raise blamed from None


sdy.op(
    "mesh",
    "Names a grid of devices.",
    attrs={"sym_name": "symbol-name", "mesh": MESH},
    traits="symbol",
    syntax="$sym_name `=` $mesh attr-dict",
    verify=_verify_mesh,
    verify_in=_verify_users,
)
for name, doc in {
    "sharding_constraint": "Its operand, which should be spread over a mesh in this way.",
    "reshard": "Its operand, moved so that it is spread over a mesh in this way.",
}.items():
    sdy.op(
        name,
        doc,
        operands={"input": "tensor"},
        results={"result": "tensor"},
        attrs={"sharding": SHARDING},
        traits="pure same_type",
        syntax="$input $sharding attr-dict `:` type($result)",
        verify_in=lambda op, context: require_fit(op["sharding"], op.result.type, context),
        run=lambda machine, op, value: value,
    )
sdy.op(
    "sharding_group",
    "Asks that all the values with this `group_id` be spread alike.",
    operands={"input": "tensor"},
    attrs={"group_id": "i64"},
    syntax="$input `group_id` `` `=` `` $group_id attr-dict `:` type($input)",
    run=lambda machine, op, value: None,
)
