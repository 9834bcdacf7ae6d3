"""The rules for fills, random numbers, custom ops and all-reduce."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects._implementations import implementation
from tensorlab.dialects.nn.jax_rules.registry import is_float, rule, scalar, varying_alike
from tensorlab.ir import Op, RunError, TensorType, listed, type_of_dtype, types_of
from tensorlab.ir.machine import Array


@rule("empty", "full")
def _full(op: Op) -> Array:
    type = op["y"].type
    return jnp.full(type.shape, scalar(op, "value", type) if "value" in op.attrs else 0, type.dtype)


@rule("random")
def _random(op: Op, data: Array) -> Array:
    type, key = op["y"].type, jax.random.wrap_key_data(data, impl="threefry2x32")
    shape, dtype = type.shape, type.dtype
    drawn = np.float64 if dtype.itemsize == 8 else np.float32
    if op["distribution"] == "bernoulli":
        return (jax.random.uniform(key, shape, np.float32) < op["p"]).astype(dtype)
    if op["distribution"] == "normal":
        return (op["mean"] + op["std"] * jax.random.normal(key, shape, drawn)).astype(dtype)
    if is_float(type):
        lo, hi = scalar(op, "lo", type), scalar(op, "hi", type)
        # Rounding must not carry a number up to the bound that is excluded.
        numbers = jax.random.uniform(key, shape, drawn, lo, hi).astype(dtype)
        return jnp.where(numbers < hi, numbers, lo)
    unsigned, count = np.dtype(f"u{max(4, dtype.itemsize)}"), int(op["hi"]) - int(op["lo"])
    if count >> 8 * unsigned.itemsize:
        return jax.random.bits(key, shape, unsigned).astype(dtype)
    steps = jax.random.randint(key, shape, unsigned.type(0), unsigned.type(count), unsigned)
    return scalar(op, "lo", type) + steps.astype(dtype)


@rule("custom", reads_outside=True)
def _custom(op: Op, inputs: list[Array]) -> list[Array]:
    given: Any = implementation(op["id"])(*inputs)
    outputs = [*map(jnp.asarray, given if isinstance(given, tuple | list) else () if given is None else [given])]
    types = tuple(TensorType(each.shape, type_of_dtype(each.dtype)) for each in outputs)
    if types != types_of(op.results):
        raise RunError(f"is written as giving {listed(types_of(op.results))}, but {op['id']!r} gave {listed(types)}.")
    return outputs


@rule("all_reduce", reads_outside=True)
def _all_reduce(op: Op, x: Array) -> Array:
    manual = jax.sharding.get_abstract_mesh().manual_axes
    axes = op["axis"] or tuple(manual)
    if not axes:
        return x
    (x,) = varying_alike(x, also=[each for each in manual if op["axis"] in (None, each)])
    try:
        total, count = lax.psum(x, axes), lax.axis_size(axes)
    except NameError:
        raise RunError(f"needs to run inside a jax.shard_map or jax.vmap with an axis named {axes!r}.") from None
    return total if op["kind"] == "sum" else lax.div(total, np.asarray(count, x.dtype))
