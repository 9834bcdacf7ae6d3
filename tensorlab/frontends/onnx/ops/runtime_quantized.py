"""The ops that ONNX Runtime's quantiser writes, in the domain `com.microsoft`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.frontends.networks.layers import linear
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.onnx.ops.quantized import dequantized, dynamically_quantized, integer_product, quantized
from tensorlab.frontends.onnx.ops.recurrent import recurrent
from tensorlab.frontends.onnx.table import Node, row
from tensorlab.ir import UnsupportedError

_BETWEEN_CONVERSIONS = "Add Mul Sigmoid LeakyRelu Softmax AveragePool GlobalAveragePool"


@row(*(f"com.microsoft.QLinear{name}" for name in _BETWEEN_CONVERSIONS.split()))
def _on_reals(node: Node, *inputs: Any, channels_last: int = 0, opset: int = 13, **attributes: Any) -> Staged:
    """Each operand comes with its scale and zero point, and those of the result follow."""
    name, count = node.op_type.removeprefix("QLinear"), (len(inputs) - 1) // 3
    reals = [dequantized(*inputs[3 * at : 3 * at + 3]) for at in range(count)]
    if channels_last:
        y = node.call(name, reals[0].moveaxis(-1, 1), **attributes).moveaxis(1, -1)
    elif name == "Softmax" and opset < 13:
        rows = reals[0].reshape([*reals[0].shape[: attributes.get("axis", -1)], -1])
        y = node.call(name, rows).reshape(reals[0].shape)
    else:
        y = node.call(name, *reals, **attributes)
    scale, zero, *_ = *inputs[3 * count :], None
    return quantized(y, scale, zero, inputs[0].dtype)


@row("com.microsoft.QLinearConcat")
def _concat(node: Node, scale: Staged, zero: Staged, *inputs: Staged, axis: int) -> Staged:
    reals = map(dequantized, inputs[::3], inputs[1::3], inputs[2::3])
    return quantized(node.call("Concat", *reals, axis=axis), scale, zero, zero.dtype)


@row("com.microsoft.QLinearWhere")
def _where(node: Node, condition: Staged, *inputs: Any) -> Staged:
    y = node.call("Where", condition, dequantized(*inputs[:3]), dequantized(*inputs[3:6]))
    return quantized(y, inputs[6], inputs[7], inputs[0].dtype)


@row("com.microsoft.QGemm")
def _gemm(
    node: Node,
    a: Staged,
    a_scale: Staged,
    a_zero: Staged,
    b: Staged,
    b_scale: Staged,
    b_zero: Staged,
    bias: Staged | None = None,
    scale: Staged | None = None,
    zero: Staged | None = None,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Staged:
    sums = integer_product(node, a.mT if transA else a, b.mT if transB else b, a_zero, b_zero)
    y: Staged = (sums if bias is None else sums + bias).astype(np.float32) * (a_scale * b_scale * alpha)
    return y if scale is None else quantized(y, scale, zero, (a if zero is None else zero).dtype)


@row("com.microsoft.MatMulIntegerToFloat")
def _product_to_float(
    node: Node,
    a: Staged,
    b: Staged,
    a_scale: Staged,
    b_scale: Staged,
    a_zero: Staged | None = None,
    b_zero: Staged | None = None,
    bias: Staged | None = None,
) -> Staged:
    y: Staged = integer_product(node, a, b, a_zero, b_zero).astype(np.float32) * (a_scale * b_scale)
    return (y if bias is None else y + bias).astype(a_scale.dtype)


@row("com.microsoft.DynamicQuantizeMatMul")
def _dynamic_product(node: Node, x: Staged, b: Staged, b_scale: Staged, b_zero: Any = None, bias: Any = None) -> Staged:
    a, a_scale, a_zero = dynamically_quantized(node, x)
    return _product_to_float(node, a, b, a_scale, b_scale, a_zero, b_zero, bias)


@row("com.microsoft.DynamicQuantizeLSTM")
def _lstm(node: Node, *inputs: Any, direction: str = "forward", hidden_size: int = 0) -> tuple[Staged, ...]:
    """The weights are transposed, and their scales and zero points come last."""
    x, w, r, *others, w_scale, w_zero, r_scale, r_zero = inputs

    def real(weights: Staged, *parameters: Staged) -> Staged:
        scale, zero = (each.reshape([weights.shape[0], 1, -1]) for each in parameters)
        return ((weights.astype(x.dtype) - zero) * scale).mT

    def rounding(x: Staged) -> Staged:
        return dequantized(*dynamically_quantized(node, x))

    w, r = real(w, w_scale, w_zero), real(r, r_scale, r_zero)
    return recurrent(replace(node, op_type="LSTM"), x, w, r, *others, direction=direction, rounding=rounding)


def _unpacked(packed: Staged, rows: int, bits: int) -> Staged:
    """The fields of each byte, lowest first."""
    shifts = packed.graph.constant(np.arange(0, 8, bits), np.uint8)
    fields: Staged = (packed.reshape([rows, -1, 1]) >> shifts) & (2**bits - 1)
    return fields.reshape([rows, -1])


@row("com.microsoft.MatMulNBits")
def _narrow_product(
    node: Node,
    x: Staged,
    w: Staged,
    scales: Staged,
    zeros: Staged | None = None,
    groups: Staged | None = None,
    bias: Staged | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Staged:
    """The weights of each of the N results are packed, in blocks that have a scale and a zero point each."""
    if groups is not None or 8 % bits:
        raise UnsupportedError("only weights of 2, 4 or 8 bits, in blocks that are in order, are supported.")
    scales = scales.reshape([N, -1, 1])
    if zeros is not None:
        zeros = (zeros.reshape([N, -1]) if zeros.is_float else _unpacked(zeros, N, bits))[:, : scales.shape[1], None]
    steps = _unpacked(w, N, bits).reshape([N, -1, block_size]).astype(x.dtype)
    reals = (steps - (2 ** (bits - 1) if zeros is None else zeros)) * scales
    return linear(x, reals.reshape([N, -1])[:, :K].mT, bias)
