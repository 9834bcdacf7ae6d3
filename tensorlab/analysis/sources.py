"""Which of a function's arguments each value is computed from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from tensorlab.analysis.propagation import Analysis, propagate
from tensorlab.ir import Module, Op, Value


def sources(
    module: Module,
    function: Op,
    through: Callable[[Value], bool] = lambda value: True,
    enters: Callable[[Op], bool] = lambda call: True,
) -> list[tuple[Op, list[int]]]:
    """Each op, once for each call that reaches it, with a bit mask of arguments for each of its operands.

    Only the arguments and the results that are chosen by `through` hand anything on. Memory does not.
    """

    def made_up(op: Op, masks: Sequence[int]) -> int:
        return reduce(or_, masks, 0)

    def results(op: Op, masks: Sequence[int]) -> list[int]:
        return [made_up(op, masks) if through(result) else 0 for result in op.results]

    def merged(op: Op, value: Value, old: int, new: int, cycle: int | None) -> int:
        return old | new if new & ~old else old

    arguments = [1 << at if through(arg) else 0 for at, arg in enumerate(function.body.args)]
    frames = propagate(module, {function: arguments}, Analysis(results, made_up, merged, enters))
    return [(op, [frame.facts.get(value, 0) for value in op.operands]) for frame in frames for op in frame.ops]
