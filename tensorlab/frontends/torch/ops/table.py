"""The table of ATen ops."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.staged import Staged
from tensorlab.ir import UnsupportedError
from tensorlab.ir.torch_tensors import numpy_dtype

F = TypeVar("F", bound=Callable[..., Any])

EVAL = "Call model.eval() first."


class Result(NamedTuple):
    """What PyTorch says of an op's first result."""

    graph: Graph
    example: Any

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self.example.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        if not all(isinstance(size, int) for size in self.example.shape):
            raise UnsupportedError("the shape of its result depends on the values of the inputs.")
        return tuple(self.example.shape)

    def full(self, value: Any) -> Staged:
        return self.cast(value).expand(self.shape)

    def cast(self, value: Any) -> Staged:
        return self.graph.constant(value).astype(self.dtype)


class Row(NamedTuple):
    """The function takes all the arguments of the op's schema, in order, with staged values for tensors.

    With a keyword `y`, it also takes the `Result`. It may give `NotImplemented`, to leave a case to the decomposition.
    Its results are cast to the dtypes that PyTorch gives them.
    """

    function: Callable[..., Any]
    takes_result: bool
    promotes: bool
    """Whether the tensors among the arguments are first cast to the dtype of the result."""


ROWS: dict[str, Row] = {}
"""By a name such as `add`, for all its overloads, or `max.dim`. Outside ATen, by one such as `prims.add`."""


def op(names: str, promotes: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        result = inspect.signature(function).parameters.get("y")
        row = Row(function, result is not None and result.kind is result.KEYWORD_ONLY, promotes)
        ROWS.update(dict.fromkeys(names.split(), row))
        return function

    return register


def ops(table: Mapping[str, Callable[..., Any]], promotes: bool = False) -> None:
    for names, function in table.items():
        op(names, promotes)(function)
