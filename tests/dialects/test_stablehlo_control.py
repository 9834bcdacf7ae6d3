"""StableHLO's loops, branches and calls."""

import numpy as np
import pytest
from jax import lax
from support import BACKENDS, assert_round_trips, op_names
from support.xla_oracle import (
    as_jaxlib_reads,
    assert_gives,
    assert_lowering_matches,
    assert_matches_xla,
    assert_rejected,
    floats,
    program,
    run_on_xla,
)

import tensorlab as tl

BRANCHES = """
    %r0 = "stablehlo.case"(%i) ({ stablehlo.return %x : T(x) }, {
      %v = stablehlo.negate %x : T(x)
      stablehlo.return %v : T(x)
    }, {
      %v = stablehlo.add %x, %x : T(x)
      stablehlo.return %v : T(x)
    }) : (i32) -> T(x)
    %p = stablehlo.convert %i : (i32) -> i1
    %r1 = "stablehlo.if"(%p) ({ stablehlo.return %r0 : T(x) }, {
      %v = stablehlo.abs %x : T(x)
      stablehlo.return %v : T(x)
    }) : (i1) -> T(x)
"""


def test_an_index_out_of_range_takes_the_last_branch():
    x = floats(3)
    module = assert_matches_xla(BRANCHES, x=x, i=np.int32(0))
    for index in np.int32([1, 2, 3, -1, -(2**31)]):
        assert_gives(module, [x, index], run_on_xla(str(module), x, index))


def test_nested_loops_print_one_name_for_each_carry():
    def collatz(n):
        def step(state):
            n, steps = state
            odd = lax.while_loop(lambda n: n % 2 == 0, lambda n: n // 2, 3 * n + 1)
            return odd, steps + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))

    assert "stablehlo.while(%iterArg = %arg0, " in str(assert_lowering_matches(collatz, np.int32(27)))


def test_ops_without_operands_round_trip():
    text = """func.func @main() {
      stablehlo.optimization_barrier()
      stablehlo.while() attributes {my.note} cond {
        %no = stablehlo.constant dense<false> : tensor<i1>
        stablehlo.return %no : tensor<i1>
      } do { stablehlo.return }
      stablehlo.return
    }"""
    module = tl.parse(text)
    assert_round_trips(module)
    assert as_jaxlib_reads(str(module)) == as_jaxlib_reads(text)
    assert [tl.run(module, backend=backend) for backend in BACKENDS] == [None, None]


def test_a_composite_means_its_decomposition_and_survives_passes():
    scale = lax.composite(lambda x, by: x * by, "my.scale", version=2)
    module = assert_lowering_matches(lambda x: scale(x, by=3) + scale(x, by=3), floats(3))
    assert 'stablehlo.composite "my.scale" %arg0 {composite_attributes = {by = 3 : i64}' in str(module)


COMPOSITES = """
func.func private @inner(%x: tensor<f32>) -> tensor<f32> {
  BODY
  return %y : tensor<f32>
}
func.func private @outer(%x: tensor<f32>) -> tensor<f32> {
  %y = func.call @inner(%x) : (tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}
func.func @main(%x: tensor<f32>, %m: index, %n: index) -> (tensor<f32>, tensor<f32>) {
  %a = stablehlo.composite "my.op" %x {decomposition = @outer} : (tensor<f32>) -> tensor<f32>
  %b = stablehlo.composite "my.op" %x {decomposition = @outer} : (tensor<f32>) -> tensor<f32>
  scf.for %i = %m to %n step %n {
    %unused = stablehlo.composite "my.op" %x {decomposition = @inner} : (tensor<f32>) -> tensor<f32>
  }
  return %a, %b : tensor<f32>, tensor<f32>
}"""
NEGATES = "%y = stablehlo.negate %x : tensor<f32>"
ASSERTS = "stablehlo.custom_call @check.expect_eq(%x, %x) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()"
DRAWS = """%shape = stablehlo.constant dense<> : tensor<0xi64>
  %y = stablehlo.rng %x, %x, %shape, distribution = UNIFORM
      : (tensor<f32>, tensor<f32>, tensor<0xi64>) -> tensor<f32>"""


@pytest.mark.parametrize(
    ("name", "left"), [("cse", 1), ("canonicalize", 2), ("prune-carries", 2), ("loop-invariant-code-motion", 3)]
)
def test_a_composite_is_merged_moved_or_removed_only_if_its_decomposition_has_no_effect(name, left):
    pure = tl.parse(COMPOSITES.replace("BODY", NEGATES))
    after = tl.apply(pure, name)
    assert after is not pure
    assert op_names(after).count("stablehlo.composite") == left
    for body in DRAWS, f"{ASSERTS}\n{NEGATES}":
        module = tl.parse(COMPOSITES.replace("BODY", body))
        assert tl.apply(module, name) is module


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_custom_call_is_kept_but_not_run(backend):
    x = floats(3)
    text = program('%r = stablehlo.custom_call @my_kernel(%x) {backend_config = "fast"} : (T(x)) -> T(x)', x=x)
    module = tl.parse(text)
    assert as_jaxlib_reads(str(module)) == as_jaxlib_reads(text)
    with pytest.raises(tl.UnsupportedError, match="cannot run @my_kernel"):
        tl.run(module, x, backend=backend)


X, INDEX = "{ stablehlo.return %x : T(x) }", "{ stablehlo.return %i : i32 }"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f'%r = "stablehlo.case"(%i) ({X}, {INDEX}) : (i32) -> T(x)', "'branch 1' to return (tensor<3xf32>)"),
        ('%r = "stablehlo.case"(%i) : (i32) -> T(x)', "at least one branch"),
        (f'%r = "stablehlo.if"(%i) ({X}, {X}) : (i32) -> T(x)', "'pred' to be tensor<i1>"),
        (f"%r = stablehlo.while(%a = %x) : T(x) cond {X} do {X}", "'cond' to return (tensor<i1>)"),
        ('%r = stablehlo.composite "my.op" %x {decomposition = @man} : (T(x)) -> T(x)', "Did you mean '@main'?"),
        ('%r = stablehlo.composite "my.op" %x {decomposition = @main} : (T(x)) -> T(x)', "passes (tensor<3xf32>) to"),
        ('%r = stablehlo.composite "op" %x {decomposition = @main} : (T(x)) -> T(x)', "a name with a namespace"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(line, message, x=floats(3), i=np.int32(0))


def test_a_return_is_checked_against_its_function():
    with pytest.raises(tl.VerifyError, match="is declared to return"):
        tl.parse("func.func @main(%x: tensor<f32>) { stablehlo.return %x : tensor<f32> }")
