"""`Schedule`: a chain of steps, which is also their trace and prints as the Python that replays them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce, wraps
from typing import Concatenate

import numpy as np

from tensorlab import loops
from tensorlab.analysis.entries import find_entry
from tensorlab.ir import Module, Op, ScheduleError, verify
from tensorlab.ir.loading import uninterrupted
from tensorlab.loops import heading
from tensorlab.rewrite import Log, Pass, Rewrite, Step, Trace, require_module, trace
from tensorlab.scheduling.auto import auto
from tensorlab.scheduling.draft import Draft
from tensorlab.scheduling.plans import Arguments, Call, Taken
from tensorlab.scheduling.steps import (
    caching,
    distribution,
    inlining,
    marks,
    ordering,
    padding,
    products,
    splitting,
    storage,
)


def _plain(value: object) -> object:
    """An argument as a value that prints as Python, and that its owner cannot change afterwards."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [*map(_plain, value)] if isinstance(value, list | tuple | range) else value


def _step(
    primitive: Callable[Concatenate[Draft, Arguments], Draft],
) -> Callable[Concatenate[Schedule, Arguments], Schedule]:
    signature = inspect.signature(primitive)
    draft, *parameters = signature.parameters.values()
    usage = f"{primitive.__name__}{inspect.Signature([each.replace(annotation=each.empty) for each in parameters])}"

    @wraps(primitive)
    def method(schedule: Schedule, /, *args: object, **options: object) -> Schedule:
        try:
            signature.bind(schedule, *args, **options)
        except TypeError as error:
            raise ScheduleError(f"{error}. The step is {usage}.") from None
        if parameters[0].kind is inspect.Parameter.VAR_POSITIONAL and len(args) == 1:
            args = tuple(args[0]) if isinstance(args[0], list | tuple) else args  # FreeTensor takes a list of loops.
        plain = {name: _plain(value) for name, value in options.items()}
        return schedule._then(Call(primitive, tuple(map(_plain, args)), plain))

    # Help shows the method, which takes and gives a schedule, and not the function on drafts.
    shown = inspect.Signature([inspect.Parameter("self", draft.kind), *parameters], return_annotation="Schedule")
    vars(method)["__signature__"] = shown
    return method


def _prepared(module: Module, function: Op) -> Trace:
    """Makes a function into loops with the fewest dependences. The imports are late, since they load whole dialects."""
    with uninterrupted():
        from tensorlab.conversions.stablehlo_to_affine import has_tensors
        from tensorlab.passes.flow.remove_break_continue import has_exits

    passes = ["remove-break-continue"] * has_exits(module) + ["convert-stablehlo-to-affine"] * has_tensors(function)
    run = trace(module, [*passes, "sink-buffers"])
    return replace(run, steps=tuple(step for step in run.steps if step.after is not step.before))


def _replayed(module: Module, entry: str | None, calls: list[Call]) -> Schedule:
    return reduce(Schedule._then, calls, Schedule(module, entry=entry))


class Schedule(Trace):
    """Reorders the loops of a function step by step, and refuses any step that could change its result.

    Each step gives a new schedule: `tl.Schedule(m).split("i", 32).parallelize("i_outer").module`. A loop is named after
    its variable (`"j#2"` is the second of that name) and other statements are `"S1"`, `"S2"`, ...: see `.outline`.
    Ops on tensors are first converted to loops.
    """

    __module__ = "tensorlab"

    _entry: str | None
    _name: str
    _start: Trace
    """The passes that made loops of the program."""
    draft: Draft
    """The nest as the steps see it. Not public."""
    _last: tuple[Schedule, Taken] | None
    """The schedule before the last step, and that step."""

    def __init__(self, m: Module, *, entry: str | None = None) -> None:
        require_module(m)
        function = find_entry(m, entry, "schedule")
        start, name = _prepared(m, function), str(function.symbol)
        draft = Draft.of(loops.read(start.module[name]))
        vars(self).update(before=m, _entry=entry, _name=name, _start=start, draft=draft, _last=None)

    def _then(self, call: Call) -> Schedule:
        return self._after(call(self.draft))

    def _after(self, taken: Taken) -> Schedule:
        after = object.__new__(Schedule)
        vars(after).update({name: vars(self)[name] for name in ("before", "_entry", "_name", "_start")})
        vars(after).update(draft=taken.draft, _last=(self, taken))
        return after

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled as its steps, which are taken again. The chain of earlier schedules may be too deep for pickle."""
        return _replayed, (self.before, self._entry, [taken.call for _, taken, _ in self._history()])

    def _history(self) -> list[tuple[Schedule, Taken, Schedule]]:
        history, schedule = [], self
        while schedule._last:
            history.append((*schedule._last, schedule))
            schedule = schedule._last[0]
        return history[::-1]

    # What it has made.

    @cached_property
    def module(self) -> Module:
        """The program after all the steps."""
        if self._last is None:
            return self._start.module
        if self._last[0].draft is self.draft:
            return self._last[0].module
        start, nest = self._start.module, self.draft.nest
        function = loops.write(replace(nest, body=(*self.draft.checks, *nest.body)))
        module = start.with_ops([function if op.symbol == self._name else op for op in start.ops])
        verify(module)
        return module

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return (*self._start.steps, *(self._as_step(*each) for each in self._history()))

    def _as_step(self, before: Schedule, taken: Taken, after: Schedule) -> Step:
        call, _, seconds = taken
        name, old, new = str(call), before.module, after.module
        rewrites = () if new is old else (Rewrite(call.step.__name__, (old[self._name],), (new[self._name],)),)
        return Step(name, old, new, rewrites, seconds, _pass=Pass(name, "", partial(before._again, call, after)))

    def _again(self, call: Call, after: Schedule, module: Module, log: Log) -> Module:
        return (after if module is self.module else Schedule(module, entry=self._name)._then(call)).module

    @property
    def loops(self) -> list[str]:
        """The labels of the loops, in program order."""
        return list(self.draft.loops)

    @property
    def statements(self) -> dict[str, str]:
        """The labels of the other statements, each with its text."""
        return {label: heading(path[-1]) for label, path in self.draft.paths.items() if label not in self.draft.loops}

    @property
    def arrays(self) -> list[str]:
        """The names of the arrays and the scalar variables."""
        return list(self.draft.arrays)

    @property
    def outline(self) -> str:
        """The nest as Python, with each label beside its loop or statement."""
        return self.draft.outline()

    def __repr__(self) -> str:
        start = f"tl.Schedule(module{'' if self._entry is None else f', entry={self._entry!r}'})"
        calls = [f".{taken.call}" for _, taken, _ in self._history()]
        if len(line := start + "".join(calls)) <= 100:
            return line
        return "\n    ".join(["(", start, *calls]) + "\n)"

    # The steps.

    split = _step(splitting.split)
    merge = _step(splitting.merge)
    separate_tail = _step(splitting.separate_tail)
    peel = _step(splitting.peel)
    pad = _step(padding.pad)
    reorder = _step(ordering.reorder)
    tile = _step(ordering.tile)
    fission = _step(distribution.fission)
    fuse = _step(distribution.fuse)
    swap = _step(distribution.swap)
    move_to = _step(distribution.move_to)
    parallelize = _step(marks.parallelize)
    vectorize = _step(marks.vectorize)
    unroll = _step(marks.unroll)
    blend = _step(marks.blend)
    cache = _step(caching.cache)
    cache_reduction = _step(caching.cache_reduction)
    pack = _step(caching.pack)
    set_mem_type = _step(storage.set_mem_type)
    var_split = _step(storage.var_split)
    var_merge = _step(storage.var_merge)
    var_reorder = _step(storage.var_reorder)
    var_squeeze = _step(storage.var_squeeze)
    var_unsqueeze = _step(storage.var_unsqueeze)
    inline = _step(inlining.inline)
    as_matmul = _step(products.as_matmul)

    def permute(self, loops: Sequence[str], coordinates: Callable[..., object]) -> Schedule:
        printable = ordering.Remapping.of(coordinates, loops) if isinstance(loops, list | tuple) else coordinates
        return self._then(Call(ordering.permute, (_plain(loops), printable), {}))

    permute.__doc__ = ordering.permute.__doc__

    def auto(self) -> Schedule:
        """Adds the steps that heuristics pick for this processor, which print and replay as any others do.

        They tile and pack contractions, unroll short loops, walk along rows, fuse, vectorise and use threads.
        """
        return reduce(Schedule._after, auto(self.draft).taken, self)
