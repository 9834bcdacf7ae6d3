"""Recognising a convolution by its maps and its body, so that under JAX it becomes XLA's own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorlab.dialects.linalg.running.bounds import Sizes
from tensorlab.dialects.linalg.running.folding import accumulator
from tensorlab.dialects.linalg.running.lanes import Lanewise
from tensorlab.dialects.linalg.structure import projected_loops
from tensorlab.ir import FloatType
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.machine import Array


class Slide(NamedTuple):
    """The subscript `stride * position + dilation * offset`, where the output has one loop and the filter the other."""

    position: int
    stride: int
    offset: int
    dilation: int


class Convolution(NamedTuple):
    """The part that each loop plays."""

    image: tuple[int, ...]
    """The loop of each of its axes. For an axis that slides, that is the position."""
    filter: tuple[int, ...]
    batch: list[int]
    groups: list[int]
    channels: list[int]
    features: list[int]
    slides: list[Slide]
    is_swapped: bool
    """Whether the filter is the first input."""


def convolution_of(body: Lanewise, maps: Sequence[AffineMap]) -> Convolution | None:
    if len(maps) != 3 or not _sums_products(body):
        return None
    first, second, output = maps
    return _from_maps(first, second, output, False) or _from_maps(second, first, output, True)


def _sums_products(body: Lanewise) -> bool:
    """Those of its two inputs' floats, which it may widen first. XLA has no convolution of integers on a GPU."""
    reduction, *others = body.reductions
    if others or not (reduction and reduction.product and isinstance(reduction.term.type, FloatType)):
        return False
    rest = [op for op in body.block.ops[:-1] if op not in (reduction.product, reduction.combine)]
    widened = {op.result: op.operands[0] for op in rest if op.name == "arith.extf"}
    factors = {widened.get(factor, factor) for factor in reduction.product.operands}
    return len(widened) == len(rest) and factors == set(body.block.args[:2])


def _from_maps(image: AffineMap, filter: AffineMap, output: AffineMap, is_swapped: bool) -> Convolution | None:
    weighed, kept = projected_loops(filter), projected_loops(output)
    if weighed is None or kept is None:
        return None
    axes, slides = [], []
    for linear in (subscript.linear() for subscript in image.results):
        if not linear or linear.constant:
            return None
        terms = [(loop.position, step) for loop, step in linear.terms.items()]
        match sorted(terms, key=lambda term: term[0] in weighed):
            case [(loop, 1)]:
                axes.append(loop)
            case [(loop, stride), (offset, dilation)] if stride > 0 and dilation > 0:
                axes.append(loop)
                slides.append(Slide(loop, stride, offset, dilation))
            case _:
                return None
    positions, offsets = [slide.position for slide in slides], [slide.offset for slide in slides]
    plain = [loop for loop in axes if loop not in positions]
    batch, channels = ([loop for loop in plain if loop not in other] for other in (weighed, kept))
    groups = [loop for loop in plain if loop in weighed and loop in kept]
    features = [loop for loop in weighed if loop not in axes + offsets]
    fits = (
        sorted(axes + offsets + features) == list(range(image.dims))
        and sorted(weighed) == sorted(groups + features + channels + offsets)
        and sorted(kept) == sorted(batch + groups + features + positions)
    )
    # With no channels to sum over, a slice for each offset is many times quicker.
    is_worthwhile = channels and 1 <= len(slides) <= 3
    found = Convolution(tuple(axes), weighed, batch, groups, channels, features, slides, is_swapped)
    return found if fits and is_worthwhile else None


def convolved(it: Convolution, sizes: Sizes, dtype: np.dtype, *inputs: Array) -> Array:
    """The sums of products, with an axis for each loop."""
    from jax import lax

    image, filter = inputs[::-1] if it.is_swapped else inputs
    positions, strides, offsets, dilations = map(list, zip(*it.slides, strict=True))
    reach = {p: stride * (sizes[p] - 1) + dilation * (sizes[o] - 1) + 1 for p, stride, o, dilation in it.slides}
    image = image[tuple([slice(reach.get(loop)) for loop in it.image])]

    def arranged(x: Array, loops: Sequence[int], first: list[int], second: list[int], spatial: list[int]) -> Array:
        x = x.astype(accumulator(dtype)).transpose([loops.index(loop) for loop in first + second + spatial])
        merged = [math.prod(sizes[loop] for loop in each) for each in (first, second)]
        return x.reshape(*merged, *x.shape[-len(spatial) :])

    sums = lax.conv_general_dilated(
        arranged(image, it.image, it.batch, it.groups + it.channels, positions),
        arranged(filter, it.filter, it.groups + it.features, it.channels, offsets),
        strides,
        "VALID",
        rhs_dilation=dilations,
        feature_group_count=math.prod(sizes[loop] for loop in it.groups),
        precision="highest",
    )
    kept, summed = it.batch + it.groups + it.features + positions, it.channels + offsets
    return (
        sums.astype(dtype)
        .reshape([sizes[loop] for loop in kept] + [1] * len(summed))
        .transpose(np.argsort(kept + summed))
    )
