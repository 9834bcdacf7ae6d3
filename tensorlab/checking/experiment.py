"""One check of one function: which trials to make, how many, and what they show."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from tensorlab.analysis.entries import public_functions
from tensorlab.checking.accuracy import longest_sum
from tensorlab.checking.arrays import is_inexact, is_integer, static_size
from tensorlab.checking.conventions import common_inputs
from tensorlab.checking.gradients import gradient_of, have_other_rules
from tensorlab.checking.inputs import Draw, Generator, examples_of
from tensorlab.checking.observation import (
    MAX_STEPS,
    QUICK_STEPS,
    Arguments,
    NoEntryError,
    Observation,
    Subject,
)
from tensorlab.checking.options import Options, fixed_values, given_calls
from tensorlab.checking.progress import Progress
from tensorlab.checking.runs import Runs
from tensorlab.checking.shrinking import shrunk
from tensorlab.checking.tolerance import Tolerance
from tensorlab.checking.trials import Judge, Trial
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module, ShapedType, TensorType, UnsupportedError, counted
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.rewrite import require_module
from tensorlab.syntax.names import Names

BUDGET, _EXHAUSTIVE_BUDGET = 600_000, 6_000_000
_MIN_TRIALS, _ENOUGH_TRIALS, _MAX_TRIALS = 2, 20, 1000
"""With fewer than enough, those that agree must be the majority."""
_MANY_ELEMENTS, _EFFORT_ON_TENSORS = 32, 0.6
"""A trial on that many numbers tries many cases at once, so fewer trials will do."""
_ORDINARY_FIRST = 8
_MAX_UNFINISHED = 6
_GRADIENT_TRIALS = 2
_FEW_OPS, _FEW_ELEMENTS = 200, 64
_EXCUSES = ("the first leaves the range of its floats", "the result is mostly rounding error")


def entry_in(module: Module, entry: str | None, other: str | None = None) -> str | None:
    """By default the function that the `other` program is entered by. A lowering may have made another op of it."""
    symbols = module.symbols
    name = entry.removeprefix("@") if isinstance(entry, str) else other
    named = [symbols[name]] if name in symbols else [] if public_functions(module) else symbols.values()
    if op := next((op for op in named if "unknown" in op.decl.traits and op.blocks), None):
        raise NoEntryError(f"@{op.symbol} is a '{op.name}', which cannot run.", op.location)
    return entry or (other if other in symbols and "main" not in symbols else None)


class Experiment:
    """One check of one function.

    With `effort` below 1 it makes fewer trials. Without `shrinks` it keeps the first counterexample. It takes over what
    an `earlier` one has found out about the same first program.
    """

    def __init__(
        self,
        a: Module,
        b: Module,
        options: Options,
        *,
        effort: float = 1,
        shrinks: bool = True,
        progress: Progress | None = None,
        earlier: Experiment | None = None,
        runs: Runs[Observation] | None = None,
    ) -> None:
        require_module(a)
        require_module(b)
        earlier = earlier if earlier and earlier.first.module is a else None
        self.first: Subject = earlier.first if earlier else Subject(a, entry_in(a, options.entry), runs=runs)
        self.second = Subject(b, entry_in(b, options.entry, self.first.signature.name), options.backend, runs=runs)
        self.first.prints_as_text = self.second.prints_as_text
        self.types = common_inputs(self.first, self.second)
        self.signature = (self.second if self.first.destinations else self.first).signature
        """The one that takes just the arguments of a trial."""
        self.fixed: dict[int, Array] = {}
        if options.fixed is not None:
            self.fixed = fixed_values(options.fixed, self.signature, examples_of([self.first, self.second], self.types))
        self.options, self.effort, self.shrinks = options, effort, shrinks and options.inputs is None
        tolerance = Tolerance(options.is_strict, options.rtol, options.atol, longest_sum(a))
        self.judge = Judge(self.first, self.second, tolerance)
        self.judge.baseline = earlier.judge.baseline if earlier else None
        self.progress = progress or Progress()
        self.outcomes: Counter[str] = Counter()
        self.cost = 0.0
        self.valid: list[Arguments] = []
        """The latest ordinary arguments on which the programs agreed."""
        self.is_exhaustive = self.is_given = False

    def run(self) -> Verdict:
        if self.options.inputs is None:
            return self.judged(chain(self.generated(), self.solved()))
        if self.fixed:
            raise Error("inputs gives all the arguments, so none is left for fixed. Give one or the other.")
        return self.judged(self.on(given_calls(self.options.inputs, self.signature)))

    def repeat(self, trial: Trial) -> Verdict:
        """On the arguments of a trial that was made on other programs."""
        return self.judged(self.on([trial.args], trial.edgy))

    def judged(self, trials: Iterable[Trial]) -> Verdict:
        """The trials are made only until one differs."""
        try:
            verdict = self.verdict(trials)
            verdict = self.with_gradients(verdict) if verdict else verdict
        except UnsupportedError as error:
            verdict = Verdict("inconclusive", str(error), self.first.module, self.second.module, obstacle=error)
        except MemoryError:
            reason = "there is not enough memory for the arguments and the results."
            verdict = Verdict("inconclusive", reason, self.first.module, self.second.module)
        options = self.options
        return replace(verdict, floats=options.floats, entry=self.first.signature.name, backend=options.backend)

    # What to try.

    def on(self, calls: Iterable[Arguments], edgy: bool = False) -> Iterator[Trial]:
        self.judge.steps, self.is_given = MAX_STEPS, True
        return (self.judge(args, edgy) for args in calls)

    def generated(self) -> Iterator[Trial]:
        subjects = [self.first, self.second]
        generator = Generator(self.types, subjects, self.options.is_strict, self.options.seed, self.fixed)
        if (count := generator.count_of_all()) == 1:
            yield from self.on(generator.every(count))
            self.is_exhaustive = True
            return
        for draw in generator.opening():
            yield self.attempt(draw)
            if self.is_hopeless:
                return
        elements = sum(static_size(type) for type in self.types if isinstance(type, TensorType))
        effort = self.effort * (_EFFORT_ON_TENSORS if elements >= _MANY_ELEMENTS else 1)
        yield from self.sampled(generator, min(count or _MAX_TRIALS, math.ceil(effort * _MAX_TRIALS)), effort * BUDGET)
        if count and self.effort >= 1:
            for args in generator.every(count):
                if self.cost > _EXHAUSTIVE_BUDGET:
                    return
                yield self.judge(args, edgy=False)
            self.is_exhaustive = True

    def solved(self) -> Iterator[Trial]:
        """Only a solver finds the one input in billions on which two programs on integers differ."""
        if self.is_exhaustive or self.fixed or self.effort < 1 or not self._suits_a_solver():
            return
        with uninterrupted():
            from tensorlab.checking.proofs.suspects import suspects
        trials = (self.judge(args, edgy=False) for args in suspects(self.first, self.second, self.types))
        yield from (trial for trial in trials if trial.outcome == "differ")

    def _suits_a_solver(self) -> bool:
        ops = [*self.first.module.walk(), *self.second.module.walk()]
        types = {*self.types, *(value.type for op in ops for value in op.results)}
        is_static = all(type.is_static for type in self.types if isinstance(type, ShapedType))
        is_small = len(ops) <= _FEW_OPS and max(map(static_size, types), default=1) <= _FEW_ELEMENTS
        return is_static and is_small and all(map(is_integer, types))

    def attempt(self, draw: Draw) -> Trial:
        """A run that does not finish gets more time if nothing else has worked, or if it was meant to be large."""
        judge, trial = self.judge, self.judge(draw.args, draw.edgy)
        is_needed = not draw.edgy and (not self.valid or (draw.is_large and self.effort >= 1))
        is_cut_short = trial.outcome.endswith("does not finish") and judge.steps < MAX_STEPS
        if is_cut_short and is_needed and self.first.is_sure_to_end(draw.args):
            usual, judge.steps = judge.steps, MAX_STEPS
            trial = judge(draw.args, draw.edgy)
            judge.steps = usual if self.valid and trial.outcome != "differ" else MAX_STEPS
        return trial

    @property
    def is_hopeless(self) -> bool:
        unfinished = self.outcomes["the first does not finish"]
        has_had_all_time = self.judge.steps == MAX_STEPS and unfinished > 1 and not self.outcomes["agree"]
        return bool(self.outcomes["the second does not finish"]) or unfinished > 2 * _MAX_UNFINISHED or has_had_all_time

    def sampled(self, generator: Generator, most: int, budget: float) -> Iterator[Trial]:
        outcomes, rng = self.outcomes, generator.rng
        for number in range(outcomes.total(), max(most, 2 * _ORDINARY_FIRST)):
            agreed, unfinished = outcomes["agree"], outcomes["the first does not finish"]
            has_enough = agreed >= _MIN_TRIALS and not self.doubt()
            if self.is_hopeless or self.cost > budget * (1 if has_enough else 20) + unfinished * QUICK_STEPS:
                return
            if not agreed and unfinished > max(1, number / 2):  # The program may just be large.
                self.judge.steps = min(5 * self.judge.steps, MAX_STEPS)
            edgy = number % 2 == 1 and has_enough and (number >= _ORDINARY_FIRST or self.cost > budget / 4)
            is_picky = agreed < number / 2 or unfinished >= _MAX_UNFINISHED or not has_enough
            keeps_weights = generator.has_examples and generator.weights
            if self.valid and (keeps_weights or rng.random() < (0.75 if is_picky else 0.2 * generator.has_examples)):
                valid = self.valid[rng.integers(len(self.valid))]
                is_near = not edgy and generator.floats and rng.random() < 0.3
                args = generator.near(valid) if is_near else generator.varied(valid, edgy)
            else:
                args = generator.edgy() if edgy else generator.ordinary()
            yield self.attempt(Draw(args, edgy))

    # What the trials show.

    def verdict(self, trials: Iterable[Trial]) -> Verdict:
        figures, example = (0.0, 0.0), None
        self.progress.report("Checking: trial 1")
        for number, trial in enumerate(trials, 2):
            if trial.outcome == "differ":
                self.progress.report("Looking for a simpler counterexample")
                return self.refuted(shrunk(trial, self.judge, self.fixed) if self.shrinks else trial)
            self.outcomes[trial.outcome] += 1
            self.cost += trial.cost
            if trial.outcome == "agree" and not trial.edgy:
                self.valid, figures = [*self.valid[-7:], trial.args], max(figures, (trial.error, trial.tolerance))
            example = example or (trial if trial.fault else None)
            self.progress.report(f"Checking: trial {number:,}", min(self.cost / BUDGET, number / (number + 2)))
        discarded = dict(self.outcomes.most_common())
        agreed = discarded.pop("agree", 0)
        verdict = partial(
            Verdict, before=self.first.module, after=self.second.module, trials=agreed, discarded=discarded
        )
        if doubt := self.doubt():
            return verdict("inconclusive", doubt, trial=example)
        scope = "on every input" if self.is_exhaustive else f"in {counted(agreed, 'trial')}"
        reason = f"the programs agree {scope}.{self.convention()}"
        return verdict("agree", reason, error=figures[0], tolerance=figures[1])

    def convention(self) -> str:
        """What the agreement takes for granted."""
        kept = {at: holder for at, holder in self.second.holders.items() if holder < len(self.types)}
        notes = [f"leaves result {at} in argument {holder}" for at, holder in kept.items()]
        notes += [f"overwrites argument {at}" for at in sorted(self.second.overwritten - {*kept.values()})]
        return f" The second {' and '.join(notes)}." if notes else ""

    def doubt(self) -> str:
        """Why the trials that agreed are not enough, if they are not."""
        agreed, total = self.outcomes["agree"], self.outcomes.total()
        if self.outcomes["the second does not finish"]:
            return f"the second program was still running after {self.judge.second_budget():,} steps."
        # Those trials did disagree. If they are the rule, the excuse is too easy.
        excused = sum(self.outcomes[each] for each in _EXCUSES)
        is_enough = excused <= agreed and (agreed >= _ENOUGH_TRIALS or 2 * agreed >= total)
        if self.valid and (is_enough or self.is_exhaustive):
            return ""
        reasons = [pair for pair in self.outcomes.most_common() if pair[0] != "agree"]
        reason, count = reasons[0] if reasons else ("there is nothing to compare", 0)
        return f"in {count:,} of {counted(total, 'trial')}, {reason}."

    def with_gradients(self, verdict: Verdict) -> Verdict:
        """At ordinary arguments only: at a kink, as `relu` has at 0, either slope is right."""
        has_gradient = self.first.gives_floats and any(map(is_inexact, self.valid[-1]))
        if not (has_gradient and have_other_rules(self.first, self.second)):
            return verdict
        self.progress.report("Comparing gradients")
        args = max(reversed(self.valid), key=lambda each: sum(map(np.size, each)))
        moving = [at for at, arg in enumerate(args) if is_inexact(arg)]
        calls = [each for each in self.valid if list(map(np.shape, each)) == list(map(np.shape, args))]
        try:
            a, b = (gradient_of(subject, args, self.options.seed) for subject in (self.first, self.second))
        except UnsupportedError as error:
            return replace(verdict, reason=f"{verdict.reason} Their gradients cannot be compared: {error.message}")
        options = Options(rtol=self.options.rtol, atol=self.options.atol, seed=self.options.seed)
        slopes = Experiment(a, b, options, shrinks=False)
        found = slopes.verdict(slopes.on(calls if self.is_given else calls[-_GRADIENT_TRIALS:]))
        if found.trial and (mismatch := found.trial.mismatch) and found.status == "differ":
            name = f"the gradient of argument {moving[int(mismatch.name.split()[1])]}"
            return replace(self.refuted(replace(found.trial, mismatch=replace(mismatch, name=name))), find_parting=None)
        if not found:
            reason = f"the results agree. For the gradients, {found.reason}"
            return replace(verdict, status="inconclusive", reason=reason)
        return replace(verdict, reason=f"{verdict.reason} So do their gradients.")

    def refuted(self, trial: Trial) -> Verdict:
        signature, mismatch = self.signature, trial.mismatch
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
            error=trial.error,
            tolerance=trial.tolerance,
            inputs=tuple(signature.trees[0].unflatten(trial.args)) if signature.trees else trial.args,
            named_inputs=dict(zip(names.values(), trial.args, strict=False)),
            find_parting=partial(self.judge.parting, trial),
            trial=trial,
        )


def _described(output: Array) -> str:
    return "missing" if output is None else f"of shape {np.shape(output)}"
