"""`Schedule`: a chain of steps, which is also their trace and prints as the Python that replays them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, reduce, wraps
from typing import Concatenate
from weakref import WeakKeyDictionary

import numpy as np

from tensorlab import loops
from tensorlab.analysis.entries import find_entry
from tensorlab.ir import Module, Op, ScheduleError, verify
from tensorlab.ir.loading import uninterrupted
from tensorlab.loops import heading
from tensorlab.rewrite import Log, Pass, Rewrite, Step, Trace, require_module, trace
from tensorlab.scheduling.auto import auto
from tensorlab.scheduling.draft import Draft
from tensorlab.scheduling.plans import Arguments, Call, Plan
from tensorlab.scheduling.pluto import fused, permuted
from tensorlab.scheduling.steps import (
    alignment,
    caching,
    distribution,
    inlining,
    marks,
    ordering,
    padding,
    products,
    splitting,
    storage,
    waves,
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
        if len(args) == 1 and parameters[0].kind is inspect.Parameter.VAR_POSITIONAL:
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
        from tensorlab.conversions.linalg_to_loops import needs_loops
        from tensorlab.passes.flow.remove_break_continue import has_exits

    passes = ["remove-break-continue"] * has_exits(module) + ["convert-stablehlo-to-affine"] * needs_loops(function)
    run = trace(module, [*passes, "sink-buffers"])
    return replace(run, steps=tuple(step for step in run.steps if step.after is not step.before))


def _replayed(module: Module, entry: str | None, calls: list[Call]) -> Schedule:
    return reduce(Schedule._then, calls, Schedule(module, entry=entry))


class ScheduleStep(Step):
    """A step of a schedule. Writing its IR costs as much as the whole function, so that waits until it is asked for."""

    _schedule: Schedule
    _number: int
    _call: Call
    _old: Draft
    _new: Draft

    def __init__(self, schedule: Schedule, number: int) -> None:
        taken = schedule._plan.taken
        (call, new, seconds), old = taken[number], taken[number - 1].draft if number else schedule._first
        vars(self).update(name=str(call), seconds=seconds, _pass=Pass(str(call), "", self._again))
        vars(self).update(_schedule=schedule, _number=number, _call=call, _old=old, _new=new)

    def __reduce__(self) -> tuple[object, ...]:
        return ScheduleStep, (self._schedule, self._number)

    @property
    def before(self) -> Module:
        return self._schedule._written(self._old)

    @property
    def after(self) -> Module:
        return self._schedule._written(self._new)

    @property
    def _rules(self) -> list[str]:
        return [] if self._new is self._old else [self._call.step.__name__]

    @cached_property
    def rewrites(self) -> tuple[Rewrite, ...]:
        name = self._schedule._name
        return tuple(Rewrite(rule, (self.before[name],), (self.after[name],)) for rule in self._rules)

    def _again(self, module: Module, log: Log) -> Module:
        if module is self.before:
            return self.after
        return Schedule(module, entry=self._schedule._name)._then(self._call).module


class Schedule(Trace):
    """Transforms the loops of a function step by step, and refuses any step that could change its result.

    Each step returns a new schedule: `tl.Schedule(m).split("i", 32).parallelize("i_outer").module`. A step that is
    refused raises `tl.ScheduleError`. `str(schedule)` is the Python that rebuilds it, given `tl` and `module`. A
    schedule is also a trace, so it has `.before`, `.steps`, `.widget()`, `.graph()` and `.save(path)`, and `tl.check`
    accepts it.

    Steps refer to things by the labels that `.outline` shows. A loop is labelled after its variable, or by its
    attribute `loop.label`, and `"j#2"` is the second loop or array of that name. Other statements are `"S1"`, `"S2"`
    and so on. A label follows its loop through later steps. A step that takes a statement also takes a loop.

    These rules hold for all steps:

    - Reductions of one kind may run in any order, so a sum of floats may round differently. `^=`, `min` and `max` of
      unsigned integers, and `m = max(x, m)` on floats keep their order.
    - A step that would make a parallel or vectorised loop carry a dependence is refused.
    - A bad subscript remains an error. A step that redirects or removes an access, as `cache` and `inline` do, adds an
      assertion unless the access is proved to be in bounds. An assertion that can run before the loops is in `.module`
      but not in `.outline`.

    Args:
        m: The program. The passes `remove-break-continue`, `convert-stablehlo-to-affine` and `sink-buffers` are first
            applied where they have work to do, so it may use tensors.
        entry: The function to schedule. By default `main`, or the only public one.
    """

    __module__ = "tensorlab"

    _entry: str | None
    _name: str
    _start: Trace
    """The passes that made loops of the program."""
    _first: Draft
    """What was read from those loops."""
    _plan: Plan
    _modules: WeakKeyDictionary[Draft, Module]
    """Those written so far. Schedules that extend one another share them."""

    def __init__(self, m: Module, *, entry: str | None = None) -> None:
        require_module(m)
        function = find_entry(m, entry, "schedule")
        start, name = _prepared(m, function), str(function.symbol)
        draft = Draft.of(loops.read(start.module[name]))
        modules = WeakKeyDictionary({draft: start.module})
        vars(self).update(before=m, _entry=entry, _name=name, _start=start, _first=draft)
        vars(self).update(_plan=Plan(draft), _modules=modules)

    def _with(self, plan: Plan) -> Schedule:
        after = object.__new__(Schedule)
        shared = {name: vars(self)[name] for name in ("before", "_entry", "_name", "_start", "_first", "_modules")}
        vars(after).update(shared, _plan=plan)
        return after

    def _then(self, call: Call) -> Schedule:
        return self._with(self._plan.take(call))

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled as its steps, which are taken again."""
        return _replayed, (self.before, self._entry, [each.call for each in self._plan.taken])

    # What it has made.

    @property
    def draft(self) -> Draft:
        """The nest as the steps see it. Not public."""
        return self._plan.draft

    @cached_property
    def module(self) -> Module:
        """The program after all the steps."""
        return self._written(self.draft)

    def _written(self, draft: Draft) -> Module:
        if draft not in self._modules:
            function = loops.write(replace(draft.nest, body=draft.checks + draft.nest.body))
            verify(module := self._start.module.with_function(function))
            self._modules[draft] = module
        return self._modules[draft]

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The passes that prepared the program, and then the steps of the schedule, each with the IR that it made."""
        return *self._start.steps, *(ScheduleStep(self, number) for number in range(len(self._plan.taken)))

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
        calls = [f".{each.call}" for each in self._plan.taken]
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
    wavefront = _step(waves.wavefront)
    diamond = _step(waves.diamond)
    fission = _step(distribution.fission)
    fuse = _step(distribution.fuse)
    align = _step(alignment.align)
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
    var_skew = _step(storage.var_skew)
    var_reorder = _step(storage.var_reorder)
    var_squeeze = _step(storage.var_squeeze)
    var_unsqueeze = _step(storage.var_unsqueeze)
    inline = _step(inlining.inline)
    drop_temporaries = _step(inlining.drop_temporaries)
    as_matmul = _step(products.as_matmul)

    def permute(self, loops: Sequence[str], coordinates: Callable[..., object]) -> Schedule:
        printable = ordering.Remapping.of(coordinates, loops) if isinstance(loops, list | tuple) else coordinates
        return self._then(Call(ordering.permute, (_plain(loops), printable), {}))

    permute.__doc__ = ordering.permute.__doc__

    def pluto_permute(self, loop: str, depth: int | None = None) -> Schedule:
        return self._with(permuted(self._plan, loop, depth))

    def pluto_fuse(self, first: str, second: str, depth: int | None = None) -> Schedule:
        return self._with(fused(self._plan, first, second, depth))

    pluto_permute.__doc__, pluto_fuse.__doc__ = permuted.__doc__, fused.__doc__

    def auto(self) -> Schedule:
        """Adds the steps that heuristics pick for this processor. They print and replay as any others do.

        It measures nothing, assumes that an unknown size is 512, skips steps that are refused, and leaves marked loops
        as they are. The heuristics run in this order:

        1. Temporary arrays are removed with `drop_temporaries`, now and again after fusion.
        2. A matrix product or a convolution gets a tile of sums in registers, packed copies of its operands, and blocks
           along a long sum. The loops that start and finish the sums, such as a bias and an activation, move into each
           tile. A factor that the nest computes is first stored, for a block of rows at a time.
        3. Inner loops of up to 4 iterations are unrolled.
        4. The loop along which the most accesses are contiguous becomes the innermost.
        5. Nests that walk the same rows are fused, from the outside inwards, unless they would lose their threads. A
           softmax then reads each row from memory once.
        6. Where both rows and columns carry a dependence, the loops are skewed. A local table is then stored and filled
           by diagonals, and a sweep such as Gauss-Seidel works on 16 rows side by side.
        7. The ends are cut off a long row of a padded array, so that its middle needs no tests.
        8. Innermost loops that mostly walk along rows are vectorised, if necessary after peeling off a pivot or
           separating a recurrence.
        9. The recurrences of four rows are interleaved.
        10. A stencil's time steps are tiled with `diamond`, and sweeps that reuse their data with `wavefront`.
        11. The outermost loop of each nest that has enough work runs in parallel.
        """
        return self._with(auto(self._plan))
