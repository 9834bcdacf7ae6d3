"""Symmetric quantisation. A quantised tensor is one value, which holds its narrow elements and their scales.

Its type is `!nn.quantized<tensor<4x8xf32>, "q8s", tensor<4x2xf32>>`: what it stands for, its scheme, and its
scales. Those have one element for each block, or the shape [1] for the whole tensor.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeGuard

from tensorlab import ir
from tensorlab.dialects.nn.attributes import INTEGERS, Keyword
from tensorlab.dialects.nn.checks import has_shape, integers, spelled, stated
from tensorlab.dialects.nn.dialect import FLOAT, nn, nn_op
from tensorlab.ir import DialectType, FloatType, Op, StringAttr, TensorType, Type, TypeConstraint, VerifyError, require


class Scheme(NamedTuple):
    low: int
    high: int
    stored: Type
    """Integers of fewer than 8 bits are not packed."""


SCHEMES = {
    **{f"q{bits}f": Scheme(-(1 << bits - 1), (1 << bits - 1) - 1, ir.i8) for bits in (8, 4, 2)},
    **{f"q{bits}s": Scheme(1 - (1 << bits - 1), (1 << bits - 1) - 1, ir.i8) for bits in (8, 4, 2)},
    "e5m2": Scheme(-57344, 57344, FloatType("f8E5M2")),
    "e4m3": Scheme(-448, 448, FloatType("f8E4M3FN")),
    "e2m1": Scheme(-6, 6, FloatType("f4E2M1FN")),
}
STORED = frozenset(scheme.stored for scheme in SCHEMES.values())
_SCHEME = Keyword(SCHEMES)


class Quantized(NamedTuple):
    """The parts of a quantised type."""

    real: TensorType
    scheme: Scheme
    scales: TensorType

    @staticmethod
    def of(type: Type) -> Quantized:
        match type:
            case DialectType(_, (TensorType() as real, StringAttr(name), TensorType() as scales)) if name in SCHEMES:
                return Quantized(real, SCHEMES[name], scales)
        example = '!nn.quantized<tensor<4x8xf32>, "q8s", tensor<1xf32>>'
        raise VerifyError(f"a quantised type is written as {example}, with {_SCHEME.description}.")

    @property
    def values(self) -> TensorType:
        return self.real.with_scalar(self.scheme.stored)


def is_quantized(type: Type) -> TypeGuard[DialectType]:
    return isinstance(type, DialectType) and type.name == "nn.quantized"


def _verify_type(type: DialectType) -> None:
    real, _, scales = Quantized.of(type)
    require(FLOAT.accepts(real), f"quantises {FLOAT.description}, not {real}.")
    _verify_scales(real, scales)


def _verify_scales(real: TensorType, scales: TensorType) -> None:
    is_narrow = FLOAT.accepts(scales) and scales.element is not ir.f64
    require(is_narrow, f"needs scales of f32, f16 or bf16, not {scales}.")
    sizes = zip(real.static_shape, scales.static_shape, strict=False)
    divides = scales.rank == real.rank and all(count and size % count == 0 for size, count in sizes)
    shapes = f"{spelled(real.shape)} into {spelled(scales.shape)} equal blocks"
    require(scales.shape == (1,) or divides, f"cannot divide {shapes}, one for each scale.")


def _from_python(value: Any, type: Type) -> tuple[Any, ...]:
    """A caller passes what a run gives: the values and the scales."""
    parts, given = Quantized.of(type), value if isinstance(value, tuple | list) else [value]
    wanted = [(each.shape, each.dtype) for each in (parts.values, parts.scales)]
    if [(getattr(each, "shape", None), getattr(each, "dtype", None)) for each in given] != wanted:
        raise ir.RunError(f"did not get a pair of arrays: values as {parts.values}, and scales as {parts.scales}.")
    return tuple(given)


nn.type("quantized", _verify_type)
nn.from_python = _from_python
QUANTIZED = TypeConstraint("a quantised tensor", is_quantized)


def _block_counts(op: Op, x: TensorType) -> tuple[int, ...]:
    """A block with fewer sizes than x has dimensions is 1 thick in the leading ones."""
    block = integers(op, "block")
    sizes = list(zip(x.static_shape, (1,) * (x.rank - len(block)) + block, strict=False))
    divides = len(block) <= x.rank and all(step > 0 and size % step == 0 for size, step in sizes)
    require(divides, f"needs blocks that divide {spelled(x.shape)}, which {spelled(block)} does not.")
    return tuple(size // step for size, step in sizes)


@nn_op(
    "quantize",
    {"x": FLOAT, "scales?": FLOAT},
    {"scheme": (_SCHEME, "q8s"), "block?": INTEGERS, "scale_dtype?": "type"},
    results={"y": QUANTIZED},
)
def _quantize(op: Op, x: TensorType, scales: TensorType | None) -> Type:
    """clamp(round(x / scale)), for the whole tensor or each block. Without scales, they follow from the largest |x|.

    The result is one value, whose type gives the original type, the scheme and the type of the scales, as in
    `!nn.quantized<tensor<4x8xf32>, "q8s", tensor<4x2xf32>>`. Python sees it as a pair of values and scales.

    - `scheme`: `q8s`, `q4s` and `q2s` are symmetric, such as [-127, 127]. `q8f`, `q4f` and `q2f` use the full range.
      `e5m2`, `e4m3` and `e2m1` are floats. Ties round to even, and narrow values are not packed.
    - `block`: the shape that shares a scale, counted from the last dimension. Without it, the whole tensor shares one,
      or the given scales imply the blocks.
    - `scale_dtype`: `f32`, `f16` or `bf16`.

    A computed scale is twice its block's largest magnitude divided by the scheme's range, or 1 where that is 0, and at
    most what its dtype holds. `tl.grad` passes the gradient straight through, but gives 0 where given scales clamp the
    value. The scales have no gradient.
    """
    counts = (1,) if op["block"] is None else _block_counts(op, x)
    if op["block"] is not None:
        has_shape("scales", scales, counts, "one for each block")
    scales = scales or TensorType(counts, op["scale_dtype"] or ir.f32)
    require(
        op["scale_dtype"] in (None, scales.element), f"has scale_dtype = {op['scale_dtype']}, and scales of {scales}."
    )
    type = DialectType("nn.quantized", (x, StringAttr(op["scheme"]), scales))
    _verify_type(type)
    return type


def _holds_values(type: Type) -> bool:
    return isinstance(type, TensorType) and type.is_static and type.element in STORED


_NARROW = TypeConstraint("a tensor of its narrow values", _holds_values)


@nn_op("dequantize", {"x": QUANTIZED | _NARROW, "scales?": FLOAT}, results={"y": FLOAT})
def _dequantize(op: Op, x: Type, scales: TensorType | None) -> TensorType:
    """Each quantised element times its scale. It takes a quantised tensor, or the values and the scales of one."""
    require(is_quantized(x) == (scales is None), "takes a quantised tensor, or else its values and its scales.")
    if isinstance(x, TensorType) and scales:
        _verify_scales(real := x.with_scalar(scales.element), scales)
    else:
        real = Quantized.of(x).real
    written = stated(op)
    return real.with_scalar(written.element) if written else real
