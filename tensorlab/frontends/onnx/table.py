"""The table of ONNX's ops, and what its rows are given.

A row is a function `(node, *inputs, **attributes)` that gives a value, or a tuple of them. An input that is left out is
`None`. An attribute that later became an input, as `axes` did, is one parameter. An attribute that is a graph is a
function, which adds the graph's ops for these inputs and gives its outputs. The function body that ONNX has for an op
serves if the op has no row, or if its row returns `NotImplemented`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.staged import Staged
from tensorlab.ir import require
from tensorlab.ir.machine import Array

Row = Callable[..., Any]
_Row = TypeVar("_Row", bound=Row)
OPS: dict[str, Row] = {}
"""By name, which outside the standard domain is as in `com.microsoft.Gelu`."""


def row(*names: str) -> Callable[[_Row], _Row]:
    def enter(function: _Row) -> _Row:
        OPS.update(dict.fromkeys(names, function))
        return function

    return enter


@dataclass(frozen=True)
class Node:
    """The node that a row is applied to. `opset` is the version of the standard ops around it."""

    graph: Graph
    op_type: str
    opset: int
    outputs: int
    call: Callable[..., Any]
    """`call("Transpose", x, perm=[1, 0])` applies another op, in its newest form, and gives its first result."""

    def known(self, value: Any, what: str = "an operand") -> Array:
        """The elements of an input or an attribute that must be fixed at import."""
        return value.known(what) if isinstance(value, Staged) else np.asarray(value)

    def ints(self, value: Any, what: str = "an operand") -> list[int]:
        return [int(each) for each in self.known(value, what).ravel()]

    def number(self, value: Any, what: str) -> int:
        numbers = self.ints(value, what)
        require(len(numbers) == 1, f"{what} must be one number, not {len(numbers)}.")
        return numbers[0]


def require_rank(rank: int, **inputs: Staged) -> None:
    for name, x in inputs.items():
        require(x.ndim == rank, f"its input {name} must have the rank {rank}, but has the shape {list(x.shape)}.")
