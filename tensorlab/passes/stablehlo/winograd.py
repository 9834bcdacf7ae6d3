"""The `stablehlo-conv-to-winograd` pass, after Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".

Along one dimension, a tile of the result is `A ((G w) * (B x))`. Further dimensions nest.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.convolution import convolution_window
from tensorlab.ir import Builder, Error, Module, Op, Value, f32, f64
from tensorlab.passes.stablehlo.convolutions import CONVOLUTION, Convolution, is_ordinary
from tensorlab.passes.stablehlo.layout_rules import reshaped, sliced, sliced_along
from tensorlab.passes.stablehlo.products import Factor, multiply
from tensorlab.passes.stablehlo.sites import rewrite_at
from tensorlab.rewrite import Log, PatternRule, Rewriter, rule

Matrix = Sequence[Sequence[float]]


class _Transforms(NamedTuple):
    input: Matrix
    kernel: Matrix
    output: Matrix


_OF_TILE = {
    2: _Transforms(
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]],
    ),
    4: _Transforms(
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        [
            [1 / 4, 0, 0],
            [-1 / 6, -1 / 6, -1 / 6],
            [-1 / 6, 1 / 6, -1 / 6],
            [1 / 24, 1 / 12, 1 / 6],
            [1 / 24, -1 / 12, 1 / 6],
            [0, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    ),
}


def _suits(op: Op) -> bool:
    if not is_ordinary(op) or op["feature_group_count"] > 1:
        return False
    window, elements = convolution_window(op), {value.type.scalar for value in (*op.operands, op.result)}
    return set(window.sizes) == {3} and {*window.strides, *window.dilations} == {1} and elements in ({f32}, {f64})


def winograd(tile: int) -> PatternRule:
    if tile not in _OF_TILE:
        raise Error(f"tile is {' or '.join(map(str, _OF_TILE))}, not {tile}.")
    transforms, points = _OF_TILE[tile], tile + 2

    @rule(CONVOLUTION, where=_suits)
    def winograd(op: Op, builder: Rewriter) -> Value:
        conv = Convolution(op, builder)
        tiles, rank = [-(-size // tile) for size in conv.space], len(conv.space)
        x, w = conv.padded([count * tile + 2 for count in tiles]), conv.kernel
        for dim, count in enumerate(tiles):  # Each puts a dimension of points in front of both.
            parts = [sliced_along(x, 2 * dim + 1, range(at, at + count * tile, tile), builder) for at in range(points)]
            x, w = _stacked(transforms.input, parts, 0, builder), _transformed(transforms.kernel, w, dim, builder)
        point, row, channel, feature = range(4)
        x = reshaped(x, [points**rank, conv.batch * prod(tiles), conv.channels], builder)
        w = reshaped(w, [points**rank, conv.channels, conv.features], builder)
        factors = Factor(x, (point, row, channel)), Factor(w, (point, channel, feature))
        y = multiply(*factors, (point, row, feature), op, builder).value
        y = reshaped(y, [*[points] * rank, conv.batch, *tiles, conv.features], builder)
        for dim in reversed(range(rank)):  # Each takes one away, and puts the places in a tile after the tiles.
            parts = [sliced_along(y, 0, range(at, at + 1), builder) for at in range(points)]
            y = _stacked(
                transforms.output, [reshaped(part, shape_of(y)[1:], builder) for part in parts], 2 * dim + 2, builder
            )
        y = reshaped(y, [conv.batch, *(count * tile for count in tiles), conv.features], builder)
        return conv.result(sliced(y, map(range, [conv.batch, *conv.space, conv.features]), builder))

    return winograd


def _stacked(matrix: Matrix, parts: Sequence[Value], dim: int, builder: Builder) -> Value:
    """The matrix times the parts, along a new dimension. It has many zeros and ones, so the sums are written out."""
    shape = shape_of(parts[0])
    rows = [reshaped(_sum(row, parts, builder), [*shape[:dim], 1, *shape[dim:]], builder) for row in matrix]
    stack: Value = builder.stablehlo.concatenate(rows, dimension=dim)
    return stack


def _sum(factors: Sequence[float], parts: Sequence[Value], builder: Builder) -> Value:
    """Some factor is positive."""
    total, build = None, builder.stablehlo
    for factor, part in sorted(zip(factors, parts, strict=True), key=lambda pair: -pair[0]):
        if factor:
            term = (
                part if abs(factor) == 1 else build.multiply(part, builder.constant(abs(factor), part.type, stablehlo))
            )
            total = (build.add if factor > 0 else build.subtract)(total, term) if total else term
    assert total
    return total


def _transformed(matrix: Matrix, kernel: Value, dim: int, builder: Builder) -> Value:
    array = np.array(matrix, type_of(kernel).dtype)
    numbers = {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [dim]}
    constant = builder.constant(array, type_of(kernel).with_shape(array.shape), stablehlo)
    product: Value = builder.stablehlo.dot_general(
        constant, kernel, dot_dimension_numbers=numbers, precision_config=["HIGHEST"] * 2
    )
    return product


def conv_to_winograd(module: Module, log: Log, *, at: str = "", tile: int = 2) -> Module:
    """Computes 3x3 convolutions of stride 1 by Winograd's method, for tiles of 2x2 or 4x4 results at a time.

    That takes 2.25 or 4 times fewer multiplications. It also takes kernels of 3 and 3x3x3, in f32 or f64 and without
    groups. Tiles of 4 lose about a digit, and a NaN or an infinity may spread through its tile. Apply
    `stablehlo-fold-weights` afterwards, so that constant kernels are transformed once.
    """
    return rewrite_at(at, winograd(tile), module, log)
