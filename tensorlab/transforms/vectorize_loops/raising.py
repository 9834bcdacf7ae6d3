"""Raising one function, from reading it to writing it back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorlab.analysis.nests import Loop, walk, write
from tensorlab.analysis.nests.specialising import read_for
from tensorlab.ir import Module, Op, UnsupportedError
from tensorlab.transforms.vectorize_loops.memory import Memory
from tensorlab.transforms.vectorize_loops.planning import Place, Planner
from tensorlab.transforms.vectorize_loops.preparation import prepared
from tensorlab.transforms.vectorize_loops.report import Notes, Vectorization

_MAX_DEPTH = 32
_LOOPS = ("affine.for", "affine.parallel", "scf.for", "scf.parallel")


class Raised(NamedTuple):
    function: Op | None
    """`None` if there was nothing to gain."""
    report: Vectorization
    has_open_loops: bool
    """Whether a loop remains whose length is not a constant."""


def has_loops(module: Module) -> bool:
    return any(op.name in _LOOPS for op in module.walk())


def _depth(op: Op) -> int:
    inside = (inner for region in op.regions for block in region.blocks for inner in block.ops if inner.regions)
    return 1 + max(map(_depth, inside), default=0)


def raise_function(
    module: Module, name: str, shapes: Sequence[Sequence[int]] | None = None, *, for_gradient: bool = False
) -> Raised:
    """Raises `UnsupportedError` if the function cannot be read as loop nests.

    Args:
        shapes: Those of the arguments, for a function whose type leaves some sizes open.
        for_gradient: Give every loop a fixed length if at all possible, since JAX can reverse no other.
    """
    if _depth(module[name]) > _MAX_DEPTH:
        raise UnsupportedError(f"@{name} has more than {_MAX_DEPTH} regions inside each other.", module[name].location)
    original, notes = read_for(module, name, shapes), Notes()
    nest = prepared(original, notes)
    memory = Memory(frozenset().union(*(statement.writes for statement in nest.body)))
    nest = replace(nest, body=Planner(memory, notes, for_gradient).body(nest.body, Place()))
    function = write(memory.finish(nest)) if notes.raised_any or for_gradient else None
    bounds = (bound for each in walk(nest.body) if isinstance(each, Loop) for bound in each.expressions)
    is_open = any(bound.number is None for bound in bounds)
    return Raised(function, Vectorization(name, tuple(notes.fates(original.body))), is_open)
