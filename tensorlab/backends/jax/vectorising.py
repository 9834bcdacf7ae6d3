"""How the `jax` backend gets array code for a function's loops, once the shapes of its arguments are known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorlab.backends.devices import is_cpu
from tensorlab.backends.jax.handover import Handover, Shapes, shapes_of
from tensorlab.backends.signature import Signature
from tensorlab.conversions.vectorize_loops.raising import has_loops, raise_function
from tensorlab.conversions.vectorize_loops.report import Vectorization
from tensorlab.dialects._shaped import shaped
from tensorlab.ir import Module, Op, UnsupportedError
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.ir.memory_access import VIEW
from tensorlab.loops.checks import checked_ops
from tensorlab.passes.flattening import flattened
from tensorlab.rewrite import OpRule, apply


def _prepared(module: Module, name: str) -> Module:
    """A view whose size changes in a loop, as a last tile's does, is no array. An op on it is read by element."""
    module = flattened(module, name)
    inside = (inner for op in module.walk() if "loop" in op.decl.traits for inner in op.walk())
    ragged = {op.result for op in inside if op.decl in VIEW and not shaped(op.result).is_static}
    if not ragged:
        return module
    with uninterrupted():  # These load whole dialects.
        from tensorlab.conversions.linalg_to_loops.bufferization import to_buffer_as_slice
        from tensorlab.conversions.linalg_to_loops.nests import AS_LOOPS, as_loops
        from tensorlab.dialects.linalg.structure import STRUCTURE

    rule = OpRule(
        AS_LOOPS.name,
        STRUCTURE.__contains__,
        lambda op, builder: None if op.results or ragged.isdisjoint(op.operands) else as_loops(op, builder),
    )
    return apply(module, [rule, to_buffer_as_slice])


def _without_transposed_factors(signature: Signature) -> Signature:
    """For `a.T @ x`, XLA would copy the matrix. A program of tensors is left as it is, for passes to be timed on."""
    module = signature.program.module
    if not signature.memrefs or not {"stablehlo.transpose", "stablehlo.dot_general"} <= {x.name for x in module.walk()}:
        return signature
    with uninterrupted():
        from tensorlab.passes.stablehlo.fold_layout import dot_of_transpose
        from tensorlab.passes.stablehlo.guards import where_sizes_are_known

    return Signature(apply(module, where_sizes_are_known([dot_of_transpose])), signature.name)


class Version(NamedTuple):
    signature: Signature
    is_forward_only: bool = False
    checked: frozenset[Op] = frozenset()
    """The ops that need no check as they run."""


class Versions:
    """Those of one function: for each set of shapes, one to run and one to differentiate."""

    def __init__(self, signature: Signature) -> None:
        self.original, self.has_loops = _without_transposed_factors(signature), has_loops(signature.program.module)
        self.made: dict[tuple[Shapes, bool, bool], Version] = {}

    def pick(self, args: Sequence[Array], for_gradient: bool = False) -> Version:
        """The original, where there is nothing better."""
        if not self.has_loops:
            return Version(self.original)
        key = shapes_of(self.original, args), for_gradient, is_cpu()
        if key not in self.made:
            self.made[key] = self._raised(*key)
        return self.made[key]

    def _raised(self, shapes: Shapes, for_gradient: bool, for_cpu: bool) -> Version:
        module, name = _prepared(self.original.program.module, self.original.name), self.original.name
        if not all(isinstance(size, int) for shape in shapes for size in shape):  # As under a symbolic export.
            return Version(self.original)
        try:
            raised = raise_function(module, name, shapes, for_gradient=for_gradient, for_cpu=for_cpu)
        except UnsupportedError:  # The scalar loops are always right, and `tl.vectorization` gives this reason.
            return Version(self.original)
        signature = Signature(module.with_function(raised.function), name)
        return Version(signature, raised.is_forward_only, checked_ops(module[name], raised.function))


def report_for(m: Module, args: tuple[object, ...], entry: str | None) -> Vectorization:
    signature = Signature(m, entry)
    values = signature.convert(signature.leaves(args)) if args else None
    is_native, why = Handover(signature).explain(values)
    shapes = shapes_of(signature, values) if values else None
    report = raise_function(_prepared(m, signature.name), signature.name, shapes, for_cpu=is_cpu()).report
    return replace(report, is_native=is_native, why=why)
