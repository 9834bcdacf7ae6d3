"""Each op of `arith` and `math` compiles to what it means, on scalars and on vectors."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest

import tensorlab as tl

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
DTYPES |= {"i8": np.int8, "i12": np.int16, "i64": np.int64}
FLOATS = [0.0, -0.0, 0.5, -1.5, 2.5, 30.0, np.inf, np.nan]


def mapped(type, lines, xs, ys, marks, backend):
    """A row of results for each line, which computes `%r` from `%x` and `%y`."""
    body = [
        f"{line.replace('%r', f'%r{n}').replace('%t', f'%t{n}')}\naffine.store %r{n}, %out[{n}, %i] : memref<?x?xT>"
        for n, line in enumerate(lines)
    ]
    text = "\n".join(
        [
            "func.func @main(%xs: memref<?xT>, %ys: memref<?xT>, %out: memref<?x?xT>) {",
            f"affine.for %i = 0 to {len(xs)} {{",
            "%x = affine.load %xs[%i] : memref<?xT>",
            "%y = affine.load %ys[%i] : memref<?xT>",
            *body,
            f"}} {{{marks}}}\nreturn }}",
        ]
    )
    out = np.zeros((len(lines), len(xs)), DTYPES[type])
    tl.run(tl.parse(text.replace("T", type)), *(np.array(each, out.dtype) for each in (xs, ys)), out, backend=backend)
    return out if out.dtype.kind == "i" else out.astype(np.float64)


def uniform_ops(kind):
    """The ops whose operands and result have one type."""
    for name, decl in tl.ops().items():
        if not name.startswith(("arith.", "math.")):
            continue
        if "same_type" in decl.traits and len(decl.results) == 1 and name != "math.clampf":
            line = f"%r = {name} {', '.join(['%x', '%y', '%x'][: len(decl.operands)])} : T"
            if ("fastmath" in decl.attrs) == (kind == "float"):
                yield line


def rarely(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.mark.parametrize("marks", ["loop.vectorize", *rarely("")])
@pytest.mark.parametrize("type", ["f32", *rarely("f64", "f16", "bf16")])
def test_floats(type, marks):
    tests = [f"arith.cmpf {p}, %x, %y" for p in ("olt", "une", "uge")] + [f"math.is{p} %x" for p in ("inf", "normal")]
    lines = [*uniform_ops("float"), *(f"%t = {test} : T\n%r = arith.uitofp %t : i1 to T" for test in tests)]
    lines += ["%r, %t = math.sincos %x : T", "%r = math.clampf %x to [%y, %x] : T"]
    lines += ["%t = arith.constant -3 : i32\n%r = math.fpowi %x, %t : T, i32"]
    xs, ys = zip(*itertools.product(FLOATS, repeat=2), strict=True)
    got, want = (mapped(type, lines, xs, ys, marks, backend) for backend in ("native", "reference"))
    info = ml_dtypes.finfo(DTYPES[type])
    for line, a, b in zip(lines, got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=4 * float(info.eps), atol=float(info.smallest_normal), err_msg=line)


@pytest.mark.parametrize("marks", ["loop.vectorize", *rarely("")])
@pytest.mark.parametrize("type", ["i8", *rarely("i12", "i64")])
def test_integers(type, marks):
    lines = [*uniform_ops("integer"), *(f"%t, %r = arith.mul{sign}i_extended %x, %y : T" for sign in "su")]
    lines += [f"%t = arith.trunci %x : T to i3\n%r = arith.ext{sign}i %t : i3 to T" for sign in "su"]
    signed = [line for line in lines if ".sh" not in line]
    for chosen, divisors in (signed, [-3, 2]), ([line for line in lines if line not in signed], [1, 7]):
        xs, ys = zip(*itertools.product([-128, -7, -1, 1, 6, 127], divisors), strict=True)
        got, want = (mapped(type, chosen, xs, ys, marks, backend) for backend in ("native", "reference"))
        for line, a, b in zip(chosen, got, want, strict=True):
            np.testing.assert_array_equal(a, b, err_msg=line)


POLYNOMIALS = [
    "exp",
    "log",
    "tanh",
    "expm1",
    "log1p",
    "sinh",
    "cosh",
    "exp2",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "pow",
]


def in_lanes(type, names, xs, ys):
    operands = {"pow": "f %x, %y", "atan2": " %x, %y"}
    lines = [f"%r = math.{name}{operands.get(name, ' %x')} : T" for name in names]
    return mapped(type, lines, xs, ys, "loop.vectorize", "native")


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_the_polynomials_are_good_to_a_few_units_in_the_last_place(type):
    info, rng = np.finfo(DTYPES[type]), np.random.default_rng(0)
    sizes = np.exp2(rng.uniform(info.minexp + 1, info.maxexp, 20_000)), rng.uniform(0, 3, 20_000)
    angles = rng.integers(0, 1 << 20, 20_000) * (np.pi / 2)
    xs = np.concatenate([*sizes, angles, rng.uniform(0, np.log(info.max) + 1, 20_000)]).astype(info.dtype)
    xs = np.concatenate([xs, -xs])
    ys = np.choose(
        rng.integers(0, 3, len(xs)), [rng.permutation(xs), *(rng.uniform(-20, 20, len(xs)).round(n) for n in (0, 9))]
    )
    operands = np.array([xs, ys.astype(info.dtype)], np.longdouble)
    for name, got in zip(POLYNOMIALS, in_lanes(type, POLYNOMIALS, xs, ys), strict=True):
        with np.errstate(all="ignore"):
            want = getattr(np, name)(*operands[: getattr(np, name).nin]).astype(info.dtype)
        np.testing.assert_allclose(got, want, rtol=3 * info.eps, atol=2 * info.smallest_normal, err_msg=name)


def test_the_error_functions_are_good_to_a_few_units_in_the_last_place():
    info, rng = np.finfo(np.float32), np.random.default_rng(0)
    sizes = np.concatenate([np.exp2(rng.uniform(-125, 127, 5_000)), rng.uniform(0, 11, 50_000), [0, np.inf, np.nan]])
    xs = np.concatenate([sizes, -sizes]).astype(np.float32)
    for name, got in zip(["erf", "erfc"], in_lanes("f32", ["erf", "erfc"], xs, xs), strict=True):
        want = np.float32([getattr(math, name)(x) for x in xs])
        np.testing.assert_allclose(got, want, rtol=4 * info.eps, atol=2 * info.smallest_normal, err_msg=name)
        np.testing.assert_array_equal(np.signbit(got[xs == 0]), np.signbit(want[xs == 0]))


def test_the_polynomials_keep_the_sign_of_zero():
    xs, ys = np.array([*itertools.product([0.0, -0.0, 1, -1], repeat=2)]).T
    for name, got in zip(POLYNOMIALS, in_lanes("f64", POLYNOMIALS, xs, ys), strict=True):
        with np.errstate(all="ignore"):
            want = getattr(np, name)(*[xs, ys][: getattr(np, name).nin])
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]), err_msg=name)


def test_powers_and_logarithms_are_exact_where_the_result_is_a_float():
    whole = [(x, y, x**y) for x in range(-300, 300) for y in range(17) if abs(x**y) < 2**53]
    roots = [(x * x, y / 2, x**y) for x, y, _ in whole if x > 0]
    xs, ys, wanted = np.array(whole + roots, float).T
    np.testing.assert_array_equal(in_lanes("f64", ["pow"], xs, ys)[0], wanted)
    exponents, tens = np.arange(-1000.0, 1000), np.array([10**n for n in range(23)], float)
    for name, xs, wanted in (
        ("exp2", exponents, 2**exponents),
        ("log2", 2**exponents, exponents),
        ("log10", tens, range(23)),
    ):
        np.testing.assert_array_equal(in_lanes("f64", [name], xs, xs)[0], wanted)


@pytest.mark.parametrize(("type", "dtype"), [("i32", np.int32), ("ui8", np.uint8)])
def test_an_array_of_integers_takes_any_integer_power(type, dtype):
    text = "func.func @main(%x: T, %y: T) -> T { %0 = stablehlo.power %x, %y : T\nreturn %0 : T }"
    module = tl.parse(text.replace("T", f"tensor<49x{type}>"))
    xs, ys = np.array([*itertools.product([-3, -2, -1, 0, 1, 2, 37], repeat=2)]).T.astype(dtype)
    for each in module, tl.Schedule(module).auto().module:
        np.testing.assert_array_equal(tl.run(each, xs, ys, backend="native"), tl.run(module, xs, ys), strict=True)
