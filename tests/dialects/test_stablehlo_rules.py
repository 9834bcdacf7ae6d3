"""What `canonicalize` does to StableHLO, run before and after."""

import numpy as np
import pytest
from support import observe, op_names
from support.xla_oracle import assert_gives, floats, program

import tensorlab as tl

ARRAYS = {
    "x": np.float32([0.0, -0.0, np.inf, np.nan, 1.5, -2]),
    "i": np.int32([0, 1, -1, 7, -(2**31), 2**31 - 1]),
    "u": np.uint8([0, 1, 255, 7, 128, 3]),
    "p": np.array([True, False, True, True, False, False]),
    "z": np.complex64([np.inf, 1j, 0, 2, -1, 3]),
    "m": floats(2, 2, 2),
}


def canonicalized(body):
    """The ops that are left, once the result is seen to be the same."""
    before = tl.parse(program(body, **ARRAYS))
    after = tl.apply(before, "canonicalize")
    wanted = observe(before, *ARRAYS.values(), backend="reference")[: -len(ARRAYS)]
    assert_gives(after, ARRAYS.values(), wanted, ["reference"])
    return [name.removeprefix("stablehlo.") for name in op_names(after)]


def with_constant(name, operand, constant):
    scalar = {"x": "f32", "i": "i32", "u": "ui8", "p": "i1", "z": "complex<f32>"}[operand]
    return f"""%s = stablehlo.constant dense<{constant}> : tensor<{scalar}>
               %c = stablehlo.broadcast_in_dim %s, dims = [] : (tensor<{scalar}>) -> T({operand})
               %r = stablehlo.{name} %{operand}, %c : T({operand})"""


@pytest.mark.parametrize(
    "case",
    [
        "add x -0.0",
        "subtract x 0.0",
        "multiply x 1.0",
        "divide x 1.0",
        "add i 0",
        "subtract u 0",
        "multiply i 1",
        "divide i 1",
        "add p false",
        "multiply p true",
        "and p true",
        "and i -1",
        "or u 0",
        "xor i 0",
        "shift_left i 0",
        "shift_right_logical i 0",
        "shift_right_arithmetic u 0",
    ],
)
def test_neutral_constants_go(case):
    assert canonicalized(with_constant(*case.split())) == []


@pytest.mark.parametrize(
    "case", ["add x 0.0", "subtract x -0.0", "multiply x 0.0", "multiply z (1.0,0.0)", "and u 1", "add p true"]
)
def test_constants_that_only_look_neutral_stay(case):
    assert canonicalized(with_constant(*case.split())) == ["constant", case.split()[0]]


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (with_constant("multiply", "i", 0), ["constant"]),
        (with_constant("and", "u", 0), ["constant"]),
        ("%r = stablehlo.subtract %i, %i : T(i)", ["constant"]),
        ("%r = stablehlo.subtract %x, %x : T(x)", ["subtract"]),
        ("%r = stablehlo.xor %p, %p : T(p)", ["constant"]),
        ("%a = stablehlo.and %i, %i : T(i)  %r = stablehlo.or %a, %i : T(i)", []),
        ("%a = stablehlo.not %u : T(u)  %r = stablehlo.not %a : T(u)", []),
        ("%a = stablehlo.negate %x : T(x)  %r = stablehlo.negate %a : T(x)", []),
        ("%r = stablehlo.select %p, %x, %x : T(p), T(x)", []),
        ("%r = stablehlo.convert %x : T(x)", []),
        ("%r = stablehlo.convert %x : (T(x)) -> T(i)", ["convert"]),
        ("%r = stablehlo.real %x : T(x)", []),
        ("%r = stablehlo.bitcast_convert %x : (T(x)) -> T(x)", []),
        ("%r = stablehlo.slice %x [0:6] : (T(x)) -> T(x)", []),
        ("%r = stablehlo.slice %x [0:6:2] : (T(x)) -> tensor<3xf32>", ["slice"]),
        ("%r = stablehlo.concatenate %x, dim = 0 : (T(x)) -> T(x)", []),
        ("%r = stablehlo.broadcast_in_dim %m, dims = [0, 1, 2] : (T(m)) -> T(m)", []),
        ("%r = stablehlo.broadcast_in_dim %m, dims = [1, 0, 2] : (T(m)) -> T(m)", ["broadcast_in_dim"]),
        (
            """%a = stablehlo.reshape %x : (T(x)) -> tensor<2x3xf32>
               %r = stablehlo.reshape %a : (tensor<2x3xf32>) -> T(x)""",
            [],
        ),
        (
            """%a = stablehlo.transpose %m, dims = [1, 2, 0] : (T(m)) -> T(m)
               %r = stablehlo.transpose %a, dims = [1, 0, 2] : (T(m)) -> T(m)""",
            ["transpose"],
        ),
        (
            """%a = stablehlo.transpose %m, dims = [1, 2, 0] : (T(m)) -> T(m)
               %r = stablehlo.transpose %a, dims = [2, 0, 1] : (T(m)) -> T(m)""",
            [],
        ),
        (
            """%a = stablehlo.broadcast_in_dim %x, dims = [1] : (T(x)) -> tensor<1x6xf32>
               %r = stablehlo.broadcast_in_dim %a, dims = [2, 0] : (tensor<1x6xf32>) -> tensor<6x2x6xf32>""",
            ["broadcast_in_dim"],
        ),
        (
            """%c = stablehlo.constant dense<[7, -7]> : tensor<2xi32>
               %d = stablehlo.constant dense<[0, 2]> : tensor<2xi32>
               %q = stablehlo.divide %c, %d : tensor<2xi32>
               %r = stablehlo.convert %q : (tensor<2xi32>) -> tensor<2xf32>""",
            ["constant"],
        ),
        (
            "%c = stablehlo.constant dense<1> : i32  %r = stablehlo.optimization_barrier %c : i32",
            ["constant", "optimization_barrier"],
        ),
    ],
)
def test_rules_fire_only_where_they_hold(body, left):
    assert canonicalized(body) == left


@pytest.mark.parametrize(("truth", "left"), [("true", []), ("false", ["negate"])])
def test_a_constant_predicate_picks_its_side(truth, left):
    head = f"%c = stablehlo.constant dense<{truth}> : i1  %n = stablehlo.negate %x : T(x)\n"
    branches = "{ stablehlo.return %x : T(x) }, { stablehlo.return %n : T(x) }"
    assert canonicalized(head + "%r = stablehlo.select %c, %x, %n : i1, T(x)") == left
    assert canonicalized(head + f'%r = "stablehlo.if"(%c) ({branches}) : (i1) -> T(x)') == left


@pytest.mark.parametrize(("index", "left"), [(0, "negate"), (1, "abs"), (2, "sign"), (3, "sign"), (-2, "sign")])
def test_a_constant_index_picks_its_branch(index, left):
    branches = [
        f"{{ %v = stablehlo.{name} %x : T(x) stablehlo.return %v : T(x) }}" for name in ("negate", "abs", "sign")
    ]
    case = f'%r = "stablehlo.case"(%c) ({", ".join(branches)}) : (i32) -> T(x)'
    assert canonicalized(f"%c = stablehlo.constant dense<{index}> : i32\n{case}") == [left]


def test_a_slice_between_open_sizes_is_kept():
    module = tl.parse("""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %r = stablehlo.slice %x [0:2] : (tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }""")
    assert tl.run(tl.apply(module, "canonicalize"), [1, 2, 3], backend="reference").tolist() == [1, 2]
