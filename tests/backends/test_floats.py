"""Floats keep IEEE's meaning and their written order, whatever XLA would rather compute."""

from fractions import Fraction

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from support import op_names
from support.python_programs import define

import tensorlab as tl

pytestmark = pytest.mark.usefixtures("quick_compiles")

EXACT = """
x / 49; x / s; x / y / y; x / (y / s); x * 1e30 * 1e30; x * s * s; x + 12582912.0 - 12582912.0; 1e9 - x + 1e9
x * 0.5 + y * 0.5; x / np.sqrt(y); np.sqrt(x * x); x * (y > 0); (y > 0) / s; np.where(abs(x) >= 0, x, s); x // s
x * x - y * y; x * y + s
"""
CLOSE = "np.log(np.exp(x)); np.exp(x) * np.exp(y); x / np.exp(y); np.log(x**y); (x**4.0) ** 0.25; s / x**y"
SPELLINGS = {
    "arrays": "def f(x, y, s):\n return {},",
    "array code": "def f(a, b, s):\n out = np.zeros(({count}, len(a)), a.dtype)\n for i in range(len(a)):\n"
    "  x, y = a[i], b[i]\n  {targets}, = {},\n return out",
    "scalar loop": "def f(a, b, s):\n out, i = np.zeros(({count}, len(a)), a.dtype), 0\n while i < len(a):\n"
    "  x, y = a[i], b[i]\n  {targets}, = {},\n  i += 1\n return out",
}


@pytest.fixture(params=["XLA", "handed over"])
def either_way(request, monkeypatch):
    if request.param == "XLA":
        request.getfixturevalue("xla_only")
    else:
        monkeypatch.setattr("tensorlab.backends.jax.handover.SMALL_RUN", -1)


def on_jax(function, *args):
    return tl.run(tl.from_python(function, *args), *args, backend="jax")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("table", "rtol"), [(EXACT, 0), (CLOSE, 1e-5)], ids=["exact", "close"])
@pytest.mark.usefixtures("either_way")
def test_each_op_is_computed_as_written(spelling, table, rtol):
    formulas = [each.strip() for each in table.strip().replace("\n", ";").split(";")]
    targets = ", ".join(f"out[{row}, i]" for row in range(len(formulas)))
    function = define(SPELLINGS[spelling].format(", ".join(formulas), count=len(formulas), targets=targets))
    values = np.float32([0, 1, -3, 2.7, 41, 82, 123, 164, 205, 287, 328, -200, 1e-25, 1e25, 3e38, np.inf, np.nan])
    args = *(each.ravel() for each in np.meshgrid(values, values)), np.float32(41)
    with np.errstate(all="ignore"):
        wanted = np.array(function(*args))
    # The absolute tolerance is for subnormal results, which XLA flushes.
    for formula, got, want in zip(formulas, on_jax(function, *args), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol, atol=1e-37, err_msg=formula)


def test_a_quotient_is_exact_whatever_the_caller_makes_constant():
    x, width = np.float32(41 * np.arange(300)), np.float32(41)
    function = tl.to_jax(tl.from_python(define("def f(x, width):\n return x / width"), x, width))
    for call in (lambda w: function(x, w), lambda w: function(x, width), lambda w: function(jnp.full(300, w * 7), w)):
        assert not np.any(np.asarray(jax.jit(call)(width)) % 1)
    assert not np.any(np.asarray(jax.vmap(function, (0, None))(np.stack([x, x]), width)) % 1)
    assert jax.grad(lambda w: function(x, w)[3])(width) == pytest.approx(-3 / 41)


def test_adding_zero_clears_the_sign_of_a_zero():
    assert not np.signbit(on_jax(define("def f(x):\n return x + 0.0"), np.float32(-0.0)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.usefixtures("either_way")
def test_logarithms_and_roots_are_exact_at_whole_powers(dtype):
    function = define("def f(a, b, c):\n return np.log2(a), np.log10(b), np.cbrt(c)")
    n = np.arange(-37, 39)
    args = [np.array([float(Fraction(base) ** int(k)) for k in n], dtype) for base in (2, 10)] + [dtype(n**3)]
    for got in on_jax(function, *args):
        np.testing.assert_array_equal(got, n)
    odd = dtype([0, -1, np.inf, np.nan, 1 + 2**-20, np.finfo(dtype).max, np.finfo(dtype).tiny, 7])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(on_jax(function, odd, odd, odd), function(odd, odd, odd), 4 * np.finfo(dtype).eps)


def test_logarithms_have_their_slopes_at_whole_powers():
    function = tl.to_jax(tl.from_python(define("def f(x):\n return np.log2(x) + np.log10(x)"), np.float32(8)))
    assert jax.grad(function)(np.float32(8)) == pytest.approx(1 / (8 * np.log(2)) + 1 / (8 * np.log(10)))


@pytest.mark.parametrize("op", ["math.powf %x, %n : f32", "math.fpowi %x, %k : f32, i8"])
def test_whole_powers_have_every_derivative_at_zero(op):
    text = f"""func.func @main(%x: f32, %k: i8) -> f32 {{
      %n = arith.sitofp %k : i8 to f32
      %y = {op}
      return %y : f32
    }}"""
    slope, powers = jax.grad(tl.to_jax(tl.parse(text))), np.int8([0, 1, 2, 3])
    both = jax.jit(jax.vmap(jax.value_and_grad(slope), (None, 0)))
    for zero in np.float32([0.0, -0.0]):
        np.testing.assert_array_equal(both(zero, powers), [[0, 1, 0, 0], [0, 0, 2, 0]])
    np.testing.assert_allclose(both(np.float32(-2), powers), [[0, 1, -4, 12], [0, 0, 2, -12]], 1e-6)


def test_a_power_has_a_slope_in_its_exponent():
    x, y = np.float32([0, 0, 2]), np.float32([0, 2, 3])
    function = tl.to_jax(tl.from_python(define("def f(x, y):\n return x**y"), x, y))
    np.testing.assert_allclose(jax.grad(lambda y: function(x, y).sum())(y), [0, 0, 8 * np.log(2)], 1e-6)


def extremes(x):
    pooled = lax.reduce_window(x, -np.inf, lax.max, (2, 2), (2, 2), "VALID")
    return x.max(), x.min(0), pooled, jnp.maximum(x, 0).sum(1), lax.clamp(x.dtype.type(0), x, x.dtype.type(1)).sum(0)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.usefixtures("either_way")
def test_large_extremes_keep_nan(dtype):
    x = np.ones((80, 80), dtype)
    x[5, 7] = np.nan
    for got in tl.run(tl.from_jax(extremes, x), x, backend="jax"):
        assert np.isnan(got).sum() == 1
    function = define("def f(x):\n return x.max(), np.minimum(x, 0).sum(0)")
    assert [np.isnan(got).sum() for got in on_jax(function, x)] == [1, 1]


def test_large_extremes_have_their_gradients():
    x = np.float32(np.random.default_rng(0).permutation(6400).reshape(80, 80) + 2)

    def slopes(function):
        return jax.jit(jax.grad(lambda x: sum(each.sum() for each in function(x))))(x)

    np.testing.assert_array_equal(slopes(tl.to_jax(tl.from_jax(extremes, x))), slopes(extremes))


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize(
    ("op", "source", "target", "exponents"),
    [
        ("arith.truncf", "f64", "f16", [-14, 0, 14]),
        ("arith.truncf", "f64", "bf16", [-100, 0, 100]),
        ("stablehlo.convert", "f64", "f16", [0]),
        ("arith.sitofp", "i32", "bf16", range(10, 31)),
        ("arith.sitofp", "i64", "bf16", range(10, 63)),
        ("arith.uitofp", "i64", "bf16", range(10, 63)),
    ],
)
def test_a_narrow_float_is_rounded_once(backend, op, source, target, exponents):
    """Just above and just below two halfway points, one of which ties downwards and one upwards."""
    bits, numbers, wanted = ml_dtypes.finfo({"f16": np.float16, "bf16": ml_dtypes.bfloat16}[target]).nmant, [], []
    for exponent in exponents:
        unit = Fraction(2) ** (exponent - bits)
        nudge = unit / 2**40 if source == "f64" else 1
        for steps, offset, result in (0, nudge, 1), (0, 0, 0), (0, -nudge, 0), (1, nudge, 2), (1, 0, 2), (1, -nudge, 1):
            for sign in (1,) if op == "arith.uitofp" else (1, -1):
                numbers.append(sign * (unit * (2**bits + steps) + unit / 2 + offset))
                wanted.append(float(sign * unit * (2**bits + result)))
    x = np.array([*map(float if source == "f64" else int, numbers)], f"{source[0]}{int(source[1:]) // 8}")
    before, after = (f"tensor<{len(x)}x{element}>" for element in (source, target))
    text = f"""func.func @main(%x: {before}) -> {after} {{
      %y = "{op}"(%x) : ({before}) -> {after}
      return %y : {after}
    }}"""
    assert np.asarray(tl.run(tl.parse(text), x, backend=backend)).astype(float).tolist() == wanted


def running(update):
    return define(
        f"def f(x):\n y, v = np.zeros_like(x), x[0]\n for i in range(1, len(x)):\n  v = {update}\n  y[i] = v\n return y"
    )


@pytest.mark.parametrize(
    ("dtype", "first", "rest", "update"),
    [
        (np.float16, 20000, 1, "0.25 * v + x[i]"),
        (np.float16, 2040, 1, "v + x[i]"),
        (np.float32, 3e38, 1e-30, "-0.25 * v + x[i]"),
        (np.float32, np.inf, 1, "0.25 * v + x[i]"),
        (np.float64, 1e300, 1e-300, "v / 1024 + x[i]"),
        (np.float32, 0.3, 1.3, "v + 12582912.0 - 12582912.0 + x[i]"),
    ],
)
@pytest.mark.usefixtures("xla_only")
def test_a_recurrence_gives_what_its_loop_does(dtype, first, rest, update):
    function, x = running(update), dtype([first] + [rest] * 299)
    raised = tl.apply(tl.from_python(function, x), "vectorize-loops")
    np.testing.assert_allclose(tl.run(raised, x, backend="jax"), function(x), 1e-5)


def products(term):
    loops = " for i in range(len(a)):\n  for j in range(b.shape[1]):\n   for k in range(len(b)):\n"
    return define(
        f"def f(a, d, b):\n c = np.zeros((len(a), b.shape[1]), a.dtype)\n{loops}    c[i, j] += {term}\n return c"
    )


@pytest.mark.parametrize("rows", [slice(None), slice(1, 2)], ids=["every row", "one row"])
@pytest.mark.parametrize(
    ("term", "sign"),
    [("d[i, k] * b[k, j] - a[i, k] * b[k, j]", 1), ("d[i, k] * b[k, j] + a[i, k] * b[k, j]", -1)],
    ids=["difference", "sum"],
)
@pytest.mark.usefixtures("xla_only")
def test_terms_that_cancel_do_so_before_they_are_summed(term, sign, rows):
    """Each product is exact, and so is each difference, but the sum of either matrix's products is not."""
    rng = np.random.default_rng(0)
    a, d = np.float32(rng.integers(2**19, 2**20, (2, 3, 400)) * [[[1]], [[sign]]])
    b, d = np.float32(rng.integers(1, 8, (400, 4))), d * 3
    d[rows] = sign * (a[rows] + rng.integers(0, 3, a[rows].shape))
    module = tl.apply(tl.from_python(products(term), a, d, b), "vectorize-loops")
    assert "stablehlo.dot_general" in op_names(module)
    np.testing.assert_allclose(tl.run(module, a, d, b, backend="jax"), products(term)(a, d, b), 1e-5)
    slopes = jax.grad(lambda d: tl.to_jax(module)(a, d, b).sum())(d)
    np.testing.assert_array_equal(slopes, np.broadcast_to(b.sum(1), d.shape))


@pytest.mark.usefixtures("either_way")
def test_regrouped_factors_do_not_overflow():
    function = products("a[i, k] * b[k, j] * d[0] * d[0]")
    a, b = np.full((5, 6), 1e-15, np.float32), np.full((6, 7), 1e-15, np.float32)
    d = np.float32([1e30])
    np.testing.assert_allclose(on_jax(function, a, d, b), function(a, d, b), 1e-5)


@pytest.mark.usefixtures("either_way")
def test_updates_in_place_are_not_merged():
    function = define("def f(x):\n for i in range(len(x)):\n  x[i] += 12582912.0\n  x[i] -= 12582912.0\n return x")
    np.testing.assert_array_equal(on_jax(function, np.full(300, 2.7, np.float32)), 3)


@pytest.mark.usefixtures("either_way")
def test_terms_cancel_across_statements():
    function = products("d[i, k] * b[k, j]\n    c[i, j] -= a[i, k] * b[k, j]")
    a, b = np.float32(np.random.default_rng(0).integers(2**21, 2**22, (3, 400))), np.ones((400, 4), np.float32)
    np.testing.assert_array_equal(on_jax(function, a, a + 1, b), 400)
