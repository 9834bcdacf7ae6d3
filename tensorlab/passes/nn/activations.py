"""The rules of `nn-recognize` that find GELU and SiLU, however their products are grouped."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import Polynomial

from tensorlab.dialects.nn.tensors import Parts, Tensor
from tensorlab.ir.types import finfo
from tensorlab.passes.nn.graph import both_ways, graph_rule, made_by, unscaled

_DEEPEST = 6
_ARITHMETIC: dict[str, Callable[..., Polynomial]] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_WITH_SCALAR: dict[str, Callable[..., Polynomial]] = {**_ARITHMETIC, "div": operator.truediv}
_GATES = {"erf": [0, math.sqrt(0.5)], "tanh": [0, math.sqrt(2 / math.pi), 0, 0.044715 * math.sqrt(2 / math.pi)]}
"""GELU is `x / 2 * (1 + f(p(x)))`. These are the coefficients of `p` for each `f`."""


def _polynomial(y: Tensor, x: Tensor, depth: int = _DEEPEST) -> Polynomial | None:
    """y in terms of x."""
    if y.value is x.value:
        return Polynomial([0, 1])
    made = made_by(y, "div", "pow", *_ARITHMETIC) if depth else None
    if made is None or (a := _polynomial(made.a, x, depth - 1)) is None:
        return None
    if made.b is not None:
        b = _polynomial(made.b, x, depth - 1) if made.name in _ARITHMETIC else None
        return None if b is None else _ARITHMETIC[made.name](a, b)
    if made.name == "pow":
        return a ** int(made.scalar) if made.scalar in (2, 3) else None
    is_moderate = 1e-6 < abs(made.scalar) < 1e6
    return _WITH_SCALAR[made.name](a, made.scalar) if is_moderate else None


def _is(found: Polynomial | None, coefficients: Sequence[float], x: Tensor) -> bool:
    """Constants have been rounded to the tensor's dtype."""
    if found is None or len(found.coef) != len(coefficients):
        return False
    return np.allclose(found.coef, coefficients, rtol=2 * float(finfo(x.dtype).eps), atol=0)


@graph_rule("mul")
def gelu(op: Parts) -> Tensor | None:
    product, scale = (op, 1.0) if op.b is not None else (made_by(op.a, "mul"), op.scalar)
    for a, b in both_ways(product if scale else None):
        shifted = made_by(unscaled(b)[0], "add")
        gate = made_by(unscaled(shifted.a)[0], *_GATES) if shifted else None
        if gate is None:
            continue
        for x, factor in (a, 1.0), unscaled(a):
            outer, half = _polynomial(b, gate.y), 0.5 / (scale * factor)
            if _is(outer, [half, half], x) and _is(_polynomial(gate.x, x), _GATES[gate.name], x):
                return x.gelu(approximate=gate.name == "tanh")
    return None


@graph_rule("mul")
def silu(op: Parts) -> Tensor | None:
    for x, gate in both_ways(op):
        if (sigmoid := made_by(gate, "stablehlo.logistic")) and sigmoid.op.operands[0] is x.value:
            return x.silu()
    return None
