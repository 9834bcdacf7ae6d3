"""The `convert-complex-to-standard` pass."""

from __future__ import annotations

from collections.abc import Container

from tensorlab.dialects._scalars.primitives import OnValues
from tensorlab.dialects._scalars.symbols import Symbol
from tensorlab.dialects.complex.dialect import PART_RULES
from tensorlab.dialects.complex.formulas import FORMULAS, Parts
from tensorlab.ir import Builder, ComplexType, Module, Op, Value
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily


def convert_complex_to_standard(module: Module, log: Log) -> Module:
    """Spells out the functions of complex numbers in `arith` and `math`, between `re`, `im` and `create`."""
    return expand_complex(module, (), log)


def expand_complex(module: Module, kept: Container[str], log: Log | None = None) -> Module:
    """All but the ops of these names."""
    rule = OpRule("expand-complex", lambda decl: decl.name in FORMULAS and decl.name not in kept, _expanded)
    is_needed = any(rule.suits(op.decl) for op in module.walk())
    return rewrite_greedily(module, [rule, *PART_RULES], log or Log()) if is_needed else module


def _expanded(op: Op, builder: Rewriter) -> Value:
    result = FORMULAS[op.name](*(_as_term(builder, x) for x in op.operands))
    made: Value = builder.complex.create(result.x.value, result.y.value) if isinstance(result, Parts) else result.value
    return made


def _as_term(builder: Builder, x: Value) -> Parts | Symbol:
    if isinstance(x.type, ComplexType):
        return Parts(_as_term(builder, builder.complex.re(x)), _as_term(builder, builder.complex.im(x)))
    return Symbol(OnValues(builder, x, x.type), x)
