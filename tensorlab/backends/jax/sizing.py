"""Arrays whose size a program computes, on XLA, which must know every size before it runs.

The program is made again for each value of the arguments that its sizes depend on. A size that still changes, as the
length of `x[:i]` does, gives way to the most that it can be.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import jax
import numpy as np

from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.jax.compiled import Compiled
from tensorlab.backends.jax.handover import Shapes, shapes_of
from tensorlab.backends.jax.jitted import Jitted
from tensorlab.backends.jax.staging import is_tracing
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.conversions.vectorize_loops.locals import forward_variables
from tensorlab.ir import Module, TensorType, UnsupportedError, Value, index, types_of
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.ir.memory_access import ALLOCATION
from tensorlab.loops import Body, Buffer, Declare, Facts, Loop, Nest, Statement, Store, Var, as_expr, walk, write
from tensorlab.loops.arithmetic import compare
from tensorlab.loops.checks import Requirement, preconditions, with_checks
from tensorlab.loops.cleanup import cleaned
from tensorlab.loops.cleanup.bodies import used_whole
from tensorlab.loops.memrefs import with_whole_results
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.specialising import read_for
from tensorlab.loops.statements import buffers_in
from tensorlab.loops.views import reshaped
from tensorlab.passes.flattening import flattened

if TYPE_CHECKING:
    from tensorlab.backends.native.xla import Native

_MAX_ELEMENTS = 1 << 28
"""Of an array that is larger than the program asks for."""


def _computes_sizes(module: Module) -> bool:
    """Whether an allocation or a tensor's shape takes a number that does not follow from shapes and constants."""
    steady: set[Value] = set()
    for op in module.walk():
        is_steady = steady.issuperset(op.operands)
        makes_shape = op.name == "tensor.from_elements" and op.result.type.scalar is index
        if op.name in ("memref.dim", "tensor.dim") or (is_steady and "pure" in op.decl.traits):
            steady.update(op.results)
        elif not is_steady and (op.decl in ALLOCATION or makes_shape):
            return True
    return False


def _without_open_tensors(module: Module, name: str, args: Sequence[Array]) -> Module:
    """A tensor cannot be larger than its shape, but memory can."""
    types = (type for op in module.walk() for type in types_of(op.results))
    if all(type.is_static for type in types if isinstance(type, TensorType)):
        return module
    with uninterrupted():
        from tensorlab.backends.native.preparation import without_tensors
    return without_tensors(module, name, [*map(np.shape, args)])


def _sizing_arguments(nest: Nest) -> list[int]:
    """The numbers that a size is computed from, if only through a variable or the range of a loop."""
    statements = list(walk(nest.body))
    sources = {size for each in statements if isinstance(each, Declare) for size in each.buffer.shape}
    for each in reversed(statements):
        if isinstance(each, Store) and each.buffer.is_variable and any(each.buffer in x.reads for x in sources):
            sources.add(each.value)
        elif isinstance(each, Loop) and any(each.variable in x.values for x in sources):
            sources.update(each.expressions)
    values = frozenset().union(*(x.values for x in sources))
    return [at for at, each in enumerate(nest.arguments) if isinstance(each, Var) and each.value in values]


def _requirements(statement: Statement) -> Iterator[Requirement]:
    yield from preconditions(statement)
    for size in statement.buffer.shape if isinstance(statement, Declare) else ():
        yield Requirement(compare("sge", size, 0), "this allocates a negative size.", statement.location)


def _greatest_shapes(body: Body, facts: Facts, found: dict[Buffer, list[int]]) -> dict[Buffer, list[int]]:
    """Adds those of the locals whose shape is no constant."""
    for at, statement in enumerate(body):
        if isinstance(statement, Declare) and not statement.buffer.type.is_static:
            found[statement.buffer] = [max(int(facts.interval(size)[1]), 0) for size in statement.buffer.shape]
        for inside, known in zip(statement.bodies, facts.in_bodies(statement), strict=True):
            _greatest_shapes(inside, known, found)
        if isinstance(statement, Store) and statement.value.type is index and statement.buffer.is_variable:
            is_last = not any(statement.buffer in later.writes for later in body[at + 1 :])
            noted = [(statement.target, facts.interval(statement.value))] * (is_last and not statement.reduction)
            facts = replace(facts, intervals=(*noted, *facts.intervals))
    return found


def _padded(nest: Nest) -> Nest | None:
    """With locals of constant shapes, if each has a bound. Subscripts are still checked against the true sizes."""
    nest = cleaned(with_whole_results(nest), forward_variables)
    shapes = _greatest_shapes(nest.body, Facts(), {})
    larger = {buffer for buffer in shapes if any(size.number is None for size in buffer.shape)}
    whole = used_whole(nest.body).union(buffers_in(nest.results))
    if larger & whole or any(prod(shapes[buffer]) > _MAX_ELEMENTS for buffer in larger):
        return None
    copier = Copier(buffers={buffer: reshaped(buffer, map(as_expr, shape)) for buffer, shape in shapes.items()})
    body = with_checks(nest.body, _requirements) if shapes else nest.body
    return replace(nest, body=copier.body(body), results=tuple(map(copier.expr, nest.results)))


class Sized(Compiled):
    """The `jax` backend. Each call goes to a version of the program whose sizes follow from the arguments' shapes."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(signature)
        self._computes_sizes = _computes_sizes(self.signature.program.module)
        self._as_loops: dict[Shapes, tuple[Module, list[int]]] = {}
        self._versions: dict[object, Compiled | None] = {}

    def forward(self, args: Sequence[Array]) -> Outcome:
        version = self._version(args)
        return version.forward(args) if version else super().forward(args)

    def finish(self, args: Sequence[Array], device: jax.Device | None) -> Outcome:
        version = self._version(args)
        return version.finish(args, device) if version else super().finish(args, device)

    def staged(self, args: Sequence[Array], device: jax.Device | None) -> tuple[jax.stages.Wrapped, Sequence[object]]:
        version = self._version(args)
        return version.staged(args, device) if version else super().staged(args, device)

    def _version(self, args: Sequence[Array]) -> Jitted | None:
        """Sizes without a bound are left to native code, unless JAX is tracing."""
        if not self._computes_sizes:
            return None
        shapes = shapes_of(self.signature, args)
        if not all(isinstance(size, int) for shape in shapes for size in shape):  # As under a symbolic export.
            return None
        try:
            if found := self._for_sizes(shapes, args):
                return found
            if is_tracing(args):
                return None
            self._native.kernels.executable([*map(np.asarray, args)])
        except UnsupportedError:  # The trace will either do without, or tell which op it cannot take.
            return None
        return self._native

    def _for_sizes(self, shapes: Shapes, args: Sequence[Array]) -> Compiled | None:
        name = self.signature.name
        if shapes not in self._as_loops:
            module = _without_open_tensors(flattened(self.signature.program.module, name), name, args)
            self._as_loops[shapes] = module, _sizing_arguments(read_for(module, name, shapes))
        module, sizing = self._as_loops[shapes]
        fixed = {at: args[at].item() for at in sizing if not is_tracer(args[at])}
        if (key := (shapes, *fixed.items())) not in self._versions:
            nest = _padded(read_for(module, name, shapes, fixed))
            self._versions[key] = None
            if nest:
                sized = module.with_function(write(nest))
                self._versions[key] = Compiled(Signature(sized, name))
        return self._versions[key]

    @cached_property
    def _native(self) -> Native:
        with uninterrupted():
            from tensorlab.backends.native.xla import Native
        return Native(self.signature)
