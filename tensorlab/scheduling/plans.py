"""Taking a step: a call that prints as Python, checked against the marks, and a series of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Concatenate, NamedTuple, ParamSpec

from tensorlab.ir import ScheduleError
from tensorlab.scheduling.draft import Draft
from tensorlab.scheduling.legality import require_marks_hold
from tensorlab.scheduling.steps import distribution, marks, products, splitting, storage

Arguments = ParamSpec("Arguments")

_KEEP_MARKS = {
    *(splitting.split, splitting.merge, splitting.separate_tail, splitting.peel),
    *(distribution.fission, distribution.fuse, distribution.swap, distribution.move_to),
    *(marks.parallelize, marks.vectorize, marks.unroll, products.as_matmul),
    *(storage.var_split, storage.var_merge, storage.var_reorder, storage.var_squeeze, storage.var_unsqueeze),
    storage.set_mem_type,
}
"""The steps that can never make a parallel loop carry a dependence, so that none need be looked for."""


@dataclass(frozen=True)
class Call:
    """A step, with its arguments."""

    step: Callable[..., Draft]
    args: tuple[object, ...]
    options: Mapping[str, object]

    def __call__(self, draft: Draft) -> Taken:
        began = perf_counter()
        try:
            after = self.step(draft, *self.args, **self.options)
            if self.step not in _KEEP_MARKS:
                require_marks_hold(draft, after)
        except ScheduleError as error:
            raise ScheduleError(f"cannot {self}: {error.message}", error.location) from None
        return Taken(self, after, perf_counter() - began)

    def __str__(self) -> str:
        options = [f"{name}={value!r}" for name, value in self.options.items()]
        return f"{self.step.__name__}({', '.join([*map(repr, self.args), *options])})"


class Taken(NamedTuple):
    call: Call
    draft: Draft
    seconds: float


@dataclass(frozen=True, eq=False)
class Plan:
    """A draft, and the steps that led to it. A heuristic extends one, and may drop it again."""

    draft: Draft
    taken: tuple[Taken, ...] = ()

    def then(
        self, step: Callable[Concatenate[Draft, Arguments], Draft], *args: Arguments.args, **options: Arguments.kwargs
    ) -> Plan:
        taken = Call(step, args, options)(self.draft)
        return Plan(taken.draft, (*self.taken, taken))
