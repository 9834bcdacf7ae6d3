"""How a program's values cross into what JAX traces, which takes nothing but arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from tensorlab.ir.machine import Array

Tree: TypeAlias = Any
"""A pytree: arrays in tuples, lists and dicts, to any depth."""

ARRAYS = (np.ndarray, np.generic, jax.Array)
NUMBERS = (*ARRAYS, int, float, complex)

SMALL = 256
"""Up to this many elements, a value that is known while tracing stays in NumPy."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Frozen:
    """A leaf that JAX takes for a part of the tree's structure."""

    value: Array

    def __hash__(self) -> int:
        return hash(type(self.value))


def freeze(tree: Tree, dynamic: tuple[type, ...] = NUMBERS) -> Tree:
    """Hides memrefs and Python constants from JAX."""
    return jax.tree.map(lambda leaf: leaf if isinstance(leaf, dynamic) else _Frozen(leaf), tree)


def thaw(tree: Tree) -> Tree:
    def is_frozen(leaf: object) -> bool:
        return isinstance(leaf, _Frozen)

    return jax.tree.map(lambda leaf: leaf.value if is_frozen(leaf) else leaf, tree, is_leaf=is_frozen)


def outline(frozen: Tree) -> Hashable:
    """All of a frozen tree that must be known while tracing."""
    leaves, structure = jax.tree.flatten(frozen)
    return structure, tuple(map(np.shape, leaves))


def is_traced(tree: Tree) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_tracing(args: Tree) -> bool:
    """Whether the arguments are traced, or the call is under the caller's own `jit` although they are not."""
    return is_traced(args) or is_traced(jax.device_put(0))


def holding_others(function: Callable[..., Tree], args: Sequence[Array], chosen: Sequence[int]) -> Callable[..., Tree]:
    """The function of just its arguments at the chosen positions. The others keep their values in `args`."""

    def of_chosen(*values: Array) -> Tree:
        given = dict(zip(chosen, values, strict=True))
        return function(*(given.get(at, arg) for at, arg in enumerate(args)))

    return of_chosen


def is_small_and_known(tree: Tree) -> bool:
    return not any(isinstance(leaf, jax.Array) or getattr(leaf, "size", 0) > SMALL for leaf in jax.tree.leaves(tree))


def compact(value: Array) -> Array:
    """A large NumPy array that only repeats its elements becomes a broadcast, so that it is never written out."""
    if type(value) is not np.ndarray or value.size <= SMALL or all(value.strides):
        return value
    return jnp.broadcast_to(value[tuple(slice(None if stride else 1) for stride in value.strides)], value.shape)
