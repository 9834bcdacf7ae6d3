"""LU and Cholesky factors and triangular solves as loops, held against LAPACK."""

import itertools

import jax
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips

import tensorlab as tl

PASS = "convert-stablehlo-to-affine"
RNG = np.random.default_rng(0)
TYPES = {np.float16: "f16", np.float32: "f32", np.float64: "f64", np.complex128: "complex<f64>"}


def numbers(shape, dtype=np.float64):
    real, imaginary = RNG.standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def tensor(shape, element):
    return f"tensor<{'x'.join(map(str, shape))}x{TYPES.get(element, element)}>"


def loops_of(op, operands, results):
    """`op` is in the generic form, up to its types."""
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip("ab", operands, strict=False))
    names, types = ", ".join(f"%r{n}" for n in range(len(results))), ", ".join(results)
    body = f"{names} = {op} : ({', '.join(operands)}) -> ({types})\n return {names} : {types}"
    return tl.apply(tl.parse(f"func.func @main({arguments}) -> ({types}) {{ {body} }}"), PASS)


def lu_of(shape, dtype=np.float64):
    *stack, height, width = shape
    pivots, order = tensor((*stack, min(height, width)), "i32"), tensor((*stack, height), "i32")
    call = '"stablehlo.custom_call"(%a) {call_target_name = "LuDecomposition"}'
    return loops_of(call, [tensor(shape, dtype)], [tensor(shape, dtype), pivots, order])


def assert_close(got, want):
    assert got.dtype == want.dtype
    np.testing.assert_allclose(got, want, atol=2000 * np.finfo(want.dtype).eps * np.nanmax(np.abs(want)), rtol=0)


@pytest.mark.parametrize(
    ("shape", "dtype", "backend"),
    [
        ((1, 1), np.float64, "native"),
        ((2, 3, 4, 4), np.float32, "native"),
        ((2, 35, 34), np.float64, "reference"),
        ((3, 5), np.complex128, "jax"),
        ((45, 77), np.float64, "native"),
        ((70, 41), np.complex128, "native"),
        ((203, 203), np.float64, "native"),
    ],
)
def test_lu_is_lapacks(shape, dtype, backend):
    a, loops = numbers(shape, dtype), lu_of(shape, dtype)
    assert_round_trips(loops)
    with jax.enable_x64(True):
        factors, *orders = map(np.asarray, lax.linalg.lu(a))
    got = tl.run(loops, a, backend=backend)
    assert_close(got[0], factors)
    for each, want in zip(got[1:], orders, strict=True):
        np.testing.assert_array_equal(each, want)


def test_lu_passes_over_a_column_of_zeros():
    a = np.array([[1.0, 2, 3], [2, 4, 7], [4, 8, 9]])
    factors, _, order = tl.run(lu_of((3, 3)), a, backend="native")
    assert factors[1, 1] == 0
    np.testing.assert_array_equal((np.tril(factors, -1) + np.eye(3)) @ np.triu(factors), a[order])


def cholesky_of(shape, dtype, lower):
    type = tensor(shape, dtype)
    return loops_of(f'"stablehlo.cholesky"(%a) {{lower = {str(lower).lower()}}}', [type], [type])


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(
    ("size", "dtype", "backend"),
    [(35, np.float64, "reference"), (5, np.float32, "native"), (75, np.complex128, "native")],
)
def test_cholesky_is_lapacks_and_reads_one_triangle(size, dtype, backend, lower):
    a = numbers((2, size, size), dtype)
    a = a @ a.conj().mT + size * np.eye(size, dtype=dtype)
    given = np.where(np.tri(size, dtype=bool) if lower else np.tri(size, dtype=bool).T, a, np.nan)
    got = tl.run(cholesky_of(("?",) * 3, dtype, lower), given, backend=backend)
    assert_close(got, np.linalg.cholesky(a, upper=not lower))


@pytest.mark.parametrize("corner", [0, -1])
def test_a_matrix_that_is_not_positive_definite_gives_nan(corner):
    a = np.float16([np.diag([4, corner, 1]), np.diag([4, 9, 1])])
    got = tl.run(cholesky_of(a.shape, np.float16, True), a, backend="native")
    np.testing.assert_array_equal(got, [np.tril(np.full((3, 3), np.nan)), np.diag([2, 3, 1])])


SIDES = [*itertools.product([True, False], [True, False], ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])]


@pytest.mark.parametrize(
    ("is_left", "lower", "how", "size", "count", "backend"),
    [
        *((*side, 4, count, "reference") for side in SIDES for count in (1, 3)),
        *(pytest.param(*side, 43, 11, "native", marks=pytest.mark.slow) for side in SIDES[::5]),
    ],
)
def test_a_triangular_solve_is_lapacks(is_left, lower, how, size, count, backend):
    is_unit, dtype = is_left == lower, np.complex128 if how == "ADJOINT" else np.float64
    a, b = numbers((size, size), dtype) / size + np.eye(size), numbers((size, count)[:: 1 if is_left else -1], dtype)
    flags = f"left_side = {is_left}, lower = {lower}, unit_diagonal = {is_unit}".lower()
    op = f'"stablehlo.triangular_solve"(%a, %b) {{{flags}, transpose_a = #stablehlo<transpose {how}>}}'
    loops = loops_of(op, [tensor(x.shape, dtype) for x in (a, b)], [tensor(b.shape, dtype)])
    triangle = np.tril(a) if lower else np.triu(a)
    np.fill_diagonal(triangle, 1 if is_unit else a.diagonal())
    triangle = {"NO_TRANSPOSE": triangle, "TRANSPOSE": triangle.T, "ADJOINT": triangle.T.conj()}[how]
    want = np.linalg.solve(triangle, b) if is_left else np.linalg.solve(triangle.T, b.T).T
    assert_close(tl.run(loops, a, b, backend=backend), want)


def test_a_schedule_sees_a_routine_as_one_statement():
    def solved(a, b):
        return np.linalg.solve(a + a.T, b)

    a, b = numbers((50, 50)), numbers((50,))
    schedule = tl.Schedule(tl.from_python(solved, a, b)).auto()
    assert schedule.outline.count("loop.routine") == 3
    assert "block" not in schedule.outline
    assert_close(tl.run(schedule.module, a, b, backend="native"), solved(a, b))


@pytest.mark.slow
def test_a_gradient_goes_back_through_the_routines():
    def total(a, b):
        return (np.linalg.solve(np.linalg.cholesky(a @ a.T) + a, b) ** 2).sum()

    a, b = numbers((3, 3)) + 3 * np.eye(3), numbers((3,))
    module = tl.from_python(total, a, b)
    with jax.enable_x64(True):
        want = np.asarray(jax.grad(tl.to_jax(module))(a, b))
    assert_close(tl.run(tl.grad(module, wrt=0), a, b, 1.0, backend="reference"), want)


def test_other_custom_calls_are_refused():
    for target, message in ("qr", "calls @qr"), ("LuDecomposition", "needs matrices"):
        with pytest.raises(tl.UnsupportedError, match=message):
            loops_of(
                f'"stablehlo.custom_call"(%a) {{call_target_name = "{target}"}}', ["tensor<2xf32>"], ["tensor<2xf32>"]
            )
