"""Building a `linalg.generic` from Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab.dialects.linalg.dialect import YIELD
from tensorlab.dialects.linalg.structure import LOOP_NAMES, element_of
from tensorlab.ir import Builder, Value
from tensorlab.ir.affine_maps import AffineMap


def generic(
    builder: Builder,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    maps: Sequence[AffineMap],
    iterators: Sequence[str],
    body: Callable[..., Value | Sequence[Value]],
    names: Sequence[str] = (),
) -> tuple[Value, ...]:
    """`body(*elements)` builds with the same builder, and returns what to yield. `names` are those of the loops."""
    elements = [Value(element_of(each.type), "in") for each in inputs]
    elements += [Value(element_of(each.type), "out") for each in outputs]
    attrs = {
        "indexing_maps": maps,
        "iterator_types": iterators,
        "operandSegmentSizes": [len(inputs), len(outputs)],
        LOOP_NAMES: list(names) or None,
    }
    region = builder.region(elements, body, YIELD)
    return builder.create("linalg.generic", [*inputs, *outputs], attrs=attrs, regions=[region]).results
