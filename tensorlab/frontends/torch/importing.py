"""From a PyTorch model to a module: export it, make values of its inputs and weights, and read its graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import jax
import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from tensorlab.frontends.callables import argument_names
from tensorlab.frontends.jax.pickling import Examples
from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.networks.tidying import tidied
from tensorlab.frontends.torch.exporting import as_model, exported, own_name
from tensorlab.frontends.torch.reading import Reader
from tensorlab.frontends.torch.structures import as_pytree, replaced
from tensorlab.ir import Error, Module
from tensorlab.ir.limits import without_collection
from tensorlab.ir.torch_tensors import as_numpy
from tensorlab.rewrite import apply

_MOST_KNOWN = 1 << 20
"""In bytes. A tensor that the model does not save, such as a table of positions, is computed with at import."""


def import_model(model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Module:
    if isinstance(model, ExportedProgram):
        args, kwargs = (args, kwargs) if args or kwargs else model.example_inputs or ((), {})
        model = as_model(model)
    model = getattr(model, "_orig_mod", model)  # What `torch.compile` wraps.
    if not callable(model) or isinstance(model, type):
        raise Error(
            f"from_torch takes a torch.nn.Module, then its arguments, but the first is a {type(model).__name__}."
        )
    if isinstance(model, torch.jit.RecursiveScriptModule):
        raise Error("torch.export cannot read TorchScript. Pass the model that torch.jit.script was given.")
    args, kwargs = replaced((tuple(args), dict(kwargs)), _as_tensor)
    names = [*argument_names(getattr(model, "forward", model), len(args)), *kwargs]
    tensors: list[torch.Tensor] = []

    def numbered(value: object) -> int | None:
        if not isinstance(value, torch.Tensor):
            return None
        tensors.append(value)
        return len(tensors) - 1

    trees = zip(names, as_pytree((*args, *kwargs.values()), numbered), strict=True)
    taken = {name: tree for name, tree in trees if jax.tree.leaves(tree)}
    with without_collection():
        program, returned = exported(model, args, kwargs, tensors)
        graph, inputs, examples = Graph(), {}, []
        for name, tree in taken.items():
            for path, at in jax.tree.leaves_with_path(tree):
                examples.append(example := as_numpy(tensors[at]).copy())
                inputs[at] = graph.input(name + jax.tree_util.keystr(path), example.shape, example.dtype)
        results = Reader(graph).run(program.graph_module, *_placeholders(graph, program, inputs))
        graph.check()
        specs = zip(results, program.graph_signature.output_specs, strict=True)
        metadata = {
            "pytrees": (jax.tree.structure(tuple(taken.values())), returned),
            "parameters": tuple(taken),
            "examples": Examples(examples),
        }
        outputs = [result for result, spec in specs if spec.kind is OutputKind.USER_OUTPUT]
        return apply(tidied(graph.module(outputs, metadata)), "cse")


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray | jax.Array):
        return value
    dtype = np.float32 if value.dtype.isbuiltin == 2 else None  # PyTorch cannot read the narrow floats of `ml_dtypes`.
    return torch.from_numpy(np.array(value, dtype)).to(getattr(torch, value.dtype.name))


def _placeholders(graph: Graph, program: ExportedProgram, inputs: Mapping[int, Staged]) -> Iterator[Staged | None]:
    """A value for each input of the exported graph. Tied weights are one weight, under the first of their names."""
    weights: dict[Hashable, Staged] = {}
    numbers, saved = count(), program.state_dict
    for spec in program.graph_signature.input_specs:
        if spec.kind is InputKind.USER_INPUT:
            yield inputs[next(numbers)]
        elif spec.kind in (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR):
            name = str(spec.target)
            array = as_numpy(tensor := saved[name] if name in saved else program.constants[name])
            is_table = name not in saved and not tensor.requires_grad and array.nbytes <= _MOST_KNOWN
            if is_table or array.dtype == bool:
                yield graph.constant(array)
                continue
            key = tensor.data_ptr(), array.shape, array.strides, array.dtype
            if key not in weights:
                weights[key] = graph.weight(own_name(name), array)
            yield weights[key]
        else:
            yield None
