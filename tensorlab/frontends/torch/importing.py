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

from tensorlab.frontends.jax.pickling import Examples
from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.networks.tidying import tidied
from tensorlab.frontends.recording import parameter_names
from tensorlab.frontends.torch.exporting import ROOT, exported
from tensorlab.frontends.torch.ops.table import EVAL
from tensorlab.frontends.torch.reading import Reader
from tensorlab.frontends.torch.structures import as_pytree, replaced
from tensorlab.ir import Error, Module, UnsupportedError
from tensorlab.ir.limits import without_collection
from tensorlab.ir.torch_tensors import as_numpy

_MOST_KNOWN = 1 << 20
"""In bytes. A tensor that the model does not save, such as a table of positions, is computed with at import."""


def import_model(model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Module:
    if isinstance(model, ExportedProgram):
        args, kwargs = (args, kwargs) if args or kwargs else model.example_inputs or ((), {})
        model = model.module()
    model = getattr(model, "_orig_mod", model)  # What `torch.compile` wraps.
    if not callable(model) or isinstance(model, type):
        raise Error(f"from_torch takes a torch.nn.Module, then its arguments, but the first is {model!r:.60}.")
    args, kwargs = replaced((tuple(args), dict(kwargs)), _as_tensor)
    names = [*parameter_names(getattr(model, "forward", model), len(args))[: len(args)], *kwargs]
    tensors: list[torch.Tensor] = []

    def numbered(value: object) -> int | None:
        return None if not isinstance(value, torch.Tensor) else (tensors.append(value), len(tensors) - 1)[1]

    trees = zip(names, as_pytree((*args, *kwargs.values()), numbered), strict=True)
    taken = {name: tree for name, tree in trees if jax.tree.leaves(tree)}
    program, returned = exported(model, args, kwargs, tensors)
    _require_stateless(program)
    with without_collection():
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
        return tidied(graph.module(outputs, metadata))


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray | jax.Array):
        return value
    array = np.array(value)
    return torch.from_numpy(array) if array.dtype.isbuiltin == 1 else _narrow_float(array)


def _narrow_float(array: np.ndarray[Any, Any]) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32)).to(getattr(torch, array.dtype.name))


def _own_name(name: str | None) -> str:
    return str(name).removeprefix(f"{ROOT}.")


def _require_stateless(program: ExportedProgram) -> None:
    kinds = OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION
    if changed := [_own_name(spec.target) for spec in program.graph_signature.output_specs if spec.kind in kinds]:
        is_norm = any(name.endswith(("running_mean", "num_batches_tracked")) for name in changed)
        advice = EVAL if is_norm else "Pass the state in as an argument, and return the new state."
        more = f" and {len(changed) - 1} more" * (len(changed) > 1)
        raise UnsupportedError(
            f"each call changes the model's {changed[0]}{more}, but a program has no state. {advice}"
        )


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
            if array.dtype == bool or (name not in saved and array.nbytes <= _MOST_KNOWN):
                yield graph.constant(array)
                continue
            key = tensor.data_ptr(), array.shape, array.strides, array.dtype
            if key not in weights:
                weights[key] = graph.weight(_own_name(name), array)
            yield weights[key]
        else:
            yield None
