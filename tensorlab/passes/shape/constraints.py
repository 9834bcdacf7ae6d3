"""The two ways to be rid of shape constraints: turn them into assertions, or take them on trust."""

from __future__ import annotations

from typing import Any

from tensorlab.ir import Module, Op, Value
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_TESTS = {
    "shape.cstr_broadcastable": ("shape.is_broadcastable", "required broadcastable shapes"),
    "shape.cstr_eq": ("shape.shape_eq", "required equal shapes"),
}
"""For each constraint on shapes, the op that asks the same question, and what to say if the answer is no."""


@rule(" | ".join(_TESTS))
def constraint_to_requirement(op: Op, builder: Rewriter) -> Any:
    test, message = _TESTS[op.name]
    return builder.shape.cstr_require(builder.create(test, op.operands).result, msg=message)


@rule("shape.cstr_require(holds)")
def requirement_to_assertion(holds: Value, op: Op, builder: Rewriter) -> Any:
    builder.create("cf.assert", [holds], attrs={"msg": op["msg"]})
    return builder.shape.const_witness(passing=True)


trust_constraint = rule(f"{' | '.join(_TESTS)} | shape.cstr_require -> True", name="trust_constraint")


def convert_shape_constraints(module: Module, log: Log) -> Module:
    """Replaces each shape constraint by a `cf.assert` and a witness that holds."""
    return rewrite_greedily(module, [constraint_to_requirement, requirement_to_assertion], log)


def remove_shape_constraints(module: Module, log: Log) -> Module:
    """Replaces each shape constraint by a witness that holds, so that nothing is checked any more.

    Unlike MLIR's pass, it also removes `shape.cstr_require`.
    """
    return rewrite_greedily(module, [trust_constraint], log)
