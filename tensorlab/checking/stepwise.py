"""A verdict for each step of a trace, and one for the whole that says which steps it rests on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, pairwise

from tensorlab.analysis.entries import find_entry
from tensorlab.checking.chains import Chain
from tensorlab.checking.equivalence import entries_to_check, lacking, without_trials
from tensorlab.checking.external import Tool
from tensorlab.checking.options import Options
from tensorlab.checking.parts import Part, Parts
from tensorlab.checking.progress import Progress
from tensorlab.checking.verdict import Verdict, combined
from tensorlab.frontends.logs import logged
from tensorlab.ir import Error, Module, UnsupportedError, counted, structural_equal
from tensorlab.rewrite import Step, Trace

_FULL_CHECKS, _LEAST_EFFORT = 3, 0.02
"""More functions than this share the effort."""
_TRIALS_OF_THEIR_STEPS, _TRIALS_OF_OUR_STEPS = 100, 4
"""At most. Of our own pipelines it is the result that counts."""


@dataclass(frozen=True)
class Difference:
    """The fault is in one of the steps from `first` to `last`, which count from 0."""

    first: int
    last: int
    verdict: Verdict
    part: Part


class Stepwise:
    def __init__(self, trace: Trace, options: Options, progress: Progress) -> None:
        self.trace, self.steps = trace, trace.steps
        self.is_foreign = is_foreign(trace)
        """Then no step is trusted to undo another's fault, nor to leave alone what `main` does not call."""
        self.differences: list[Difference] = []
        self._wholes: list[Verdict] = []
        self._changed: list[list[Verdict]] = [[] for _ in self.steps]
        self._obstacles: list[list[Error | None]] = [[] for _ in self.steps]
        """For each function that a step left alone, why it cannot run."""
        self._uncovered: set[int] = set()
        """The steps that are not even between two versions that were compared."""
        self._parts_of = cache(Parts)
        parts = self._parts(options)
        effort = max(_LEAST_EFFORT, min(1, _FULL_CHECKS / len(parts))) if self.is_foreign else 1
        most = _TRIALS_OF_THEIR_STEPS if self.is_foreign else _TRIALS_OF_OUR_STEPS
        for part in parts:
            versions, positions = self._versions(part)
            self._add(part, Chain(versions, replace(options, entry=part.entry), progress, effort, most), positions)
        self.differences.sort(key=lambda difference: difference.last)
        self.verdicts = [self._verdict_on(at) for at in range(len(self.steps))]

    # What to check.

    def _parts(self, options: Options) -> list[Part]:
        """Those of the first version that has any, as a pipeline may begin in a dialect with functions of its own."""
        modules = dict.fromkeys([self.trace.before, *(step.after for step in self.steps)])
        is_chosen = options.entry or options.inputs is not None or options.fixed is not None
        found = (list(self._parts_of(each)) for each in modules) if self.is_foreign and not is_chosen else ()
        if parts := next(filter(None, found), None):
            return parts
        entries = entries_to_check(self.trace.before, options)
        if not self.is_foreign or (options.entry and all(options.entry not in each.symbols for each in modules)):
            find_entry(self.trace.before, entries[0])  # This raises if the caller has made a mistake.
        return [Part((), entry) for entry in entries]

    def _versions(self, part: Part) -> tuple[list[Module], list[int]]:
        """The distinct programs, and which of them stands before the first step and after each."""
        modules = [self.trace.before, *(step.after for step in self.steps)]
        is_cut_out = self.is_foreign and any(self._parts_of(each).function(part) for each in modules)
        versions, positions = list[Module](), list[int]()
        for module, previous in zip(modules, [None, *modules], strict=False):
            if is_cut_out and self._parts_of(module).has_hidden(part, self._parts_of(modules[0])):
                break
            if module is not previous:
                program = self._parts_of(module).program(part) if is_cut_out else module
                if not (is_cut_out and versions and structural_equal(program, versions[-1])):
                    versions.append(program)
            positions.append(len(versions) - 1)
        return versions, positions

    # What each step's verdict is.

    def _add(self, part: Part, chain: Chain, positions: Sequence[int]) -> None:
        is_lost = part.entry and not self.is_foreign and part.entry.removeprefix("@") not in chain.versions[-1].symbols
        self._wholes.append(lacking(part.entry, chain.versions[0], chain.versions[-1]) if is_lost else chain.whole)
        first, last = chain.ends
        for at, (old, new) in enumerate(pairwise(positions)):
            base, verdict = chain.links[new]
            if old == new:
                self._obstacles[at].append(verdict.obstacle)
                continue
            if chain.whole.obstacle or not first < new <= last:
                self._uncovered.add(at)
            start = at if base is None else positions.index(base + 1) - 1
            if base is None and not verdict.obstacle:
                verdict = _not_run(chain.links[old].verdict.obstacle, self.steps[at], "the program before it: ")
            elif verdict.status == "differ":
                self.differences.append(Difference(start, at, verdict, part))
            if start < at and not verdict.obstacle:
                since = f"the program after step {start}" if start else "the input"
                verdict = replace(verdict, reason=f"{verdict.reason} It was compared with {since}.")
            elif verdict.obstacle:
                verdict = replace(verdict, reason=verdict.obstacle.message)
            self._changed[at].append(verdict)

    def _verdict_on(self, at: int) -> Verdict:
        step, found, obstacles = self.steps[at], self._changed[at], self._obstacles[at]
        if step.error:
            if all(each.error for each in self.steps[:at]) or all(each.error for each in self.steps[at:]):
                self._uncovered.add(at)
            return _not_run(step.error, step)
        may_hide_more = self.is_foreign and all(found) and step.after is not step.before
        if may_hide_more and (error := self._parts_of(step.after).unrunnable_change(self._parts_of(step.before))):
            self._uncovered.add(at)
            return _not_run(error, step)
        if found:
            return combined(found)
        if obstacles and all(obstacles):
            return _not_run(obstacles[0], step)
        what = "changed nothing" if step.after is step.before else "changed nothing that the checked functions use"
        return Verdict("agree", f"the step {what}.", step.before, step.after)

    # What they add up to.

    def overall(self) -> Verdict:
        whole = combined(self._wholes)
        if self.differences and (self.is_foreign or whole.status == "inconclusive"):
            return self.differences[0].verdict
        if whole.status == "differ":
            return whole
        doubtful = [at for at, verdict in enumerate(self.verdicts) if verdict.status == "inconclusive"]
        sentences = [whole.reason]
        if self._uncovered:
            whole = replace(whole, status="inconclusive", before=self.trace.before, after=self.trace.module)
            agreeing = [at for at, verdict in enumerate(self.verdicts) if verdict]
            unchecked = [at for at in doubtful if at in self._uncovered or self.verdicts[at].obstacle]
            first = self.verdicts[earliest := min(self._uncovered.union(unchecked))]
            where = f"In step {earliest + 1}, " if len(unchecked) > 1 else ""
            sentences = [
                f"{named_steps(unchecked, 'was', 'were')} not checked{'.' if where else ':'} {where}{first.reason}"
            ]
            sentences += [f"{named_steps(agreeing, 'agrees', 'agree').capitalize()}."] * bool(agreeing)
            whole = replace(whole, obstacle=first.obstacle, error=0, tolerance=0, discarded={}, trial=None)
        elif not whole and len(self._changing) > 1 and not doubtful:
            fewest = min((self.verdicts[at] for at in self._changing), key=lambda verdict: verdict.trials)
            sentences = [f"each step agrees with the one before it, in at least {counted(fewest.trials, 'trial')}."]
            whole = replace(fewest, before=self.trace.before, after=self.trace.module)
        elif whole and self.differences:
            undone = named_steps((each.last for each in self.differences), "differs", "differ")
            sentences.append(f"{undone.capitalize()}, but a later step undoes that.")
        elif whole and doubtful:
            sentences.append(f"{named_steps(doubtful, 'was', 'were').capitalize()} checked only as part of the whole.")
        if failure := self.trace.failure:
            whole = whole if self.steps else replace(whole, status="inconclusive", error=0, tolerance=0)
            sentences = [*sentences, f"Then {failure.error.message}"] if self.steps else [failure.error.message]
        return replace(whole, reason=" ".join(sentences))

    @property
    def _changing(self) -> list[int]:
        return [at for at, verdicts in enumerate(self._changed) if verdicts]


def is_foreign(trace: Trace) -> bool:
    """Whether another compiler made some of its steps."""
    runs = (step.transform.run for step in trace.steps)
    return any(run is logged or isinstance(run, Tool) for run in runs) or bool(trace.failure and not trace.steps)


def _not_run(error: Error | None, step: Step, prefix: str = "") -> Verdict:
    assert error
    return without_trials(UnsupportedError(prefix + error.message, error.location), step.before, step.after)


def named_steps(positions: Iterable[int], singular: str = "", plural: str = "") -> str:
    """`steps 1, 4 to 7 agree`."""
    numbers = sorted({at + 1 for at in positions})
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spans = [span for run in runs for span in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run))]
    listed = " and ".join(filter(None, [", ".join(spans[:-1]), *spans[-1:]]))
    return f"step {listed} {singular}".strip() if len(numbers) == 1 else f"steps {listed} {plural}".strip()
