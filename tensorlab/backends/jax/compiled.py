"""The `jax` backend: a program traced under one `jax.jit`, which specialises it for each set of shapes."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np

from tensorlab.backends.faults import CrashError
from tensorlab.backends.jax.assertions import Report, Site
from tensorlab.backends.jax.chains import refuse_long_chains
from tensorlab.backends.jax.sharding import Placement
from tensorlab.backends.jax.staging import ARRAYS, Cell, compact, freeze, is_traced, thaw
from tensorlab.backends.jax.stopping import Switch, interruptibly
from tensorlab.backends.jax.tracing import Tracing
from tensorlab.backends.jax.twins import with_derivative_of
from tensorlab.backends.jax.vectorising import Version, Versions
from tensorlab.backends.jax.x64 import is_wide, stage, x64_if
from tensorlab.backends.program import holds_numbers, refuse_six_bit_floats
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.dialects._implementations import on_change
from tensorlab.ir import Module, Op, RunError
from tensorlab.ir.loading import uninterrupted
from tensorlab.passes.flow.remove_break_continue import has_exits
from tensorlab.rewrite import apply


def _needs_64_bits(module: Module) -> bool:
    """A dialect's own type may hold anything."""
    ops = list(module.walk())
    types = {value.type for op in ops for value in op.results}
    types.update(arg.type for op in ops for region in op.regions for block in region.blocks for arg in block.args)
    return any(not holds_numbers(type) or is_wide(type.dtype) for type in types)


def _evaluate(
    version: Version, sites: list[Site], args: Sequence[Any], stop: Any
) -> tuple[Any, dict[int, Any], Report]:
    signature = version.signature
    machine = Tracing(signature.program, sites, version.checked, stop)
    machine.op, values = signature.function, list(thaw(args))
    for at in signature.memrefs:
        values[at] = Cell(values[at], read_only=at not in signature.writable)
    with np.errstate(all="ignore"):
        results = machine.invoke(signature.function, tuple(values))
        results = tuple(map(machine.to_python, results, signature.results))
    results = jax.tree.map(lambda leaf: leaf.value if isinstance(leaf, Cell) else compact(leaf), results)
    written = {at: values[at].value for at in signature.writable if values[at].changed}
    return freeze(results, ARRAYS), written, machine.assertions.report(machine.prints)


def _staged(version: Version, args: Sequence[Any], stop: Any, wide: bool) -> Any:
    sites: list[Site] = []
    while True:
        known = len(sites)
        staged = stage(partial(_evaluate, version, sites), args, stop, wide=wide)
        refuse_long_chains(staged.jaxpr.jaxpr, version.signature.function)
        if len(sites) == known:
            return staged(args, stop)


def _trace(versions: Versions, for_gradient: bool, stop: Any, args: Sequence[Any]) -> Any:
    version = versions.pick(args, for_gradient)
    if not _needs_64_bits(version.signature.program.module):
        # A meaning may want 64 bits on its way to a narrow result. JAX only warns as it withholds them.
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Explicitly requested dtype", UserWarning)
            try:
                return _staged(version, args, stop, wide=False)
            except CrashError as error:
                if not isinstance(error.__cause__, UserWarning):
                    raise
    return _staged(version, args, stop, wide=True)


class Compiled:
    """One entry of a program, as a JAX function."""

    def __init__(self, signature: Signature) -> None:
        module = signature.program.module
        for op in module.walk():
            refuse_six_bit_floats(op)
        self.wide = _needs_64_bits(module)
        self.loops = any("loop" in op.decl.traits for op in module.walk())
        self.has_while = any("loop" in op.decl.traits and len(op.regions) > 1 for op in module.walk())
        self.placement = placement = Placement(signature)
        self.versions = versions = Versions(signature)

        def jitted(for_gradient: bool) -> Any:
            def entry(args: Sequence[Any], stop: Any = None) -> Any:
                return placement.trace(partial(_trace, versions, for_gradient, stop), args)

            entry.__name__ = signature.name
            return jax.jit(entry, keep_unused=bool(placement.meshes))  # An argument may say which devices to use.

        self.jitted, self.reversible = jitted(False), jitted(True)

    def __call__(self, args: Sequence[Any]) -> Outcome:
        if self.has_while and not is_traced(args) and not is_traced(jax.device_put(0)):  # Nor under the caller's `jit`.
            with x64_if(self.wide):
                return self._wait_interruptibly(freeze(args, ARRAYS))
        if not (self.loops and is_traced(args) and self.versions.pick(args).is_forward_only):
            return self._call(self.jitted, freeze(args, ARRAYS))
        # JAX cannot reverse a loop of unknown length, and a scalar one only slowly, so it gets another version.
        leaves, structure = jax.tree.flatten(freeze(args, ARRAYS))

        def call(function: Callable[..., Any], *leaves: Any) -> Any:
            return freeze(self._call(function, jax.tree.unflatten(structure, leaves))[:2], ARRAYS)

        def derived(*leaves: Any) -> Any:
            return freeze(self._with_own_gradient()(thaw(jax.tree.unflatten(structure, leaves)))[:2], ARRAYS)

        def spare() -> Callable[..., Any] | None:
            return derived if self.versions.pick(args, for_gradient=True).is_forward_only else None

        with x64_if(self.wide):
            function = with_derivative_of(partial(call, self.jitted), partial(call, self.reversible), spare, self.wide)
            return Outcome(*thaw(function(*leaves)))

    def _with_own_gradient(self) -> Callable[[Sequence[Any]], Outcome]:
        with uninterrupted():
            from tensorlab.backends.jax.derivatives import with_gradient

        signature = self.versions.original
        return with_gradient(
            signature.program.module, signature, self, lambda g: compiled(g, Signature(g, signature.name))
        )

    def _call(self, function: Callable[..., Any], *args: Any) -> Outcome:
        with x64_if(self.wide):
            results, written, report = function(*args)
            results, written = report.check((results, written))
        return Outcome(list(thaw(results)), written)

    def _wait(self, function: Callable[..., Any], *args: Any) -> Outcome:
        with x64_if(self.wide), jax.disable_jit(False):
            results, written, report = jax.block_until_ready(function(*args))
        if report.has_printed:  # The barrier would also repeat a failure under some earlier `jit` of the caller's.
            jax.effects_barrier()
        return Outcome(list(thaw(report.check(results))), written)

    def _wait_interruptibly(self, args: Any) -> Outcome:
        switch = Switch()
        stop = None if self.placement.meshes else switch.array
        # Compiled here, under the caller's settings, which another thread would not have.
        executable = self.jitted.lower(args, stop).compile()
        outcome: Outcome = interruptibly(partial(self._wait, executable, args, stop), switch.stop)
        return outcome

    def run(self, args: Sequence[Any], device: Any) -> Any:
        """Runs to the end, prints included."""
        if is_traced(args):
            return self(args)
        try:
            with x64_if(self.wide), jax.default_device(device or jax.default_device.value):
                args = self.placement.put(freeze(args, ARRAYS), device)
                outcome = self._wait_interruptibly(args) if self.loops else self._wait(self.jitted, args)
        except jax.errors.JaxRuntimeError as error:
            raise RunError(f"XLA could not run the program: {str(error).splitlines()[0]}") from error
        # With a JAX array that is wider than JAX's setting, the caller's next operation would lose digits.
        return outcome if jax.enable_x64.value or is_traced(outcome) else jax.tree.map(widened, outcome)


def widened(leaf: Any) -> Any:
    is_here = isinstance(leaf, jax.Array) and (leaf.is_fully_addressable or leaf.is_fully_replicated)
    return np.array(leaf)[()] if is_here and is_wide(leaf.dtype) else leaf


_compiled: WeakKeyDictionary[Module, dict[Op, Compiled]] = WeakKeyDictionary()
on_change.append(_compiled.clear)


def compiled(module: Module, signature: Signature) -> Compiled:
    entries = _compiled.setdefault(module, {})
    if signature.function not in entries:
        # JAX's loops and branches cannot be left early.
        plain = Signature(apply(module, "remove-break-continue"), signature.name) if has_exits(module) else signature
        entries[signature.function] = Compiled(plain)
    return entries[signature.function]
