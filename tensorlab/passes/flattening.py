"""One function on its own, ready to be read as statements."""

from __future__ import annotations

from tensorlab.dialects.scf.forall import forall_as_loops
from tensorlab.ir import Module
from tensorlab.passes.flow.remove_break_continue import has_exits
from tensorlab.rewrite import apply


def flattened(module: Module, name: str) -> Module:
    """The function without calls, early exits or shared tensors.

    It alone is made public, so that the passes drop the rest.
    """
    module = module.with_ops(
        op.replace(attrs={"sym_visibility": None if op.symbol == name else "private"}) if op.name == "func.func" else op
        for op in module.ops
    )
    passes = ["symbol-dce"] + ["inline"] * any("call" in op.decl.traits for op in module.walk())
    passes += ["remove-break-continue"] * has_exits(module)
    has_forall = any(forall_as_loops.suits(op.decl) for op in module.walk() if op.results and op.regions)
    return apply(module, [*passes, *[forall_as_loops] * has_forall])
