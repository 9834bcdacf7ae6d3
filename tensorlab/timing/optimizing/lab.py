"""Compiling, checking and profiling candidates on one device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import is_not

import jax

from tensorlab.analysis.lifetimes import amount
from tensorlab.analysis.liveness import bytes_of
from tensorlab.backends.jax.layers import before_compiling
from tensorlab.backends.jax.x64 import x64_if
from tensorlab.checking.accuracy import longest_sum
from tensorlab.checking.arrays import on_host
from tensorlab.checking.inputs import Generator
from tensorlab.checking.tolerance import Tolerance
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module, RunError, UnsupportedError, counted
from tensorlab.ir.machine import Array
from tensorlab.timing.benchmarking import Benchmark, described
from tensorlab.timing.optimizing.budget import Budget
from tensorlab.timing.optimizing.entrants import Entrant, Expectation
from tensorlab.timing.profiles import Profile
from tensorlab.timing.profiling import profile_of

_LARGE_TENSOR = 512 << 20
_PROFILE_SECONDS = 1.0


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
        self.trials = [given := Expectation("the given inputs", self.original, self.args, self.tolerance)]
        if not self.tolerance.compare(given.expected, given.expected).compared:
            raise Error(f"@{self.entry} returns nothing, or nothing but NaN, so no candidate can be checked.")
        if self.original.is_sure_to_end:
            others = Generator(bench.types, [subject]).near(args := tuple(map(on_host, values)))
            if any(map(is_not, others, args)):
                self._add_trial(others)
        self._largest = max(2 * _largest_tensor(self.module), _LARGE_TENSOR)

    def _add_trial(self, args: Sequence[Array]) -> None:
        try:
            self.trials.append(Expectation("other inputs", self.original, args, self.tolerance))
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
        entrant.agreements = [trial.agreement(entrant) for trial in self.trials]
        return entrant

    def verdict(self, module: Module, entrant: Entrant) -> Verdict | None:
        if not (found := [each for each in entrant.agreements if each.compared]):
            return None
        error, tolerance = max((each.error, each.tolerance) for each in found)
        reason = f"the programs agree in {counted(len(found), 'trial')}."
        verdict = Verdict("agree", reason, self.module, module, backend="jax", entry=self.entry)
        return replace(verdict, trials=len(found), error=error, tolerance=tolerance)

    def profile(self, module: Module, runner: Entrant) -> Profile:
        arguments = described(self.args, "given")
        return profile_of(module, runner, _PROFILE_SECONDS, arguments, self.budget)


def _largest_tensor(module: Module) -> int:
    return max((bytes_of(value.type) for op in module.walk() for value in op.results), default=0)
