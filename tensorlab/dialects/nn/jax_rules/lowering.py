"""Lowering an op to StableHLO, by tracing its rule and reading the text that JAX makes of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax.extend import core

from tensorlab.dialects._jax_settings import tracing_settings
from tensorlab.dialects.nn.dialect import by_slot
from tensorlab.dialects.nn.jax_rules.registry import DOMAIN, compute, op_with
from tensorlab.dialects.nn.quantization import Quantized, is_quantized
from tensorlab.ir import Block, Builder, Cloner, Op, TensorType, Type, Value, type_of_dtype, types_of
from tensorlab.ir.builder import splice
from tensorlab.ir.locations import Source
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily, rule
from tensorlab.syntax import Parser


def _example(type: Type) -> Any:
    if is_quantized(type):
        return _example(Quantized.of(type).values), _example(Quantized.of(type).scales)
    assert isinstance(type, TensorType)
    return jax.ShapeDtypeStruct(type.shape, type.dtype)


def _inline(call: Op, rewriter: Rewriter) -> Sequence[Value]:
    return rewriter.inline(Cloner().region(rewriter.symbol(call["callee"]).regions[0]).entry, call.operands)


# JAX puts sharding constraints on random keys.
_FLATTENING = [OpRule("inline", "call", _inline), rule("sdy.sharding_constraint(x) -> x")]


def expand(op: Op, operands: Sequence[Value], builder: Builder) -> tuple[Value, ...]:
    """Adds the StableHLO that computes the op's results from these operands."""
    # A custom op's function may be registered anew.
    return splice(lowered(op) if op.name == "nn.custom" else _lowered_once(*op.signature), operands, builder)


def assert_defined(op: Op, builder: Builder) -> None:
    """Adds a `cf.assert` for each fault that a run of the op reports, such as an index out of range."""
    if op.decl in DOMAIN:
        block, messages = _conditions(*op.signature)
        for holds, message in zip(splice(block, op.operands, builder), messages, strict=True):
            builder.cf.assert_(builder.tensor.extract(holds), msg=message)


@lru_cache(maxsize=1024)
def _conditions(*signature: Any) -> tuple[Block, list[str]]:
    """A block that tells for each fault that it does not occur, and the messages, which cannot quote a number."""
    op, messages = op_with(*signature), list[str]()

    def conditions(*operands: Any) -> list[Any]:
        faults = [fault for fault in DOMAIN[op.decl](op, *by_slot(op, operands)) if fault[0] is not False]
        messages.extend(f"'{op.name}' {message.replace(' {}, which is', '')}" for _, message, *_ in faults)
        return [jax.numpy.logical_not(is_fault) for is_fault, *_ in faults]

    return lowered_function(conditions, types_of(op.operands), x64=True), messages


@lru_cache(maxsize=1024)
def _lowered_once(*signature: Any) -> Block:
    return lowered(op_with(*signature))


def lowered(op: Op) -> Block:
    """A block without calls that computes the op's results from its operands. A quantised one is two tensors."""
    types: list[Type] = [value.type for value in op.operands + op.results]
    needs_x64 = any(leaf.dtype.itemsize == 8 for leaf in jax.tree.leaves([*map(_example, types)]))
    return lowered_function(partial(compute, op), types[: len(op.operands)], needs_x64)


def lowered_function(function: Callable[..., Any], types: Sequence[Type], x64: bool) -> Block:
    """The same for a JAX function that takes arrays of these types."""
    with jax.enable_x64(x64), tracing_settings(), jax.default_matmul_precision(None):
        traced = jax.make_jaxpr(lambda *args: function(*args))(*map(_example, types))

        # The arrays that the rule captured are passed as arguments, since some versions of JAX would do so anyway.
        def flat(constants: list[Any], *args: Any) -> Any:
            return core.jaxpr_as_fun(core.ClosedJaxpr(traced.jaxpr, constants))(*args)

        staged = jax.jit(flat, keep_unused=True).trace(list(traced.consts), *traced.in_avals)
        module = Parser(Source("", staged.lower(lowering_platforms=("cpu",)).as_text())).module()
    builder, body = Builder(), rewrite_greedily(module, _FLATTENING, Log(), erase="nothing")["main"].body
    arrays = map(np.asarray, traced.consts)
    constants = [builder.constant(x, TensorType(x.shape, type_of_dtype(x.dtype)), "stablehlo") for x in arrays]
    ops = Cloner(zip(body.args, constants, strict=False)).ops(body.ops)
    return Block((*builder.ops, *ops), body.args[len(constants) :])
