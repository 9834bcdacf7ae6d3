"""Ridding an exported graph of the writes that a program on values cannot have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax
import torch
from torch import fx
from torch.export import ExportedProgram

from tensorlab.frontends.torch.errors import call_theirs

_DROPOUTS = [getattr(torch.ops.aten, f"{kind}dropout").default for kind in ("", "feature_", "alpha_", "feature_alpha_")]


def without_writes(program: ExportedProgram) -> ExportedProgram:
    """Mostly `relu_` can be read as `relu`. Only if not is the graph traced again, which takes longer than export."""
    graphs = [each for each in program.graph_module.modules() if isinstance(each, fx.GraphModule)]
    matter = [_writes_matter(each.graph, _bypass_dropouts(each)) for each in graphs]
    return call_theirs(program.run_decompositions, {}) if any(matter) else program


def _bypass_dropouts(module: fx.GraphModule) -> dict[int, int]:
    """Outside training, a dropout gives its very operand, but export takes that for a copy. Maps each copy's memory."""
    same, end = dict[int, int](), module.graph.output_node()
    for node in [*module.graph.nodes]:
        if node.target in _DROPOUTS and not (node.args[1] and node.args[2]):
            same.update(zip(_storages(node, same), _storages(node.args[0], same), strict=True))
            node.replace_all_uses_with(node.args[0], lambda user: user is not end)
            if end in node.users:  # The program's signature names it, so it stays, but after every write.
                end.prepend(node)
    return same


def _writes_matter(graph: fx.Graph, same: Mapping[int, int]) -> bool:
    """Whether an op writes memory that is an input's, or is later read under another name."""
    order = {node: at for at, node in enumerate(graph.nodes)}
    last_read: dict[int, float] = {}
    for node, at in order.items():
        schema = getattr(node.target, "_schema", None)
        if schema is not None and schema.is_mutable:
            first, *others = (each.alias_info is not None and each.alias_info.is_write for each in schema.arguments)
            if not first or any(others) or any(last_read[each] > at for each in _storages(node.args[0], same)):
                return True
        is_input = node.op in ("placeholder", "get_attr")
        last = len(order) if is_input else max(map(order.__getitem__, node.users), default=at)
        for each in _storages(node, same):
            last_read[each] = max(last_read.get(each, 0), last)
    return False


def _storages(nodes: Any, same: Mapping[int, int]) -> list[int]:
    examples = jax.tree.leaves([node.meta.get("val") for node in (nodes if isinstance(nodes, list) else [nodes])])
    strided = (each for each in examples if isinstance(each, torch.Tensor) and each.layout == torch.strided)
    return [same.get(key, key) for key in (each.untyped_storage()._cdata for each in strided)]
