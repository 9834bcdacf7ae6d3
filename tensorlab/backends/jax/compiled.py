"""The `jax` backend: a program traced under one `jax.jit`, which specialises it for each set of shapes."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeVar

import jax
import numpy as np

from tensorlab.backends.devices import is_cpu
from tensorlab.backends.faults import CrashError
from tensorlab.backends.jax.assertions import Report, Site
from tensorlab.backends.jax.chains import refuse_long_chains
from tensorlab.backends.jax.jitted import Jitted
from tensorlab.backends.jax.memory import Cell
from tensorlab.backends.jax.sharding import Placement
from tensorlab.backends.jax.staging import ARRAYS, Tree, compact, freeze, is_traced, is_tracing, thaw
from tensorlab.backends.jax.stopping import NEVER, Switch, interruptibly
from tensorlab.backends.jax.surrogates import with_derivative_of
from tensorlab.backends.jax.tracing import Tracing
from tensorlab.backends.jax.vectorising import Version, Versions
from tensorlab.backends.jax.weights import Weights, kernel_layouts
from tensorlab.backends.jax.x64 import needs_x64, stage, x64_if
from tensorlab.backends.program import holds_numbers, refuse_six_bit_floats
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.ir import Module, RunError
from tensorlab.ir.machine import Array
from tensorlab.passes.flow.remove_break_continue import has_exits
from tensorlab.rewrite import apply

T = TypeVar("T")

Traced = tuple[object, dict[int, Array], Report]
"""The results, the written arguments, and the failures to raise."""


def _needs_64_bits(module: Module) -> bool:
    """A dialect's own type may hold anything."""
    ops = list(module.walk())
    types = {value.type for op in ops for value in op.results}
    types.update(arg.type for op in ops for block in op.blocks for arg in block.args)
    return any(not holds_numbers(type) or needs_x64(type.dtype) for type in types)


def _evaluate(
    version: Version, weights: Weights, sites: list[Site], args: Sequence[Array], held: Sequence[Array], stop: Array
) -> Traced:
    signature = version.signature
    machine = Tracing(signature.program, sites, version.checked, stop)
    machine.op, machine.weights, values = signature.function, weights.standing_for(held), list(thaw(args))
    for at in signature.memrefs:
        values[at] = signature.memref(at, values[at], Cell)
    with np.errstate(all="ignore"):
        results = machine.invoke(signature.function, tuple(values))
        results = tuple(map(machine.to_python, results, signature.results))
    results = jax.tree.map(lambda leaf: leaf.value if isinstance(leaf, Cell) else compact(leaf), results)
    written = {at: values[at].value for at in signature.writable if values[at].allocation.changed}
    return freeze(results, ARRAYS), written, machine.assertions.report(machine.prints)


def _staged(
    version: Version, weights: Weights, args: Sequence[Array], held: Sequence[Array], stop: Array, x64: bool
) -> Traced:
    sites: list[Site] = []
    while True:
        known = len(sites)
        staged = stage(partial(_evaluate, version, weights, sites), args, held, stop, x64=x64)
        refuse_long_chains(staged.jaxpr.jaxpr, version.signature.function)
        if len(sites) == known:
            (results, written, report), jaxpr = staged(args, held, stop), staged.jaxpr.jaxpr
            can_stop = stop is not None and any(x is jaxpr.invars[-1] for each in jaxpr.eqns for x in each.invars)
            return results, written, replace(report, can_stop=can_stop)


def with_enough_bits(module: Module, trace: Callable[[bool], T]) -> T:
    """Calls `trace(x64)`, with 64 bits only if the program needs them."""
    if not _needs_64_bits(module):
        # A meaning may want 64 bits on its way to a narrow result. JAX only warns as it withholds them.
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Explicitly requested dtype", UserWarning)
            try:
                return trace(False)
            except CrashError as error:
                if not isinstance(error.__cause__, UserWarning):
                    raise
    return trace(True)


def _trace(
    versions: Versions, for_gradient: bool, weights: Weights, held: Sequence[Array], stop: Array, args: Sequence[Array]
) -> Traced:
    version = versions.pick(args, for_gradient)
    return with_enough_bits(version.signature.program.module, partial(_staged, version, weights, args, held, stop))


class Compiled(Jitted):
    """One entry of a program, as a JAX function."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(signature)
        if has_exits(module := self.signature.program.module):  # JAX's loops and branches cannot be left early.
            self.signature = Signature(apply(module, "remove-break-continue"), signature.name)
        signature, module = self.signature, self.signature.program.module
        for op in module.walk():
            refuse_six_bit_floats(op)
        self.x64 = _needs_64_bits(module)
        self.loops = any("loop" in op.decl.traits for op in module.walk())
        self.has_while = any("loop" in op.decl.traits and len(op.regions) > 1 for op in module.walk())
        self.is_plain = all(map(holds_numbers, (*signature.inputs, *signature.results)))
        """Whether it takes and gives nothing but arrays."""
        self._can_stop: dict[object, bool] = {}
        self.placement = placement = Placement(signature)
        self.versions = versions = Versions(signature)
        self.weights = weights = Weights(module, kernel_layouts(module) if is_cpu() else {})

        def jitted(for_gradient: bool) -> jax.stages.Wrapped:
            def entry(args: Sequence[Array], stop: Array = None, held: Sequence[Array] = ()) -> object:
                return placement.trace(partial(_trace, versions, for_gradient, weights, held, stop), args)

            entry.__name__ = signature.name
            return jax.jit(entry, keep_unused=bool(placement.meshes))  # An argument may say which devices to use.

        self.jitted, self.reversible = jitted(False), jitted(True)

    def forward(self, args: Sequence[Array]) -> Outcome:
        if self.has_while and not is_tracing(args):
            with x64_if(self.x64):
                return self._wait_interruptibly(freeze(args, ARRAYS))
        if not (self.loops and is_traced(args) and self.versions.pick(args).is_forward_only):
            return self._call(self.jitted, freeze(args, ARRAYS))
        # JAX cannot reverse a loop of unknown length, and a scalar one only slowly, so it gets another version.
        leaves, structure = jax.tree.flatten(freeze(args, ARRAYS))

        def call(function: Callable[..., Traced], *leaves: Array) -> Tree:
            return freeze(self._call(function, jax.tree.unflatten(structure, leaves))[:2], ARRAYS)

        def derived(*leaves: Array) -> Tree:
            return freeze(self.with_own_gradient(thaw(jax.tree.unflatten(structure, leaves)))[:2], ARRAYS)

        def fallback() -> Callable[..., Tree] | None:
            return derived if self.versions.pick(args, for_gradient=True).is_forward_only else None

        with x64_if(self.x64):
            fast, reversible = partial(call, self.jitted), partial(call, self.reversible)
            function = with_derivative_of(fast, reversible, fallback, self.x64)
            return Outcome(*thaw(function(*leaves)))

    def _call(self, function: Callable[..., Traced], args: Tree) -> Outcome:
        with x64_if(self.x64):
            results, written, report = function(args, None, self.weights.arguments())
            results, written = report.check((results, written))
        return Outcome(list(thaw(results)), written)

    def _wait(self, function: Callable[..., Traced], args: Tree, stop: Array, held: Sequence[Array]) -> Outcome:
        # A context costs as much as a small program, so none is entered that would change nothing.
        if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
            with jax.disable_jit(False):
                return self._wait(function, args, stop, held)
        with x64_if(True) if self.x64 else nullcontext():
            results, written, report = function(args, stop, held)
        for output in jax.tree.leaves((results, written, report.failed)):
            if hasattr(output, "block_until_ready"):  # Twice as quick as `jax.block_until_ready`.
                output.block_until_ready()
        if report.has_printed:  # The barrier would also repeat a failure under some earlier `jit` of the caller's.
            jax.effects_barrier()
        results = report.check(results)
        return Outcome(list(results if self.is_plain else thaw(results)), written)

    def _wait_interruptibly(self, args: Tree) -> Outcome:
        switch = Switch()
        stop, held = None if self.placement.meshes else switch.array, self.weights.arguments()
        # Compiled here, under the caller's settings, which another thread would not have.
        executable = self.jitted.lower(args, stop, held).compile()
        outcome: Outcome = interruptibly(partial(self._wait, executable, args, stop, held), switch.stop)
        return outcome

    def finish(self, args: Sequence[Array], device: jax.Device | None) -> Outcome:
        if not self.is_plain and is_traced(args):  # A value of a dialect's own type may hold tracers.
            return self.forward(args)
        placed = args if self.is_plain else freeze(args, ARRAYS)
        try:
            if device is None:
                return self._finish(placed)
            with x64_if(self.x64), jax.default_device(device):
                return self._finish(self.placement.put(placed, device))
        except jax.errors.JaxRuntimeError as error:
            raise RunError(f"XLA could not run the program: {str(error).splitlines()[0]}") from error

    def _finish(self, args: Tree) -> Outcome:
        """Only a loop that may be long needs a thread of its own."""
        held = self.weights.arguments()
        if not self.loops:
            return self._wait(self.jitted, args, None, held)
        if not self.may_run_long(args):
            with jax.core.eval_context():  # Even under the caller's `jit`, there are memrefs to update.
                return self._wait(self.jitted, args, NEVER, held)
        with x64_if(self.x64):
            return self._wait_interruptibly(args)

    def may_run_long(self, args: Tree) -> bool:
        """Unless its loops are known to be short."""
        if not self.loops or not self.is_plain or self.placement.meshes:
            return self.loops
        if (shapes := tuple([x.shape for x in args])) not in self._can_stop:
            with x64_if(self.x64):
                self._can_stop[shapes] = self.jitted.trace(args, NEVER, self.weights.arguments()).out_info[2].can_stop
        return self._can_stop[shapes]

    def staged(self, args: Sequence[Array], device: jax.Device | None) -> tuple[jax.stages.Wrapped, Sequence[object]]:
        placed = self.placement.put(jax.device_put(freeze(args, ARRAYS)), device)
        return self.jitted, (placed, None, self.weights.arguments())
