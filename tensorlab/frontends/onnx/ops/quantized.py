"""Quantised ops. ONNX's integers have zero points, which `nn.quantize` lacks, so these are spelled as arithmetic."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from tensorlab.frontends.networks.indexing import take
from tensorlab.frontends.networks.layers import matmul
from tensorlab.frontends.networks.staged import Staged, clamp, maximum, minimum, where
from tensorlab.frontends.onnx.files import dtype_of
from tensorlab.frontends.onnx.table import Node, row


def _spread(parameter: Staged, x: Staged, axis: int, block: int = 0) -> Staged:
    """A scale or a zero point, for the whole of x, each slice along an axis or each block of one, made to broadcast."""
    if parameter.size == 1:
        return parameter.reshape(())
    if not block:
        return parameter.along(x.axis(axis), x.ndim)
    return take(parameter, x.graph.constant(np.arange(x.length(axis)) // block, np.int32), axis)


def _quotient(a: Staged, b: Any) -> Staged:
    """XLA multiplies by a reciprocal, which would carry some values across a tie. In double precision it does not."""
    exact: Staged = a.astype(np.float64) / b
    return exact.astype(a.dtype)


def saturated(x: Staged, dtype: Any) -> Staged:
    """Whole floats as integers, with those that do not fit at the nearest limit."""
    return clamp(x, ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max).astype(dtype)


def centred(x: Staged, zero: Staged | None, dtype: Any, axis: int = 1, block: int = 0) -> Staged:
    """x less its zero point, in a dtype that can hold that."""
    if zero is None or ((data := x.graph.data(zero)) is not None and not data.astype(np.float32).any()):
        return x.astype(dtype)
    return x.astype(dtype) - _spread(zero.astype(dtype), x, axis, block)


def dequantized(x: Staged, scale: Staged, zero: Staged | None, axis: int = 1, block: int = 0) -> Staged:
    return centred(x, zero, np.float32, axis, block) * _spread(scale.astype(np.float32), x, axis, block)


def quantized(x: Staged, scale: Staged, zero: Staged | None, dtype: Any, axis: int = 1, block: int = 0) -> Staged:
    steps = _quotient(x, _spread(scale, x, axis, block)).apply("round").astype(np.float32)
    return saturated(steps if zero is None else steps + _spread(zero.astype(np.float32), x, axis, block), dtype)


@row("DequantizeLinear", "com.microsoft.DequantizeLinear")
def _dequantize(
    node: Node,
    x: Staged,
    scale: Staged,
    zero: Staged | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Staged:
    return dequantized(x, scale, zero, axis, block_size).astype(dtype_of(output_dtype) if output_dtype else scale.dtype)


@row("QuantizeLinear", "com.microsoft.QuantizeLinear")
def _quantize(
    node: Node,
    x: Staged,
    scale: Staged,
    zero: Staged | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Staged:
    stored = zero.dtype if zero is not None else dtype_of(output_dtype) if output_dtype else np.dtype(np.uint8)
    x, scale = (each.astype(dtype_of(precision) if precision else scale.dtype) for each in (x, scale))
    if "int" in stored.name:
        return quantized(x, scale, zero, stored, axis, block_size)
    top, steps = float(ml_dtypes.finfo(stored).max), _quotient(x, _spread(scale, x, axis, block_size))
    return (clamp(steps, -top, top) if saturate else steps).astype(stored)


@row("DynamicQuantizeLinear")
def dynamically_quantized(node: Node, x: Staged) -> tuple[Staged, Staged, Staged]:
    low, high = minimum(x.reduce("min"), 0), maximum(x.reduce("max"), 0)
    scale = where(high == low, 1, _quotient(high - low, 255))
    zero = saturated((-low / scale).apply("round"), np.uint8)
    return quantized(x, scale, zero, np.uint8), scale, zero


def _for_rows(parameter: Staged) -> Staged:
    """A vector belongs to the rows of a left operand."""
    return parameter[:, None] if parameter.ndim == 1 and parameter.size > 1 else parameter


@row("MatMulInteger")
def integer_product(
    node: Node, a: Staged, b: Staged, a_zero: Staged | None = None, b_zero: Staged | None = None
) -> Staged:
    pairs = (a, None if a_zero is None else _for_rows(a_zero)), (b, b_zero)
    return matmul(*(x.astype(np.int32) - (0 if zero is None else zero) for x, zero in pairs))


@row("QLinearMatMul")
def _quantized_product(node: Node, *operands: Staged) -> Staged:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands
    sums = integer_product(node, a, b, a_zero, b_zero).astype(np.float32)
    return quantized(sums * _for_rows(a_scale).widened() * b_scale, scale, zero, zero.dtype)


@row("ConvInteger")
def _integer_conv(
    node: Node, x: Staged, w: Staged, x_zero: Staged | None = None, w_zero: Staged | None = None, **window: Any
) -> Staged:
    """`nn.conv` takes floats, which hold these sums exactly if they are wide enough."""
    exact = np.float32 if 255 * 255 * w.size // w.shape[0] < 2**24 else np.float64
    y: Staged = node.call("Conv", centred(x, x_zero, exact), centred(w, w_zero, exact, 0), **window)
    return y.astype(np.int32)


@row("QLinearConv")
def _quantized_conv(node: Node, *operands: Staged, **window: Any) -> Staged:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *biases = operands
    bias = [each.astype(np.float32) for each in biases if each is not None]
    sums = node.call("Conv", centred(x, x_zero, np.float32), centred(w, w_zero, np.float32, 0), *bias, **window)
    return quantized(sums * _spread(x_scale * w_scale, sums, 1), scale, zero, zero.dtype)
