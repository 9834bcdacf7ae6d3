"""Runs a jaxpr on unknown numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from tensorlab.checking.proofs.jaxprs.folds import FOLDS, grouped
from tensorlab.checking.proofs.jaxprs.functions import EXACT, function_of, select
from tensorlab.checking.proofs.jaxprs.moves import INDEXED, MOVES, indexed
from tensorlab.checking.proofs.jaxprs.steps import Steps, bind, is_known
from tensorlab.checking.proofs.work import spend
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array


class Interpreter(Steps):
    def run(self, jaxpr: Jaxpr | ClosedJaxpr, *args: Array) -> list[Array]:
        constants = [np.asarray(x)[()] for x in getattr(jaxpr, "consts", ())]
        body: Any = getattr(jaxpr, "jaxpr", jaxpr)
        env = dict(zip([*body.constvars, *body.invars], [*constants, *args], strict=True))

        def read(atom: Any) -> Array:
            return np.asarray(atom.val, atom.aval.dtype)[()] if hasattr(atom, "val") else env[atom]

        for equation in body.eqns:
            results = self.apply(equation, *map(read, equation.invars))
            env.update(zip(equation.outvars, results, strict=True))
        return [*map(read, body.outvars)]

    def apply(self, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
        name, params = equation.primitive.name, equation.params
        avals: list[Any] = [atom.aval for atom in (*equation.outvars, *equation.invars)]
        if equation.effects or not all(isinstance(aval.dtype, np.dtype) and aval.dtype.kind != "c" for aval in avals):
            raise UnsupportedError(f"uses JAX's {name} on more than real numbers, which a proof cannot follow.")
        if name in _CONTROL:
            return _CONTROL[name](self, *operands, **params)
        if name in MOVES and all(map(is_known, operands)):
            return [MOVES[name](*operands, **params)[()]]
        if all(map(is_known, operands)) and name not in (*EXACT, "convert_element_type"):
            return [np.asarray(x)[()] for x in bind(equation, *operands)]
        shape, dtype = avals[0].shape, avals[0].dtype
        if not any(aval.size for aval in avals[: len(equation.outvars)]):
            return [np.zeros(aval.shape, aval.dtype) for aval in avals[: len(equation.outvars)]]
        if function := function_of(name, params, self.is_strict):
            return [self.each(function, *operands, dtype=dtype)]
        if name in MOVES:
            return [self.move(partial(MOVES[name], **params), *operands)]
        if name in INDEXED:
            return indexed(self, equation, *operands)
        if name in FOLDS:
            result = FOLDS[name](self, *operands, dtype=dtype, **params)
            return [self.move(lambda x: x.reshape(shape), result)]
        raise UnsupportedError(f"uses JAX's {name} on unknown numbers, which a proof cannot follow.")


# Primitives that hold a jaxpr, and those that change no number.


def _row(run: Interpreter, x: Array, at: int) -> Array:
    return x[at] if is_known(x) else run.move(lambda x: x[at], x)


def _cond(run: Interpreter, index: Array, *operands: Array, branches: Sequence[ClosedJaxpr], **_: Any) -> list[Array]:
    if is_known(index):
        return run.run(branches[int(index)], *operands)
    outcomes = zip(*(run.run(branch, *operands) for branch in branches), strict=True)
    return [run.each(select, index, *cases, dtype=cases[0].dtype) for cases in outcomes]


def _scan(run: Interpreter, *operands: Array, jaxpr: ClosedJaxpr, length: int, reverse: bool, **params: Any) -> Any:
    first, count = params["num_consts"], params["num_carry"]
    constants, carries, inputs = operands[:first], operands[first : first + count], operands[first + count :]
    if not length:
        return [*carries, *(np.zeros((0, *aval.shape), aval.dtype) for aval in jaxpr.out_avals[count:])]
    spend(length)
    outputs, order = [], -1 if reverse else 1
    for at in range(length)[::order]:
        results = run.run(jaxpr, *constants, *carries, *(_row(run, x, at) for x in inputs))
        carries = tuple(results[:count])
        outputs.append(results[count:])
    return [*carries, *(run.move(lambda *xs: np.stack(xs), *rows) for rows in zip(*outputs[::order], strict=True))]


def _reduce(run: Interpreter, *operands: Array, jaxpr: ClosedJaxpr, dimensions: Sequence[int], **_: Any) -> Any:
    """The body is one of scalars, and runs on whole slices. Any order of them is right, unless the body rounds."""
    names = {equation.primitive.name for equation in jaxpr.eqns}
    if run.is_strict and names & {"add", "mul"} and any(x.dtype.kind not in "biu" for x in operands):
        raise UnsupportedError("combines floats in an order of XLA's own.")
    inputs, totals = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    kept = [size for axis, size in enumerate(inputs[0].shape) if axis not in dimensions]
    count = math.prod(inputs[0].shape[axis] for axis in dimensions)
    rows = [run.move(lambda x: grouped(x, dimensions).reshape(count, *kept), x) for x in inputs]
    for at in range(count):
        totals = tuple(run.run(jaxpr, *totals, *(_row(run, x, at) for x in rows)))
    return [run.move(lambda x: np.broadcast_to(x, kept), total) for total in totals]


CALLS: dict[str, Callable[..., Sequence[Array]]] = {
    **dict.fromkeys(["copy", "name", "optimization_barrier", "stop_gradient"], lambda run, *xs, **_: xs),
    **dict.fromkeys(["jit", "checkpoint", "remat2"], lambda run, *xs, jaxpr, **_: run.run(jaxpr, *xs)),
    **dict.fromkeys(
        ["closed_call", "custom_jvp_call", "custom_vjp_call"],
        lambda run, *xs, call_jaxpr, **_: run.run(call_jaxpr, *xs),
    ),
}
_CONTROL: dict[str, Callable[..., Sequence[Array]]] = {**CALLS, "cond": _cond, "scan": _scan, "reduce": _reduce}
