"""Custom derivative rules inside a `shard_map` that tracks which values vary between devices.

StableHLO forgets that, so a program runs untracked. There the cotangent of a value that all devices share is not
held by each of them: each holds a term of it. A rule is traced in its own world, and translated to that one.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NoReturn

import jax
from jax import lax
from jax.core import ShapedArray
from jax.extend import core

from tensorlab.dialects.stablehlo.jax_rules.derivatives import Function, is_inexact
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array


def _replay(closed: core.ClosedJaxpr, *args: Array) -> list[Array]:
    """Evaluates a jaxpr without its casts between varying and shared."""
    jaxpr = closed.jaxpr
    env = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *args], strict=True))

    def read(variables: Sequence[core.Var | core.Literal]) -> list[Array]:
        return [var.val if isinstance(var, core.Literal) else env[var] for var in variables]

    for eqn in jaxpr.eqns:
        results = read(eqn.invars)
        if eqn.primitive.name == "psum_invariant":
            results = lax.psum(results, eqn.params["axes"])
        elif eqn.primitive is core.primitives.jit_p:
            results = _replay(eqn.params["jaxpr"], *results)
        elif eqn.primitive.name in ("custom_jvp_call", "custom_vjp_call"):
            results = _value_only(eqn.params["call_jaxpr"], *results)
        elif eqn.primitive.name != "pvary":
            given = eqn.primitive.bind(*results, **eqn.primitive.get_bind_params(eqn.params))
            results = given if eqn.primitive.multiple_results else [given]
        env.update(zip(eqn.outvars, results, strict=True))
    if any(jax.typeof(result).mat.varying for result in read(jaxpr.outvars)):
        raise UnsupportedError("the rule has control flow whose types say what varies.")
    return read(jaxpr.outvars)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _value_only(closed: core.ClosedJaxpr, *args: Array) -> list[Array]:
    """A function with a rule of its own, inside a rule. Only a second derivative would need the inner one."""
    return _replay(closed, *args)


@_value_only.defjvp
def _refuse(*_: object) -> NoReturn:
    raise UnsupportedError("cannot differentiate a custom rule twice inside a shard_map. Import the gradient instead.")


def untracked(rule: Function, ins: Sequence[ShapedArray], outs: Sequence[ShapedArray], is_vjp: bool) -> Function:
    """The rule's inexact results, for an untracked `shard_map`. Call this inside the tracked one."""
    moving, outs = [at for at, aval in enumerate(ins) if is_inexact(aval)], list(filter(is_inexact, outs))
    varying = {axis for aval in (*ins, *outs) for axis in aval.mat.varying}

    def shared(aval: ShapedArray) -> tuple[str, ...]:
        return tuple(sorted(varying - aval.mat.varying))

    def of_moving(args: Sequence[Array]) -> Function:
        def function(*values: Array) -> list[Array]:
            given = dict(zip(moving, values, strict=True))
            return list(filter(is_inexact, rule(*(given.get(at, arg) for at, arg in enumerate(args)))))

        return function

    def derivative(args: Sequence[Array], seeds: list[Array]) -> Array:
        primals = [args[at] for at in moving]
        return jax.vjp(of_moving(args), *primals)[1](seeds) if is_vjp else jax.jvp(of_moving(args), primals, seeds)[1]

    def value_by_rule(*args: Array) -> Array:
        primals = [args[at] for at in moving]
        return (jax.vjp(of_moving(args), *primals) if is_vjp else jax.jvp(of_moving(args), primals, primals))[0]

    seeds = outs if is_vjp else [ins[at] for at in moving]
    value = jax.make_jaxpr(lambda *args: list(filter(is_inexact, rule(*args))))(*ins)
    slopes = jax.make_jaxpr(derivative)(ins, seeds)

    def pull(args: Sequence[Array], terms: list[Array]) -> tuple[Array, ...]:
        wholes = [lax.psum(term, shared(aval)) for term, aval in zip(terms, outs, strict=True)]
        pulled = dict(zip(moving, _replay(slopes, *args, *wholes), strict=True))
        return tuple(pulled[at] / lax.axis_size(shared(x)) if at in pulled else None for at, x in enumerate(ins))

    def push(args: Sequence[Array], tangents: Sequence[Array]) -> Array:
        return differentiated(*args), _replay(slopes, *args, *(tangents[at] for at in moving))

    def with_rule(closed: core.ClosedJaxpr) -> Function:
        if is_vjp:
            pulled = jax.custom_vjp(lambda *args: _replay(closed, *args))
            pulled.defvjp(lambda *args: (differentiated(*args), args), pull)
            return pulled
        pushed = jax.custom_jvp(lambda *args: _replay(closed, *args))
        pushed.defjvp(push)
        return pushed

    function, differentiated = with_rule(value), with_rule(jax.make_jaxpr(value_by_rule)(*ins))

    def checked(*args: Array) -> Array:
        """A rule that cannot be translated fails here, and not in the middle of a gradient."""
        results = function(*args)
        jax.make_jaxpr(_replay, static_argnums=0)(slopes, *args, *(results if is_vjp else [args[at] for at in moving]))
        return results

    return checked
