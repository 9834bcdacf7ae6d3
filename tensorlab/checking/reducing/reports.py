"""A reduced program as a bug report: one file of MLIR, with all else in its comments."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from tensorlab.checking.cells import ScopePrinter
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.external import Tool
from tensorlab.checking.observation import MAX_STEPS
from tensorlab.checking.options import Options
from tensorlab.checking.reducing.drivers import driver_for
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module
from tensorlab.ir.machine import Array
from tensorlab.rewrite import Pass

Outputs = Mapping[str, Array]


def outputs_of(verdict: Verdict) -> tuple[Outputs, Outputs]:
    """All that each program gives on the counterexample. One that fails gives nothing."""
    assert verdict.trial
    args, mismatch = verdict.trial.args, verdict.trial.mismatch
    experiment = Experiment(verdict.before, verdict.after, Options(entry=verdict.entry, backend=verdict.backend))
    runs = [subject.observe(args, MAX_STEPS) for subject in (experiment.first, experiment.second)]
    written = {name for run in runs for name in run.outputs}
    memory = {name: arg for at, arg in enumerate(args) if (name := f"argument {at}") in written}
    expected, got = (memory | run.outputs if run.ending == "finished" else {} for run in runs)
    if mismatch and mismatch.name not in written:  # It is in a gradient.
        expected[mismatch.name], got[mismatch.name] = mismatch.expected, mismatch.got
    return expected, got


def report_on(
    module: Module, steps: Sequence[Pass], evidence: Verdict | Error, expected: Outputs, got: Outputs, options: Options
) -> str:
    tools = [step.run for step in steps if isinstance(step.run, Tool)]
    is_external = bool(tools) and len(tools) == len(steps)
    command = " | ".join(shlex.join(tool.words) for tool in tools)
    lines = [f"Command: {command}" if is_external else f"Pipeline: [{', '.join(map(_spelling, steps))}]"]
    text = module.text() if is_external else ScopePrinter().op(module.op) + "\n"
    if isinstance(evidence, Error):
        lines.append(f"Error: {evidence.message}")
    else:
        stated = {name: value for name, value in options.stated().items() if name not in ("entry", "seed")}
        lines += [f"Check: {', '.join(f'{name}={value!r}' for name, value in stated.items())}"] * bool(stated)
        names = {f"argument {at}": name for at, name in enumerate(evidence.named_inputs)}
        reason = re.sub(r"argument \d+", lambda found: names.get(found[0], found[0]), evidence.reason)
        lines.append(f"Fault: {reason}")
        for title, values in ("Arguments", evidence.named_inputs), ("Before", expected), ("After", got):
            lines += [f"{title}:"] * bool(values)
            lines += [f"  {names.get(name, name)} = {_numbers(value)}" for name, value in values.items()]
        if is_external and (driver := driver_for(evidence, tools[0].words[0], command)):
            lines, text = [*lines, "", *driver.instructions], driver.module.text()
    comments = (f"// {each}".rstrip() for line in lines for each in line.splitlines() or [""])
    return "\n".join([*comments, text])


def _spelling(step: Pass) -> str:
    return step.code or " + ".join(rule.code or rule.name for rule in step.rules) or step.name


def _numbers(value: Array) -> str:
    """In full, and with the fewest digits that tell each float from its neighbours."""
    if not hasattr(value, "dtype"):
        return "missing" if value is None else str(value)
    text = np.array2string(
        np.asarray(value), sys.maxsize, separator=", ", formatter={"all": str}, threshold=sys.maxsize
    )
    return " ".join(text.split())
