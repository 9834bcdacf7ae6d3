"""The ops that read or write at places that data chooses. Those that write are loops that carry their results."""

from __future__ import annotations

from collections.abc import Sequence
from operator import add

from tensorlab.conversions.building import (
    TensorRule,
    Values,
    affine,
    branch,
    clamped,
    compared,
    filled,
    generated,
    loop_nest,
    named,
    require_static,
)
from tensorlab.conversions.stablehlo_to_linalg.elements import combined, element, index_in, listed_sizes, replaced
from tensorlab.conversions.stablehlo_to_linalg.elementwise import with_elements
from tensorlab.conversions.stablehlo_to_linalg.reductions import updated
from tensorlab.conversions.stablehlo_to_linalg.scalars import converted, literal
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg.structure import loop_names
from tensorlab.dialects.stablehlo.checks import without
from tensorlab.dialects.stablehlo.indexing import Indexing
from tensorlab.dialects.stablehlo.windows import Window, pooling_window
from tensorlab.dialects.tensor.sizes import Size, as_value, empty, exactly, sizes_of
from tensorlab.ir import Op, Type, Value, i1, index
from tensorlab.rewrite import Rewriter


def _in_window(
    builder: Rewriter, dims: Indexing, indices: Value, at: Sequence[Size], rank: int
) -> tuple[dict[int, Value], list[Size]]:
    """For an element of a gather or a scatter: its window's start on each indexed axis, and its other offsets."""
    batch, offsets = without(at, dims.window), list[Size]([0] * rank)
    for axis, other in zip(dims.operand_batch, dims.indices_batch, strict=True):
        offsets[axis] = batch[other - (other > dims.vector)]
    for axis, other in zip(without(range(rank), dims.collapsed + dims.operand_batch), dims.window, strict=True):
        offsets[axis] = at[other]

    def start(number: int) -> Value:
        return index_in(
            builder, indices, (*batch[: dims.vector], number, *batch[dims.vector :])[: shaped(indices).rank]
        )

    return {axis: start(number) for number, axis in enumerate(dims.indexed)}, offsets


def _gather(builder: Rewriter, op: Op) -> Value:
    (x, indices, *listed), dims = op.operands, Indexing.of(op)
    shape, window = sizes_of(builder, x), listed_sizes(builder, *listed) if listed else op["slice_sizes"]
    sizes = [*without(sizes_of(builder, indices), [dims.vector])]
    for axis, size in zip(dims.window, without(window, dims.collapsed + dims.operand_batch), strict=True):
        sizes.insert(axis, size)

    def source(at: Values) -> Value:
        starts, where = _in_window(builder, dims, indices, at, len(shape))
        for axis, start in starts.items():
            last = exactly(builder, "subi", shape[axis], 1 if axis in dims.collapsed else window[axis])
            where[axis] = affine(builder, add, clamped(builder, start, last), where[axis])
        return element(builder, x, where)

    return generated(builder, op.result.type, sizes, source)


def _update(builder: Rewriter, op: Op, results: Values, where: Sequence[Size], values: Values) -> Values:
    news = updated(builder, op, [element(builder, result, where) for result in results], values)
    return [replaced(builder, result, where, new) for result, new in zip(results, news, strict=True)]


def _scatter(builder: Rewriter, op: Op) -> Values:
    """As in XLA, a window that does not fit is dropped whole."""
    updates, dims = op["updates"], Indexing.of(op)
    shape, windows = sizes_of(builder, op.operands[0]), sizes_of(builder, updates[0])
    axes = without(range(len(shape)), dims.collapsed + dims.operand_batch)
    sizes = {axis: windows[other] for axis, other in zip(axes, dims.window, strict=True)}

    def step(at: list[Size], *results: Value) -> Values:
        (starts, offsets), fits = _in_window(builder, dims, op["scatter_indices"], at, len(shape)), []
        for axis, start in starts.items():
            fits += [
                compared(builder, "sge", start, 0),
                compared(builder, "sle", start, exactly(builder, "subi", shape[axis], sizes.get(axis, 1))),
            ]

        def update() -> Values:
            where = [affine(builder, add, starts.get(axis, 0), offset) for axis, offset in enumerate(offsets)]
            return _update(builder, op, results, where, [element(builder, x, at) for x in updates])

        return branch(builder, fits, update, lambda: results)

    inputs = [with_elements(builder, x, result.type.scalar) for x, result in zip(op["inputs"], op.results, strict=True)]
    return loop_nest(builder, windows, loop_names(len(windows)), inputs, step)


def _selected(builder: Rewriter, op: Op, window: Window, place: Sequence[Size]) -> tuple[Value, Values]:
    """Whether the window at this place has anything but padding, and the indices of the element that wins."""
    x, type = op.operands[0], shaped(op.operands[0])

    def variable(name: str, of: Type) -> Value:
        literal(builder, 0, of)
        return named(builder, name)

    def subscript(i: Size, offset: Size, stride: int, low: int) -> Value:
        return as_value(builder, affine(builder, lambda i, offset: i * stride + offset - low, i, offset))

    def challenge(offsets: list[Size], found: Value, best: Value, *chosen: Value) -> Values:
        rows = zip(place, offsets, window.strides, (low for low, _ in window.padding), strict=True)
        at, state = [subscript(*row) for row in rows], [found, best, *chosen]
        tests = []
        for i, size, (low, high) in zip(at, type.static_shape, window.padding, strict=True):
            tests += [compared(builder, "sge", i, 0)] if low > 0 else []
            tests += [compared(builder, "slt", i, size)] if high > 0 else []

        def compete() -> Values:
            (keeps,) = combined(builder, op["select"].entry, [best, rival := element(builder, x, at)])
            return branch(builder, [found, keeps], lambda: state, lambda: [literal(builder, 1, i1), rival, *at])

        return branch(builder, tests, compete, lambda: state)

    starts = [variable("found", i1), variable("best", type.element), *(variable("chosen", index) for _ in place)]
    found, _, *chosen = loop_nest(builder, window.sizes, loop_names(type.rank, "rstuvw"), starts, challenge)
    return found, chosen


def _select_and_scatter(builder: Rewriter, op: Op) -> Values:
    require_static(op)
    (_, source, start), type, window = op.operands, shaped(op.result), pooling_window(op)

    def step(place: list[Size], result: Value) -> Values:
        found, chosen = _selected(builder, op, window, place)

        def update() -> Values:
            return _update(builder, op, [result], chosen, [element(builder, source, place)])

        return branch(builder, [found], update, lambda: [result])

    result = filled(
        builder, empty(builder, type, type.static_shape), converted(builder, element(builder, start), type.element)
    )
    return loop_nest(builder, shaped(source).static_shape, loop_names(type.rank), [result], step)


RULES: dict[str, TensorRule] = {
    "stablehlo.dynamic_gather": _gather,
    "stablehlo.gather": _gather,
    "stablehlo.scatter": _scatter,
    "stablehlo.select_and_scatter": _select_and_scatter,
}
