"""Running `torch.export` on a model as it is called, to get a graph from tensors to tensors that writes nothing."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stderr
from pathlib import Path
from traceback import extract_tb
from typing import Any
from unittest.mock import patch

import jax
import torch
from torch import fx
from torch._subclasses.fake_tensor import DataDependentOutputException
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from tensorlab.frontends.torch.structures import as_pytree, replaced
from tensorlab.ir import UNKNOWN, Error, Location, UnsupportedError
from tensorlab.ir.locations import FileLocation

ROOT = "model"
"""What all the names of modules and weights start with in the exported graph."""
_NOT_THE_MODELS = *(f"{folder}{os.sep}" for folder in (Path(torch.__file__).parent, Path(__file__).parent)), "<s", "<e"
"""The last two begin the names of generated code: `<string>` and `<eval_with_key>`."""


def _as_result(value: object) -> object:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, bool | int | float | torch.SymInt | torch.SymFloat):
        return torch.scalar_tensor(value, dtype=torch.result_type(value, value))
    raise UnsupportedError(
        f"the model returns a {type(value).__name__}, but a program gives only tensors, in containers."
    )


def exported(
    model: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], tensors: Sequence[torch.Tensor]
) -> tuple[ExportedProgram, Any]:
    """The program, and the pytree of its results."""
    trees, said = [], io.StringIO()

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
        with torch.inference_mode(False), torch.enable_grad(), _without_causal_guess(), redirect_stderr(said):
            program = torch.export.export(Flat(), tuple(each.detach().clone() for each in tensors), strict=False)
            if any(_writes_matter(each.graph) for each in program.graph_module.modules()):
                program = program.run_decompositions({})
    except (GuardOnDataDependentSymNode, DataDependentOutputException) as error:
        raise UnsupportedError(
            "Python branches here on the value of a tensor, so torch.export cannot make one graph of the model. "
            "Use torch.where or torch.cond.",
            _place_of(error),
        ) from error
    except Error:
        raise
    except Exception as error:  # All the code that ran is the model's or PyTorch's.
        message = f"torch.export cannot trace the model with these arguments: {first_line(error)}"
        raise Error(message, _place_of(error)) from error
    sys.stderr.write(said.getvalue())  # After a failure, this would be the whole graph so far.
    return program, trees[-1]


def _without_causal_guess() -> AbstractContextManager[object]:
    """`nn.Transformer` reads its mask to see if it is causal, which export cannot. The result is the same if not."""
    return patch("torch.nn.modules.transformer._detect_is_causal_mask", lambda mask, hint=None, size=None: hint is True)


def _place_of(error: Exception) -> Location:
    return own_line((frame.filename, frame.lineno or 0) for frame in extract_tb(error.__traceback__))


def own_line(frames: Iterable[tuple[str, int]]) -> Location:
    """Of a stack's files and lines, the innermost that is the model's own, and not PyTorch's."""
    for file, row in reversed([*frames]):
        if not file.startswith(_NOT_THE_MODELS):
            line = FileLocation(file, row, 1).source_line()
            return FileLocation(file, row, 1 + len(line) - len(line.lstrip()))
    return UNKNOWN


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
