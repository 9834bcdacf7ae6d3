"""An op that has no row, as the graph of simpler ops by which PyTorch defines it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._decomp import get_decompositions
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from tensorlab.frontends.torch.errors import first_line
from tensorlab.ir import UnsupportedError


def decomposed(node: fx.Node, tensors: Sequence[fx.Node], values: Mapping[fx.Node, Any]) -> fx.GraphModule:
    """A graph without writes that takes these of the node's inputs. If PyTorch has no definition, it holds the op."""
    target: Any = node.target

    def call(*inputs: torch.Tensor) -> Any:
        given = dict(zip(tensors, inputs, strict=True))
        args: Any
        args, kwargs = fx.map_arg((node.args, node.kwargs), lambda each: given.get(each, values[each]))
        return target(args[0].clone(), *args[1:], **kwargs) if target._schema.is_mutable else target(*args, **kwargs)

    with FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True):
        dtypes = (getattr(torch, values[each].dtype.name) for each in tensors)
        examples = [torch.empty(values[each].shape, dtype=dtype) for each, dtype in zip(tensors, dtypes, strict=True)]
    table: Any = get_decompositions([target])
    try:
        graph = make_fx(call, table, "fake", _allow_non_fake_inputs=True)(*examples)
        if any(getattr(each.target, "_schema", None) and each.target._schema.is_mutable for each in graph.graph.nodes):
            graph = make_fx(torch.func.functionalize(graph), None, "fake", _allow_non_fake_inputs=True)(*examples)
    except Exception as error:  # All the code that ran is PyTorch's.
        raise UnsupportedError(f"PyTorch cannot spell it in simpler ops: {first_line(error)}") from error
    return graph
