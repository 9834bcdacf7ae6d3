"""`compare`: what changed between two programs, whether they agree, and which is faster."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tensorlab.analysis.diff import Diff, diff
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.options import OPTIONS, Options, calls_in, sized_by
from tensorlab.checking.progress import Progress, showing_progress
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Displayable, Error, Module, RunError, UnsupportedError, suggestion
from tensorlab.timing.benchmarking import SECONDS, Benchmark
from tensorlab.timing.results import Speed, Timings


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):
    """How two programs differ in their text, their results and their speed."""

    diff: Diff
    """What `tl.diff` gives for the two programs."""
    verdict: Verdict
    """What `tl.check` gives for them."""
    timings: Timings | None
    """What `tl.benchmark` gives, under the names `"before"` and `"after"`. `None` if they could not be timed."""
    obstacle: str = ""
    """Why a program could not be timed, if so."""

    @property
    def speed(self) -> Speed | None:
        """The second program's speed against the first's, with `.status`, `.speedup` and `.interval`."""
        return self.timings.speeds["after"] if self.timings else None

    def __repr__(self) -> str:
        speed = self.speed.sentence() if self.speed else f"Not timed: {self.obstacle}"
        return f"<Comparison {self.verdict.status}: {self.verdict.reason} {speed}>"


def compare(
    a: Module,
    b: Module,
    *,
    inputs: Any = None,
    entry: str | None = None,
    backend: str = "jax",
    device: Any = None,
    seconds: float = SECONDS,
    **options: Any,
) -> Comparison:
    """`diff`, `check` and `benchmark` in one view. If the programs differ in their results, no speed-up is claimed.

    Args:
        inputs: A tuple of arguments to time on, and the only ones that are checked. Of a list of such tuples, all are
            checked and the first is timed.
        entry, backend, device, seconds: As for `benchmark`.
        options: `fixed`, `floats`, `rtol`, `atol` and `seed`, as for `check`.
    """
    for name in options:
        if name not in OPTIONS:
            hint = suggestion(name, [*OPTIONS, "device", "seconds"])
            raise Error(f"compare has no option {name!r}.{hint}")
    a, b = sized_by(inputs, a), sized_by(inputs, b)
    with showing_progress() as progress:
        experiment = Experiment(a, b, Options(entry=entry, inputs=inputs, **options), progress=progress)
        bench = Benchmark({"before": a, "after": b}, entry, device, seconds, backend)
        verdict, changes = experiment.run(), diff(a, b)
        if "the second does not finish" in verdict.discarded:
            return Comparison(changes, verdict, None, "the second program may never finish.")
        try:
            timings = _timed(bench, experiment, progress)
        except (RunError, UnsupportedError) as error:
            return Comparison(changes, verdict, None, error.message)
    return Comparison(changes, verdict, replace(timings, results_differ=verdict.status == "differ"))


def _timed(bench: Benchmark, experiment: Experiment, progress: Progress) -> Timings:
    if (inputs := experiment.options.inputs) is not None:
        return bench.run(calls_in(inputs)[0], progress)
    if experiment.valid:  # On these, both programs are known to be defined and to finish.
        return bench.run_generated(max(experiment.valid, key=lambda args: sum(map(np.size, args))), progress)
    return bench.run(None, progress)
