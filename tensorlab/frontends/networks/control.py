"""Branches and loops. Those that can be decided at import leave no op."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab import ir
from tensorlab.frontends.networks.staged import Staged, stack

Body = Callable[..., Sequence[Staged]]

MOST_UNROLLED = 32


def branch(condition: Staged, then: Body, otherwise: Body) -> list[Staged]:
    """The condition has one element, and the bodies take no arguments."""
    graph, condition = condition.graph, condition.astype(bool).reshape(())
    if condition.is_known:
        return list(then() if condition.held else otherwise())
    regions = [graph.region([], body) for body in (then, otherwise)]
    first, second = (ir.types_of(region.entry.terminator.operands) for region in regions)
    if first != second:
        raise ir.UnsupportedError(f"one branch gives {ir.listed(first)} and the other {ir.listed(second)}.")
    return list(graph.stablehlo("if", condition, true_branch=regions[0], false_branch=regions[1], results=first))


def loop(goes_on: Callable[..., Staged], body: Body, carried: Sequence[Staged]) -> list[Staged]:
    """`while goes_on(*carried): carried = body(*carried)`."""
    graph, types = carried[0].graph, tuple(each.type for each in carried)
    test = graph.region(types, lambda *args: [goes_on(*args).astype(bool).reshape(())])
    step = graph.region(types, body)
    if (given := ir.types_of(step.entry.terminator.operands)) != types:
        raise ir.UnsupportedError(f"an iteration turns {ir.listed(types)} into {ir.listed(given)}.")
    return list(graph.stablehlo("while", *carried, cond=test, body=step, results=types))


def scan(body: Body, carried: Sequence[Staged], sequences: Sequence[Staged], reverse: bool = False) -> list[Staged]:
    """`body(*carried, *items)` gives the next carried values, then outputs. Gives the last ones, then stacked outputs.

    A short scan is unrolled, so that it is all `nn`.
    """
    graph, steps, count = sequences[0].graph, sequences[0].shape[0], len(carried)
    if 0 < steps <= MOST_UNROLLED:
        rows = {}
        for step in range(steps)[:: -1 if reverse else 1]:
            given = body(*carried, *(each[step] for each in sequences))
            carried, rows[step] = given[:count], given[count:]
        return [*carried, *map(stack, zip(*(rows[step] for step in range(steps)), strict=True))]

    def number(value: int) -> Staged:
        made: Staged = graph.staged(graph.builder.constant(value, "tensor<i32>", "stablehlo"))
        return made

    def starts(place: Staged, x: Staged) -> list[Staged]:
        return [place, *[number(0)] * (x.ndim - 1)]

    def iteration(step: Staged, *state: Staged) -> list[Staged]:
        place = graph.stablehlo("subtract", number(steps - 1), step) if reverse else step
        items = [
            graph.stablehlo("dynamic_slice", each, *starts(place, each), slice_sizes=(1, *each.shape[1:]))[0]
            for each in sequences
        ]
        given = body(*state[:count], *items)
        pairs = zip(state[count:], given[count:], strict=True)
        filled = [graph.stablehlo("dynamic_update_slice", each, y[None], *starts(place, each)) for each, y in pairs]
        return [graph.stablehlo("add", step, number(1)), *given[:count], *filled]

    def goes_on(step: Staged, *_: Staged) -> Staged:
        going: Staged = graph.stablehlo("compare", step, number(steps), comparison_direction="LT")
        return going

    types = [*(each.type for each in carried), *(each.type.with_shape(each.shape[1:]) for each in sequences)]
    outputs = map(graph.staged, graph.region(types, body).entry.terminator.operands[count:])
    empty = [graph.full((steps, *each.shape), 0, each.dtype) for each in outputs]
    return loop(goes_on, iteration, [number(0), *carried, *empty])[1:] if steps else [*carried, *empty]
