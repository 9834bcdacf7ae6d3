"""`check`: whether two programs compute the same, as far as trying them can tell."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tensorlab.experiment.inputs import Generator
from tensorlab.experiment.observation import Arguments, Subject, common_inputs
from tensorlab.experiment.shrinking import shrunk
from tensorlab.experiment.tolerance import Tolerance, precisions_of
from tensorlab.experiment.trials import MAX_STEPS, Judge, Trial
from tensorlab.experiment.verdict import Verdict
from tensorlab.ir import Error, Module, ShapedType, UnsupportedError, counted, suggestion
from tensorlab.rewrite import Trace, require_module
from tensorlab.syntax.names import Names

OPTIONS = ("entry", "inputs", "floats", "rtol", "atol", "seed")

# Work is counted in steps of the reference backend, so that a verdict is the same on every machine.
_FIRST_STEPS = 200_000
_BUDGET = 600_000
_EXHAUSTIVE_BUDGET = 6_000_000
_MIN_TRIALS, _ORDINARY_FIRST, _MAX_TRIALS = 4, 8, 1000
_MAX_UNFINISHED = 6


def check(
    a: Module | Trace,
    b: Module | Trace | None = None,
    *,
    entry: str | None = None,
    inputs: Any = None,
    floats: str = "close",
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
) -> Verdict:
    """Runs both programs on many inputs, and compares their results, the memory they write and what they print.

    Agreement is evidence, not proof. Inputs on which `a` is undefined do not count. A trace or a schedule stands
    for its `.module`, and on its own is checked against the program that it started from.

    Args:
        entry: The function to compare. By default `main`, or the only public function.
        inputs: A tuple of arguments, or a list of such tuples, to try in place of generated ones.
        floats: `"close"` allows rounding errors. `"strict"` also wants infinities, NaN and signed zeros kept.
        rtol, atol: By default, the tolerance scales with the dtype and with the magnitude of each result.
    """
    if b is None:
        if not isinstance(a, Trace):
            raise Error("check takes two programs, or one trace or schedule.")
        a, b = a.before, a
    a, b = (each.module if isinstance(each, Trace) else each for each in (a, b))
    return Experiment(a, b, entry=entry, floats=floats, rtol=rtol, atol=atol, seed=seed).run(inputs)


class Experiment:
    """One check. With `effort` below 1 it makes fewer trials; without `shrinks` it keeps the first counterexample."""

    def __init__(
        self,
        a: Module,
        b: Module,
        *,
        entry: str | None = None,
        floats: str = "close",
        rtol: float | None = None,
        atol: float | None = None,
        seed: int = 0,
        effort: float = 1,
        shrinks: bool = True,
    ) -> None:
        _check_settings(a, b, floats, rtol, atol, seed)
        self.first, self.second = Subject(a, entry), Subject(b, entry)
        self.types = common_inputs(self.first, self.second)
        self.floats, self.seed, self.effort, self.shrinks = floats, seed, effort, shrinks
        terms = max((type.size for type in self.types if isinstance(type, ShapedType) and type.is_static), default=1)
        sums = any(op.regions or "contraction" in op.decl.traits for top in a.ops for op in top.walk())
        precisions = precisions_of(a, self.first.signature.function)
        tolerance = Tolerance(precisions, terms if sums else 1, floats == "strict", rtol, atol)
        self.judge = Judge(self.first, self.second, tolerance, _FIRST_STEPS, seed)
        self.outcomes: Counter[str] = Counter()
        self.valid: list[Arguments] = []
        """The latest ordinary arguments on which the programs agreed."""
        self.is_exhaustive = False

    def run(self, inputs: Any = None) -> Verdict:
        return self._judged(self.generated() if inputs is None else self.given(inputs))

    def repeat(self, trial: Trial) -> Verdict:
        """On the arguments of a trial that was made on other programs."""
        return self._judged(self.on([trial.args], trial.edgy))

    def _judged(self, trials: Iterable[Trial]) -> Verdict:
        try:
            return replace(self.verdict(trials), floats=self.floats)
        except UnsupportedError as error:
            return Verdict("inconclusive", str(error), self.first.module, self.second.module)

    # What to try.

    def given(self, inputs: Any) -> Iterator[Trial]:
        if not isinstance(inputs, tuple | list):
            raise Error("inputs is a tuple of arguments, or a list of such tuples. For one argument, write (x,).")
        is_many = isinstance(inputs, list) and bool(inputs) and all(isinstance(each, tuple) for each in inputs)
        signature = (self.second if self.first.destinations else self.first).signature
        calls = [signature.convert(signature.leaves(tuple(each))) for each in (inputs if is_many else [inputs])]
        return self.on([tuple(np.asarray(x)[()] if hasattr(x, "dtype") else x for x in call) for call in calls])

    def on(self, calls: Iterable[Arguments], edgy: bool = False) -> Iterator[Trial]:
        self.judge.steps = MAX_STEPS
        return (self.judge(args, edgy) for args in calls)

    def generated(self) -> Iterator[Trial]:
        modules = [self.first.module, self.second.module]
        generator = Generator(self.types, modules, self.judge.tolerance.strict, self.seed)
        if (count := generator.count_of_all()) == 1:
            yield from self.on(generator.every(count))
            self.is_exhaustive = True
            return
        yield from self.sampled(generator, min(count or _MAX_TRIALS, math.ceil(self.effort * _MAX_TRIALS)))
        if count and self.effort >= 1:
            for args in generator.every(count):
                if self.judge.cost > _EXHAUSTIVE_BUDGET:
                    return
                yield self.judge(args, edgy=False)
            self.is_exhaustive = True

    def sampled(self, generator: Generator, most: int) -> Iterator[Trial]:
        judge, outcomes = self.judge, self.outcomes
        for number in range(max(most, 2 * _ORDINARY_FIRST)):
            agreed, unfinished = outcomes["agree"], outcomes["the first does not finish"]
            if judge.cost > _BUDGET * self.effort * (1 if agreed >= _MIN_TRIALS else 20) + unfinished * _FIRST_STEPS:
                return
            if outcomes["the second does not finish"] or (unfinished > 2 * _MAX_UNFINISHED):
                return
            if not agreed and unfinished > max(1, number / 2):  # The program may just be large.
                if judge.steps == MAX_STEPS:
                    return
                judge.steps = min(5 * judge.steps, MAX_STEPS)
            is_costly = judge.cost > _BUDGET * self.effort / 4
            edgy = number % 2 == 1 and (number >= _ORDINARY_FIRST or (is_costly and agreed >= _MIN_TRIALS))
            is_picky = agreed < number / 2 or unfinished >= _MAX_UNFINISHED
            if self.valid and is_picky and generator.rng.random() < 0.75:
                yield judge(generator.varied(self.valid[generator.rng.integers(len(self.valid))], edgy), edgy)
            else:
                yield judge(generator.edgy() if edgy else generator.ordinary(), edgy)

    # What the trials show.

    def verdict(self, trials: Iterable[Trial]) -> Verdict:
        error, example = 0.0, None
        for trial in trials:
            if trial.outcome == "differ":
                return self.refuted(shrunk(trial, self.judge) if self.shrinks else trial)
            self.outcomes[trial.outcome] += 1
            if trial.outcome == "agree" and not trial.edgy:
                self.valid, error = [*self.valid[-7:], trial.args], max(error, trial.error)
            example = example or (trial if trial.fault else None)
        discarded = dict(self.outcomes.most_common())
        agreed = discarded.pop("agree", 0)
        verdict = partial(
            Verdict, before=self.first.module, after=self.second.module, trials=agreed, discarded=discarded
        )
        if doubt := self.doubt(agreed, discarded):
            return verdict("inconclusive", doubt, trial=example)
        scope = "on every input" if self.is_exhaustive else f"in {counted(agreed, 'trial')}"
        return verdict("agree", f"the programs agree {scope}.", error=error)

    def doubt(self, agreed: int, discarded: dict[str, int]) -> str:
        """Why the trials that agreed are not enough, if they are not."""
        if discarded.get("the second does not finish"):
            return f"the second program was still running after {self.judge.second_budget():,} steps."
        # Those trials did disagree. If they are the rule, or only odd inputs agree, the excuse is too easy.
        excused = sum(discarded.get(each, 0) for each in _EXCUSES)
        if self.valid and (excused <= agreed or self.is_exhaustive):
            return ""
        reason, count = next(iter(discarded.items()), ("there is nothing to compare", 0))
        return f"in {count:,} of {counted(self.outcomes.total(), 'trial')}, {reason}."

    def refuted(self, trial: Trial) -> Verdict:
        signature, mismatch = self.first.signature, trial.mismatch
        if mismatch is None:
            reason = f"only the second program fails: {trial.fault and trial.fault.message}"
        elif mismatch.index is None:
            reason = f"{mismatch.name} is {_described(mismatch.got)}, not {_described(mismatch.expected)}."
        else:
            got, expected = (np.asarray(each)[mismatch.index] for each in (mismatch.got, mismatch.expected))
            reason = f"{mismatch.name}{list(mismatch.index) or ''} is {got!s}, not {expected!s}."
        names = Names()
        names.define_arguments(signature.function.body.args)
        return Verdict(
            "differ",
            reason,
            self.first.module,
            self.second.module,
            trials=self.outcomes["agree"],
            inputs=tuple(signature.trees[0].unflatten(trial.args)) if signature.trees else trial.args,
            named_inputs=dict(zip(names.values(), trial.args, strict=False)),
            find_parting=partial(self.judge.parting, trial),
            trial=trial,
        )


_EXCUSES = ("the first leaves the range of its floats", "the result is mostly rounding error")


def _described(output: Any) -> str:
    return "missing" if output is None else f"of shape {np.shape(output)}"


def _check_settings(a: Module, b: Module, floats: str, rtol: float | None, atol: float | None, seed: int) -> None:
    require_module(a)
    require_module(b)
    if floats not in ("close", "strict"):
        raise Error(f"floats is 'close' or 'strict', not {floats!r}.{suggestion(str(floats), ['close', 'strict'])}")
    for name, value in ("rtol", rtol), ("atol", atol):
        if value is not None and not (isinstance(value, int | float | np.floating) and 0 <= value < math.inf):
            raise Error(f"{name} must be a number, and not negative, but is {value!r}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise Error(f"seed must be a whole number, and not negative, but is {seed!r}.")
