"""StableHLO's element-wise ops give XLA's answers on the values where NumPy's differ."""

import itertools

import jax
import ml_dtypes
import numpy as np
import pytest
from support.xla_oracle import assert_gives, assert_matches_xla, assert_rejected, floats, program, type_of

import tensorlab as tl
from tensorlab.dialects.stablehlo import elementwise as tables
from tensorlab.dialects.stablehlo.dialect import kind_of

RECENT = ("exp2", "log2", "fma")  # Only the newest jaxlib reads these.
# XLA's integer power reads only a few bits of the exponent. It has no complex cube root, and unlike the
# specification and JAX, its complex maximum ignores imaginary parts.
LEFT_OUT = {("power", "i"), ("power", "u"), ("cbrt", "c"), ("maximum", "c"), ("minimum", "c")}
QUICK = [np.bool_, np.int8, np.float32]
SLOW = [np.uint32, np.int32, np.int64, np.uint8, np.uint64, np.float16, ml_dtypes.bfloat16, np.float64, np.complex64]
DTYPES = [*QUICK, *(pytest.param(dtype, marks=pytest.mark.slow) for dtype in SLOW)]


def edge_values(dtype):
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.array([False, True])
    if kind in "iu":
        info = np.iinfo(dtype)
        small = np.array([0, 1, 2, 7, -1, -2, -7, info.bits - 1, info.bits]).astype(dtype)
        return np.concatenate([small, np.array([info.min, info.max], dtype)])
    if kind == "c":
        return np.array([1 + 2j, 1 - 3j, -0.5 + 0.25j, 2 + 0.5j], dtype)
    return np.array([0.0, -0.0, 0.5, -0.5, 1, 1.5, 2.5, -2.5, -0.25, 300, np.inf, -np.inf, np.nan], dtype)


def all_pairs(dtype):
    x, y = np.array(list(itertools.product(edge_values(dtype), repeat=2)), dtype).T
    return {"x": x.copy(), "y": y.copy()}


@pytest.mark.parametrize("dtype", DTYPES)
def test_tables_of_ops_match_xla(dtype):
    arrays = all_pairs(dtype)
    kind = kind_of(type_of(arrays["x"]))
    lines = [
        f"%r_{row.name} = stablehlo.{row.name} {operands} : T(x)"
        for rows, operands in [
            (tables.UNARY + tables.APPROXIMATE, "%x"),
            (tables.COMMUTATIVE + tables.BINARY, "%x, %y"),
        ]
        for row in rows
        if kind in row.kinds and row.name not in RECENT and (row.name, kind) not in LEFT_OUT
    ]
    truth = type_of(arrays["x"].astype(bool))
    for direction in ("EQ", "NE") if kind == "c" else ("EQ", "NE", "LT", "LE", "GT", "GE"):
        for order in ["", ", TOTALORDER"][: 1 + (kind == "f")]:
            name = f"%r_{direction}{order[2:]}"
            lines.append(f"{name} = stablehlo.compare {direction}, %x, %y{order} : (T(x), T(x)) -> {truth}")
    lines.append(f"%r_select = stablehlo.select %r_NE, %x, %y : {truth}, T(x)")
    assert_matches_xla("\n".join(lines), **arrays)


@pytest.mark.parametrize("dtype", DTYPES)
def test_convert_saturates_wraps_and_rounds_as_xla_does(dtype):
    x = edge_values(dtype)
    if x.dtype.kind == "f" and x.itemsize > 2:
        x = np.concatenate([x, np.array([2.0**31, -(2.0**31), 2.0**63, 2.0**64, -1.75, 127.5], dtype)])
    targets = [type_of(np.zeros(x.shape, target)) for target in QUICK + SLOW]
    assert_matches_xla("\n".join(f"%r{n} = stablehlo.convert %x : (T(x)) -> {t}" for n, t in enumerate(targets)), x=x)


def test_ops_that_change_the_element_type_match_xla():
    assert_matches_xla(
        """
        %r0 = stablehlo.complex %x, %y : tensor<4xcomplex<f32>>
        %r1 = stablehlo.real %r0 : (tensor<4xcomplex<f32>>) -> T(x)
        %r2 = stablehlo.imag %r0 : (tensor<4xcomplex<f32>>) -> T(x)
        %r3 = stablehlo.abs %r0 : (tensor<4xcomplex<f32>>) -> T(x)
        %r4 = stablehlo.imag %x : T(x)
        %r5 = stablehlo.abs %x : T(x)
        %r6 = stablehlo.is_finite %y : (T(x)) -> tensor<4xi1>
        %r7 = stablehlo.bitcast_convert %x : (T(x)) -> tensor<4x4xui8>
        %r8 = stablehlo.bitcast_convert %r7 : (tensor<4x4xui8>) -> tensor<4xi32>
        %r9 = stablehlo.bitcast_convert %s : (f32) -> i32
        %ra = stablehlo.reduce_precision %x, format = e5m2 : T(x)
        %rb = stablehlo.clamp %s, %x, %y : (f32, T(x), T(x)) -> T(x)
        %rc = stablehlo.select %p, %x, %y : i1, T(x)
        %rd = stablehlo.exponential %x {result_accuracy = #stablehlo.result_accuracy<
                mode = #stablehlo.result_accuracy_mode<HIGHEST>>} : T(x)
        """,
        x=np.float32([1.3, -2, 0, 7]),
        y=np.float32([np.inf, 3, -0.0, 0.1]),
        s=np.float32(0.5),
        p=np.bool_(False),
    )


def test_recent_ops_and_integer_powers_match_python():
    x, bases, exponents = np.float32([0.5, 3, 8]), np.int32([3, -2, 5, -1, 1, 0]), np.int32([100, 3, -1, -3, -2, 0])
    body = """%r0 = stablehlo.exp2 %x : T(x)
              %r1 = stablehlo.log2 %x : T(x)
              %r2 = stablehlo.fma %x, %x, %x : T(x)
              %r3 = stablehlo.power %b, %e : T(b)"""
    powers = np.int64([pow(3, 100, 2**32), -8, 0, -1, 1, 1]).astype(np.int32)
    module = tl.parse(program(body, x=x, b=bases, e=exponents))
    assert_gives(module, [x, bases, exponents], [2**x, np.log2(x), x * x + x, powers])


def test_complex_numbers_are_ordered_by_real_and_then_imaginary_part():
    x, y = np.complex64([1 - 3j, 2]), np.complex64([1 + 2j, 1 + 9j])
    body = "%r0 = stablehlo.maximum %x, %y : T(x)  %r1 = stablehlo.compare LT, %x, %y : (T(x), T(x)) -> tensor<2xi1>"
    assert_gives(tl.parse(program(body, x=x, y=y)), [x, y], [np.complex64([1 + 2j, 2]), np.array([True, False])])


def test_four_bit_integers_wrap_and_saturate():
    x, y = np.int8([7, -8, 20]), np.float32([100, -100, 3])
    body = """%a = stablehlo.convert %x : (T(x)) -> tensor<3xi4>
              %r0 = stablehlo.add %a, %a : tensor<3xi4>
              %r1 = stablehlo.convert %y : (T(y)) -> tensor<3xi4>
              %r2 = stablehlo.convert %x : (T(x)) -> tensor<3xui4>
              %r3 = stablehlo.not %r2 : tensor<3xui4>"""
    wanted = [np.int8([-2, 0, -8]), np.int8([7, -8, 3]), np.uint8([7, 8, 4]), np.uint8([8, 7, 11])]
    assert_gives(tl.parse(program(body, x=x, y=y)), [x, y], wanted)


def test_the_bits_of_four_bit_integers_exclude_their_padding():
    lines = [f"%{name}4 = stablehlo.convert %{name} : (T(x)) -> tensor<4xi4>" for name in "xy"]
    uses = ["popcnt %x4", "count_leading_zeros %y4", "shift_right_logical %x4, %y4", "shift_right_arithmetic %x4, %y4"]
    for n, use in enumerate(uses):
        lines += [
            f"%v{n} = stablehlo.{use} : tensor<4xi4>",
            f"%r{n} = stablehlo.convert %v{n} : (tensor<4xi4>) -> T(x)",
        ]
    lines += [
        "%halves = stablehlo.bitcast_convert %x : (T(x)) -> tensor<4x2xi4>",
        "%r_halves = stablehlo.convert %halves : (tensor<4x2xi4>) -> tensor<4x2xi8>",
        "%r_whole = stablehlo.bitcast_convert %halves : (tensor<4x2xi4>) -> T(x)",
    ]
    x, y = np.int8([7, -8, -3, 0]), np.int8([1, 2, 0, 3])
    wanted = [[3, 1, 3, 0], [3, 2, 4, 2], [3, 2, -3, 0], [3, -2, -3, 0], [[7, 0], [-8, -1], [-3, -1], [0, 0]], x]
    assert_gives(tl.parse(program("\n".join(lines), x=x, y=y)), [x, y], list(map(np.int8, wanted)))


@pytest.mark.parametrize("backend", ["reference", "jax"])
def test_dynamic_sizes_must_agree_at_run_time(backend):
    module = tl.parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %r = stablehlo.add %x, %y : tensor<?xf32>
      return %r : tensor<?xf32> }""")
    np.testing.assert_array_equal(tl.run(module, floats(3), floats(3), backend=backend), 2 * floats(3))
    with pytest.raises(tl.RunError, match="needs operands of one shape"):
        tl.run(module, floats(3), floats(1), backend=backend)


def test_logistic_has_a_finite_gradient_far_from_zero():
    x = np.float32(-100)
    assert abs(jax.grad(tl.to_jax(tl.parse(program("%r = stablehlo.logistic %x : f32", x=x))))(x)) < 1e-30


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stablehlo.tanh %i : T(i)", "tensor of floats or complex numbers, not tensor<4xi32>"),
        ("stablehlo.add %x, %i : (T(x), T(i)) -> T(x)", "needs one type for its operands and results"),
        ("stablehlo.add %x, %x : T(x), T(x)", "takes one type here"),
        ("stablehlo.abs %x : (T(x)) -> T(i)", "gives (tensor<4xf32>), but is written as giving (tensor<4xi32>)"),
        ("stablehlo.compare LT, %i, %i, UNSIGNED : (T(i), T(i)) -> T(p)", "compares signed integers as SIGNED"),
        ("stablehlo.compare LT, %x, %i : (T(x), T(i)) -> T(p)", "needs 'lhs' and 'rhs' to have one type"),
        ("stablehlo.compare LESS, %x, %x : (T(x), T(x)) -> T(p)", "one of EQ, NE"),
        ("stablehlo.select %p, %m, %m : T(p), T(m)", "needs 'pred' to be a scalar or have the shape"),
        ("stablehlo.clamp %x, %m, %m : (T(x), T(m), T(m)) -> T(m)", "needs 'min' to be a scalar"),
        ("stablehlo.complex %i, %i : (T(i), T(i)) -> T(x)", "needs parts of type f32 or f64"),
        ("stablehlo.convert %x : (T(x)) -> T(m)", "keeps the shape"),
        ("stablehlo.bitcast_convert %x : (T(x)) -> tensor<4xi8>", "has the bits of tensor<4x4xi8>"),
        ("stablehlo.reduce_precision %x, format = e0m2 : T(x)", "at least one bit for the exponent"),
        ("stablehlo.reduce_precision %x, format = half : T(x)", "such as e5m10"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(f"%r = {line}", message, x=floats(4), m=floats(4, 4), i=np.zeros(4, "i4"), p=np.zeros(4, bool))


OPEN_AND_KNOWN = """
func.func @main(%a: tensor<?xf32>, %b: tensor<2xf32>) -> (tensor<2xf32>, tensor<?xf32>, tensor<2xf32>) {
  %one = stablehlo.constant dense<1.0> : tensor<2xf32>
  %sum = stablehlo.add %a, %b : (tensor<?xf32>, tensor<2xf32>) -> tensor<2xf32>
  %same = stablehlo.multiply %a, %one : (tensor<?xf32>, tensor<2xf32>) -> tensor<2xf32>
  %less = stablehlo.compare LT, %a, %b : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xi1>
  %least = stablehlo.select %less, %same, %a : (tensor<?xi1>, tensor<2xf32>, tensor<?xf32>) -> tensor<?xf32>
  %minus = stablehlo.negate %least : (tensor<?xf32>) -> tensor<2xf32>
  %two = stablehlo.add %one, %one : (tensor<2xf32>, tensor<2xf32>) -> tensor<?xf32>
  %held = stablehlo.clamp %one, %a, %two : (tensor<2xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %sum, %held, %minus : tensor<2xf32>, tensor<?xf32>, tensor<2xf32>
}"""


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize("pipeline", ["cse", "canonicalize", "specialize-shapes", "convert-stablehlo-to-affine"])
def test_an_open_size_may_stand_against_a_known_one(pipeline, backend):
    m = tl.apply(tl.parse(str(tl.parse(OPEN_AND_KNOWN))), pipeline)
    got = tl.run(m, np.float32([0, 5]), np.float32([3, 4]), backend=backend)
    np.testing.assert_array_equal(got, [[3, 9], [1, 2], [0, -5]])
    with pytest.raises(tl.Error):
        tl.run(m, np.float32([0]), np.float32([3, 4]), backend=backend)


@pytest.mark.parametrize(
    "types", ["(tensor<?xf32>, tensor<2xf32>) -> tensor<3xf32>", "(tensor<?xf32>, tensor<2xf32>) -> tensor<?xf64>"]
)
def test_the_known_parts_of_the_types_must_agree(types):
    with pytest.raises(tl.VerifyError, match="needs one type"):
        tl.parse(
            OPEN_AND_KNOWN.replace(
                "%a, %b : (tensor<?xf32>, tensor<2xf32>) -> tensor<2xf32>", f"%a, %b : {types}"
            ).replace("return %sum", "return %b")
        )


@pytest.mark.parametrize(("bound", "mode"), [(0, "TOLERANCE"), (-1, "TOLERANCE"), (2, "HIGHEST")])
def test_an_accuracy_must_suit_its_mode(bound, mode):
    with pytest.raises(tl.Error, match="positive tolerance"):
        tl.parse(f"""func.func @main(%x: tensor<f32>) {{
          %r = stablehlo.exponential %x {{result_accuracy = #stablehlo.result_accuracy<
               ulps = {bound}, mode = #stablehlo.result_accuracy_mode<{mode}>>}} : tensor<f32>
          return
        }}""")
