"""Lends a user's meaning the functions of the `math` dialect that NumPy and `jax.numpy` lack, such as `xp.erf`."""

from __future__ import annotations

from functools import partial
from typing import Any, cast

import numpy as np

from tensorlab.ir.declaration import Meaning, OpDecl
from tensorlab.ir.dialect import find_op, is_user_defined, jax_rule
from tensorlab.ir.machine import Array, Machine
from tensorlab.ir.nodes import Op


def meaning_of(decl: OpDecl) -> Meaning | None:
    """The op's `run`, as a machine calls it."""
    only_computes = not decl.regions and not decl.traits.isdisjoint(("pure", "may_trap"))
    return partial(_with_math, decl.run) if decl.run and is_user_defined(decl) and only_computes else decl.run


def _with_math(run: Meaning, machine: Machine, op: Op, *operands: Array) -> Array:
    """Only a meaning that misses a function starts again with it, since others may test `machine.xp is np`."""
    try:
        return run(machine, op, *operands)
    except AttributeError as error:
        if error.obj is not machine.xp:
            raise
    return run(cast(Machine, _Lending(machine)), op, *operands)


class _Lending:
    """The machine, with another `xp`."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self.xp = machine, _Namespace(machine)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._machine, name)


class _Namespace:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def __getattr__(self, name: str) -> Any:
        xp = self._machine.xp
        if hasattr(xp, name) or (decl := find_op(f"math.{name}")) is None or decl.run is None:
            return getattr(xp, name)
        return partial((xp is not np and jax_rule(decl)) or decl.run, self._machine, Op(decl))
