"""Running `torch.export` on a model as it is called, to get a graph from tensors to tensors that writes nothing."""

from __future__ import annotations

import contextlib
import io
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

import jax
import torch
from torch.export import ExportedProgram

from tensorlab.frontends.callables import outer_variables
from tensorlab.frontends.torch.errors import call_theirs
from tensorlab.frontends.torch.ops.table import EVAL
from tensorlab.frontends.torch.structures import as_pytree, replaced
from tensorlab.frontends.torch.writes import without_writes
from tensorlab.ir import UnsupportedError

ROOT = "model"
"""What all the names of modules and weights start with in the exported graph."""


def as_model(program: ExportedProgram) -> torch.nn.Module:
    """With its layers, so that it can be exported again like any other, for the sizes at hand."""
    with _export_settings():
        return torch.export.unflatten(program)


def _owner(model: Any) -> torch.nn.Module:
    """The module that has the weights. Those that a function calls, if several, are named after their variables."""
    if isinstance(model, torch.nn.Module):
        return model
    if isinstance(model, partial):
        return _owner(model.func)
    if isinstance(getattr(model, "__self__", None), torch.nn.Module):
        return _owner(model.__self__)
    modules = {name: value for name, value in outer_variables(model).items() if isinstance(value, torch.nn.Module)}
    owner = next(iter(modules.values())) if len(modules) == 1 else torch.nn.Module()
    if len(modules) > 1:
        owner._modules.update(modules)  # A variable may have the name of one of its methods.
    return owner


def _as_result(value: Any) -> object:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if type(value) in (bool, int, float, torch.SymInt, torch.SymFloat):
        return call_theirs(torch.scalar_tensor, value, dtype=call_theirs(torch.result_type, value, value))
    raise UnsupportedError(
        f"the model returns a {type(value).__name__}, but a program gives only tensors, in containers."
    )


def exported(
    model: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], tensors: Sequence[torch.Tensor]
) -> tuple[ExportedProgram, Any]:
    """The program, and the pytree of its results."""
    trees, owner, changed = [], _owner(model), list[str]()

    class Flat(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            setattr(self, ROOT, owner)

        def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            rest = iter(inputs)
            given, named = replaced((args, kwargs), lambda x: next(rest) if isinstance(x, torch.Tensor) else x)
            before = _saved_buffers(owner)
            returned = as_pytree(call_theirs(model, *given, **named), _as_result)
            results, tree = call_theirs(jax.tree.flatten, returned)  # A dict's keys may have no order.
            trees.append(tree)
            # Export notices when a buffer is written, but not when another tensor takes its place.
            changed.extend(name for name, now in _saved_buffers(owner).items() if now is not before.get(name, now))
            return tuple(results)

    copies = tuple(each.detach().clone() for each in tensors)  # Export would merge two arguments that are one tensor.
    with _export_settings():
        program = without_writes(call_theirs(torch.export.export, Flat(), copies, strict=False))
    signature = program.graph_signature
    changed += [own_name(name) for name in (signature.buffers_to_mutate | signature.parameters_to_mutate).values()]
    if changed:
        is_training = any(each.training for each in owner.modules())
        advice = EVAL if is_training else "Pass the state in as an argument, and return the new state."
        raise UnsupportedError(f"each call changes the model's {changed[0]}, but a program has no state. {advice}")
    return program, trees[-1]


def own_name(name: str) -> str:
    return name.removeprefix(f"{ROOT}.")


def _saved_buffers(owner: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {
        f"{path}.{name}".lstrip("."): buffer
        for path, layer in owner.named_modules()
        for name, buffer in layer.named_buffers(recurse=False)
        if name not in layer._non_persistent_buffers_set
    }


@contextlib.contextmanager
def _export_settings() -> Iterator[None]:
    with (
        torch.enable_grad(),  # Under `no_grad`, some layers take fused paths, and the result would have no gradient.
        # `nn.Transformer` reads its mask to see if it is causal, which export cannot. The answer is only a hint.
        patch("torch.nn.modules.transformer._detect_is_causal_mask", lambda mask, hint=None, size=None: hint is True),
        contextlib.redirect_stderr(io.StringIO()) as said,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", r".*(_flat_weights|LeafSpec)")  # PyTorch's own layers and code cause these.
        yield
    sys.stderr.write(said.getvalue())  # After a failure, this would be the whole graph so far.
