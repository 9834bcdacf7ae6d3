"""The `specialize-shapes` pass.

The arguments get their new types, and are cast back to the old ones, so the program stays valid. Rules
then push those casts down through the body until they reach its end, while constants fold behind them.
"""

from __future__ import annotations

from tensorlab.analysis.entries import find_entry
from tensorlab.ir import Module
from tensorlab.passes.shape.specialize.failures import report_failures
from tensorlab.passes.shape.specialize.signature import argument_types
from tensorlab.passes.shape.specialize.specializer import Specializer
from tensorlab.rewrite import Log


def specialize_shapes(module: Module, log: Log, *, shapes: str = "", entry: str = "") -> Module:
    """Specialises a function to the shapes of its arguments: `specialize-shapes{shapes=2x3,?x3 entry=main}`.

    It refines the types in the body, in copies of the callees and in the results, and discharges the
    constraints that then hold. One that must fail is an error. `shapes` has an item for each tensor or
    memref argument: `?` leaves a size open, `_` the whole shape, and `scalar` has no dimensions.
    """
    function = find_entry(module, entry or None, "specialise")
    types = argument_types(function, shapes)
    specializer = Specializer(module)
    result = specializer.specialize_entry(function, types, log)
    if not log.is_full:
        report_failures(specializer, str(function.symbol), set())
    return module if result.ops == module.ops else result
