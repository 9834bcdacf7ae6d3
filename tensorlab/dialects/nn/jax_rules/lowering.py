"""Lowering an op to StableHLO, by tracing its rule and reading the text that JAX makes of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from tensorlab.dialects._jax_settings import tracing_settings
from tensorlab.dialects.nn.jax_rules.registry import compute
from tensorlab.dialects.nn.quantization import Quantized, is_quantized
from tensorlab.ir import Block, Builder, Cloner, Module, Op, Region, TensorType, Type, Value, type_of_dtype
from tensorlab.ir.locations import Source
from tensorlab.syntax import Parser


def _example(type: Any) -> Any:
    if is_quantized(type):
        return _example(Quantized.of(type).values), _example(Quantized.of(type).scales)
    return jax.ShapeDtypeStruct(type.shape, type.dtype)


def lowered(op: Op) -> Block:
    """A block without calls that computes the op's results from its operands. A quantised one is two tensors."""
    types: list[Type] = [value.type for value in op.operands + op.results]
    is_wide = any(leaf.dtype.itemsize == 8 for leaf in jax.tree.leaves([*map(_example, types)]))
    with jax.enable_x64(is_wide), tracing_settings(), jax.default_matmul_precision(None):
        traced = jax.make_jaxpr(lambda *args: compute(op, *args))(*map(_example, types[: len(op.operands)]))

        # The arrays that the rule captured are passed as arguments, since some versions of JAX would do so anyway.
        def flat(constants: list[Any], *args: Any) -> Any:
            return core.jaxpr_as_fun(core.ClosedJaxpr(traced.jaxpr, constants))(*args)

        staged = jax.jit(flat, keep_unused=True).trace(list(traced.consts), *traced.in_avals)
        module = Parser(Source("", staged.lower(lowering_platforms=("cpu",)).as_text())).module()
    builder, body = Builder(), module["main"].body
    arrays = map(np.asarray, traced.consts)
    constants = [builder.constant(x, TensorType(x.shape, type_of_dtype(x.dtype)), "stablehlo") for x in arrays]
    ops = Cloner(zip(body.args, constants, strict=False)).ops(body.ops)
    return _without_calls(module, Block((*builder.ops, *ops), body.args[len(constants) :]), {})


def _without_calls(module: Module, block: Block, values: dict[Value, Value]) -> Block:
    """Also without the sharding constraints that JAX puts on random keys."""
    ops: list[Op] = []
    for op in block.ops:
        op = op.using(values)
        results: Sequence[Value] = op.operands
        if op.name == "func.call":
            callee = module[op["callee"]].body
            copied = Block(tuple(Cloner(zip(callee.args, op.operands, strict=True)).ops(callee.ops)))
            *inner, end = _without_calls(module, copied, values).ops
            ops, results = ops + inner, end.operands
        elif op.name != "sdy.sharding_constraint":
            regions = (Region(tuple(_without_calls(module, b, values) for b in each.blocks)) for each in op.regions)
            ops.append(op.with_regions(tuple(regions)))
            continue
        values.update(zip(op.results, results, strict=True))
    return block.with_ops(ops)
