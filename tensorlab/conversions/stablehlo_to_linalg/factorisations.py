"""LU and Cholesky factors, and solving with a triangle.

Each finishes a block of rows at a time, and then takes that block's share out of all the rows below. That step is a
matrix product, which has nearly all the work and can use the lanes, the registers and the threads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import reduce
from operator import add

from tensorlab.conversions.building import TensorRule, Values
from tensorlab.conversions.stablehlo_to_linalg.accumulators import accumulator
from tensorlab.conversions.stablehlo_to_linalg.elementwise import with_elements
from tensorlab.conversions.stablehlo_to_linalg.imperative import Array, Code, Number, Scalar, threads_for
from tensorlab.conversions.stablehlo_to_linalg.layout import reverse, swapped
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.loop.dialect import VECTORIZE
from tensorlab.dialects.tensor.sizes import cast_to
from tensorlab.ir import ComplexType, Op, Value, i32
from tensorlab.rewrite import Rewriter

_BLOCK = 32
_TILE = 8
"""How many rows of a product are summed side by side, each in a register."""

Factor = Callable[[Number, Number], Number]
"""How many times row `k` is taken from row `i`, given `i` and `k`."""


def _blocks(code: Code, rows: Number) -> Iterator[tuple[Number, Number]]:
    if isinstance(rows, int) and rows <= _BLOCK:
        yield 0, rows
    else:
        yield from ((start, code.min(start + _BLOCK, rows)) for start in code.range("block", 0, rows, _BLOCK))


def _along_row(code: Code, a: Array, first: Number, end: Number) -> Iterator[Number]:
    """A short row is quicker without lanes, whose masked stores hold up the next loads."""
    is_short = isinstance(a.shape[1], int) and a.shape[1] <= _TILE
    return code.range("j", first, end, 1, *[] if is_short else [VECTORIZE])


def _subtract_row(code: Code, a: Array, i: Number, k: Number, factor: Number, first: Number, end: Number) -> None:
    for j in _along_row(code, a, first, end):
        a[i, j] -= factor * a[k, j]


def _divide_row(code: Code, a: Array, i: Number, divisor: Number, first: Number) -> None:
    for j in _along_row(code, a, first, a.shape[1]):
        a[i, j] /= divisor


def _subtract_block(code: Code, a: Array, factor: Factor, start: Number, stop: Number, first: Number | None) -> None:
    """Takes the rows from `start` to `stop` out of those below, from the column `first` or else the diagonal on."""
    (height, width), tile = a.shape, _TILE // (2 if isinstance(a.element, ComplexType) else 1)
    for i in code.range("i", stop, height, tile, *threads_for(height, width)):
        rows = [i, *(code.min(i + n, height - 1) for n in range(1, tile))]  # A last tile that is short repeats a row.
        for j in code.range("j", i if first is None else first, width, 1, VECTORIZE):
            sums = [code.variable("sum", a[row, j]) for row in rows]
            for k in code.range("k", start, stop):
                above = a[k, j]
                for row, sum in zip(rows, sums, strict=True):
                    sum[()] -= factor(row, k) * above
            for row, sum in zip(rows, sums, strict=True):
                a[row, j] = sum[()]


def _widened(builder: Rewriter, x: Value) -> Value:
    return with_elements(builder, x, accumulator(x.type.scalar, is_long=False))


def _as_result(builder: Rewriter, x: Value, result: Value) -> Value:
    return cast_to(builder, with_elements(builder, x, result.type.scalar), result.type)


def _copy(code: Code, name: str, x: Value) -> Array:
    """Rows that lie a multiple of a large power of two apart would all compete for the same few lines of a cache."""
    width = shaped(x).shape[-1]
    return code.copy(name, x, gap=8 if width and width % 64 == 0 else 0)


def _matrices(code: Code, name: str, *arrays: Array) -> Iterator[list[Array]]:
    """A routine over a stack of matrices, such as the first array is."""
    *stack, height, width = arrays[0].shape
    with code.routine(name):
        for at in code.each(stack, *threads_for(*stack, height, width, width)):
            yield [array.part(at) for array in arrays]


# LU.


def lu_decomposition(builder: Rewriter, op: Op) -> Values:
    """It gives both factors in one matrix, the row that each step exchanged, and the order of the rows at the end."""
    code = Code(builder)
    factors = _copy(code, "factors", _widened(builder, op.operands[0]))
    *stack, height, width = factors.shape
    steps = code.min(height, width)
    arrays = factors, code.array("pivots", i32, [*stack, steps]), code.array("order", i32, [*stack, height])
    for a, pivots, order in _matrices(code, "lu", *arrays):
        for i in code.range("i", 0, height):
            order[i] = i.astype(i32)
        _lu(code, a, pivots, order)
    return [_as_result(builder, code.tensor(x), result) for x, result in zip(arrays, op.results, strict=True)]


def _lu(code: Code, a: Array, pivots: Array, order: Array) -> None:
    height, width = a.shape
    for start, stop in _blocks(code, pivots.shape[0]):
        for k in code.range("k", start, stop):
            row = _pivot_row(code, a, k)
            pivots[k], order[k], order[row] = row.astype(i32), order[row], order[k]
            with code.when(row > k):
                for j in _along_row(code, a, 0, width):
                    a[k, j], a[row, j] = a[row, j], a[k, j]
            pivot = a[k, k]
            with code.when(_magnitude(pivot).differs_from(0)):  # Otherwise the column is zero, and so finished.
                for i in code.range("i", k + 1, height):
                    a[i, k] = factor = a[i, k] / pivot
                    _subtract_row(code, a, i, k, factor, k + 1, stop)
        for i in code.range("i", start + 1, stop):
            for k in code.range("k", start, i):
                _subtract_row(code, a, i, k, a[i, k], stop, width)
        _subtract_block(code, a, lambda i, k: a[i, k], start, stop, stop)


def _magnitude(x: Scalar) -> Number:
    return reduce(add, (x.code.apply("math.absf", part) for part in x.parts))


def _pivot_row(code: Code, a: Array, k: Number) -> Number:
    """The first with the largest element in column `k`, from the diagonal down."""
    row, most = code.variable("row", k), code.variable("most", _magnitude(a[k, k]))
    for i in code.range("i", k + 1, a.shape[0]):
        size = _magnitude(a[i, k])
        with code.when(size > most[()]):
            row[()], most[()] = i, size
    return code.clamped(row[()], a.shape[0])


# Cholesky.


def _cholesky(builder: Rewriter, op: Op) -> Value:
    """The lower factor of a matrix is the transpose of the upper factor of its transpose."""
    code, x = Code(builder), _widened(builder, op["a"])
    factors = _copy(code, "factors", swapped(builder, x) if op["lower"] else x)
    for (a,) in _matrices(code, "cholesky", factors):
        _upper_cholesky(code, a)
    upper, last = code.tensor(factors), factors.shape[-1] - 1

    def element(*at: Number) -> Number:
        """A matrix that is not positive definite has made the last element NaN, and gives only NaN."""
        *stack, i, j = at
        i, j = (j, i) if op["lower"] else (i, j)
        corner = code.element(upper, [*stack, last, last])
        has_failed = corner.parts[0].differs_from(corner.parts[0])
        return code.where(i > j, 0, code.where(has_failed, corner, code.element(upper, [*stack, i, j])))

    return _as_result(builder, code.generated(factors.element, factors.shape, element), op.result)


def _upper_cholesky(code: Code, a: Array) -> None:
    def factor(i: Number, k: Number) -> Number:
        return a[k, i].conjugate()

    for start, stop in _blocks(code, a.shape[0]):
        for i in code.range("i", start, stop):
            for k in code.range("k", start, i):
                _subtract_row(code, a, i, k, factor(i, k), i, a.shape[1])
            square = a[i, i].parts[0]
            a[i, i] = root = code.apply("math.sqrt", code.where(square > 0, square, math.nan)).astype(a.element)
            _divide_row(code, a, i, root, i + 1)
        _subtract_block(code, a, factor, start, stop, None)


# Triangles.


def _triangular_solve(builder: Rewriter, op: Op) -> Value:
    """Transposing both sides puts the triangle on the left, and reversing the unknowns makes it a lower one."""
    code, (a, b) = Code(builder), (_widened(builder, x) for x in op.operands)
    rank, is_transposed = len(code.shape(a)), (op["transpose_a"] != "NO_TRANSPOSE") == op["left_side"]
    a, b = swapped(builder, a) if is_transposed else a, b if op["left_side"] else swapped(builder, b)
    if is_upper := op["lower"] == is_transposed:
        a, b = reverse(builder, a, [rank - 2, rank - 1]), reverse(builder, b, [rank - 2])
    unknowns, triangles = _copy(code, "unknowns", b), _copy(code, "triangle", a)
    for x, triangle in _matrices(code, "triangular_solve", unknowns, triangles):

        def factor(i: Number, k: Number, triangle: Array = triangle) -> Number:
            return triangle[i, k].conjugate() if op["transpose_a"] == "ADJOINT" else triangle[i, k]

        (_solve_column if x.shape[1] == 1 else _solve)(code, x, factor, op["unit_diagonal"])
    result = reverse(builder, code.tensor(unknowns), [rank - 2] * is_upper)
    return _as_result(builder, result if op["left_side"] else swapped(builder, result), op.result)


def _solve(code: Code, x: Array, factor: Factor, is_unit: bool) -> None:
    for start, stop in _blocks(code, x.shape[0]):
        for i in code.range("i", start, stop):
            for k in code.range("k", start, i):
                _subtract_row(code, x, i, k, factor(i, k), 0, x.shape[1])
            if not is_unit:
                _divide_row(code, x, i, factor(i, i), 0)
        _subtract_block(code, x, factor, start, stop, 0)


def _solve_column(code: Code, x: Array, factor: Factor, is_unit: bool) -> None:
    """Here the lanes run along the triangle's rows."""
    for i in code.range("i", 0, x.shape[0]):
        known = code.variable("known", code.value(0, x.element))
        for k in code.range("k", 0, i, 1, VECTORIZE):
            known[()] += factor(i, k) * x[k, 0]
        rest = x[i, 0] - known[()]
        x[i, 0] = rest if is_unit else rest / factor(i, i)


RULES: dict[str, TensorRule] = {
    "stablehlo.cholesky": _cholesky,
    "stablehlo.triangular_solve": _triangular_solve,
}
