"""The `narrow-math` pass."""

from __future__ import annotations

from tensorlab.dialects._scalars.row import FLAT
from tensorlab.dialects.math.floats import FROM_TABLE
from tensorlab.ir import Module, Op, Value, f32
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_FUNCTIONS = [row.floats for row in FROM_TABLE.values() if row.operands == "operand" and row.derivative is not FLAT]


@rule(" | ".join(f"arith.truncf({name}(arith.extf(x)))" for name in _FUNCTIONS))
def narrow_function(x: Value, op: Op, builder: Rewriter) -> Value | None:
    wide = builder.definition(op.operands[0])
    if not (wide and x.type is op.result.type is f32 and builder.uses(wide.result) == 1):
        return None
    return builder.create(wide.decl, [x], attrs=wide.attrs, value_name=wide.result.name).result


def narrow_math(module: Module, log: Log) -> Module:
    """Computes a function of an `f32` in 32 bits, if its 64-bit result is only rounded back. The last bits may differ.

    Python's `math` always computes in 64 bits, which is several times as slow.
    """
    return rewrite_greedily(module, [narrow_function], log)
