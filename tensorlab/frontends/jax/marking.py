"""Preparing a jaxpr for lowering, so that StableHLO keeps what differentiation needs.

Differentiating the ops that `relu` lowers to does not give the derivative of `relu`. So each equation with
a rule of its own is wrapped in a composite, which names one of JAX's functions or a rule that we hold on to.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core, linear_util
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import chlo, stablehlo
from jax.interpreters import ad, mlir

from tensorlab.dialects.stablehlo.indexing import IN_BOUNDS
from tensorlab.dialects.stablehlo.jax_rules import derivatives
from tensorlab.dialects.stablehlo.jax_rules.derivatives import Function, equations_in, is_inexact, refusing
from tensorlab.frontends.jax.captured import Captured, placeholder
from tensorlab.frontends.jax.varying import untracked
from tensorlab.ir.machine import Array

Equation = Any
"""A `JaxprEqn`, whose parts JAX leaves untyped."""

# Running what these primitives lower to differentiates just as they do. Any other, such as a user's, is wrapped.
_FAITHFUL = frozenset(
    """
    abs add add_any atan2 cbrt ceil clamp complex conj cos div exp expm1 floor fma fmuladd imag log log1p max min mul
    neg polynomial real reduce_precision rem round rsqrt select_n sign sin sqrt square sub tanh
    bitcast_convert_type broadcast_in_dim concatenate convert_element_type copy dynamic_slice dynamic_update_slice
    gather pad reshape rev slice split squeeze stack tile transpose unstack
    scatter scatter-add scatter-max scatter-min scatter-mul scatter-sub select_and_scatter_add
    conv_general_dilated dot_general fft sort top_k
    reduce reduce_max reduce_min reduce_prod reduce_sum reduce_window reduce_window_max reduce_window_min
    reduce_window_sum
    composite cond custom_vmap_call eval_jaxpr jit remat2 scan while
    device_put name optimization_barrier reshard sharding_constraint stage
    shard_map shard_alike mesh_cast pvary pbroadcast psum psum_invariant pmax pmin ppermute reduce_scatter all_to_all
    all_gather all_gather_invariant all_gather_reduced unreduced_psum unreduced_reduce_scatter
    """.split()  # noqa: SIM905
)
_CUSTOM = {"custom_jvp_call": "custom_jvp", "custom_vjp_call": "custom_vjp"}
_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
_FUNCTIONS = {name.rpartition(".")[2]: name for name in derivatives.ELEMENTWISE | derivatives.REDUCTIONS}


@dataclass(frozen=True, eq=False)
class _Held:
    """An array or an equation, and its type or types, as a parameter that JAX can hash."""

    held: Any
    aval: Any


# Some versions of JAX turn captured arrays into extra arguments, but not those hidden in this primitive.
_constant = core.Primitive("constant")
_constant.def_abstract_eval(lambda captured: captured.aval)
mlir.register_lowering(_constant, lambda context, captured: [mlir.ir_constant(captured.held, aval=captured.aval)])


def _lower_with_sizes(context: mlir.LoweringRuleContext, *args: Any, call: _Held) -> Any:
    """With symbolic shapes, each function first takes the symbols' values, which JAX does not pass to a composite."""
    bare = mlir.lower_fun(partial(_bind, call.held))(context, *args)[0].owner
    sizes, parts = context.dim_var_values, {name: bare.attributes[name] for name in ("name", "decomposition")}
    stated = {each.name: each.attr for each in bare.attributes["composite_attributes"]}
    attributes = ir.DictAttr.get({**stated, derivatives.SIZES: mlir.ir_attribute(len(sizes))})
    whole = stablehlo.CompositeOp(bare.results.types, [*sizes, *args], composite_attributes=attributes, **parts)
    bare.erase()
    return whole.results


def _lower_in_bounds(context: mlir.LoweringRuleContext, *args: Any, call: _Held) -> Any:
    """The promise changes the gradient at an index out of range, but JAX leaves it out of the text."""
    results = mlir.lower_fun(partial(_bind, call.held))(context, *args)
    op = results[0].owner.operation
    if op.name == "sdy.sharding_constraint":
        op = op.operands[0].owner.operation
    if op.name.endswith(("gather", "scatter")):  # An empty result is a constant.
        op.attributes[IN_BOUNDS] = ir.UnitAttr.get()
    return results


def _carrying_call(name: str, lowering: Function) -> core.Primitive:
    primitive = core.Primitive(name)
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *args, call: call.aval)
    mlir.register_lowering(primitive, lowering)
    return primitive


_composite_with_sizes = _carrying_call("composite_with_sizes", _lower_with_sizes)
_IN_BOUNDS = {
    name: _carrying_call(name, _lower_in_bounds)
    for name in ("gather", "scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max")
}


def _lowering_to(dialect: Any, name: str) -> core.Primitive:
    primitive = core.Primitive(name)
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, lambda context, x: [getattr(dialect, name)(x)])
    return primitive


# Each has an op of its own, which runs as the same primitive. JAX may lower to a formula with another derivative.
_ONE_OP = {
    getattr(core.primitives, f"{name}_p"): _lowering_to(dialect, name)
    for dialect, names in [
        (stablehlo, "logistic tan"),
        (chlo, "asin acos atan asinh acosh atanh sinh cosh erf erfc erf_inv lgamma digamma"),
    ]
    for name in names.split()
}


# An imported program cannot call Python to raise a `to_jax` function's error, so it goes on as an exported one does.
_has_failed = core.Primitive("has_failed")
_has_failed.def_abstract_eval(lambda failed: failed.update(dtype=bool))
mlir.register_lowering(_has_failed, mlir.lower_fun(lambda failed: failed != 0, multiple_results=False))


class Marker:
    """Rewrites the jaxprs of one program, and collects in `rules` the functions that no name stands for."""

    def __init__(self, is_symbolic: bool, captured: Captured) -> None:
        self._is_symbolic, self._captured = is_symbolic, captured
        self.rules: dict[tuple[str, int], Function] = {}
        self._jaxprs: dict[core.Jaxpr | core.ClosedJaxpr, object] = {}
        """JAX makes one function of a jaxpr, so what was shared must stay so."""
        self._composites: dict[Hashable, Equation] = {}

    def mark(self, item: Any) -> Any:
        """A jaxpr, or any parameter of an equation, with the equations inside it rewritten."""
        if isinstance(item, tuple) and any(isinstance(each, core.Jaxpr | core.ClosedJaxpr) for each in item):
            return getattr(item, "_make", tuple)(map(self.mark, item))
        if not isinstance(item, core.Jaxpr | core.ClosedJaxpr):
            return item
        if item not in self._jaxprs:
            self._jaxprs[item] = self._jaxpr(item)
        return self._jaxprs[item]

    def _jaxpr(self, item: Any) -> Any:
        if not isinstance(item, core.ClosedJaxpr):
            return item.replace(eqns=list(map(self._equation, item.eqns)))
        constants = map(self._defined, item.jaxpr.constvars, item.consts)
        eqns = [*constants, *map(self._equation, item.jaxpr.eqns)]
        return core.ClosedJaxpr(item.jaxpr.replace(constvars=[], eqns=eqns), [])

    def _defined(self, var: Any, array: Array) -> Equation:
        if (number := self._captured.number(array, var.aval)) is None:
            return core.new_jaxpr_eqn([], [var], _constant, {"captured": _Held(array, var.aval)}, core.no_effects)
        return core.new_jaxpr_eqn([], [var], placeholder, {"number": number, "aval": var.aval}, core.no_effects)

    def _equation(self, eqn: Equation) -> Equation:
        if eqn.primitive in _ONE_OP and all(value is None for value in eqn.params.values()):
            return eqn.replace(primitive=_ONE_OP[eqn.primitive], params={})
        if eqn.primitive.name == "tensorlab_fail":
            return eqn.replace(primitive=_has_failed, invars=eqn.invars[:1], params={}, effects=core.no_effects)
        if _promises_bounds(eqn):
            call = _Held(eqn, _avals(eqn.outvars))
            return eqn.replace(primitive=_IN_BOUNDS[eqn.primitive.name], params={"call": call})
        if eqn.primitive.name == "shard_map":
            return _on_each_device(eqn, partial(self._marked_inside, eqn))
        if not _has_own_rule(eqn):
            return self._marked_inside(eqn)
        name, attributes = _known_function(eqn) or _known_primitive(eqn) or self._remember(eqn)
        key = (name, *attributes.items(), *_avals(eqn.invars), *_avals(eqn.outvars))
        if key not in self._composites:
            self._composites[key] = self._composite(eqn, name, attributes)
        return eqn.replace(primitive=self._composites[key].primitive, params=self._composites[key].params)

    def _marked_inside(self, eqn: Equation) -> Equation:
        params = {name: self.mark(value) for name, value in eqn.params.items()}
        return eqn if all(params[name] is value for name, value in eqn.params.items()) else eqn.replace(params=params)

    def _remember(self, eqn: Equation) -> tuple[str, dict[str, object]]:
        if kind := _CUSTOM.get(eqn.primitive.name):
            name = f"{kind}.{_source_of(eqn.params['call_jaxpr'].jaxpr)[0]}"
        else:
            name = f"primitive.{eqn.primitive.name}"
        name, number = derivatives.PREFIX + re.sub(r"[^\w.]", "", name, flags=re.ASCII), len(self.rules)
        is_lost = self._is_symbolic and not _suits_any_size(eqn)
        self.rules[name, number] = (
            refusing("an import with symbolic shapes keeps no rule that is code") if is_lost else _rule_of(eqn, kind)
        )
        return name, {"rule": number}

    def _composite(self, eqn: Equation, name: str, attributes: dict[str, object]) -> Equation:
        avals = _avals(eqn.invars)
        if eqn.primitive.name in _CUSTOM:
            body = self.mark(_without_outer_jit(eqn.params["call_jaxpr"]))
        else:
            body = jax.make_jaxpr(partial(_bind, self._marked_inside(eqn)))(*avals)
        composite = lax.composite(lambda *args, **_: core.jaxpr_as_fun(body)(*args), name)
        call = jax.make_jaxpr(partial(composite, **attributes))(*avals).jaxpr.eqns[-1]
        if self._is_symbolic:
            return call.replace(primitive=_composite_with_sizes, params={"call": _Held(call, _avals(call.outvars))})
        return call


def _on_each_device(eqn: Equation, job: Callable[[], Equation]) -> Equation:
    """Does a job inside a `shard_map` like this one, the only place where JAX can trace values of its body's types."""
    done, params = [], eqn.params
    axes = params.get("newly_manual_axes") or params["manual_axes"]
    options = {"mesh": params["mesh"], "axis_names": axes, "check_vma": params["check_vma"]}
    with eqn.ctx.manager:
        jax.make_jaxpr(jax.shard_map(lambda: done.append(job()), in_specs=(), out_specs=None, **options))()
    return done[0]


def _without_outer_jit(closed: core.ClosedJaxpr) -> Any:
    """What a jaxpr calls, if calling it is all that it does."""
    match closed.jaxpr.eqns:
        case [eqn] if eqn.primitive is core.primitives.jit_p:
            if (list(eqn.invars), list(eqn.outvars)) == (list(closed.jaxpr.invars), list(closed.jaxpr.outvars)):
                return eqn.params["jaxpr"]
    return closed


def is_key(aval: jax.core.AbstractValue) -> bool:
    return hasattr(aval, "dtype") and bool(jnp.issubdtype(aval.dtype, jax.dtypes.prng_key))


def _avals(variables: Sequence[core.Var | core.Literal]) -> list[Any]:
    return [var.aval for var in variables]


def _bind(eqn: Equation, *args: Array) -> list[Array]:
    results = eqn.primitive.bind(*args, **eqn.primitive.get_bind_params(eqn.params))
    return list(results) if eqn.primitive.multiple_results else [results]


def _bind_to_data(eqn: Equation, *args: Array) -> list[Array]:
    """A program holds a typed random key as its raw data."""
    pairs = zip(args, _avals(eqn.invars), strict=True)
    return _bind(
        eqn, *(jax.random.wrap_key_data(arg, dtype=aval.dtype) if is_key(aval) else arg for arg, aval in pairs)
    )


def _rule_of(eqn: Equation, kind: str | None) -> Function:
    ins, outs = _avals(eqn.invars), _avals(eqn.outvars)
    if not (kind and any(aval.mat.varying for aval in ins + outs if is_inexact(aval))):
        return partial(_with_its_axes, eqn, partial(_bind_to_data, _with_present_precision(eqn)))
    try:
        return untracked(partial(_bind, eqn), ins, outs, is_vjp=kind == "custom_vjp")
    except Exception as error:  # This runs the user's rule, which JAX too would not run until a derivative is wanted.
        return refusing(f"its derivative rule raised {error!r:.300}", error)


def _with_its_axes(eqn: Equation, rule: Function, *args: Array) -> object:
    """A program runs with no explicit mesh axes, but a rule that was traced with some needs them back."""
    shardings = [aval.sharding for aval in _avals(eqn.invars)]
    if not (axes := next((each.mesh.explicit_axes for each in shardings if each.mesh.explicit_axes), None)):
        return rule(*args)
    return jax.sharding.explicit_axes(rule, axes=axes, in_sharding=tuple(each.spec for each in shardings))(*args)


def _suits_any_size(eqn: Equation) -> bool:
    """Whether none of its parameters can mention a symbolic size, as the code of a user's rule does."""
    return all(isinstance(leaf, int | float | str | Enum) for leaf in jax.tree.leaves(eqn.params))


def _with_present_precision(eqn: Equation) -> Equation:
    """A rule's Python code runs much later, perhaps for a program that needs 64 bits for its random numbers."""
    x64 = jax.enable_x64.value
    rules = {
        name: linear_util.transformation2(_in_scope)(rule, x64)
        for name, rule in eqn.params.items()
        if isinstance(rule, linear_util.WrappedFun)
    }
    return eqn.replace(params={**eqn.params, **rules})


def _in_scope(function: Function, x64: bool, *args: Array) -> object:
    with jax.enable_x64(x64):
        return function(*args)


# Which equations need a rule, and which of those have a name.


def _promises_bounds(eqn: Equation) -> bool:
    """As `x[i]` does, unlike `jnp.take(x, i)`."""
    is_indexing = eqn.primitive.name in _IN_BOUNDS and is_inexact(eqn.outvars[0].aval)
    return is_indexing and eqn.params.get("mode") is lax.GatherScatterMode.PROMISE_IN_BOUNDS


def _has_own_rule(eqn: Equation) -> bool:
    name = eqn.primitive.name
    if name in _FAITHFUL or not all(any(map(is_inexact, _avals(side))) for side in (eqn.invars, eqn.outvars)):
        return False
    if name == "integer_pow":  # Products are harmless, but the reciprocal of one overflows in the backward pass.
        return bool(eqn.params["y"] < -1)
    if name == "pow":
        return not is_inexact(eqn.invars[1].aval)
    return name in _CUSTOM or (eqn.primitive in ad.primitive_jvps and not eqn.effects)


def _known_primitive(eqn: Equation) -> tuple[str, dict[str, object]] | None:
    name = f"jax.lax.{eqn.primitive.name}"
    is_jax_own = getattr(core.primitives, f"{eqn.primitive.name}_p", None) is eqn.primitive
    params = {key: value for key, value in eqn.params.items() if value is not None}
    is_plain = all(isinstance(value, int) for value in params.values())
    return (name, params) if is_jax_own and is_plain and name in derivatives.PRIMITIVES else None


def _known_function(eqn: Equation) -> tuple[str, dict[str, object]] | None:
    if eqn.primitive is not core.primitives.custom_jvp_call_p:
        return None
    body = eqn.params["call_jaxpr"].jaxpr
    function, file = source = _source_of(body)
    name = _FUNCTIONS.get(function.removeprefix("_").removesuffix("_impl"))
    if name is None or not all(f.startswith(_JAX_FOLDER) for f in (file, _source_of(eqn.params["jvp_jaxpr_fun"])[1])):
        return None
    inside = list(equations_in(body))
    if any(
        each.primitive is eqn.primitive and _source_of(each.params["call_jaxpr"].jaxpr) == source for each in inside
    ):
        return None  # Someone gave JAX's function another rule.
    # Under `vmap` the operands may have their new axes in different places, which the plain function cannot take.
    ranks = {aval.ndim for aval in _avals(eqn.invars)} - {0}
    if len(ranks) > 1 or any(each.primitive is core.primitives.transpose_p for each in inside):
        return None
    if name in derivatives.ELEMENTWISE:
        return name, {}
    maxima = [each for each in inside if each.primitive is core.primitives.reduce_max_p]
    attributes: dict[str, object] = {"axes": tuple(maxima[0].params["axes"]) if maxima else ()}
    if name == "jax.nn.logsumexp":
        keepdims = eqn.outvars[0].aval.ndim == eqn.invars[0].aval.ndim
        return name, {**attributes, "keepdims": keepdims, "return_sign": len(eqn.outvars) == 2}
    return name, attributes


def _source_of(traced: Any) -> tuple[str, str]:
    """The name of the Python function behind a jaxpr or a rule, and where it is written."""
    function, _, place = traced.debug_info.func_src_info.partition(" at ")
    return function, place
