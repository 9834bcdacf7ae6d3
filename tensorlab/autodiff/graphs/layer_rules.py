"""The backward rules of the layers. Most name a backward op, and the rest are made of forward ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.autodiff.graphs.rules import Forward, Gradients, Rule, widened, with_size
from tensorlab.dialects.nn.quantization import Quantized
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array


def _backward(op: Forward, first: Tensor, *operands: Tensor | None, **attrs: Any) -> Any:
    """Adds the op that is named after the forward one, with those of its attributes that it has too."""
    kept = {key: attr for key, attr in op.attrs.items() if key not in ("eps", "with_indices")}
    return first.apply(f"{op.name}_backward", *operands, **kept, **attrs)


def _from_input(op: Forward, g: Tensor) -> Any:
    return _backward(op, op.x, g)


def _selected(op: Forward, *operands: Tensor | None) -> Gradients:
    """For the backward ops that compute only the gradients that are `wanted`."""
    wanted = [op.wants(slot.name) for slot in op.op.decl.operands]
    gradients = iter(_backward(op, op.x, *operands, wanted=wanted, all_results=True))
    return [next(gradients) if is_wanted else None for is_wanted in wanted]


def _softmax(op: Forward, *given: Tensor | None) -> Any:
    first, *others = (each.astype(op.working.dtype) for each in given if each is not None)
    return _backward(op, op.working, sum(others, first))


def _linear(op: Forward, g: Tensor) -> Gradients:
    return [op.w.linear_backward_x(g), op.x.linear_backward_weight(g), g.linear_backward_bias()]


def _conv(op: Forward, g: Tensor) -> Gradients:
    x, w, attrs = op.x, op.w, op.attrs
    dbias = None if op.bias is None else x.conv_backward_bias(op.bias, g, **attrs)
    return [x.conv_backward_x(w, g, **attrs), x.conv_backward_weight(w, g, **attrs), dbias]


def _conv_transpose(op: Forward, g: Tensor) -> Gradients:
    """It is the backward op of a convolution, with the roles swapped. `padding_out` may give that more windows."""
    x, attrs = op.x, {name: attr for name, attr in op.attrs.items() if name != "padding_out"}
    dx = g.conv(op.w, **attrs)
    for axis in range(2, x.ndim):
        x, dx = with_size(x, axis, dx.shape[axis]), with_size(dx, axis, x.shape[axis])
    dbias = None if op.bias is None else op.x.conv_backward_bias(op.bias, g)
    return [dx, g.conv_backward_weight(op.w, x, **attrs), dbias]


def _deform_conv(op: Forward, g: Tensor) -> Gradients:
    operands = [op.x, op.offset, op.w, op.mask, op.bias]
    gradients = iter(_backward(op, *operands, g))
    return [None if each is None else next(gradients) for each in operands]


def _multiplicity(like: Tensor, axis: int, n: int) -> Array:
    """How many bins of the full spectrum each bin of a real one stands for."""
    counts = np.array([1 if 2 * at in (0, n) else 2 for at in range(n // 2 + 1)], like.dtype)
    return counts.reshape([-1 if each == axis else 1 for each in range(like.ndim)])


def _rfft(op: Forward, *given: Tensor | None) -> Tensor:
    axis, size = op.axis, op.x.shape[op.axis]
    n = op.n or size
    re, im = (widened(op.re.full(0) if each is None else each) for each in given)
    counts = re.constant(_multiplicity(re, axis, n))
    return with_size((re / counts).irfft(im / counts, axis, n) * n, axis, size)


def _irfft(op: Forward, g: Tensor) -> Gradients:
    axis, n, g = op.axis, g.shape[op.axis], widened(g)
    counts = g.constant(_multiplicity(g, axis, n))
    return [with_size(each * counts / n, axis, op.re.shape[axis]) for each in g.rfft(axis)]


def _dequantize(op: Forward, g: Tensor) -> Tensor:
    if op.scales is not None:
        raise UnsupportedError("'nn.dequantize' has no gradient for stored values and scales.")
    return g


def _quantize(op: Forward, g: Tensor) -> Tensor:
    """Straight through, as in PyTorch's fake quantisation, except where given scales clamp the value."""
    if op.scales is None:
        return g
    if op.wants("scales"):
        raise UnsupportedError("'nn.quantize' has a gradient for x, but none for its scales.")
    x, scheme = op.x, Quantized.of(op.op.result.type).scheme
    counts = op.scales.shape if op.scales.type.size != 1 else (1,) * x.ndim
    blocks = x.reshaped(tuple(n for size, count in zip(x.shape, counts, strict=True) for n in (count, size // count)))
    steps = (blocks / op.scales.astype(x.dtype).reshaped(tuple(n for count in counts for n in (count, 1)))).round()
    return g.where(((steps < scheme.low) | (steps > scheme.high)).reshaped(x.shape), 0)


_RULES: dict[str, Rule] = {
    "matmul": lambda op, g: [g @ op.b.mT, op.a.mT @ g],
    "cross": lambda op, g: [op.b.cross(g, op.dim), g.cross(op.a, op.dim)],
    "linear": _linear,
    "embedding": lambda op, g: _backward(op, op.w, g, op.indices),
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "deform_conv": _deform_conv,
    "max_pool": lambda op, g, _: _backward(op, op.x, g, op.indices),
    **dict.fromkeys(["avg_pool", "adaptive_avg_pool", "interpolate", "gelu", "silu", "leaky_relu", "elu"], _from_input),
    "prelu": lambda op, g: _selected(op, g, op.alpha),
    "softmax": _softmax,
    "layer_norm": lambda op, g, *_: _selected(op, op.gamma, g, op.mean, op.rstd),
    "rms_norm": lambda op, g, _: _selected(op, op.gamma, g, op.rstd),
    "group_norm": lambda op, g, *_: _selected(op, op.gamma, g, op.mean, op.rstd),
    "ctc_loss": lambda op, g: _backward(op, op.log_probs, op.targets, op.input_lengths, op.target_lengths, g),
    "rfft": _rfft,
    "irfft": _irfft,
    "quantize": _quantize,
    "dequantize": _dequantize,
}
RULES = {f"nn.{name}": rule for name, rule in _RULES.items()}
