"""Matrix products and convolutions on JAX."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.contractions import NARROWED, paired_dimensions
from tensorlab.dialects.stablehlo.convolution import convolution_window, layout_of
from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.dialects.stablehlo.jax_rules.elementwise import converted
from tensorlab.dialects.stablehlo.windows import Window
from tensorlab.ir import Machine, Op, UnsupportedError, bf16, f32, i32, types_of
from tensorlab.ir.machine import Array

_CPU_ALGORITHMS = ("F16_F16_F16", "F32_F32_F32", "F64_F64_F64", "BF16_BF16_F32", "BF16_BF16_F32_X3", "BF16_BF16_F32_X6")
_GENERALITY = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def _contract(op: Op, function: Callable[..., Array], *operands: Array) -> Array:
    """StableHLO lets all three element types differ. JAX accumulates only in a wider type of the same kind."""
    result = op.result.type
    if not all(x.size for x in operands) or 0 in shape_of(op.result):
        return jnp.zeros(shape_of(op.result), result.dtype)
    left, right = (type.scalar for type in types_of(op.operands))
    widest = max(result.scalar, left, right, key=lambda type: (_GENERALITY[kind_of(type)], bit_width(type)))
    if kind_of(widest) == "b":
        widest = i32
    is_widening = left is right and kind_of(left) == kind_of(widest) and bit_width(left) < bit_width(widest)
    if not is_widening:
        operands = tuple(converted(x, widest) for x in operands)
    return converted(function(*operands, preferred_element_type=widest.dtype), result)


def precision_of(op: Op) -> Any:
    return tuple(lax.Precision[name] for name in op["precision_config"] or ()) or None


def _preset(algorithm: Mapping[str, Any]) -> lax.DotAlgorithmPreset:
    """JAX names each algorithm after its three types and its number of passes."""
    types = [str(algorithm[name]).upper() for name in ("lhs_precision_type", "rhs_precision_type", "accumulation_type")]
    passes = algorithm["num_primitive_operations"]
    name = "_".join(["ANY_F8" if type.startswith("F8") else type for type in types])
    name += (f"_X{passes}" if passes > 1 else "") + ("_FAST_ACCUM" if algorithm["allow_imprecise_accumulation"] else "")
    if name not in lax.DotAlgorithmPreset.__members__:
        raise UnsupportedError(f"asks for the algorithm {name}, which JAX does not have.")
    return lax.DotAlgorithmPreset[name]


@stablehlo.jax("dot_general")
def _dot_general(machine: Machine, op: Op, lhs: Array, rhs: Array) -> Array:
    numbers = paired_dimensions(op, "contracting"), paired_dimensions(op, "batching")

    def product(precision: Any) -> Callable[..., Array]:
        return partial(_contract, op, partial(lax.dot_general, dimension_numbers=numbers, precision=precision))

    if not op["algorithm"]:
        plain = product(precision_of(op))
        if NARROWED not in op.attrs or any(value.type.scalar is not bf16 for value in op.operands):
            return plain(lhs, rhs)
        # On a CPU, the XLA of JAX 0.10 fails on this if it is transposed, and a pass must not break what ran.
        # In f32 the values are the same, but the weights are copied, which an author's own product is spared.
        return lax.platform_dependent(lhs, rhs, cpu=lambda *xs: plain(*(converted(x, f32) for x in xs)), default=plain)
    preset = _preset(op["algorithm"])
    if preset.name in _CPU_ALGORITHMS:
        return product(preset)(lhs, rhs)
    return lax.platform_dependent(lhs, rhs, cpu=product(lax.Precision.HIGHEST), default=product(preset))


def convolve(lhs: Array, rhs: Array, window: Window, layouts: lax.ConvDimensionNumbers, **options: Any) -> Array:
    """XLA's CPU convolution reads outside its input if it crops the low edge and pads the high one.

    XLA may bring that about by merging in a `pad`. So the input is padded beforehand wherever the low edge is
    cropped, here or in the convolution of the gradient.
    """
    _, strides, padding, base_dilations, dilations = window
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(window.sizes, dilations, strict=True)]
    if any(not 0 <= low < span for (low, _), span in zip(padding, spans, strict=True)):
        pads = [(0, 0, 0)] * lhs.ndim
        for dim, (low, high), dilation in zip(layouts.lhs_spec[2:], padding, base_dilations, strict=True):
            pads[dim] = low, high, dilation - 1
        # Without the barrier, XLA would fold the padding back in.
        lhs = lax.optimization_barrier(lax.pad(lhs, lhs.dtype.type(0), pads))
        padding, base_dilations = [(0, 0)] * len(spans), [1] * len(spans)
    return lax.conv_general_dilated(lhs, rhs, strides, padding, base_dilations, dilations, layouts, **options)


@stablehlo.jax("convolution")
def _convolution(machine: Machine, op: Op, lhs: Array, rhs: Array) -> Array:
    window = convolution_window(op)
    numbers = op["dimension_numbers"]
    layouts = lax.ConvDimensionNumbers(*(layout_of(numbers, tensor) for tensor in ("input", "kernel", "output")))
    if any(op["window_reversal"] or ()):
        rhs = lax.rev(rhs, np.compress(op["window_reversal"], layouts.rhs_spec[2:]).tolist())
    function = partial(
        convolve,
        window=window,
        layouts=layouts,
        feature_group_count=op["feature_group_count"],
        batch_group_count=op["batch_group_count"],
        precision=precision_of(op),
    )
    return _contract(op, function, lhs, rhs)
