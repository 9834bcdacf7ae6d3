"""Checking the versions that a pipeline makes of one function, each against the last one that could run.

The first and the last that run get a full check. Those in between share a few inputs, so a long pipeline costs little
more than a short one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorlab.analysis.entries import find_entry
from tensorlab.checking.arrays import dims_of
from tensorlab.checking.equivalence import without_trials
from tensorlab.checking.experiment import BUDGET, Experiment, entry_in
from tensorlab.checking.observation import MAX_STEPS, NoEntryError, Observation, SignatureError
from tensorlab.checking.options import Options
from tensorlab.checking.progress import Progress
from tensorlab.checking.runs import Runs
from tensorlab.checking.trials import Trial
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Module, RunError, UnsupportedError

_FEWEST_TRIALS, _MOST_TRIALS = 3, 1000
_EFFORT_OF_ALL_LINKS = 1.5


class Link(NamedTuple):
    base: int | None
    """The position of the version that it was compared with, if any earlier one could run."""
    verdict: Verdict


class Chain:
    """`links` has one for each version. `whole` compares the first and the last that run, which are at `ends`."""

    def __init__(
        self, versions: Sequence[Module], options: Options, progress: Progress, effort: float, most: int
    ) -> None:
        """`most` limits the trials of a link."""
        self.versions, self.options, self.progress, self.effort = versions, options, progress, effort
        self.most = most
        self._runs = Runs[Observation]()
        self._inputs = defaultdict[Hashable, list[Trial]](list)
        """For each list of argument types, the trials whose arguments all links try."""
        self.ends = 0, len(versions) - 1
        self.whole = self._in_full()
        if len(versions) <= 2 and not self.whole.obstacle:
            self.links = [Link(None, self.whole), Link(0, self.whole)][: len(versions)]
            return
        self.links = list(self._links())
        running = [at for at, link in enumerate(self.links) if not link.verdict.obstacle]
        if len(running) > 1 and self.ends != (running[0], running[-1]):
            self.ends = running[0], running[-1]
            self.whole = self._in_full()
            self.links = list(self._links()) if self.whole.status == "differ" else self.links
        if len(running) == 2 and not self.whole.obstacle:
            self.links[running[1]] = Link(running[0], self.whole)

    def _in_full(self) -> Verdict:
        a, b = (self.versions[at] for at in self.ends)
        try:
            experiment = self._experiment(a, b, self.options, self.effort, self.progress)
        except SignatureError as error:  # A pass may change a signature on purpose.
            return without_trials(error, a, b)
        if (verdict := experiment.run()).status == "differ" and verdict.trial:
            self._inputs_of(experiment).insert(0, verdict.trial)
        return verdict

    def _links(self) -> Iterator[Link]:
        """Until some version runs, each is tried against itself. The next link then finds those runs made."""
        base = None
        for at, version in enumerate(self.versions):
            self.progress.report(f"Checking version {at + 1:,} of {len(self.versions):,}", at / len(self.versions))
            verdict = self._briefly(version if base is None else self.versions[base], version, seed=at)
            yield Link(base, verdict)
            base = base if verdict.obstacle else at

    def _briefly(self, a: Module, b: Module, seed: int) -> Verdict:
        # Where the whole says nothing, as across a change of signature, the links are all the evidence there is.
        is_alone = self.whole.status == "inconclusive" and not self.whole.obstacle
        effort = self.effort * min(1, _EFFORT_OF_ALL_LINKS * (1 + 2 * is_alone) / len(self.versions))
        options = replace(self.options, backend="reference", seed=self.options.seed + seed)
        try:
            experiment = self._experiment(a, b, options, effort, None)
        except SignatureError as error:
            return without_trials(error, a, b)
        if options.inputs is not None or len(experiment.fixed) == len(experiment.types):
            return experiment.run()
        return experiment.judged(self._trials(experiment, 1 if a is b else _MOST_TRIALS if is_alone else self.most))

    def _experiment(
        self, a: Module, b: Module, options: Options, effort: float, progress: Progress | None
    ) -> Experiment:
        name = None
        for version in a, b:
            try:
                name = find_entry(version, entry_in(version, options.entry, name)).symbol
            except (RunError, UnsupportedError) as error:
                raise NoEntryError(error.message, error.location) from None
        return Experiment(a, b, options, effort=effort, shrinks=False, progress=progress, runs=self._runs)

    def _trials(self, experiment: Experiment, most: int) -> Iterator[Trial]:
        outcomes, fewest = experiment.outcomes, min(most, _FEWEST_TRIALS)
        for trial in self._shared(experiment):
            yield trial
            is_spent = experiment.cost > experiment.effort * BUDGET or outcomes["agree"] >= most
            if experiment.is_hopeless or (is_spent and outcomes["agree"] >= fewest and not experiment.doubt()):
                return

    def _shared(self, experiment: Experiment) -> Iterator[Trial]:
        """On the inputs that earlier links have tried, and then on new ones, which later links will try."""
        known, judge = self._inputs_of(experiment), experiment.judge
        usual, judge.steps = judge.steps, MAX_STEPS  # A run that ended takes more steps once it is lowered.
        for earlier in known:
            yield (trial := judge(earlier.args, earlier.edgy))
            if trial.outcome == "the first does not finish":
                return
        judge.steps = usual
        for trial in experiment.generated():
            if trial.outcome in ("agree", "differ"):
                known.append(trial)
            yield trial

    def _inputs_of(self, experiment: Experiment) -> list[Trial]:
        return self._inputs[tuple((type.scalar, dims_of(type)) for type in experiment.types)]
