"""Running `torch.export` on a model as it is called, to get a graph from tensors to tensors that writes nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import torch
from torch import fx
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from tensorlab.frontends.torch.structures import as_pytree, replaced
from tensorlab.ir import Error, UnsupportedError
from tensorlab.ir.errors import from_user_code

ROOT = "model"
"""What all the names of modules and weights start with in the exported graph."""


def _as_result(value: object) -> object:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, bool | int | float | torch.SymInt | torch.SymFloat):
        return torch.scalar_tensor(value, dtype=torch.result_type(value, value))
    raise UnsupportedError(f"it returns a {type(value).__name__}, but a program gives only tensors, in containers.")


def exported(
    model: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], tensors: Sequence[torch.Tensor]
) -> tuple[ExportedProgram, Any]:
    """The program, and the pytree of its results."""
    trees = []

    class Flat(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            setattr(self, ROOT, model)

        def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            rest = iter(inputs)
            given, named = replaced((args, kwargs), lambda x: next(rest) if isinstance(x, torch.Tensor) else x)
            results, tree = jax.tree.flatten(as_pytree(getattr(self, ROOT)(*given, **named), _as_result))
            trees.append(tree)
            return tuple(results)

    try:
        # Export would merge two arguments that are one tensor, and under `no_grad` some layers take fused paths.
        with torch.inference_mode(False), torch.enable_grad():
            program = torch.export.export(Flat(), tuple(each.detach().clone() for each in tensors), strict=False)
            if any(_writes_matter(each.graph) for each in program.graph_module.modules()):
                program = program.run_decompositions({})
    except GuardOnDataDependentSymNode as error:
        raise UnsupportedError(
            "Python branches here on the value of a tensor, so torch.export cannot make one graph of the model. "
            "Use torch.where or torch.cond.",
            from_user_code("", error).location,
        ) from error
    except Error:
        raise
    except Exception as error:  # All the code that ran is the model's or PyTorch's.
        message = f"torch.export cannot trace the model with these arguments: {first_line(error)}"
        raise Error(message, from_user_code("", error).location) from error
    return program, trees[-1]


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:400]


def _writes_matter(graph: fx.Graph) -> bool:
    """Whether an op writes memory that is an input's, or is later read under another name.

    If none does, `relu_` is just `relu`, and the graph need not be traced again to be rid of its writes.
    """
    order = {node: at for at, node in enumerate(graph.nodes)}
    last_read: dict[int, float] = {}
    for node, at in order.items():
        schema = getattr(node.target, "_schema", None)
        if schema is not None and schema.is_mutable:
            first, *others = (each.alias_info is not None and each.alias_info.is_write for each in schema.arguments)
            if not first or any(others) or any(last_read[each] > at for each in _storages(node.args[0])):
                return True
        is_input = node.op in ("placeholder", "get_attr")
        last = len(order) if is_input else max(map(order.__getitem__, node.users), default=at)
        for each in _storages(node):
            last_read[each] = max(last_read.get(each, 0), last)
    return False


def _storages(nodes: Any) -> list[int]:
    examples = jax.tree.leaves([node.meta.get("val") for node in (nodes if isinstance(nodes, list) else [nodes])])
    strided = (each for each in examples if isinstance(each, torch.Tensor) and each.layout == torch.strided)
    return [each.untyped_storage()._cdata for each in strided]
