"""Complex numbers and arrays in kernels, against NumPy and Python."""

import cmath

import jax
import numpy as np
import pytest
from support import op_names
from support.python_programs import assert_like_python, assert_matches, define

import tensorlab as tl

EVERYWHERE = ("reference", "jax", "native")
RNG = np.random.default_rng(0)
Z, W = RNG.standard_normal((2, 3, 3, 2)).view(complex)[..., 0]
X = RNG.standard_normal((3, 3))
UNARY = [
    "abs",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctanh",
    "conj",
    "cos",
    "cosh",
    "exp",
    "exp2",
    "expm1",
    "imag",
    "iscomplex",
    "isfinite",
    "isinf",
    "isnan",
    "isreal",
    "log",
    "log10",
    "log1p",
    "log2",
    "logical_not",
    "negative",
    "positive",
    "real",
    "rint",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
]
BINARY = [
    "add",
    "divide",
    "equal",
    "greater_equal",
    "less",
    "logical_and",
    "maximum",
    "minimum",
    "multiply",
    "not_equal",
    "power",
    "subtract",
]


def returning(parameters, *expressions):
    return define(f"def f({parameters}):\n    return {', '.join(expressions)},", cmath=cmath)


@pytest.mark.slow
@pytest.mark.parametrize("args", [(Z, W), (Z.astype("F"), W.astype("F")), (Z[0, 0], W[0, 0])], ids=["c16", "c8", "one"])
def test_every_element_wise_function(args):
    calls = [f"np.{name}(z)" for name in UNARY] + [f"np.{name}(z, w)" for name in BINARY]
    assert_like_python(returning("z, w", *calls), *args, backends=EVERYWHERE)


@pytest.mark.parametrize(
    "name", ["sqrt", "log", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh", "angle"]
)
def test_the_sign_of_a_zero_picks_the_side_of_a_cut(name):
    ends = [(x, zero) for x in (-2.0, -0.5, 0.5, 2.0) for zero in (0.0, -0.0)]
    points = np.array([complex(*parts[::step]) for parts in ends for step in (1, -1)])
    assert_like_python(returning("z", f"np.{name}(z)"), points, backends=("reference", "native"))


@pytest.mark.parametrize("z", [Z, Z.astype("F"), Z[0, 0], np.complex64(Z[0, 0]), 0.5 - 2j], ids=str)
def test_dtypes_are_numpys(z):
    others = ["2", "1.5", "1j", "True", "c", "x", "x[0, 0]", "np.float32(x)", "np.int8(n)", "n", "np.complex64(c)"]
    function = returning("z, c, x, n", *(f"z * {each} - {each} / z" for each in others), "x + c", "np.float32(x) * c")
    assert_like_python(function, z, 1 - 1j, X, 3)


EXPRESSIONS = [
    "z**2, z**3, z**0, z**1, z**-2, z**7.0, z**0.5, z**n, 2**z, c**z, z**c, (0 * z)**n, (0 * z)**0",
    "z.sum(), z.sum(0), z.prod(1), z.mean(), z.var(), z.std(1), np.linalg.norm(z), z.any(), (z * 0).all(0)",
    "z.max(), z.min(0), z.argmax(), z.argmin(1), z.T.real, z.itemsize",
    "z @ z.conj().T, z @ x, x[0] @ z, np.dot(z[0], z[1]), np.outer(z[0], x[1]), z[:n, 0] @ z[0, :n], z[:n].sum()",
    "z.real * z.imag, z.real[1, 2], z.imag[n], z[0, 0].real, z[:n].imag.sum(), x.real, x.imag, n.imag, c.real",
    "z.astype(np.complex64), z.astype(float), z.astype(bool), (1j * x).astype(bool), x.astype(complex), z.astype(int)",
    "np.zeros(2, complex), np.ones_like(z), np.full(2, c), np.array([1, c, 2j]), np.eye(2, dtype='F'), z.reshape(-1)",
    "np.where(x > 0, z, 0), np.where(z, 1j, x), z if n > 1 else x + 0j, (1j, c, 2)[n - 1], z[0, 0].item(), np.round(z)",
    "complex(n), complex(n, x[0, 0]), complex(c), complex(c, z[0, 0]), np.csingle(n), c.conjugate(), (1j).conjugate()",
    "abs(c), -c, c == n, c != 1j, bool(c), not c, c / n, n / c, c / 49 * 49, c**n, c**-n, n**c, sum(z[0]), (-8) ** 0.5",
    "np.iscomplexobj(z), np.isrealobj(z), np.angle(z, deg=True), np.angle(x), z.conj(), x.conj(), np.conj(x)",
    "cmath.exp(c), cmath.sqrt(-n), cmath.log(c, n), cmath.acos(c), cmath.atanh(c), cmath.sinh(z[0, 0]), cmath.isnan(c)",
    "cmath.phase(c), *cmath.polar(c), cmath.rect(n, x[0, 0]), cmath.exp(1j * cmath.pi) * np.complex64(c)",
]


@pytest.mark.slow
@pytest.mark.parametrize("expressions", EXPRESSIONS)
@pytest.mark.parametrize("backend", EVERYWHERE)
def test_expressions(expressions, backend):
    function, args = returning("z, x, c, n", expressions), (Z, X, 0.5 - 2j, 2)
    assert_matches(tl.from_python(function, *args), function, *args, backend=backend)


def fourier(x):
    out = np.zeros(len(x), complex)
    for k in range(len(x)):
        for t in range(len(x)):
            out[k] += x[t] * cmath.exp(-2j * cmath.pi * k * t / len(x))
    return out


def product(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            for k in range(i + 1):
                c[i, j] -= a[i, k] * b[k, j]


def horner(coefficients, z):
    total, norm = 0, 0.0
    for each in coefficients:
        total = total * z + each
        norm += each * each.conjugate()
    return total, norm


def escape(points, counts):
    for i, j in np.ndindex(points.shape):
        z = 0.0
        while counts[i, j] < 20 and z.real**2 + z.imag**2 < 4:
            z = z * z + points[i, j]
            counts[i, j] += 1


def butterflies(a):
    half = 1
    while half < len(a):
        for start in range(0, len(a), 2 * half):
            for k in range(start, start + half):
                turned = np.exp(-1j * np.pi * (k - start) / half) * a[k + half]
                a[k], a[k + half] = a[k] + turned, a[k] - turned
        half *= 2


def by_parts(z, x):
    out = np.empty_like(z)
    for i in range(len(z)):
        out.real[i] = x[i]
    out.imag = z.real
    out[1:].imag *= 2
    z.imag[0, 1] += out.real[2, 2]
    x.real[0] = 1
    return out


def roots(x, z):
    for i in range(len(x)):
        number = x[i] if i % 2 else z[i]
        z[i] = np.sqrt(number)


def evolve(psi, potential, steps):
    for _ in range(steps):
        psi[1:-1] += 0.1j * (psi[2:] - 2 * psi[1:-1] + psi[:-2])
        psi *= np.exp(-0.1j * potential)
        psi /= np.sqrt(np.sum(np.abs(psi) ** 2))


def newton(z):
    for _ in range(4):
        moving = np.abs(z**3 - 1) > 0.5
        z[moving] -= (z[moving] ** 3 - 1) / (3 * z[moving] ** 2)
    z.imag[z.real < 0] = 0
    return z[z.imag > 0].real.sum(), z[[2, 0]].conj(), z.real[[1, 1]]


KERNELS = [
    (newton, Z),
    (fourier, X.ravel()),
    (product, Z, W, Z * W),
    (product, Z.astype("F"), X.astype("f"), W.astype("F")),
    (horner, Z[0], 0.5 + 1j),
    (horner, Z[0].astype("F"), 0.5 + 1j),
    (escape, Z / 2, np.zeros((3, 3), int)),
    (butterflies, Z.ravel()[:8]),
    (by_parts, Z, X),
    (roots, -abs(X.ravel()), Z.ravel()),
    (evolve, Z.ravel(), X.ravel(), 3),
]


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel[0].__name__)
def test_kernels_on_every_backend_and_scheduled(kernel):
    module = assert_like_python(*kernel, backends=EVERYWHERE)
    assert_matches(tl.Schedule(module).auto().module, *kernel, backend="native")


def test_sizes_may_be_symbolic():
    module = tl.from_python(evolve, "memref<?xcomplex<f64>>", "memref<?xf64>", 1)
    for backend in EVERYWHERE:
        assert_matches(module, evolve, Z.ravel(), X.ravel(), 2, backend=backend)


def test_a_complex_sum_is_a_reduction():
    a = RNG.standard_normal((40, 80)).view(complex)
    module = tl.from_python(product, a, a, a)
    arrays = tl.apply(module, "vectorize-loops")
    assert "stablehlo.dot_general" in op_names(arrays)
    assert_matches(arrays, product, a / 8, a.T / 8, a)
    fast = tl.Schedule(module).vectorize("k").parallelize("i").module
    assert_matches(fast, product, a / 8, a.T / 8, a, backend="native")


def test_a_real_function_with_complex_variables_has_a_gradient():
    def power(x):
        total = 0j
        for k in range(len(x)):
            total += x[k] * np.exp(1j * k * x[k])
        return abs(total)

    x, steps = X[0], 1e-6 * np.eye(3)
    slopes = [(power(x + step) - power(x - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(tl.run(tl.grad(tl.from_python(power, x), wrt=0), x, 1.0), slopes, rtol=1e-6)


def test_jax_differentiates_loops_over_complex_arguments():
    def energy(z):
        total = 0.0
        for i in range(len(z)):
            if z[i] != 0:
                total += np.log(z[i] * z[i]).real
        return total

    z = np.complex64([1 + 2j, 0, -3j, 0.5, 2 - 1j, 1j])
    slopes = jax.grad(tl.to_jax(tl.from_python(energy, z)))(z)
    np.testing.assert_allclose(slopes, np.divide(2, z, out=np.zeros_like(z), where=z != 0), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("expression", ["1 / c", "1j / c.real", "c**-1", "c**1j", "cmath.log(c)", "cmath.atanh(c + 1)"])
def test_what_python_raises_at_zero_is_an_error(expression):
    function = returning("c", expression)
    with pytest.raises((ZeroDivisionError, ValueError)):
        function(0j)
    with pytest.raises(tl.RunError, match="line 2"):
        tl.run(tl.from_python(function, 0j), 0j, backend="native")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y = float(c)", "needs a real number"),
        ("y = math.sqrt(c)", "needs a real number"),
        ("y = c // 2", "have no 'floor_divide'"),
        ("y = max(c, 1)", "have no 'greater'"),
        ("y = z % 2", "not defined"),
        ("y = x[c]", "must be an integer"),
        ("x += z", "cannot update an array of float64"),
        ("x.imag = 1", "no imaginary part"),
        ("z.real = c", "needs a real number"),
        ("c.real = 1", "array"),
        ("y = z.real; y[0] = 1", "second name"),
        ("y = z.imag; z[0] = 1; return y[0]", "second name"),
    ],
)
def test_what_has_no_meaning_or_would_lose_a_write_is_refused(line, message):
    with pytest.raises(tl.UnsupportedError, match=message) as caught:
        tl.from_python(define(f"def f(z, x, c):\n    {line}"), Z, X, 1j)
    assert caught.value.location.line == 2
