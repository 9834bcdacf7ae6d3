"""How the `jax` backend gets array code for a function's loops, once the shapes of its arguments are known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from tensorlab.backends.signature import Signature
from tensorlab.ir import Error, Module
from tensorlab.transforms._flattening import flattened
from tensorlab.transforms.vectorize_loops.raising import has_loops, raise_function
from tensorlab.transforms.vectorize_loops.report import Vectorization

Shapes = tuple[tuple[int, ...], ...]


def shapes_of(signature: Signature, args: Sequence[Any]) -> Shapes:
    return tuple(np.shape(arg) if at in signature.memrefs else () for at, arg in enumerate(args))


def _is_cpu() -> bool:
    return jax.default_backend() == "cpu"


class Version(NamedTuple):
    signature: Signature
    is_forward_only: bool = False


class Versions:
    """Those of one function: for each set of shapes, one to run and one to differentiate."""

    def __init__(self, signature: Signature) -> None:
        self.original, self.has_loops = signature, has_loops(signature.program.module)
        self.made: dict[tuple[Shapes, bool], Version] = {}

    def pick(self, args: Sequence[Any], for_gradient: bool = False) -> Version:
        """The original, where there is nothing better."""
        if not self.has_loops:
            return Version(self.original)
        key = shapes_of(self.original, args), for_gradient
        if key not in self.made:
            self.made[key] = self._raised(*key)
        return self.made[key]

    def _raised(self, shapes: Shapes, for_gradient: bool) -> Version:
        module, name = flattened(self.original.program.module, self.original.name), self.original.name
        if not all(isinstance(size, int) for shape in shapes for size in shape):  # As under a symbolic export.
            return Version(self.original)
        try:
            function, _, is_forward_only = raise_function(
                module, name, shapes, for_gradient=for_gradient, for_cpu=_is_cpu()
            )
        except (Error, RecursionError):  # The scalar loops are always right, and `tl.vectorization` gives the reason.
            return Version(self.original)
        raised = function and module.with_ops(function if op.symbol == name else op for op in module.ops)
        return Version(Signature(raised, name) if raised else self.original, is_forward_only)


def report_for(m: Module, args: tuple[Any, ...], entry: str | None) -> Vectorization:
    signature = Signature(m, entry)
    shapes = shapes_of(signature, signature.convert(signature.leaves(args))) if args else None
    return raise_function(flattened(m, signature.name), signature.name, shapes, for_cpu=_is_cpu()).report
