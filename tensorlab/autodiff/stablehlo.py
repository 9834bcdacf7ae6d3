"""The gradient of a StableHLO graph is JAX's, imported. This says which programs qualify, and tidies the import."""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import MappingProxyType

from tensorlab import ir
from tensorlab.autodiff.naming import named
from tensorlab.autodiff.report import METADATA, kept_by_graph
from tensorlab.ir import Location, MemRefType, Module, Op, TensorType, Type, UnsupportedError
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.passes.loop.drop_custom_gradients import has_custom_gradients
from tensorlab.rewrite import apply

_LABEL = re.compile(r"tensorlab_op_(\d+)")


class IrreversibleError(UnsupportedError):
    """JAX cannot give this graph's gradient. The method for loops may."""


def has_graph_signature(function: Op) -> bool:
    type = function["function_type"]
    return bool(type.results) and all(map(_is_jax_type, (*type.inputs, *type.results)))


def _is_jax_type(type: Type) -> bool:
    """Whether an import would give an array of this type the same elements again."""
    is_plain = isinstance(type, TensorType) and type.encoding is None and type.element.storage is not None
    return is_plain and type.scalar is ir.type_of_dtype(type.dtype)


def is_graph(module: Module) -> bool:
    """Whether it has no memory, no branches between blocks, and no loops but StableHLO's."""
    return not has_custom_gradients(module) and not any(map(_needs_loops, module.walk()))


def _needs_loops(op: Op) -> bool:
    if op.successors or ("loop" in op.decl.traits and not op.name.startswith("stablehlo.")):
        return True
    return any(isinstance(result.type, MemRefType) for result in op.results)


def require_static(module: Module) -> None:
    """A trace has to know which sizes are equal, and `?` does not say."""
    for op in module.walk():
        for value in [arg for block in op.blocks for arg in block.args] + [*op.results]:
            if isinstance(value.type, TensorType) and not value.type.is_static:
                message = f"tl.grad needs static sizes in this graph, not {value.type}. Apply specialize-shapes first."
                raise IrreversibleError(message, op.location)


class Origins:
    """Takes the ops' locations through JAX, which keeps only the names of scopes."""

    def __init__(self, function: Op) -> None:
        self._function = function
        self._ops: list[Op] = []

    def label(self, op: Op) -> str:
        self._ops.append(op)
        return f"tensorlab_op_{len(self._ops) - 1}"

    def location(self, imported: Location) -> Location:
        if not (numbers := _LABEL.findall(imported.scope)):
            return self._function.location
        op = self._ops[int(numbers[-1])]
        return RewrittenLocation.after(op.location, "grad", op.name) if "transpose(" in imported.scope else op.location


def tidied(imported: Module, primal: Op, wrt: Sequence[int], origins: Origins) -> Module:
    """With the primal's names and locations, and without JAX's helper functions or the pytrees of the import."""
    cloner = ir.Cloner(relocate=origins.location)
    module = apply(imported.with_ops(cloner.ops(apply(imported, "inline").ops)), "canonicalize,cse")
    gradient = named(module["main"].replace(attrs={"res_attrs": None}), primal, wrt)
    metadata = {name: entry for name, entry in module.metadata.items() if name == "derivative_rules"}
    metadata[METADATA] = kept_by_graph(gradient, len(primal.body.args))
    derived = module.with_ops(gradient if op.symbol == "main" else op for op in module.ops)
    ir.verify(derived := Module(derived.op, MappingProxyType(metadata)))
    return derived
