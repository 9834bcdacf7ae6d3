"""The `complex` dialect, against Python's `cmath` and against MLIR's own expansion into arithmetic on floats."""

import cmath
from math import inf

import numpy as np
import pytest
from support import BACKENDS, assert_pass, assert_round_trips, mlir_opt

import tensorlab as tl

C = "complex<f64>"
UNARY = {
    **{name: getattr(cmath, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh")},
    "rsqrt": lambda z: 1 / cmath.sqrt(z),
    "expm1": lambda z: cmath.exp(z) - 1,
    "log1p": lambda z: cmath.log(1 + z),
    "neg": lambda z: -z,
    "conj": lambda z: z.conjugate(),
    "sign": lambda z: z / abs(z),
}
BINARY = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "atan2": lambda y, x: -1j * cmath.log((x + 1j * y) / cmath.sqrt(x * x + y * y)),
}
MEASURES = {"re": lambda z: z.real, "im": lambda z: z.imag, "abs": abs, "angle": cmath.phase}
POINTS = [(1.5 - 2j, -0.5 + 0.25j), (-3 + 0.5j, 2 + 1j), (0.125 + 0.25j, -1 - 1j)]


def every_function():
    """Takes and gives floats, so that it still does after MLIR's expansion."""
    lines = [f"%{name} = complex.{name} %a : {C}" for name in [*UNARY, *MEASURES]]
    lines += [f"%{name} = complex.{name} %a, %b : {C}" for name in BINARY]
    lines += [f"%{name}_{part} = complex.{part} %{name} : {C}" for name in [*UNARY, *BINARY] for part in ("re", "im")]
    results = [
        *(f"%{name}_{part}" for name in [*UNARY, *BINARY] for part in ("re", "im")),
        *map("%{}".format, MEASURES),
    ]
    body, types = "\n".join(lines), ", ".join(["f64"] * len(results))
    return tl.parse(f"""func.func @main(%w: f64, %x: f64, %y: f64, %z: f64) -> ({types}) {{
      %a = complex.create %w, %x : {C}
      %b = complex.create %y, %z : {C}
      {body}
      return {", ".join(results)} : {types}
    }}""")


FUNCTIONS = every_function()
OTHERS = tl.parse("""func.func @main(%bits: i64, %n: i32) -> (complex<f32>, complex<f32>, i64, i1, i1) {
  %z = complex.bitcast %bits : i64 to complex<f32>
  %c = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
  %power = complex.powi %c, %n fastmath<nnan> : complex<f32>, i32
  %back = complex.bitcast %c : complex<f32> to i64
  %same = complex.eq %z, %c : complex<f32>
  %differs = complex.neq %z, %c : complex<f32>
  return %z, %power, %back, %same, %differs : complex<f32>, complex<f32>, i64, i1, i1
}""")


def results(module, a, b, backend="reference"):
    return np.array(tl.run(module, a.real, a.imag, b.real, b.imag, backend=backend))


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
def test_functions_compute_what_python_does(backend):
    for a, b in POINTS:
        wanted = np.array([*(f(a) for f in UNARY.values()), *(f(a, b) for f in BINARY.values())]).view(float)
        np.testing.assert_allclose(results(FUNCTIONS, a, b, backend), [*wanted, *(f(a) for f in MEASURES.values())])


@pytest.mark.tool
def test_functions_compute_what_mlir_expands_them_to():
    expanded = tl.parse(mlir_opt(str(FUNCTIONS), "--convert-complex-to-standard"))
    for a, b in [*POINTS, (1e-12 + 2e-12j, 1 + 1j), (-4 + 0j, 0.5 + 0.5j)]:
        np.testing.assert_allclose(results(FUNCTIONS, a, b), results(expanded, a, b), rtol=1e-7, atol=1e-15)


@pytest.mark.parametrize("backend", BACKENDS)
def test_bits_powers_and_comparisons(backend):
    bits = int(np.complex64([1 - 2j]).view(np.int64)[0])
    z, power, back, same, differs = tl.run(OTHERS, bits, -3, backend=backend)
    assert (z, back, same, differs) == (1 - 2j, bits, True, False)
    np.testing.assert_allclose(power, (1 - 2j) ** -3, rtol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_parts_are_kept_exactly(backend):
    module = tl.parse(f"""func.func @main(%x: f64, %y: f64) -> ({C}, {C}) {{
      %z = complex.create %x, %y : {C}
      %sign = complex.sign %z : {C}
      return %z, %sign : {C}, {C}
    }}""")
    z, _ = map(np.asarray, tl.run(module, -0.0, inf, backend=backend))
    assert (np.signbit(z.real), z.real, z.imag) == (True, 0, inf)
    assert tl.run(module, 0.0, 0.0, backend=backend)[1] == 0


def test_constants_fold():
    before = f"""func.func @main() -> ({C}, f64) {{
      %i = complex.constant [0.0, 1.0] : {C}
      %square = complex.mul %i, %i : {C}
      %size = complex.abs %square : {C}
      return %square, %size : {C}, f64
    }}"""
    after = f"""func.func @main() -> ({C}, f64) {{
      %square = complex.constant [-1.0, 0.0] : {C}
      %size = arith.constant 1.0 : f64
      return %square, %size : {C}, f64
    }}"""
    assert_pass("canonicalize", before, after)


def test_narrow_parts_are_read_but_do_not_run():
    module = tl.parse("""func.func @main(%x: f16) -> f16 {
      %z = complex.create %x, %x : complex<f16>
      %y = complex.abs %z : complex<f16>
      return %y : f16
    }""")
    with pytest.raises(tl.UnsupportedError, match=r"line 2.*complex<f16>"):
        tl.run(module, 1.0, backend="reference")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("complex.create %x, %x : complex<f64>", "f64"),
        ("complex.constant [1.0] : complex<f64>", "two parts"),
        ("complex.constant [1.0, 2.0] : complex<f32>", "two parts of type f32"),
        ("complex.add %x, %x : f32", "a complex number"),
        ("complex.bitcast %x : f32 to complex<f32>", "one width"),
        ("complex.bitcast %x : f32 to i32", "exactly one side"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(f"func.func @f(%x: f32) {{\n{line}\nreturn }}")
    assert caught.value.location.line == 2


@pytest.mark.tool
@pytest.mark.parametrize("module", [FUNCTIONS, OTHERS], ids=["functions", "others"])
def test_mlir_opt_reads_both_forms_alike(module):
    assert_round_trips(module)
    expected = mlir_opt(str(module))
    assert mlir_opt(module.text(generic=True)) == expected
    assert tl.structural_equal(tl.parse(expected), module)
