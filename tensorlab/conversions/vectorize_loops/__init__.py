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
from tensorlab.passes.loop.nests import is_function, skip_function
from tensorlab.rewrite import Log


def vectorize_loops(module: Module, log: Log) -> Module:
    """Raises loop nests to StableHLO. Only the loops that carry a dependence remain."""
    if not has_loops(module):
        return module
    called = {use.name for op in module.walk() for use in symbols_used(op)}

    def raised(op: Op) -> Op:
        if log.is_full or not is_function(op):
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
