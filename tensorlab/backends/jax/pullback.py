"""The backward pass of a graph on tensors, as a JAX function: `jax.vjp` of what the `jax` backend traces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from tensorlab.autodiff.stablehlo import IrreversibleError, Origins
from tensorlab.backends.jax.compiled import with_enough_bits
from tensorlab.backends.jax.staging import compact
from tensorlab.backends.jax.tracing import Tracing
from tensorlab.backends.jax.x64 import stage, x64_if
from tensorlab.backends.program import Step
from tensorlab.backends.signature import Signature
from tensorlab.dialects._jax_settings import tracing_settings
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects._xla import for_import
from tensorlab.dialects.stablehlo.jax_rules.derivatives import is_inexact
from tensorlab.ir import Op, UnsupportedError, Values
from tensorlab.ir.machine import Array

T = TypeVar("T")

_OPEN_LOOP = "tl.grad cannot differentiate a 'while' loop whose trip count depends on data. Write a scan."


class _Labelling(Tracing):
    """Traces each op under a scope that names it, which JAX hands on to the op's derivative."""

    def __init__(self, signature: Signature, origins: Origins) -> None:
        super().__init__(signature.program, sites=[])
        self.origins = origins
        self.open_loops: list[Op] = []
        """Those whose trip count is not known."""

    def apply(self, step: Step, operands: Values) -> Values:
        if len(self.calls) > 1:  # The ops of a decomposition count as its composite.
            return super().apply(step, operands)
        with jax.named_scope(self.origins.label(step.op)):
            return super().apply(step, operands)

    @contextmanager
    def named(self, op: Op) -> Iterator[None]:
        """The labels lead back to the ops, and so to their layers."""
        yield

    def repeat(self, proceed: Callable[..., Array], body: Callable[..., Values], carries: Values) -> Values:
        self.open_loops += [self.op] * any(map(is_inexact, carries))
        return super().repeat(proceed, body, carries)

    def print(self, format: Callable[..., str], *values: Array) -> None:
        """A gradient leaves prints out."""

    def results(self, function: Op, *args: Array) -> list[Array]:
        with for_import(), np.errstate(all="ignore"):
            return [jnp.asarray(compact(result)) for result in self.invoke(function, args)]


def traced_pullback(signature: Signature, wrt: Sequence[int], origins: Origins, trace: Callable[..., T]) -> T:
    """Gives `trace(function, *specs)`, for the function from the arguments and the cotangents to the gradients."""
    function, count = signature.function, len(signature.inputs)
    types = [shaped(value) for value in (*function.body.args, *function.body.terminator.operands)]
    specs = [jax.ShapeDtypeStruct(type.static_shape, type.dtype) for type in types]

    def staged(x64: bool) -> tuple[_Labelling, Callable[..., list[Array]], bool]:
        machine = _Labelling(signature, origins)
        return machine, stage(partial(machine.results, function), *specs[:count], x64=x64).flat, x64

    try:
        machine, forward, x64 = with_enough_bits(signature.program.module, staged)
    except UnsupportedError as refusal:
        raise IrreversibleError(refusal.message, refusal.location) from refusal.__cause__
    if sites := machine.assertions.sites:
        raise IrreversibleError(f"'{sites[0].op.name}' may fail, which a graph cannot say.", sites[0].op.location)

    def gradient(*given: Array) -> list[Array]:
        def of_moving(moving: dict[int, Array]) -> list[Array]:
            return list(filter(is_inexact, forward(*(moving.get(at, given[at]) for at in range(count)))))

        try:
            _, pull_back = jax.vjp(of_moving, {at: given[at] for at in wrt})
            (gradients,) = pull_back(list(filter(is_inexact, given[count:])))
        except (NotImplementedError, ValueError) as error:
            if "Reverse-mode differentiation does not work for lax.while_loop" in str(error):
                raise IrreversibleError(_OPEN_LOOP, (*machine.open_loops, function)[0].location) from None
            if isinstance(error, NotImplementedError) or str(error).startswith("Linearization failed"):
                message = f"JAX cannot reverse an op in @{function.symbol}: {error!s:.200}"
                raise IrreversibleError(message, function.location) from error
            raise
        return [gradients[at] for at in wrt]

    with x64_if(x64), tracing_settings():
        return trace(gradient, *specs)
