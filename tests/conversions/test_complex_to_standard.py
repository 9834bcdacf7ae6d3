"""`convert-complex-to-standard`, against the meanings of the ops, which are NumPy's functions."""

from itertools import product
from math import inf, nan

import numpy as np
import pytest
from support import assert_pass

import tensorlab as tl
from tensorlab.dialects.complex.formulas import FORMULAS

C = "complex<f64>"
BINARY = ("add", "sub", "mul", "div", "pow", "atan2", "eq", "neq")
NAMES = [name.removeprefix("complex.") for name in FORMULAS if name != "complex.powi"]


def before_and_after(name, part, *columns):
    z = f"complex<{part}>"
    result = part if name in ("abs", "angle") else "i1" if name in ("eq", "neq") else z
    before = tl.parse(f"""func.func @main(%a: {z}, %b: {z}) -> {result} {{
      %r = complex.{name} %a{", %b" * (name in BINARY)} : {z}
      return %r : {result}
    }}""")
    after = tl.apply(before, "convert-complex-to-standard")
    assert {op.name for op in after.walk()}.isdisjoint(FORMULAS)
    rows = [*zip(columns[0], columns[-1], strict=True)]
    return [np.array([tl.run(m, a, b, backend="reference") for a, b in rows]) for m in (before, after)]


def test_a_product_is_four_products_of_floats():
    before = f"""func.func @main(%x: f64, %y: f64, %z: {C}) -> f64 {{
      %w = complex.create %x, %y : {C}
      %product = complex.mul %w, %z : {C}
      %real = complex.re %product : {C}
      return %real : f64
    }}"""
    after = f"""func.func @main(%x: f64, %y: f64, %z: {C}) -> f64 {{
      %0 = complex.re %z : {C}
      %1 = complex.im %z : {C}
      %2 = arith.mulf %x, %0 : f64
      %3 = arith.mulf %y, %1 : f64
      %4 = arith.subf %2, %3 : f64
      return %4 : f64
    }}"""
    assert_pass("convert-complex-to-standard", before, after, 1.0, 2.0, 3 - 4j)


@pytest.mark.parametrize("part", ["f32", "f64"])
@pytest.mark.parametrize("name", NAMES)
def test_each_function_is_accurate_at_every_size(name, part):
    rng, dtype = np.random.default_rng(0), np.complex64 if part == "f32" else np.complex128
    sizes = np.repeat([0.5, 2] if name in ("pow", "atan2") else [1e-9, 1e-3, 1, 1, 15], 3)
    a, b = (rng.standard_normal((2, len(sizes), 2)).view(complex)[..., 0] * sizes).astype(dtype)
    wanted, found = before_and_after(name, part, np.append(a, dtype(1 + 1e-5j)), np.append(b, dtype(1 + 1e-5j)))
    np.testing.assert_allclose(found, wanted, rtol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["abs", "angle", "conj", "exp", "log", "sqrt"])
def test_zeros_infinities_and_nans_give_what_numpy_gives(name):
    points = [complex(*parts) for parts in product([0.0, -0.0, 2, -2, 1e308, inf, -inf, nan], [0.0, -0.0, 1, -inf])]
    wanted, found = before_and_after(name, "f64", [z for z in points if name != "exp" or np.isfinite(z.imag)])
    np.testing.assert_allclose(found.view(float), wanted.view(float), rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        (
            "div",
            [
                (1 - 1j, 0j),
                (0j, 0j),
                (1, -0.0),
                (1e300 + 1e300j, 1e300 - 1e300j),
                (1e-300j, 1e-300),
                (1, inf),
                (inf, 2j),
            ],
        ),
        ("pow", [(0j, 0j), (0j, 2.5), (0j, -1.5), (inf, 0j), (-8, 1 / 3), (0j, 1 + 1j)]),
        ("exp", [(710 + 0.8j, 0), (800, 0), (complex(-inf, inf), 0)]),
        ("tanh", [(30 + 1j, 0), (-1000 + 1j, 0), (inf, 0)]),
        ("sin", [(800j, 0)]),
        ("cos", [(800j, 0)]),
    ],
)
def test_nothing_overflows_on_the_way_and_zero_is_a_special_case(name, pairs):
    wanted, found = before_and_after(name, "f64", *np.array(pairs, complex).T)
    np.testing.assert_allclose(found.view(float), wanted.view(float), rtol=1e-14)
