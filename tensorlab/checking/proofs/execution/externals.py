"""Functions without a body. A proof takes each for some function of its arguments, which has no effects."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, count
from typing import Any
from zlib import crc32

import numpy as np

from tensorlab.checking.arrays import is_integer, static_shape, static_size
from tensorlab.checking.proofs.symbolic import array_of, terms_of
from tensorlab.checking.proofs.terms import apply
from tensorlab.checking.proofs.work import spend
from tensorlab.dialects._runner import LIBRARY
from tensorlab.ir import Builder, Module, Op, Region, TensorType, Type, UnsupportedError, Value, Values, f64, i64, index
from tensorlab.ir.machine import Array

_MAX_ELEMENTS = 256


def is_external(function: Op) -> bool:
    name = str(function.symbol).removeprefix("_mlir_ciface_")
    return not function.regions[0].blocks and (name not in LIBRARY or bool(LIBRARY[name].results))


def externals_of(module: Module) -> list[Op]:
    return [op for op in module.symbols.values() if op.name == "func.func" and is_external(op)]


def _is_a_value(type: Type) -> bool:
    return type.scalar.storage is not None and (
        type is type.scalar or (isinstance(type, TensorType) and type.is_static)
    )


def _only_computes(function: Op) -> bool:
    """Nobody calls a function that gives or takes nothing, or that takes memory, but for its effects."""
    type = function["function_type"]
    return bool(type.inputs and type.results) and all(map(_is_a_value, [*type.inputs, *type.results]))


def results_of_external(function: Op, args: Values) -> Values:
    if not _only_computes(function):
        raise UnsupportedError(f"calls @{function.symbol}, which has no body, and may have effects or choose sizes.")
    terms = [term for arg in args for term in terms_of(arg).flat]

    def result(number: int, type: Type) -> Array:
        spend((size := static_size(type)) * len(terms))
        names = [(function.symbol, str(function["function_type"]), number, at) for at in range(size)]
        calls = [apply("call", *terms, dtype=type.dtype, name=name) for name in names]
        return array_of(np.array(calls, object).reshape(static_shape(type)), type.dtype)

    return tuple(result(*each) for each in enumerate(function["function_type"].results))


# A counterexample needs an example of each function.


def with_bodies(module: Module) -> Module:
    examples = {op: op.replace(regions=[_example(op)]) for op in externals_of(module) if _has_an_example(op)}
    return module.with_ops(examples.get(op, op) for op in module.ops)


def _has_an_example(function: Op) -> bool:
    types = [*function["function_type"].inputs, *function["function_type"].results]
    is_signless = not any(
        getattr(type.scalar, "sign", "") or type.dtype.kind == "c" for type in types if _is_a_value(type)
    )
    return _only_computes(function) and is_signless and sum(map(static_size, types)) <= _MAX_ELEMENTS


def _example(function: Op) -> Region:
    """Each result is a smooth function of a weighted sum of all the arguments, with a phase of its own."""
    builder, type = Builder(function.location), function["function_type"]
    phases = (builder.constant(at / 7, f64) for at in count(crc32(str(function.symbol).encode()) % 44))

    def numbers(value: Value) -> Iterator[Value]:
        for place in np.ndindex(static_shape(value.type)):
            indices = [builder.constant(at, index) for at in place]
            yield _converted(
                builder, builder.tensor.extract(value, indices) if isinstance(value.type, TensorType) else value, f64
            )

    def body(*args: Value) -> list[Value]:
        total = next(phases)
        for number in chain.from_iterable(map(numbers, args)):
            total = builder.math.fma(total, builder.constant(0.97, f64), number)
        return [result(total, each) for each in type.results]

    def result(total: Value, type: Type) -> Any:
        waves = [builder.math.sin(builder.arith.addf(total, next(phases))) for _ in range(static_size(type))]
        made = [_converted(builder, builder.arith.mulf(x, builder.constant(100, f64)), type.scalar) for x in waves]
        return builder.tensor.from_elements(made, results=type) if type is not type.scalar else made[0]

    return builder.region(type.inputs, body, "func.return")


def _converted(builder: Builder, x: Value, target: Type) -> Any:
    """To or from `f64`. Integers go by way of `i64`."""
    if x.type is target:
        return x
    if not is_integer(x.type) and not is_integer(target):
        return builder.build("arith.extf" if target is f64 else "arith.truncf", x, results=target)
    if i64 in (x.type, target) and f64 in (x.type, target):
        return builder.build("arith.sitofp" if target is f64 else "arith.fptosi", x, results=target)
    if f64 in (x.type, target):
        return _converted(builder, _converted(builder, x, i64), target)
    name = "index_cast" if index in (x.type, target) else "extsi" if target is i64 else "trunci"
    return builder.build(f"arith.{name}", x, results=target)
