"""Tracing an op's meaning into ops of `arith` and `math`, for an engine that has no rule of its own for the op.

The meaning runs on symbols, whose operators add ops where those of arrays would compute. So an op that has only `run`
is vectorised, compiled and differentiated as if the program had spelled it out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tensorlab.dialects._scalars.primitives import OnValues, signless
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.ir import (
    Builder,
    Error,
    FloatType,
    IndexType,
    IntegerType,
    Machine,
    Module,
    Op,
    TensorType,
    Type,
    UnsupportedError,
    Value,
    counted,
    type_of_dtype,
    types_of,
)
from tensorlab.ir.dialect import is_user_defined
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily


def is_scalar_function(op: Op) -> bool:
    """Whether the op's meaning only computes numbers from numbers, if need be for each element of tensors."""
    decl = op.decl
    if not (decl.run and (is_user_defined(decl) or decl.name.startswith("math."))):
        return False
    only_computes = not decl.traits.isdisjoint(("pure", "may_trap")) and "collective" not in decl.traits
    if op.regions or not (only_computes and op.operands and op.results):
        return False
    types = types_of(op.operands + op.results)
    if "elementwise" in decl.traits:
        types = tuple(type.element if isinstance(type, TensorType) and type.is_ranked else type for type in types)
    return all(isinstance(type, FloatType | IntegerType | IndexType) and type.storage for type in types)


class _Tracer(Machine):
    xp = xp

    def __init__(self, op: Op, builder: Builder) -> None:
        self.op, self.builder = op, builder
        self.like = max(op.operands, key=lambda x: x.type.rank if isinstance(x.type, TensorType) else -1)
        self.operands = [*map(self._symbol, op.operands)]

    def _symbol(self, value: Value) -> Symbol:
        """It has the dtype in which a run holds the value."""
        own = OnValues(self.builder, self.like, value.type)
        held = own.of(type_of_dtype(value.type.dtype))
        return Symbol(held, held.cast(self._with_sign(own.spread(value), own.type), own))

    def _with_sign(self, value: Value, element: Type) -> Value:
        if (type := value.type.with_scalar(element)) is value.type:
            return value
        cast = "stablehlo.bitcast_convert" if isinstance(type, TensorType) else "builtin.unrealized_conversion_cast"
        return self.builder.create(cast, [value], results=type).result

    def results(self) -> list[Value]:
        assert self.op.decl.run
        with np.errstate(all="ignore"):
            given = self.op.decl.run(self, self.op, *self.operands)
        given = [given] if self.op.decl.has_one_result else list(given)
        if len(given) != len(self.op.results):
            raise UnsupportedError(f"gives {counted(len(given), 'result')}, and not {len(self.op.results)}.")
        return [self._result(x, result.type) for x, result in zip(given, self.op.results, strict=True)]

    def _result(self, given: Any, type: Type) -> Value:
        if (dtype := getattr(given, "dtype", None)) is None or dtype != type.dtype:
            what = f"a Python {given.__class__.__name__}" if dtype is None else f"the dtype {dtype}"
            raise UnsupportedError(f"gives {what} for a result of type {type}.")
        x = self.operands[0].alike(given, dtype)
        value = self._with_sign(x.p.of(signless(type)).cast(x.value, x.p), type.scalar)
        return value if value.type is type else self.builder.create("tensor.cast", [value], results=type).result

    def fail_if(self, condition: Any, message: str, *details: Any) -> None:
        """An assertion has a fixed message, so a detail that is not known yet stays open."""
        if isinstance(condition, Symbol) or np.any(condition):
            holds = ~self.operands[0].alike(condition, bool)
            known = ["?" if isinstance(detail, Symbol) else detail for detail in details]
            holds.p.require(holds.value, f"'{self.op.name}' {message.format(*known) if details else message}")

    undefined_if = fail_if

    def poison_if(self, condition: Any, message: str, *details: Any) -> None:
        """Only the `reference` backend tracks poison."""

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise UnsupportedError("asks the machine for more than xp and fail_if.")

    concrete = region = symbol = call = branch = loop = repeat = allocate = free = load = store = print = _refuse


def traced(op: Op, builder: Builder) -> list[Value]:
    """Adds the ops that a scalar function's meaning runs, and gives its results. If that fails, none is added."""
    scratch = Builder(builder.location)
    try:
        results = _Tracer(op, scratch).results()
    except Error as error:
        raise _untraceable(op, error.message) from None
    except Exception as error:
        if not is_user_defined(op.decl):
            raise
        raise _untraceable(op, f"raises {type(error).__name__}: {error}") from error
    if any(each.decl is op.decl for each in scratch.ops):
        raise _untraceable(op, "needs the op itself.")
    for each in scratch.ops:
        builder.add(each)
    return results


def _untraceable(op: Op, why: str) -> UnsupportedError:
    error = UnsupportedError(f"'{op.name}' has a meaning that cannot be traced: it {why}", op.location)
    error.names_op = True
    return error


def require_traceable(op: Op) -> None:
    """For an op that `expand_meanings` left and that an engine then cannot do without: raises the reason."""
    if is_scalar_function(op):
        traced(op, Builder())
    elif op.decl.run and is_user_defined(op.decl) and not op.regions:
        on_tensors = all(isinstance(type, TensorType) for type in types_of(op.operands + op.results))
        if on_tensors and op.operands and not {"pure", "elementwise"} <= op.decl.traits:
            raise _untraceable(op, "takes tensors, but lacks the traits 'pure elementwise'.")


def expand_meanings(module: Module, wanted: Callable[[Op], bool], log: Log | None = None) -> Module:
    """Replaces each scalar function that is `wanted` by its meaning. One that cannot be traced stays."""

    def is_expanded(op: Op) -> bool:
        return is_scalar_function(op) and wanted(op)

    def expand(op: Op, rewriter: Rewriter) -> list[Value] | None:
        try:
            return traced(op, rewriter) if is_expanded(op) else None
        except UnsupportedError:  # The op may turn out to be unused, or to need no gradient.
            return None

    rule = OpRule("expand-meaning", lambda decl: decl.run is not None, expand)
    return rewrite_greedily(module, [rule], log or Log()) if any(map(is_expanded, module.walk())) else module
