"""Building a `linalg.generic` from Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from tensorlab.dialects.linalg.dialect import YIELD
from tensorlab.dialects.linalg.structure import LOOP_NAMES, element_of
from tensorlab.ir import Builder, DictAttr, Value, op_decl
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.declaration import SEGMENTS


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
    attrs = _attributes(tuple(maps), tuple(iterators), len(inputs), tuple(names))
    region = builder.region(elements, body, YIELD)
    return builder.create("linalg.generic", [*inputs, *outputs], attrs=attrs, regions=[region]).results


@lru_cache(maxsize=1024)
def _attributes(
    maps: tuple[AffineMap, ...], iterators: tuple[str, ...], inputs: int, names: tuple[str, ...]
) -> DictAttr:
    attrs = {"indexing_maps": maps, "iterator_types": iterators, SEGMENTS: [inputs, len(maps) - inputs]}
    return op_decl("linalg.generic").wrap_attrs({**attrs, LOOP_NAMES: list(names) or None})
