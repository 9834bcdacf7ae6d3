"""The `vectorize-loops` pass, which raises loop nests to StableHLO.

In the order in which they act:

- `preparation`, with `locals` and `extremes`, removes the dependences that come only from how a loop is written,
  and adds assertions where a subscript or a divisor may be bad.
- `planning` goes from the outermost loop inwards. `distribution` splits each loop by its dependences, and a part that
  carries none becomes an axis. `segments`, `pivots` and `recurrences` rescue three kinds that seem to carry one.
  On a CPU, `costs` may prefer the loop as it was.
- `statements` turns one store with its axes into array code: `lanes` computes values, `windows` reads and writes
  buffers, and `sums` reduces.
- `memory` holds those buffers in tensors, `layouts` transposes some, and `report` says what became of each loop.
"""

from __future__ import annotations

from tensorlab.conversions.vectorize_loops.raising import has_loops, raise_function
from tensorlab.ir import Module, Op, UnsupportedError
from tensorlab.ir.uses import symbols_used
from tensorlab.passes.loop.nests import is_func_definition, skip_function
from tensorlab.rewrite import Log


def vectorize_loops(module: Module, log: Log) -> Module:
    """Rewrites loop nests as whole-array StableHLO. Only the loops that carry a dependence remain.

    Each loop is first split into one loop for each cycle of its dependence graph. A part that carries no dependence
    becomes an array axis, and moves inside any loop that remains. `tl.vectorization` reports what became of each loop,
    and its documentation lists the forms.

    A buffer that array code touches is read into a tensor at the start of the function, and written back at its end.
    Memref arguments are assumed not to overlap. Float arithmetic stays in `arith` and `math`, on tensors, because XLA
    may regroup StableHLO's. A temporary has at most 2²⁰ elements, or as many as the largest buffer in its statement,
    and all copies of a local buffer at most 2²³. Larger work is done in chunks.

    Reductions are regrouped, so they round differently. Other float arithmetic, and prints, keep their order. If
    several assertions would fail, the one reported may not be the first. A subscript or a divisor that cannot be proved
    valid gets a `cf.assert`, because array code would not fail on it.

    Some forms are right only for some data. The program then tests the data, and falls back on a slower form:

    - Segments need pointers that never decrease and stay in bounds. Otherwise the scalar loops run.
    - A `dot_general` whose mask fits only one operand needs the other to be finite, since zero times infinity is NaN.
      Otherwise a masked `reduce` runs.
    - A sum that is split into several `dot_general`s needs no row or column to cancel to under 1/16 of its terms, and a
      factor taken out of a sum needs a finite result. Otherwise the terms are summed as written.

    The pass leaves alone a function that is called, since that becomes part of its callers, and a buffer whose size is
    open. It logs one rewrite for each function, and needs islpy.
    """
    if not has_loops(module):
        return module
    called = {use.name for op in module.walk() for use in symbols_used(op)}

    def raised(op: Op) -> Op:
        if log.is_full or not is_func_definition(op):
            return op
        if op.symbol in called:
            if has_loops(op):
                log.skip(op, f"a call may pass @{op.symbol} one memref twice, so it is raised only inside its callers.")
            return op
        try:
            new, has_array_code, *_ = raise_function(module, str(op.symbol))
        except UnsupportedError as error:
            skip_function(log, op, error)
            return op
        if not has_array_code:
            return op
        log.record("vectorize-loops", [op], [new])
        return new

    return module.with_ops([raised(op) for op in module.ops])
