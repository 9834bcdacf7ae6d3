"""Raising one function, from reading it to writing it back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorlab.conversions.vectorize_loops.elementwise import with_array_forms
from tensorlab.conversions.vectorize_loops.memory import Memory
from tensorlab.conversions.vectorize_loops.planning import Place, Planner
from tensorlab.conversions.vectorize_loops.preparation import prepared
from tensorlab.conversions.vectorize_loops.report import Notes, Vectorization
from tensorlab.ir import Module, Op, UnsupportedError
from tensorlab.ir.region_flow import WHILE_LOOP, region_flow
from tensorlab.loops import Body, Loop, Nest, Statement, Store, Var, verified, walk, write
from tensorlab.loops.reading.reader import STATEMENTS
from tensorlab.loops.reductions import value_after
from tensorlab.loops.rewriting import expand
from tensorlab.loops.specialising import read_for
from tensorlab.loops.statements import writes_of

_MAX_DEPTH = 32


class Raised(NamedTuple):
    function: Op
    """With assertions in place of its undefined behaviour."""
    has_array_code: bool
    report: Vectorization
    is_forward_only: bool
    """Whether a loop remains that JAX cannot reverse, or that array code would beat in reverse."""


def has_loops(code: Module | Op) -> bool:
    """Whether it has a loop over a range that can be read. No other can become an axis."""
    loops = (op for op in code.walk() if "loop" in op.decl.traits)
    return any(op.decl in STATEMENTS and region_flow(op) is not WHILE_LOOP for op in loops)


def _depth(op: Op) -> int:
    return 1 + max((_depth(inner) for inner in op.inner_ops if inner.regions), default=0)


def _scatters_factors(store: Statement) -> bool:
    """JAX has no derivative for a scatter that multiplies."""
    if not isinstance(store, Store) or store.reduction != "mul":
        return False
    varying = [at for at in store.indices if at.number is None]
    return len({at for at in varying if isinstance(at, Var)}) < len(varying)


def _as_assignment(store: Statement) -> Body:
    if not isinstance(store, Store) or not _scatters_factors(store):
        return (store,)
    return (store.replace(value=value_after(store), reduction=None),)


def raise_function(
    module: Module,
    name: str,
    shapes: Sequence[Sequence[int]] | None = None,
    *,
    for_gradient: bool = False,
    for_cpu: bool = False,
) -> Raised:
    """Raises `UnsupportedError` if the function cannot be read as loop nests.

    Args:
        shapes: Those of the arguments, for a function whose type leaves some sizes open.
        for_gradient: Give every loop a fixed length if at all possible, since JAX can reverse no other.
        for_cpu: Leave the loops that a CPU runs faster as they are.
    """
    if _depth(module[name]) > _MAX_DEPTH:
        raise UnsupportedError(f"@{name} has more than {_MAX_DEPTH} regions inside each other.", module[name].location)
    try:
        return _raised(read_for(with_array_forms(module), name, shapes), for_gradient, for_cpu)
    except RecursionError:
        raise UnsupportedError(f"@{name} has expressions that are too deep.", module[name].location) from None


def _raised(original: Nest, for_gradient: bool, for_cpu: bool) -> Raised:
    notes = Notes()
    nest = prepared(original, notes)
    has_products = any(map(_scatters_factors, walk(nest.body)))
    if for_gradient:
        nest = replace(nest, body=expand(nest.body, _as_assignment))
    memory = Memory(writes_of(nest.body))
    body = verified(Planner(memory, notes, for_gradient, for_cpu).body(nest.body, Place()))
    bounds = (bound for each in walk(body) if isinstance(each, Loop) for bound in each.expressions)
    is_open = any(bound.number is None for bound in bounds)
    is_forward_only = is_open or notes.declined_any or (has_products and not for_gradient)
    report = Vectorization(str(original.function.symbol), tuple(notes.outcomes(original.body)))
    return Raised(write(memory.finish(nest, body)), notes.raised_any, report, is_forward_only)
