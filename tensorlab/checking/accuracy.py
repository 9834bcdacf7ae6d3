"""How accurate the first program is on some arguments.

Its run in 64-bit floats gives the error that it has. But that may be small by luck, as when the terms of a sum happen
to be exact, and a program in 64 bits has no wider run. So it is also run with noise in the last digits of each operand,
which gives the error that it might have had.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlab.checking.arrays import distance, is_inexact, static_size, times, unit_roundoff, widened
from tensorlab.checking.observation import Arguments, Observation, Subject
from tensorlab.checking.tolerance import Errors, error_of_sum
from tensorlab.ir import ComplexType, FloatType, MemRefType, Module, Op, UnsupportedError, Values, i1
from tensorlab.ir.machine import Array

_ONLY_MOVES = frozenset({"layout", "broadcast", "select", "cast", "call", "decomposed"})
_SUMS = frozenset({"reduction", "contraction"})
_FAINTEST = 4 * unit_roundoff(np.dtype(np.float64))
_PATTERN = 4099
"""Longer noise repeats itself. The length is prime, so that it does so in step with no axis."""


class Baseline:
    """The first program's run on some arguments, and estimates of its error, each of which is made only if needed."""

    def __init__(self, subject: Subject, args: Arguments, budget: int) -> None:
        self.subject, self.args, self.budget = subject, args, budget
        self.run = subject.observe(args, budget)
        self._estimates: list[Errors] = []
        self._precise, self._originals = subject, dict[Op, Op]()

    def estimates(self, probes: int) -> Iterator[Errors]:
        """First against the truth, and then after each run with noise. The errors only grow."""
        for number in range(1 + probes):
            if number == len(self._estimates):
                self._estimates.append(self._probed(number) if number else self._measured())
            yield self._estimates[number]

    def rough_estimate(self) -> Errors:
        """From one run with noise, in the program's own precision. That costs far less, and does for gross faults."""
        run = self._noisy(self.subject, _Noise(1, False, {}))
        if not _is_like(run, self.run):
            return {}
        return {name: distance(own, run.outputs[name]) for name, own in self.run.outputs.items()}

    def _noisy(self, subject: Subject, noise: _Noise) -> Observation:
        args = self.args if subject is self.subject else self._wide_args
        if self.run.is_compiled or (self.run.is_long and any(map(is_inexact, args))):
            # Noise in the arguments alone leaves the program free to be compiled.
            pairs = zip(args, self.args, strict=True)
            noisy = tuple(noise.on(x, own.dtype) if is_inexact(x) else x for x, own in pairs)
            return subject.observe(noisy, self.budget)
        return subject.observe(args, self.budget, disturb=noise)

    def _measured(self) -> Errors:
        truth = self.run
        if (precise := self.subject.widened) and (run := self._run_of(precise[0])) and _is_like(run, self.run):
            truth, (self._precise, self._originals) = run, precise
        return {name: distance(truth.outputs[name], own) for name, own in self.run.outputs.items()}

    def _run_of(self, precise: Subject) -> Observation | None:
        """An op may have no meaning in 64 bits. Without the truth, the noise alone decides, which is stricter."""
        try:
            return precise.observe(self._wide_args, self.budget)
        except UnsupportedError:
            return None

    @property
    def _wide_args(self) -> Arguments:
        return tuple(widened(arg)[()] if is_inexact(arg) else arg for arg in self.args)

    def _probed(self, number: int) -> Errors:
        """Noise of any strength breaks ties, as in `x > 0.5` at 0.5. That is no rounding error, so the run is compared
        with one that has the same noise, but faintly."""
        known = self._estimates[-1]
        runs = [self._noisy(self._precise, _Noise(number, is_faint, self._originals)) for is_faint in (True, False)]
        if not all(_is_like(run, self.run) for run in runs):
            return known
        changes = {name: distance(*(run.outputs[name] for run in runs)) for name in known}
        return {name: np.maximum(error, changes[name]) for name, error in known.items()}


def _is_like(run: Observation, other: Observation) -> bool:
    shapes = [{name: np.shape(output) for name, output in each.outputs.items()} for each in (run, other)]
    return run.ending == "finished" and shapes[0] == shapes[1]


class _Noise:
    """Probes come in pairs of opposite signs, so one of them crosses any threshold that is near."""

    def __init__(self, number: int, is_faint: bool, originals: Mapping[Op, Op]) -> None:
        self.rng, self.sign = np.random.default_rng((number + 1) // 2), (-1) ** number
        self.is_faint, self.originals = is_faint, originals
        self.rounded: dict[Op, list[tuple[int, np.dtype[Any]]]] = {}

    def __call__(self, op: Op, operands: Values) -> Values:
        if (rounded := self.rounded.get(op)) is None:
            rounded = self.rounded[op] = _rounded_operands(self.originals.get(op, op))
        if not rounded:
            return operands
        sizes = [math.prod(getattr(operand, "shape", ())) for operand in operands]  # Poison tells only its shape.
        terms, noisy = length_of_sums(op, sizes), list(operands)
        if "contraction" in op.decl.traits and max(sizes) > _PATTERN:  # One factor of each product is enough.
            rounded = [min(rounded[:2], key=lambda pair: sizes[pair[0]])]
        for at, dtype in rounded:
            if isinstance(operands[at], (np.ndarray, np.generic)):
                noisy[at] = self.on(operands[at], dtype, terms)
        return tuple(noisy)

    def on(self, value: Array, dtype: np.dtype[Any], terms: float = 1) -> Array:
        """`dtype` has the precision that the program asks for. A sum of many terms may be made in any order."""
        unit = unit_roundoff(dtype)
        faint = max(unit / 2**16, _FAINTEST)
        strength = self.sign * (faint if self.is_faint else faint + max(2 * unit, 4 * faint))
        if not value.ndim:
            return value * value.dtype.type(1 + strength * (2 * self.rng.random() - 1))
        drift = self.sign * self.rng.uniform(-1, 1) * (0 if self.is_faint else error_of_sum(unit, terms) - unit)
        return times(value, 1 + drift + strength * self.rng.uniform(-1, 1, min(value.size, _PATTERN)))


def _rounded_operands(op: Op) -> list[tuple[int, np.dtype[Any]]]:
    """The position and the dtype of each float that an op computes with. A comparison is exact."""
    traits = op.decl.traits
    if not traits.isdisjoint(_ONLY_MOVES) or (op.regions and traits.isdisjoint(_SUMS)):
        return []
    if op.results and all(result.type.scalar is i1 for result in op.results):
        return []
    types = [(at, x.type.scalar) for at, x in enumerate(op.operands) if not isinstance(x.type, MemRefType)]
    return [(at, type.dtype) for at, type in types if isinstance(type, FloatType | ComplexType)]


def length_of_sums(op: Op, sizes: Sequence[int]) -> float:
    """Roughly how many terms go into each element of the result, given the sizes of the operands."""
    if op.decl.traits.isdisjoint(_SUMS) or not op.results:
        return 1
    sizes, results = sorted(sizes, reverse=True), max(1, static_size(op.results[0].type))
    return math.sqrt(math.prod(sizes[:2]) / results) if "contraction" in op.decl.traits else sum(sizes[:1]) / results


def longest_sum(module: Module) -> float:
    sums = (op for op in module.walk() if not op.decl.traits.isdisjoint(_SUMS))
    return max((length_of_sums(op, [static_size(value.type) for value in op.operands]) for op in sums), default=1)
