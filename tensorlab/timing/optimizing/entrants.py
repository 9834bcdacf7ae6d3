"""A program that is ready to be timed, and the trials in which it must give the original's results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import cast

import jax
import numpy as np

from tensorlab.backends.devices import is_cpu
from tensorlab.backends.jax.compiled import Compiled
from tensorlab.backends.running import entry_of
from tensorlab.checking.arrays import distance, is_inexact, on_host, times, unit_roundoff
from tensorlab.checking.tolerance import Comparison, Errors, Tolerance, error_of_sum
from tensorlab.ir import Module
from tensorlab.ir.machine import Array
from tensorlab.timing.optimizing.search import DifferenceError
from tensorlab.timing.runners import ModuleRunner

_NOISE_ELEMENTS = 4099


class Entrant(ModuleRunner):
    """Its code is that of `tl.run`, so the winner needs no compiling afterwards."""

    backend: Compiled
    agreements: Sequence[Comparison] = ()

    def __init__(self, name: str, module: Module, entry: str, args: Sequence[Array], device: jax.Device | None) -> None:
        super().__init__(name, cast(Compiled, entry_of(module, entry).on("jax")), args, device)
        self.prepare()

    @contextmanager
    def _precisely(self) -> Iterator[None]:
        """By default an accelerator's products keep three digits, which would hide a wrong rewrite."""
        with self.running(), nullcontext() if is_cpu(self.device) else jax.default_matmul_precision("highest"):
            yield

    @property
    def is_sure_to_end(self) -> bool:
        """On other arguments, too."""
        with self.running():
            return self.backend.is_plain and not self.backend.may_run_long(self.values)

    def outputs(self, args: Sequence[Array]) -> dict[str, Array]:
        with self._precisely():
            return _named(self.backend.run(self.backend.original.convert(args), self.device).results)

    def noisy_outputs(self, args: Sequence[Array], terms: float) -> dict[str, Array]:
        """With the error of a sum of that many terms in each argument and each large weight, and so in every layer."""
        noise = np.random.default_rng(0).uniform(-2, 2, _NOISE_ELEMENTS)

        def disturbed(x: Array) -> Array:
            return times(on_host(x), 1 + noise * error_of_sum(unit_roundoff(x.dtype), terms)) if is_inexact(x) else x

        with self._precisely():
            function, staged = self.backend.staged(args, self.device)
            return _named(function(*jax.tree.map(disturbed, staged))[0])


def _named(results: object) -> dict[str, Array]:
    return {f"result {at}": on_host(each) for at, each in enumerate(jax.tree.leaves(results))}


def _spread(errors: Array) -> Array:
    """One sample of an element's error may be small by luck, or zero behind a ReLU. Each gets at least the median."""
    seen = errors[(errors > 0) & np.isfinite(errors)]
    return np.maximum(errors, np.median(seen)) if seen.size else errors


class Expectation:
    """`check` learns the original's accuracy from runs on `reference` in 64 bits, which a search cannot afford."""

    def __init__(self, name: str, original: Entrant, args: Sequence[Array], tolerance: Tolerance) -> None:
        self.name, self.original, self.args, self.tolerance = name, original, args, tolerance
        self.expected = original.outputs(args)

    @cached_property
    def errors(self) -> Errors:
        """How far rounding might have moved the original's results."""
        noisy = self.original.noisy_outputs(self.args, self.tolerance.terms) if self.original.is_sure_to_end else {}
        return {name: _spread(distance(self.expected[name], each)) for name, each in noisy.items()}

    def agreement(self, entrant: Entrant) -> Comparison:
        got, tolerance = entrant.outputs(self.args), self.tolerance
        found = tolerance.compare(self.expected, got)
        if found.mismatch and found.mismatch.index is not None and not tolerance.is_fixed:
            found = tolerance.compare(self.expected, got, self.errors)
        if mismatch := found.mismatch:
            size = "" if mismatch.index is None else f" by {found.error:.1e}, where {found.tolerance:.1e} is allowed"
            raise DifferenceError(f"On {self.name}, {mismatch.name} differs{size}.")
        if found.excused > found.compared:
            raise DifferenceError(f"On {self.name}, the results are mostly rounding error.")
        return found
