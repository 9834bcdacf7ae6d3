"""A padded tensor as a `linalg.generic`, whose body tests whether each element comes from the source."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab.conversions.building import Values, affine, branch, compared, generated
from tensorlab.dialects.tensor.sizes import Size, as_value, exactly
from tensorlab.ir import Builder, Type, Value

Pad = tuple[Size, Size, int]
"""How many fillers go before the elements of an axis, after them, and between two of them."""


def with_fillers(
    builder: Builder,
    type: Type,
    sizes: Sequence[Size],
    pads: Sequence[Pad],
    element: Callable[[Values], Value],
    filler: Callable[[Values], Value],
) -> Value:
    """`sizes` and the indices given to `element` are the source's. A negative number of fillers drops elements."""
    spans = [_span(builder, size, between) for size, (_, _, between) in zip(sizes, pads, strict=True)]

    def source(at: Values) -> Value:
        places = [_unpadded(builder, *row) for row in zip(at, spans, pads, strict=True)]
        tests = [test for _, tests in places for test in tests]
        return branch(builder, tests, lambda: [element([i for i, _ in places])], lambda: [filler(at)])[0]

    rows = zip(spans, pads, strict=True)
    totals = [exactly(builder, "addi", exactly(builder, "addi", span, low), high) for span, (low, high, _) in rows]
    return generated(builder, type, totals, source)


def _span(builder: Builder, size: Size, between: int) -> Size:
    """The length from the first element to the last."""
    return exactly(builder, "subi", exactly(builder, "muli", size, between + 1), between)


def _unpadded(builder: Builder, i: Value, span: Size, pad: Pad) -> tuple[Value, list[Value]]:
    """Where an element comes from along one axis, and the tests that it is not a filler."""
    low, high, between = pad
    shifted, step = exactly(builder, "subi", i, low), between + 1
    sides = [("sge", 0, low), ("slt", span, high)]
    tests = [
        compared(builder, test, shifted, end) for test, end, count in sides if isinstance(count, Value) or count > 0
    ]
    if between:
        tests.append(compared(builder, "eq", affine(builder, lambda i: i % step, shifted), 0))
    return as_value(builder, affine(builder, lambda i: i // step, shifted)), tests
