"""`tune`: tries a recipe with each choice of its parameters, on the native backend."""

from __future__ import annotations

import inspect
import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tensorlab.backends.signature import Signature
from tensorlab.checking.arrays import unit_roundoff
from tensorlab.checking.inputs import Generator
from tensorlab.checking.observation import Subject
from tensorlab.checking.progress import Progress, showing_progress
from tensorlab.checking.tolerance import Tolerance
from tensorlab.ir import Displayable, Error, FloatType, Module, RunError, ScheduleError
from tensorlab.ir.machine import Array
from tensorlab.rewrite import require_module
from tensorlab.rewrite.provisional import sized_for
from tensorlab.scheduling import Schedule
from tensorlab.timing.benchmarking import NO_INPUTS, arguments_in, calls_per_sample, described, side_by_side
from tensorlab.timing.results import Speed, Timings, duration

if TYPE_CHECKING:
    from tensorlab.timing.runners import ModuleRunner

BASELINE = "baseline"
_LOOSEST = 0.04
_MAX_CANDIDATES = 10_000
_SAMPLES, _SAMPLING_SECONDS = 5, 0.25
_FINALISTS, _FINAL_SECONDS = 3, 3.0

Status = Literal["timed", "illegal", "failed", "different results", "not tried"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One choice of the parameters, and how it fared."""

    parameters: Mapping[str, Any]
    """The value of each parameter."""
    status: Status = "not tried"
    """What happened to it.

    - `"timed"`: its results and memrefs agree with the baseline's, within the tolerance of `check`.
    - `"different results"`: they do not, so it cannot win.
    - `"illegal"`: the recipe raised `ScheduleError`.
    - `"failed"`: the recipe, the compiler or the run raised another error of tensorlab's.
    - `"not tried"`: `seconds` ran out, or you interrupted the search.
    """
    program: Any = None
    """What the recipe returned."""
    seconds: float = math.inf
    """The least time of one call, when every candidate was timed. The finalists' later times are in `timings`."""
    reason: str = ""
    """Why it was not timed, if so."""

    @property
    def name(self) -> str:
        return ", ".join(f"{name}={spelled(value)}" for name, value in self.parameters.items())


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Displayable):
    """The result of `tune`.

    It displays as a map of the space, with a column for each value of the last parameter. `print` ranks the candidates.
    """

    space: Mapping[str, Sequence[Any]]
    candidates: tuple[Candidate, ...]
    """One for each combination, with the last parameter changing fastest.

    Each has `.parameters`, `.status`, `.program`, `.seconds` and `.reason`.
    """
    baseline_seconds: float
    finalists: tuple[Candidate, ...] = ()
    """The fastest few, best first."""
    timings: Timings | None = None
    """The baseline and the finalists, timed afresh side by side. `None` if the search was interrupted."""

    @property
    def winner(self) -> Candidate:
        if not self.finalists:
            first = next((each for each in self.candidates if each.reason), None)
            raise Error("no candidate was timed." + (f" With {first.name}: {first.reason}" if first else ""))
        return self.finalists[0]

    @property
    def best(self) -> Any:
        """What the recipe returned for the fastest choice. It may still be slower than the baseline."""
        return self.winner.program

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The fastest choice of parameters."""
        return self.winner.parameters

    @property
    def speed(self) -> Speed | None:
        """The best candidate's speed against the baseline's. `None` if the search was interrupted."""
        return self.timings.speeds[self.timings.entries[1].name] if self.timings else None

    def __repr__(self) -> str:
        """The final round comes first, since it decides. Its times are medians, unlike the rest."""
        final = self.timings.entries if self.timings else ()
        lines = [f"{each.name}: {duration(each.median)}" for each in final]
        others = sorted((x for x in self.candidates if not final or x not in self.finalists), key=lambda x: x.seconds)
        if others:
            lines += ["Not in the final round:" if final else f"{BASELINE}: {duration(self.baseline_seconds)}"]
            lines += [f"{x.name}: {duration(x.seconds) if x.status == 'timed' else x.status}" for x in others]
        return "\n".join(lines)


def tune(
    start: Schedule | Module,
    recipe: Callable[..., Any],
    space: Mapping[str, Iterable[Any]],
    *,
    inputs: Any = None,
    entry: str | None = None,
    seconds: float | None = None,
) -> Tuning:
    """Times `recipe(start, **parameters)` on the `native` backend for each choice of parameters, to find the fastest.

    ```python
    tuning = tl.tune(schedule, lambda s, width: s.split("j", width), {"width": [8, 16, 32]})
    tuning.parameters, tuning.best
    ```

    A candidate is skipped if the recipe raises `ScheduleError`, or if its results differ from those of `start`.
    Candidates are tried in random order, so that a search that is cut short has seen a fair sample. Each gets the least
    of up to five samples. The fastest three are then timed again beside the baseline, as by `benchmark`, and that
    decides the best. An interrupt gives the results so far, without that last round.

    Args:
        start: A `Schedule` or a module, which is also the baseline.
        recipe: Returns a `Schedule` or a module.
        space: The values to try for each parameter.
        inputs: A tuple of arguments to check and time on. By default they are generated.
        entry: The function to time. By default the schedule's, or `main`, or the only public function.
        seconds: No further candidate is started after this long.
    """
    start, values = sized_for(start, inputs), _values_of(space, recipe)
    if seconds is not None and not (isinstance(seconds, int | float | np.number) and seconds > 0):
        raise Error(f"seconds must be a positive number, but is {seconds!r}.")
    candidates = [Candidate(dict(zip(values, choice, strict=True))) for choice in product(*values.values())]
    if entry is None and isinstance(start, Schedule):
        entry = start.draft.nest.function.symbol
    deadline, timings = perf_counter() + float(seconds or math.inf), None
    with showing_progress() as progress:
        progress.report("Timing the baseline")
        search = _Search(_module_of(start), entry, inputs)
        try:
            for done, at in enumerate(random.Random(0).sample(range(len(candidates)), len(candidates))):
                if done and perf_counter() > deadline:
                    break
                best = "".join(f"; best so far {duration(each.seconds)}" for each, _ in search.leaders[:1])
                progress.report(f"{done + 1} of {len(candidates)}: {candidates[at].name}{best}", done / len(candidates))
                candidates[at] = search.attempt(candidates[at], lambda choice: recipe(start, **choice))
            timings = search.final(progress)
        except KeyboardInterrupt:
            pass
    finalists = tuple(each for each, _ in search.leaders)
    return Tuning(values, tuple(candidates), search.baseline_seconds, finalists, timings)


class _Search:
    def __init__(self, module: Module, entry: str | None, inputs: object) -> None:
        signature = Signature(module, entry)
        if inputs is None:
            self.args = list(Generator(signature.inputs, [Subject(module, entry)]).first())
        else:
            self.args = list(signature.leaves(arguments_in(inputs)))
        self.entry, self.arguments = signature.name, described(self.args, "generated" if inputs is None else "given")
        self.tolerance = _tolerance(module, terms=max(map(np.size, self.args), default=1))
        try:
            self.baseline, self.expected = self._prepared(BASELINE, module)
        except RunError as error:
            error.message += NO_INPUTS * (inputs is None)
            raise
        if not self.tolerance.compare(self.expected, self.expected).compared:
            raise Error(f"@{self.entry} gives nothing but NaN, if anything, so no candidate can be checked against it.")
        self.baseline_seconds = _screened(self.baseline)
        self.leaders: list[tuple[Candidate, ModuleRunner]] = []
        """Only these keep their code and their copy of the arguments."""

    def _prepared(self, name: str, module: Module) -> tuple[ModuleRunner, dict[str, Array]]:
        """Compiled and run once, with what that left: the results, and each argument whether it was written or not."""
        from tensorlab.backends.native.xla import Native
        from tensorlab.timing.runners import ModuleRunner

        signature = Signature(module, self.entry if self.entry in module.symbols else None)
        runner = ModuleRunner(name, Native(signature), self.args, None)
        runner.prepare()
        with runner.running():
            results, written = runner.first_results()
        outputs = {f"result {at}": np.asarray(each) for at, each in enumerate(results)}
        arguments = {f"argument {at}": np.asarray(written.get(at, runner.values[at])) for at in signature.memrefs}
        return runner, outputs | arguments

    def attempt(self, candidate: Candidate, make: Callable[[Mapping[str, Any]], Any]) -> Candidate:
        try:
            candidate = replace(candidate, program=make(candidate.parameters))
        except Error as error:
            status: Status = "illegal" if isinstance(error, ScheduleError) else "failed"
            return replace(candidate, status=status, reason=error.message)
        module = _module_of(candidate.program)
        try:
            runner, outputs = self._prepared(candidate.name, module)
            if mismatch := self.tolerance.compare(self.expected, outputs).mismatch:
                where = f" at {list(mismatch.index)}" if mismatch.index else ""
                return replace(candidate, status="different results", reason=f"{mismatch.name} differs{where}.")
            candidate = replace(candidate, status="timed", seconds=_screened(runner))
        except Error as error:
            return replace(candidate, status="failed", reason=error.message)
        self.leaders = sorted([*self.leaders, (candidate, runner)], key=lambda pair: pair[0].seconds)[:_FINALISTS]
        return candidate

    def final(self, progress: Progress) -> Timings | None:
        """The fastest of many noisy times is too good to be true, so the leaders are timed afresh."""
        if not self.leaders:
            return None
        runners = [self.baseline, *(runner for _, runner in self.leaders)]
        timings = dict(zip(runners, side_by_side(runners, _FINAL_SECONDS, progress), strict=True))
        self.leaders = sorted(self.leaders, key=lambda pair: timings[pair[1]].median)
        entries = (timings[self.baseline], *(timings[runner] for _, runner in self.leaders))
        return Timings(entries, self.baseline.device_name, self.arguments)


def _tolerance(module: Module, terms: int) -> Tolerance:
    """Two thirds of the digits, and fewer for a long sum. The baseline is too slow to run again for its accuracy."""
    scalars = {value.type.scalar for op in module.walk() for value in op.operands}
    unit = max((unit_roundoff(each.dtype) for each in scalars if isinstance(each, FloatType)), default=0)
    return Tolerance(rtol=min((2 * unit) ** (2 / 3) * max(1, math.sqrt(terms) / 64), _LOOSEST))


def _screened(runner: ModuleRunner) -> float:
    """The least of a few samples, since a busy machine only ever adds time."""
    calls = calls_per_sample(runner.sample)
    samples = [runner.sample(calls)]
    while len(samples) < _SAMPLES and sum(samples) * calls < _SAMPLING_SECONDS:
        samples.append(runner.sample(calls))
    return min(samples)


def _module_of(program: Schedule | Module) -> Module:
    module = program.module if isinstance(program, Schedule) else program
    require_module(module)
    return module


def _values_of(space: object, recipe: Callable[..., object]) -> dict[str, tuple[Any, ...]]:
    if not isinstance(space, Mapping) or not space:
        raise Error(f"the space names the values of each parameter, as in {{'tile': [16, 32]}}, but is {space!r}.")
    values = {}
    for name, each in space.items():
        values[name] = tuple(islice(each, _MAX_CANDIDATES + 1)) if isinstance(each, Iterable) else ()
        if not values[name] or isinstance(each, str):
            raise Error(f"{name} needs a list of values to try, but has {each!r}.")
    if math.prod(map(len, values.values())) > _MAX_CANDIDATES:
        raise Error(f"the space has over {_MAX_CANDIDATES:,} candidates, and each must be compiled.")
    try:
        inspect.signature(recipe).bind(None, **values)
    except TypeError as error:
        raise Error(f"the recipe must take the start, and then {', '.join(map(str, values))}: {error}.") from None
    return values


def spelled(value: object) -> str:
    """Without a function's address, which differs from run to run."""
    return str(getattr(value, "__name__", value))
