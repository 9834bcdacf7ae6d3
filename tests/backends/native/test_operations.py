"""Each op of `arith` and `math` compiles to what it means, on scalars and on vectors."""

import itertools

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


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_the_polynomials_are_good_to_a_few_units_in_the_last_place(type):
    info, rng = np.finfo(DTYPES[type]), np.random.default_rng(0)
    sizes = np.exp2(rng.uniform(info.minexp + 1, info.maxexp, 20_000)), rng.uniform(0, 3, 20_000)
    xs = np.concatenate([*sizes, rng.uniform(0, np.log(info.max) + 1, 20_000)]).astype(info.dtype)
    xs = np.concatenate([xs, -xs])
    got = mapped(
        type, [f"%r = math.{name} %x : T" for name in ("exp", "log", "tanh")], xs, xs, "loop.vectorize", "native"
    )
    with np.errstate(all="ignore"):
        want = [function(xs.astype(np.longdouble)).astype(info.dtype) for function in (np.exp, np.log, np.tanh)]
    np.testing.assert_allclose(got, want, rtol=3 * info.eps, atol=2 * info.smallest_normal)
