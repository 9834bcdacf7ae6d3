"""Giving a composite the value of its decomposition, and the derivative of the function that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import jaxpr_as_fun

from tensorlab.dialects._xla import is_for_import
from tensorlab.dialects.stablehlo.jax_rules.derivatives import SIZES, Function, equations_in, is_inexact, original_of
from tensorlab.ir import Error, Machine, Module, Op, UnsupportedError, Values
from tensorlab.ir.machine import Array

_CHANGED = (
    "a rewrite changed what it computes, so its derivative rule no longer belongs to it. "
    "Rewrite the gradient instead: tl.from_jax(jax.grad(f), ...)."
)
_RANGES = [(-2, 2), (0, 1), (-10, 10), (1, 4)]
"""Of the samples on which a decomposition must agree with its original. Some functions take only positive numbers."""

_agreements: WeakKeyDictionary[Module, dict[tuple[str, str], bool]] = WeakKeyDictionary()


def with_own_derivative(machine: Machine, op: Op, operands: Values) -> Values:
    count = op["composite_attributes"].get(SIZES, 0)
    sizes, operands = operands[:count], tuple(map(jnp.asarray, operands[count:]))
    decomposition = jaxpr_as_fun(jax.make_jaxpr(partial(machine.call, op["decomposition"], *sizes))(*operands))
    values = decomposition(*map(lax.stop_gradient, operands))
    original = original_of(op, machine.module.metadata)
    stand_ins, failure = None, None
    try:
        stand_ins = _fitting_results(original, operands, values)  # XLA computes these only under differentiation.
    except Exception as error:  # A plain run needs no rule, so the error is raised where a derivative is asked for.
        failure = error
    agreements, key = _agreements.setdefault(machine.module, {}), (op["name"], op["decomposition"])
    is_numbered = "rule" in op["composite_attributes"]

    def agrees() -> bool:
        if key not in agreements:
            agreements[key] = _agree(decomposition, original, [jax.typeof(operand) for operand in operands])
        return agreements[key]

    def tangents(operands: Values, of_operands: Values, of_stand_ins: list[Array]) -> list[Array]:
        if failure:
            raise UnsupportedError(f"cannot differentiate '{op['name']}': {_told(failure)}", op.location) from failure
        if agrees():
            return of_stand_ins
        if is_numbered:
            raise UnsupportedError(f"cannot differentiate '{op['name']}': {_CHANGED}", op.location)
        # JAX's rules are true derivatives, so the rewritten function should have its own.
        return list(jax.jvp(_inexact_results(decomposition), operands, tuple(map(_filled, of_operands)))[1])

    inexact = list(filter(is_inexact, values))
    if is_for_import.get() and stand_ins and agrees():
        grafted = iter(stand_ins)  # The importer makes a composite of the function again.
    else:
        if is_numbered and stand_ins:
            # Under differentiation JAX takes the value from the rule, and a user's may give another than the function.
            inexact = list(map(partial(lax.select, _is_differentiated(operands) > 0), stand_ins, inexact))
        grafted = iter(_graft(tangents, inexact, stand_ins, operands))
    return tuple(next(grafted) if is_inexact(value) else value for value in values)


@jax.custom_jvp
def _is_differentiated(operands: Values) -> Array:
    return np.int32(0)


_is_differentiated.defjvp(lambda primals, tangents: (np.int32(1), np.zeros((), jax.dtypes.float0)))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _graft(
    tangents: Callable[..., list[Array]], values: list[Array], stand_ins: Array, operands: Values
) -> list[Array]:
    return values


def _graft_jvp(tangents: Callable[..., list[Array]], primals: Values, given: Values) -> tuple[list[Array], list[Array]]:
    return _graft(tangents, *primals), tangents(primals[2], given[2], given[1])


_graft.defjvp(_graft_jvp, symbolic_zeros=True)  # Zeros written out would turn an infinite slope further on into NaN.


def _told(error: Exception) -> str:
    return error.message if isinstance(error, Error) else f"its derivative rule raised {error!r:.300}."


def _filled(tangent: Array) -> Array:
    return np.zeros(tangent.shape, tangent.dtype) if isinstance(tangent, SymbolicZero) else tangent


def _inexact_results(function: Function) -> Function:
    return lambda *args: list(filter(is_inexact, jax.tree.leaves(function(*args))))


def _fitting_results(original: Function, operands: Values, values: Sequence[Array]) -> list[Array]:
    """A text can give any name to any operands."""
    results: list[Array] = _inexact_results(original)(*operands)
    got, wanted = ([(x.shape, x.dtype) for x in each if is_inexact(x)] for each in (results, values))
    if got != wanted:
        raise UnsupportedError("the function of that name gives results of other types.")
    return results


# Has a pass changed what the decomposition computes?


def _agree(decomposition: Function, original: Function, avals: Sequence[Array]) -> bool:
    specs = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals]
    traced = jax.jit(lambda *args: [_inexact_results(f)(*args) for f in (decomposition, original)]).trace(*specs)
    if any(eqn.primitive.name == "while" for eqn in equations_in(traced.jaxpr.jaxpr)):
        return True  # It might never end on numbers that it was not meant for.
    if traced.jaxpr.effects:
        return True  # It has a collective, which cannot run without the other devices.
    with jax.ensure_compile_time_eval(), jax.debug_nans(False), jax.debug_infs(False), jax.disable_jit(False):
        both = traced.lower().compile()
        return all(all(map(_close, *both(*sample))) for sample in _samples(specs))


def _samples(specs: Sequence[Array]) -> Iterator[list[Array]]:
    random = np.random.default_rng(0)
    for low, high in _RANGES:
        drawn = (
            random.uniform(low, high, x.shape) if is_inexact(x) else random.integers(2, size=x.shape) for x in specs
        )
        yield [np.asarray(array).astype(spec.dtype) for array, spec in zip(drawn, specs, strict=True)]


def _close(got: Array, wanted: Array) -> bool:
    """To half the digits, where the original is finite."""
    tolerance = float(jnp.finfo(wanted.dtype).eps) ** 0.5
    got, wanted = (np.asarray(array).astype(complex) for array in (got, wanted))
    got, wanted = got[np.isfinite(wanted)], wanted[np.isfinite(wanted)]
    return not wanted.size or bool(np.allclose(got, wanted, tolerance, tolerance * np.abs(wanted).mean()))
