"""The rules for quantisation. While a program runs, a quantised tensor is the pair of its values and its scales."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from tensorlab.dialects.nn.jax_rules.registry import rule, widened, with_nans
from tensorlab.dialects.nn.quantization import Quantized
from tensorlab.ir import Op, i8
from tensorlab.ir.machine import Array


def _in_blocks(x: Array, counts: tuple[int, ...]) -> Array:
    """A view in which the even axes count the blocks, and the odd ones run inside a block."""
    sizes = (x.size,) if counts == (1,) else x.shape
    return x.reshape([each for size, count in zip(sizes, counts, strict=True) for each in (count, size // count)])


@rule("quantize")
def _quantize(op: Op, x: Array, scales: Array | None) -> tuple[Array, Array]:
    _, (low, high, stored), wanted = Quantized.of(op["y"].type)
    blocks = _in_blocks(widened(x), wanted.static_shape)
    if scales is None:
        inside = range(1, blocks.ndim, 2)
        largest = with_nans(jnp.max(jnp.abs(blocks), inside, initial=0), blocks, lambda mask: mask.any(inside))
        # A scale that overflowed its dtype would turn its whole block into NaN.
        scales = jnp.minimum(largest / ((high - low) / 2), float(jnp.finfo(wanted.dtype).max)).astype(wanted.dtype)
        scales = jnp.where(scales == 0, 1, scales)
    steps = _in_blocks(scales, scales.shape).astype(blocks.dtype)
    ratios = jnp.clip(blocks / jnp.where(steps == 0, np.inf, steps), low, high)
    return (jnp.round(ratios) if stored is i8 else ratios).astype(stored.dtype).reshape(x.shape), scales


@rule("dequantize")
def _dequantize(op: Op, x: Array, given: Array | None) -> Array:
    """Without given scales, `x` is the pair of a quantised tensor."""
    (values, scales), type = x if given is None else (x, given), op["y"].type
    steps = widened(_in_blocks(scales, scales.shape), type)
    return (_in_blocks(values, scales.shape).astype(steps.dtype) * steps).astype(type.dtype).reshape(values.shape)
