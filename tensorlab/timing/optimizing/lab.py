"""Compiling, checking and profiling candidates on one device."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import cast

import jax
import numpy as np

from tensorlab.analysis.lifetimes import amount
from tensorlab.analysis.liveness import bytes_of
from tensorlab.backends.devices import is_cpu
from tensorlab.backends.jax.compiled import Compiled
from tensorlab.backends.jax.layers import before_compiling
from tensorlab.backends.jax.x64 import x64_if
from tensorlab.backends.running import entry_of
from tensorlab.checking.accuracy import longest_sum
from tensorlab.checking.arrays import distance, is_inexact, on_host, times, unit_roundoff
from tensorlab.checking.inputs import Generator
from tensorlab.checking.tolerance import Comparison, Errors, Tolerance
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module, RunError, UnsupportedError, counted
from tensorlab.ir.machine import Array
from tensorlab.timing.benchmarking import Benchmark, described
from tensorlab.timing.optimizing.budget import Budget
from tensorlab.timing.optimizing.search import DifferenceError
from tensorlab.timing.profiles import Profile
from tensorlab.timing.profiling import profile_of
from tensorlab.timing.runners import ModuleRunner

_LARGE_TENSOR = 512 << 20
_NOISE_ELEMENTS = 4099
_PROFILE_SECONDS = 1.0


class Entrant(ModuleRunner):
    """Its code is that of `tl.run`, so the winner needs no compiling afterwards."""

    backend: Compiled
    agreements: Sequence[Comparison] = ()

    def __init__(self, name: str, module: Module, entry: str, args: Sequence[Array], device: jax.Device | None) -> None:
        super().__init__(name, cast(Compiled, entry_of(module, entry).on("jax")), args, device)
        self.prepare()

    def outputs(self, args: Sequence[Array]) -> dict[str, Array]:
        """By default an accelerator's products keep three digits, which would hide a wrong rewrite."""
        with self.running(), nullcontext() if is_cpu(self.device) else jax.default_matmul_precision("highest"):
            results = self.backend.run(self.backend.original.convert(args), self.device).results
        return {f"result {at}": on_host(each) for at, each in enumerate(jax.tree.leaves(results))}


class _Trial:
    def __init__(self, name: str, original: Entrant, args: Sequence[Array]) -> None:
        self.name, self.original, self.args, self.expected = name, original, args, original.outputs(args)

    @cached_property
    def errors(self) -> Errors:
        """How far the original's results move with the last digit of its arguments."""
        noise = np.random.default_rng(0).uniform(-4, 4, _NOISE_ELEMENTS)
        noisy = [times(on_host(x), 1 + unit_roundoff(x.dtype) * noise) if is_inexact(x) else x for x in self.args]
        return {name: distance(self.expected[name], x) for name, x in self.original.outputs(noisy).items()}

    def agreement(self, entrant: Entrant, tolerance: Tolerance) -> Comparison:
        got = entrant.outputs(self.args)
        found = tolerance.compare(self.expected, got)
        if found.mismatch and found.mismatch.index is not None and not tolerance.is_fixed:
            found = tolerance.compare(self.expected, got, self.errors)
        if mismatch := found.mismatch:
            size = "" if mismatch.index is None else f" by {found.error:.1e}, where {found.tolerance:.1e} is allowed"
            raise DifferenceError(f"On {self.name}, {mismatch.name} differs{size}.")
        if found.excused > found.compared:
            raise DifferenceError(f"On {self.name}, the results are mostly rounding error.")
        return found


class DeviceLab:
    def __init__(
        self, bench: Benchmark, leaves: Sequence[Array], rtol: float | None, atol: float | None, budget: Budget
    ) -> None:
        (subject,) = bench.programs.values()
        self.module, self.entry, self.device = subject.module, subject.signature.name, bench.device
        self.budget, self.tolerance = budget, Tolerance(rtol=rtol, atol=atol, terms=longest_sum(self.module))
        values = subject.signature.convert(leaves)
        with x64_if(True):
            self.args = jax.device_put(values)  # Once, for all candidates.
        self.original = Entrant("the original", self.module, self.entry, self.args, self.device)
        self.trials = [given := _Trial("the given inputs", self.original, self.args)]
        if not self.tolerance.compare(given.expected, given.expected).compared:
            raise Error(f"@{self.entry} gives nothing but NaN, if anything, so no candidate can be checked against it.")
        if not self.original.backend.may_run_long(self.args):  # On other inputs, it might never end.
            self._add_trial(Generator(bench.types, [subject]).near(tuple(map(on_host, values))))
        self._largest = max(2 * _largest_tensor(self.module), _LARGE_TENSOR)

    def _add_trial(self, args: Sequence[Array]) -> None:
        try:
            self.trials.append(_Trial("other inputs", self.original, args))
        except RunError as error:
            if type(error) is not RunError or error.__cause__:  # Anything but an assertion that refuses them.
                raise

    def checked(self, module: Module) -> Entrant:
        if (size := _largest_tensor(module)) > self._largest:
            raise UnsupportedError(f"it would make a tensor of {amount(size)}.")
        self.budget.report("Compiling")
        with before_compiling(lambda: self.budget.report("Compiling its layers")):
            entrant = Entrant("the result", module, self.entry, self.args, self.device)
        self.budget.show("Checking")
        entrant.agreements = [trial.agreement(entrant, self.tolerance) for trial in self.trials]
        return entrant

    def verdict(self, module: Module, entrant: Entrant) -> Verdict | None:
        if not (found := [each for each in entrant.agreements if each.compared]):
            return None
        error, tolerance = max((each.error, each.tolerance) for each in found)
        reason = f"the programs agree in {counted(len(found), 'trial')}."
        figures = {"trials": len(found), "error": error, "tolerance": tolerance}
        return Verdict("agree", reason, self.module, module, backend="jax", entry=self.entry, **figures)  # type: ignore[arg-type]

    def profile(self, module: Module, runner: Entrant) -> Profile:
        arguments = described(self.args, "given")
        return profile_of(module, runner, _PROFILE_SECONDS, arguments, self.budget)


def _largest_tensor(module: Module) -> int:
    return max((bytes_of(value.type) for op in module.walk() for value in op.results), default=0)
