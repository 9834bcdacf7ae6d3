"""The normal form shows true identities, and never a false one."""

import random

import numpy as np
import pytest

from tensorlab.checking.proofs.reals import are_equal, real_value
from tensorlab.checking.proofs.symbolic import elementwise, terms_of, unknowns

NAMES = {"narrow": lambda x: elementwise("narrow", x, dtype=np.dtype(np.float16))}
NAMES |= {**vars(np), "f16": np.float16, "f32": np.float32, "f64": np.float64}


def evaluated(text, x, y, z):
    with np.errstate(all="ignore"):
        return eval(text, NAMES, {"x": x, "y": y, "z": z})


def shown(*identities, dtype=np.float32):
    args = unknowns("x", [3], np.dtype(dtype))
    return are_equal([[terms_of(evaluated(side, *args))[()] for side in each.split(" -> ")] for each in identities])


@pytest.mark.parametrize(
    "identity",
    [
        "(x + y) * (x - y) -> x * x - y * y",
        "x / y + z / y -> (x + z) / y",
        "1 / x + 1 / y -> (x + y) / (x * y)",
        "x / x -> x * 0 + 1",
        "x / (y / z) -> x * z / y",
        "x / (y - z) -> -x / (z - y)",
        "x / 3 -> x * 0.33333334",
        "x / sqrt(f32(8)) -> x * 8**-0.5",
        "tanh(x / y) -> tanh(x * (1 / y))",
        "exp(x) * exp(y) -> exp(x + y)",
        "exp(x) / (exp(x) + exp(y)) -> exp(x - maximum(x, y)) / (exp(x - maximum(x, y)) + exp(y - maximum(x, y)))",
        "log(exp(x) + exp(y)) -> z + log(exp(x - z) + exp(y - z))",
        "log(exp(x) + exp(y)) -> z + log(abs(exp(x - z) + exp(y - z)))",
        "log(exp(x) + exp(y)) -> where(x != x, y, maximum(x, y) + log1p(exp(-abs(x - y))))",
        "1 / (1 + exp(-x)) -> where(x >= 0, 1, exp(x)) / (1 + exp(-abs(x)))",
        "1 / (1 + exp(-x)) -> (1 + tanh(x / 2)) / 2",
        "exp(x + -inf) + y -> y",
        "log(x) + log(y) -> log(x * y)",
        "log(sqrt(x)) -> log(x) * 0.5",
        "exp(log(x)) * x -> x * x",
        "exp2(x) * exp2(x) -> exp2(2 * x)",
        "log2(exp2(x)) -> x",
        "sqrt(x) * sqrt(x) -> x",
        "sqrt(x) * sqrt(y) -> sqrt(x * y)",
        "sqrt(4 * x * x + 4) -> 2 * sqrt(x * x + 1)",
        "x / sqrt(x) -> sqrt(x)",
        "x ** 2.0 -> x * x",
        "maximum(maximum(x, y), z) -> maximum(x, maximum(z, y))",
        "maximum(x + z, y + z) * 2 -> maximum(2 * x, 2 * y) + 2 * z",
        "maximum(-x, -y) -> -minimum(x, y)",
        "maximum(x, 0) - maximum(-x, 0) -> x",
        "where(x > 0, x, x / 4) * y -> (maximum(x, 0) + minimum(x, 0) / 4) * y",
        "where(x >= y, x, y) -> maximum(x, y)",
        "where(x < y, z, 1) * 2 -> where(y - x <= 0, 2, z + z)",
        "(x.astype(f64) * y + x).astype(f32) -> ((y.astype(f64) + 1) * x).astype(f32)",
        "sin(x * (y + z)) -> sin(x * y + x * z)",
    ],
)
def test_a_true_identity_is_shown(identity):
    assert shown(identity) == [True]


@pytest.mark.parametrize(
    "identity",
    [
        "x -> x * y / y",
        "x -> sqrt(x) * sqrt(x)",
        "x -> exp(log(x))",
        "x -> x + 0 * log(y)",
        "x -> x + 0 * inf",
        "x -> x + 0 * arcsin(y)",
        "x -> x + exp(sqrt(y) + -inf)",
        "x -> narrow(x).astype(f32)",
        "x -> x * 1.0000001",
        "sqrt(x * x) -> x",
        "sqrt(x * y) -> sqrt(x) * sqrt(y)",
        "log(x * x) -> 2 * log(x)",
        "sqrt(x) -> x / sqrt(x)",
        "minimum(1 / (x * x), 1) -> minimum(x / (x * x * x), 1)",
        "exp(-1 / (x * x)) -> exp(-1 / (x * x)) * x / x",
        "where(y == 0, 0, x / y) -> where(y == 0, 0, x / y) * y / y",
        "where(sqrt(x) > 1, f32(1), 0) -> where(sqrt(x) <= 1, 0, f32(1))",
        "fmax(sqrt(x), 0) * 0 + x -> sqrt(x) * sqrt(x)",
        "where(isnan(x), 0, x) -> x",
        "where(x == inf, 0, x) -> x",
        "where(x < y, z, 1) -> where(x <= y, z, 1)",
        "copysign(y, x * 0) -> copysign(y, x - x)",
        "maximum(x * z, y * z) -> maximum(x, y) * z",
        "sqrt(-1 - abs(x)) * 0 + x -> x",
    ],
)
def test_a_false_identity_is_not(identity):
    assert shown(identity) == [False]


def test_what_one_result_assumes_does_not_hold_for_another():
    assert shown("sqrt(x) + x -> sqrt(x) + sqrt(x) * sqrt(x)", "x -> sqrt(x) * sqrt(x)") == [True, False]


def test_an_input_that_may_be_nan_does_not_cancel():
    x, y = unknowns("x", [2], np.dtype(np.float32))
    pairs = [(y.terms[()], (y + x - x).terms[()]), ((y + x - x).terms[()], y.terms[()])]
    assert (are_equal(pairs), are_equal(pairs, has_specials=True)) == ([True, True], [False, True])


def test_a_test_for_nan_counts_if_an_input_may_be_one():
    x = unknowns("x", [], np.dtype(np.float32))
    pairs = [(np.where(x != x, 0, x).terms[()], x.terms[()])]
    assert (are_equal(pairs), are_equal(pairs, has_specials=True)) == ([True], [False])


def test_integers_keep_the_laws_of_a_ring_and_no_others():
    identities = "(x + y) * z -> x * z + z * y", "x * 2 // 2 -> x", "x < y -> x - y < 0", "x + 1 > x -> x == x"
    assert shown(*identities, "maximum(x, y) + z -> maximum(x + z, y + z)", dtype=np.int8) == [True] + [False] * 4


def test_a_float_stands_for_a_simple_fraction_that_rounds_to_it():
    assert [str(real_value(np.float32(x))) for x in (1 / 3, -1e-5, 0, 2**24 - 1)] == [
        "1/3",
        "-1/100000",
        "0",
        "16777215",
    ]
    assert real_value(np.float32(np.pi)) == float(np.float32(np.pi))


FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "maximum({}, {})", "minimum({}, {})", "(-{})", "abs({})"]
FORMS += ["sqrt({})", "exp({})", "log({})", "where({} < {}, {}, {})", "({} * 2)", "({} + 1)", "({0} * {0})"]
NEAR_IDENTITIES = [
    "({0} * {1} / {1})",
    "({0} + {1} - {1})",
    "exp(log({0}))",
    "log(exp({0}))",
    "(sqrt({0}) * sqrt({0}))",
]
NEAR_IDENTITIES += ["sqrt({0} * {0})", "(maximum({0}, {1}) + minimum({0}, {1}) - {1})", "abs({0})", "maximum({0}, 0)"]


def random_pair(rng, depth):
    """Two spellings of what is nearly one formula."""
    if depth:
        form, parts = rng.choice(FORMS), [random_pair(rng, rng.randrange(depth)) for _ in range(4)]
        pair = [form.format(*side) for side in zip(*parts, strict=True)]
    else:
        pair = [rng.choice("xyz")] * 2
    if rng.random() < 0.3:
        side = rng.randrange(2)
        pair[side] = rng.choice(NEAR_IDENTITIES).format(pair[side], random_pair(rng, 0)[0])
    return pair


def test_what_is_shown_holds_on_a_grid():
    rng, grid, count = random.Random(0), np.meshgrid(*[[-2.0, -0.5, 0.0, 0.5, 1.0]] * 3), 0
    for a, b in (random_pair(rng, 3) for _ in range(300)):
        if a != b and shown(f"{a} -> {b}") == [True]:
            wanted, got = evaluated(a, *grid), evaluated(b, *grid)
            is_finite, count = np.isfinite(wanted), count + 1
            np.testing.assert_allclose(got[is_finite], wanted[is_finite], atol=1e-6, err_msg=f"{a} -> {b}")
    assert count > 50
