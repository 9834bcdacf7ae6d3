"""A plan: a draft and the steps that led to it. `Schedule` presents one, and the heuristics of `auto` extend one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Concatenate, NamedTuple, ParamSpec

from tensorlab.ir import ScheduleError
from tensorlab.scheduling.draft import Draft
from tensorlab.scheduling.legality import require_marks_hold
from tensorlab.scheduling.steps import alignment, distribution, marks, products, splitting, storage, waves

Arguments = ParamSpec("Arguments")

_KEEP_MARKS = {
    *(splitting.split, splitting.merge, splitting.separate_tail, splitting.peel),
    *(distribution.fission, distribution.fuse, distribution.swap, distribution.move_to),
    *(marks.parallelize, marks.vectorize, marks.unroll, products.as_matmul),
    *(storage.var_split, storage.var_merge, storage.var_reorder, storage.var_squeeze, storage.var_unsqueeze),
    *(storage.var_skew, storage.set_mem_type, alignment.align, waves.wavefront, waves.diamond),
}
"""The steps that can never make a parallel loop carry a dependence, so that none need be looked for."""


@dataclass(frozen=True)
class Call:
    """A step, with its arguments."""

    step: Callable[..., Draft]
    args: tuple[object, ...]
    options: Mapping[str, object]

    def __str__(self) -> str:
        options = [f"{name}={value!r}" for name, value in self.options.items()]
        return f"{self.step.__name__}({', '.join([*map(repr, self.args), *options])})"


class Taken(NamedTuple):
    call: Call
    draft: Draft
    seconds: float


@dataclass(frozen=True, eq=False)
class Plan:
    draft: Draft
    taken: tuple[Taken, ...] = ()

    def then(
        self, step: Callable[Concatenate[Draft, Arguments], Draft], *args: Arguments.args, **options: Arguments.kwargs
    ) -> Plan:
        return self.take(Call(step, args, options))

    def take(self, call: Call) -> Plan:
        began = perf_counter()
        try:
            after = call.step(self.draft, *call.args, **call.options)
            if call.step not in _KEEP_MARKS:
                require_marks_hold(self.draft, after)
        except ScheduleError as error:
            raise ScheduleError(f"cannot {call}: {error.message}", error.location) from None
        return Plan(after, (*self.taken, Taken(call, after, perf_counter() - began)))
