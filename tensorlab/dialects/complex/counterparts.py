"""The ops of `complex` take single numbers. These do the same to each element of a tensor."""

from __future__ import annotations

_ALIKE = ("abs", "add", "atan2", "log", "rsqrt", "sign", "sqrt", "tan", "tanh")

ON_TENSORS = {
    **{f"complex.{name}": f"stablehlo.{name}" for name in _ALIKE},
    "complex.cos": "stablehlo.cosine",
    "complex.create": "stablehlo.complex",
    "complex.div": "stablehlo.divide",
    "complex.exp": "stablehlo.exponential",
    "complex.expm1": "stablehlo.exponential_minus_one",
    "complex.im": "stablehlo.imag",
    "complex.log1p": "stablehlo.log_plus_one",
    "complex.mul": "stablehlo.multiply",
    "complex.neg": "stablehlo.negate",
    "complex.pow": "stablehlo.power",
    "complex.re": "stablehlo.real",
    "complex.sin": "stablehlo.sine",
    "complex.sub": "stablehlo.subtract",
    "arith.select": "stablehlo.select",
}
ON_NUMBERS = {hlo: op for op, hlo in ON_TENSORS.items()}
