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

    `shapes` has an item for each tensor or memref argument. `?` leaves a size as it is, `_` leaves the whole shape, and
    `scalar` has no dimensions. Without `shapes`, the types are used as written. `entry` is by default `main`, or the
    only public function.

    The pass canonicalises the function as it goes, and refines types through:

    - any declared op, yours included, by its `infer` and its traits `elementwise` and `same_type`. An op whose verifier
      would refuse the new types keeps the old ones, behind casts;
    - `tensor.empty`, `splat`, `generate`, `reshape` and slices, where their sizes have become constants;
    - `shape.assuming`, `scf.if` and other branches, as far as all their regions agree;
    - `scf.for` and `scf.while`, where the body gives a carried value the same size again. Loops nested more than four
      deep may keep their types;
    - calls, with a private copy of the callee, such as `@f_2x3`, for each set of shapes and constant sizes. A private
      function that is then no longer called is removed;
    - an op of any dialect that has a shape function, which is folded on the operands' shapes. The libraries searched
      are those in the module's `shape.lib`, or all of them if it has none.

    A constraint that now holds is removed, and one that must fail is an error. So is a `cf.assert`, a cast, an
    element-wise op or a shape function that must fail. Inside a loop, or a branch that may not be taken, the op is left
    to fail when it is reached.
    """
    function = find_entry(module, entry or None, "specialise")
    types = argument_types(function, shapes)
    specializer = Specializer(module)
    result = specializer.specialize_entry(function, types, log)
    if not log.is_full:
        report_failures(specializer, str(function.symbol), set())
    return module if result.ops == module.ops else result
