"""The table of rules, and the small steps that many of them take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects._xla import DROPS_NAN
from tensorlab.dialects.nn.dialect import by_slot, nn
from tensorlab.ir import DictAttr, Interface, Machine, Op, OpDecl, Type, Value
from tensorlab.ir.machine import Array

Rule = Callable[..., Any]
"""`rule(op, *operands)` takes an array for each declared operand, or `None` where an optional one is absent."""

RULE: Interface[Rule] = Interface("rule of an nn op")
DOMAIN: Interface[Rule] = Interface("domain of an nn op")
"""For an op that is undefined on some operands: it yields the arguments of `undefined_if` for each fault."""


def rule(*names: str, reads_outside: bool = False) -> Callable[[Rule], Rule]:
    """A rule's trace is shared by all ops of one signature, unless it `reads_outside` of the op and its operands."""

    def register(function: Rule) -> Rule:
        for name in names:
            RULE[nn.ops[name]] = function
        nn.jax(*names)(_run_afresh if reads_outside else _run)
        return function

    return register


def compute(op: Op, *operands: Array) -> Any:
    """The op's result, or a tuple of them, given its operands in a flat list."""
    results = RULE[op.decl](op, *by_slot(op, operands))
    return results if op.decl.has_one_result else tuple(results)


def _run_afresh(machine: Machine, op: Op, *operands: Array) -> Any:
    return compute(op, *operands)


def _run(machine: Machine, op: Op, *operands: Array) -> Any:
    for fault in DOMAIN[op.decl](op, *by_slot(op, operands)) if op.decl in DOMAIN else ():
        machine.undefined_if(*fault)
    return jitted(*op.signature)(*operands)


@lru_cache(maxsize=512)
def jitted(decl: OpDecl, attrs: DictAttr, *types: Type | None) -> Callable[..., Any]:
    """The reference backend then compiles once for an op, and not for each step of its rule."""
    return jax.jit(partial(compute, op_with(decl, attrs, *types)), inline=True)


def op_with(decl: OpDecl, attrs: DictAttr, *types: Type | None) -> Op:
    """One that has this signature."""
    values, end = [Value(type) for type in types if type], types.index(None)
    return Op(decl, tuple(values[:end]), tuple(values[end:]), attrs)


def scalar(op: Op, name: str, like: Array) -> Array:
    """One of the op's scalars, in the dtype of a tensor."""
    number = op[name]
    with np.errstate(over="ignore"):
        return np.asarray(int(number) if jnp.issubdtype(like.dtype, jnp.integer) else number, like.dtype)


def is_float(x: Array) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.floating))


def widened(x: Array, *others: Array | None) -> Array:
    """A float in working precision: f32, or f64 if it or one of the others is."""
    if not is_float(x):
        return x
    is_double = any(each is not None and each.dtype == np.float64 for each in (x, *others))
    return x.astype(np.float64 if is_double else np.float32)


def stretched(x: Array, shape: Sequence[int]) -> Array:
    """A broadcast whose gradient, which is a sum, is taken in working precision."""
    return x if x.shape == tuple(shape) else jnp.broadcast_to(widened(x), shape).astype(x.dtype)


def with_nans(extreme: Array, x: Array, any_of: Callable[[Array], Array]) -> Array:
    """Maxima or minima of x, with the NaNs that XLA drops. `any_of` reduces booleans over the same elements."""
    return jnp.where(any_of(jnp.isnan(x)), np.nan, extreme) if DROPS_NAN and is_float(x) else extreme


def varying_alike(*arrays: Array | None, also: Iterable[str] = ()) -> list[Array]:
    """Inside a `jax.shard_map`: each array, typed as differing along every mesh axis along which one of them does."""
    axes = {*also, *(axis for each in arrays if each is not None for axis in _varying(each))}

    def cast(x: Array) -> Array:
        missing = tuple(sorted(axes - _varying(x)))
        return lax.pcast(x, missing, to="varying") if missing else x

    return [None if each is None else cast(each) for each in arrays]


def _varying(x: Array) -> frozenset[str]:
    return frozenset(jax.typeof(x).manual_axis_type.varying)


def along(vector: Array, axis: int, rank: int) -> Array:
    """A vector, shaped to broadcast along one axis."""
    return vector.reshape([vector.size if each == axis else 1 for each in range(rank)])


def all_but(axis: int, rank: int) -> tuple[int, ...]:
    return tuple(each for each in range(rank) if each != axis)
