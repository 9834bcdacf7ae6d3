"""The derivative rules that StableHLO drops, and that a `composite` brings back.

`from_jax` wraps whatever has a rule of its own in a composite whose name starts with `jax.`. The name
finds one of JAX's functions in the table here. With a `rule` number, it finds one in the module's metadata.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import jaxprs_in_params
from jax.scipy import special

from tensorlab.ir import Op, UnsupportedError, Values
from tensorlab.ir.machine import Array

Function = Callable[..., Any]

PREFIX = "jax."
RULES = "derivative_rules"
"""The entry of a module's metadata that holds a function for each composite's `(name, rule)`."""
SIZES = "sizes"
"""The attribute that says how many of a composite's first operands are the values of symbolic sizes."""

_UNKNOWN = "JAX has no function of that name with a derivative rule"
_LOST = "its derivative rule is Python code, which a program's text does not keep"


def _softmax(x: Array, *rest: Array, axes: tuple[int, ...]) -> Array:
    """Besides a mask, some versions of JAX pass the start of the maximum, which cancels out."""
    where = next((each for each in rest if each.dtype == bool), None)
    with jax.softmax_custom_jvp(True):
        return jax.nn.softmax(x, axes, where)


def _logsumexp(x: Array, *rest: Array, axes: tuple[int, ...], keepdims: bool, return_sign: bool) -> Array:
    named = {"where" if each.dtype == bool else "b": each for each in rest}
    return special.logsumexp(x, axes, keepdims=keepdims, return_sign=return_sign, **named)


def _with_slopes(function: Function, *xs: Array) -> Values:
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


def original_of(op: Op, metadata: Mapping[str, Any]) -> Function:
    """The function that a composite stands for. If that was lost, one that says so."""
    keywords = {name: value for name, value in op["composite_attributes"].items() if name != SIZES}
    if "rule" not in keywords:
        return partial(_BY_NAME[op["name"]], **keywords) if op["name"] in _BY_NAME else refusing(_UNKNOWN)
    rules: Mapping[tuple[str, int], Function] = metadata.get(RULES, {})
    key = op["name"], keywords["rule"]
    return rules[key] if isinstance(keywords["rule"], int) and key in rules else refusing(_LOST)


def refusing(why: str, cause: Exception | None = None) -> Function:
    """Takes the place of a rule that cannot be kept."""
    return partial(_refuse, why, cause)


def _refuse(why: str, cause: Exception | None, *args: Any) -> NoReturn:
    raise UnsupportedError(f"{why}. Import the gradient instead: tl.from_jax(jax.grad(f), ...).") from cause


def is_inexact(value: Array) -> bool:
    """Whether an array, or JAX's type of one, can have a derivative."""
    return hasattr(value, "dtype") and bool(jnp.issubdtype(value.dtype, jnp.inexact))


def equations_in(jaxpr: Any) -> Iterator[Any]:
    """At any depth."""
    for eqn in jaxpr.eqns:
        yield eqn
        for inner in jaxprs_in_params(eqn.params):
            yield from equations_in(inner)
