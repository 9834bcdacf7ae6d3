"""How `while` and `composite` run on JAX, so that what came from JAX has its gradients again."""

from __future__ import annotations

from collections.abc import Sequence

import jax

from tensorlab.dialects.stablehlo.control import NATIVE
from tensorlab.dialects.stablehlo.dialect import stablehlo
from tensorlab.dialects.stablehlo.jax_rules.derivatives import PREFIX, is_inexact
from tensorlab.dialects.stablehlo.jax_rules.grafting import with_own_derivative
from tensorlab.dialects.stablehlo.jax_rules.loops import Scan, as_scan, changing
from tensorlab.ir import Machine, Op, Values
from tensorlab.ir.machine import Array


@stablehlo.jax("composite")
def _composite(machine: Machine, op: Op, *operands: Array) -> Values:
    """The value always comes from the decomposition, which passes may have rewritten."""
    if op["name"].startswith(PREFIX) and any(isinstance(x, jax.core.Tracer) and is_inexact(x) for x in operands):
        return with_own_derivative(machine, op, operands)
    if op["name"] == NATIVE:
        return machine.call_natively(op["decomposition"], *operands)
    return machine.call(op["decomposition"], *operands)


@stablehlo.jax("while")
def _while(machine: Machine, op: Op, *inits: Array) -> Values:
    if scan := as_scan(machine, op, inits):
        return _run_scan(machine, scan, inits)
    (cond, body), carried = op.regions, changing(op)

    def proceed(*carries: Array) -> Array:
        return machine.region(cond, *_updated(inits, carried, carries))[0]

    def iteration(*carries: Array) -> Values:
        return _picked(machine.region(body, *_updated(inits, carried, carries)), carried)

    return _updated(inits, carried, machine.repeat(proceed, iteration, _picked(inits, carried)))


def _run_scan(machine: Machine, scan: Scan, inits: Values) -> Values:
    def iteration(carries: Values, rows: list[Array]) -> tuple[Values, list[Array]]:
        results = machine.region(scan.body, *_updated(inits, scan.carried, carries), *(row[None] for row in rows))
        return tuple(results[: len(carries)]), [row[0] for row in results[len(carries) :]]

    carries, written = machine.scan(iteration, _picked(inits, scan.carried), scan.read, scan.length, scan.reverse)
    return _updated(inits, [*scan.carried, *scan.written], [*carries, *written])


def _picked(values: Sequence[Array], positions: Sequence[int]) -> Values:
    return tuple(values[at] for at in positions)


def _updated(values: Values, positions: Sequence[int], new: Sequence[Array]) -> Values:
    changes = dict(zip(positions, new, strict=True))
    return tuple(changes.get(at, value) for at, value in enumerate(values))
