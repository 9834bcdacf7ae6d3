"""The derivative rules that StableHLO drops, and that a `composite` brings back.

`from_jax` wraps whatever has a rule of its own in a composite whose name starts with `jax.`. The name
finds one of JAX's functions in the table here. With a `rule` number, it finds one in the module's metadata.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy import special

from tensorlab.ir import Op, UnsupportedError, Values

Function = Callable[..., Any]

PREFIX = "jax."
RULES = "derivative_rules"
"""The entry of a module's metadata that holds a function for each composite's `(name, rule)`."""


def _softmax(x: Any, *rest: Any, axes: tuple[int, ...]) -> Any:
    """Besides a mask, some versions of JAX pass the start of the maximum, which cancels out."""
    where = next((each for each in rest if each.dtype == bool), None)
    with jax.softmax_custom_jvp(True):
        return jax.nn.softmax(x, axes, where)


def _logsumexp(x: Any, *rest: Any, axes: tuple[int, ...], keepdims: bool, return_sign: bool) -> Any:
    named = {"where" if each.dtype == bool else "b": each for each in rest}
    return special.logsumexp(x, axes, keepdims=keepdims, return_sign=return_sign, **named)


def _with_slopes(function: Function, *xs: Any) -> Values:
    """An element-wise function's value, then its partial derivatives."""
    value, pull_back = jax.vjp(function, *xs)
    return value, *pull_back(jnp.ones_like(value))


def _rows(module: Any, prefix: str, names: str) -> dict[str, Function]:
    """The names that this version of JAX has."""
    return {f"{prefix}.{name}": getattr(module, name) for name in names.split() if hasattr(module, name)}


PRIMITIVES: dict[str, Function] = {
    **_rows(lax, "jax.lax", "stop_gradient integer_pow pow exp2 exp2m1 log2 log2p1 one_minus_square"),
    **_rows(lax, "jax.lax", "cumsum cumprod cummax cummin cumlogsumexp"),
    **_rows(lax, "jax.lax", "sinpi cospi tanpi asinpi acospi atanpi atan2pi"),
    **_rows(lax, "jax.lax", "polygamma igamma igammac bessel_i0e bessel_i1e"),
    **_rows(lax.linalg, "jax.lax", "lu triangular_solve"),
    "jax.lax.cholesky": partial(lax.linalg.cholesky, symmetrize_input=False),
    "jax.lax.regularized_incomplete_beta": lax.betainc,
}
"""Each takes its primitive's parameters as keywords."""

ELEMENTWISE: dict[str, Function] = {
    **_rows(jax.nn, "jax.nn", "relu relu6 log1mexp"),
    **_rows(jnp, "jax.numpy", "logaddexp logaddexp2 i0 frexp"),
    **_rows(special, "jax.scipy.special", "logit xlogy xlog1py zeta expi expn sici poch hyp1f1 hyp2f1 fresnel"),
    **_rows(special, "jax.scipy.special", "erfcx dawsn wofz erfcinv i1 log_ndtr ndtr ndtri ndtri_exp"),
    "jax.scipy.special.xlogx": lambda x: -special.entr(x),
    "jax.nn.soft_sign_and_scale": lambda x: (jax.nn.soft_sign(x), 1 / (1 + jnp.abs(x))),
    "jax.numpy.hypot": partial(_with_slopes, jnp.hypot),
}

REDUCTIONS: dict[str, Function] = {"jax.nn.softmax": _softmax, "jax.nn.logsumexp": _logsumexp}

_BY_NAME = PRIMITIVES | ELEMENTWISE | REDUCTIONS


def with_derivative(op: Op, metadata: Mapping[str, Any], operands: Values, values: Values) -> Values:
    """These values of a composite, with the derivatives that the function it stands for has at the operands."""
    stand_ins = _original(op, metadata, operands)
    if stand_ins is None:
        return _without_derivative(op, operands, values)
    pairs = zip(values, stand_ins, strict=True)
    return tuple(_graft(value, stand_in) if is_inexact(value) else value for value, stand_in in pairs)


def is_inexact(value: Any) -> bool:
    """Whether an array, or JAX's type of one, can have a derivative."""
    return hasattr(value, "dtype") and bool(jnp.issubdtype(value.dtype, jnp.inexact))


def _original(op: Op, metadata: Mapping[str, Any], operands: Values) -> Values | None:
    """The original function's results. Only their derivatives are used, so XLA never computes them for a plain run."""
    keywords = dict(op["composite_attributes"])
    try:
        function = metadata[RULES][op["name"], keywords.pop("rule")] if "rule" in keywords else _BY_NAME[op["name"]]
        results = tuple(jax.tree.leaves(function(*map(jnp.asarray, operands), **keywords)))
    except Exception:  # A text can give any name to any operands, and JAX refuses misfits in many ways.
        return None
    fits = len(results) == len(op.results) and all(
        (got.shape, got.dtype) == (getattr(wanted.type, "shape", ()), wanted.type.dtype)
        for got, wanted in zip(results, op.results, strict=True)
        if is_inexact(wanted.type)
    )
    return results if fits else None


@jax.custom_jvp
def _graft(value: Any, stand_in: Any) -> Any:
    """The first, with the derivative of the second."""
    return value


_graft.defjvp(lambda primals, tangents: (_graft(*primals), tangents[1]))


def _without_derivative(op: Op, operands: Values, values: Values) -> Values:
    def refuse(*_: Any) -> Any:
        raise UnsupportedError(
            f"cannot differentiate '{op['name']}': its derivative rule is Python code, which a program's text does "
            "not keep. Use the module that from_jax gave, or import the gradient: tl.from_jax(jax.grad(f), ...).",
            op.location,
        )

    guarded = jax.custom_jvp(lambda values, operands: values)
    guarded.defjvp(refuse)
    return tuple(guarded(values, operands))
