"""`If`, `Loop` and `Scan`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.frontends.networks.control import MOST_UNROLLED, Body, branch, loop, scan
from tensorlab.frontends.networks.staged import Staged, stack
from tensorlab.frontends.onnx.table import Node, row
from tensorlab.ir import UnsupportedError, require

_MOST_APPENDED = 4096
"""A loop that carries a sequence can only be unrolled."""


def _tensors(values: Sequence[Any]) -> Sequence[Staged]:
    if not all(isinstance(each, Staged) for each in values):
        raise UnsupportedError("only tensors can leave a branch or a loop that is not decided at import.")
    return values


def _is(condition: Staged, truth: bool) -> bool:
    return condition.is_known and bool(condition.known().item()) == truth


@row("If")
def _if(node: Node, condition: Staged, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    if condition.is_known:
        return tuple(branch(condition, then_branch, else_branch))
    return tuple(branch(condition, lambda: _tensors(then_branch()), lambda: _tensors(else_branch())))


@row("Loop")
def _loop(node: Node, limit: Staged | None, condition: Staged | None = None, *carried: Any, body: Body) -> Any:
    """`body(step, condition, *carried)` gives the next condition, the next carried values, and rows to stack."""
    graph, kept = node.graph, len(carried)
    limit = graph.constant(np.iinfo(np.int64).max if limit is None else limit).reshape(())
    first = graph.constant(True if condition is None else condition)
    require(first.size == 1, "its condition must have one element.")

    def iteration(step: Staged, going: Staged, *values: Any) -> list[Any]:
        going, *results = body(step, going, *values)
        return [first if condition is None else going.reshape(first.shape), *results]

    steps = 0 if _is(first, False) else max(0, int(limit.known())) if limit.is_known else None
    has_sequences = not all(isinstance(each, Staged) for each in carried)
    if steps is not None and (steps <= MOST_UNROLLED or has_sequences):
        results = _unrolled(iteration, steps, first, carried)
        if results is not None and len(results) >= node.outputs:  # With no iteration, the rows have no shape yet.
            return results
    start = [graph.constant(0, np.int64), first, *_tensors(carried)]
    if steps == 0 or (steps and steps < np.iinfo(np.int32).max and _always_goes_on(iteration, *start)):

        def counted(step: Staged, *values: Staged) -> list[Staged]:
            return [step + 1, *iteration(step, first, *values[:-1])[1:]]

        return tuple(scan(counted, [start[0], *carried], [graph.full((steps, 0), 0, np.int32)])[1:])

    def advance(step: Staged, *values: Staged) -> Sequence[Staged]:
        if len(results := iteration(step, *values)) > 1 + kept:
            raise UnsupportedError("the number of rows that it stacks depends on the inputs.")
        return _tensors([step + 1, *results])

    return tuple(loop(lambda step, going, *_: (step < limit) & going, advance, start)[2:])


def _unrolled(iteration: Body, steps: int, going: Staged, carried: Sequence[Any]) -> tuple[Any, ...] | None:
    """The results, if it is known at import when the loop ends."""
    kept, rows = len(carried), list[Sequence[Staged]]()
    while len(rows) < steps and _is(going, True):
        if len(rows) == _MOST_APPENDED:
            raise UnsupportedError(f"it carries a sequence through more than {_MOST_APPENDED} iterations.")
        going, *results = iteration(going.graph.constant(len(rows), np.int64), going, *carried)
        carried = results[:kept]
        rows.append(results[kept:])
    is_over = len(rows) == steps or _is(going, False)
    return (*carried, *map(stack, zip(*rows, strict=True))) if is_over else None


def _always_goes_on(iteration: Body, step: Staged, first: Staged, *carried: Staged) -> bool:
    """Tries the body in a region, which is then thrown away."""
    conditions = [first]

    def trial(step: Staged, *values: Staged) -> list[Staged]:
        conditions.append(iteration(step, first, *values)[0])
        return []

    first.graph.region([each.type for each in (step, *carried)], trial)
    return all(_is(each, True) for each in conditions)


@row("Scan")
def _scan(
    node: Node,
    *values: Staged,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Staged, ...]:
    if node.opset < 9:
        raise UnsupportedError("its form before opset 9, which has a batch axis, is not supported.")
    require(0 < num_scan_inputs <= len(values), f"num_scan_inputs must be from 1 to {len(values)}.")
    kept = len(values) - num_scan_inputs

    def ways(values: Sequence[Staged], axes: Sequence[int], backwards: Sequence[int]) -> Any:
        return zip(values, axes or [0] * len(values), backwards or [0] * len(values), strict=True)

    inputs = ways(values[kept:], scan_input_axes, scan_input_directions)
    results = scan(body, values[:kept], [x.moveaxis(axis, 0)[:: -1 if back else 1] for x, axis, back in inputs])
    outputs = ways(results[kept:], scan_output_axes, scan_output_directions)
    return *results[:kept], *(y[:: -1 if back else 1].moveaxis(0, axis) for y, axis, back in outputs)
