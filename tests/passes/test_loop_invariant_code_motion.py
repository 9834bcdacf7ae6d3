import pytest
from support import assert_pass

import tensorlab as tl

PASS = "loop-invariant-code-motion"


def nest(outside="", between="", inside=""):
    return f"""func.func @main(%x: i32, %y: i32, %n: index) -> i32 {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      {outside}
      %r = scf.for %i = %zero to %n step %one iter_args(%outer = %x) -> (i32) {{
        {between}
        %s = scf.for %j = %zero to %n step %one iter_args(%inner = %outer) -> (i32) {{
          {inside}
          %next = arith.addi %inner, %v : i32
          scf.yield %next : i32
        }}
        scf.yield %s : i32
      }}
      return %r : i32
    }}"""


def test_each_op_leaves_as_many_loops_as_it_can():
    always, per_row = "%u = arith.muli %x, %y : i32\n", "%v = arith.xori %u, %outer : i32"
    assert_pass(PASS, nest(inside=always + per_row), nest(outside=always, between=per_row), 3, 4, 3)


def test_a_division_by_a_known_divisor_is_hoisted():
    division = "%three = arith.constant 3 : i32\n%v = arith.divsi %x, %three : i32"
    assert_pass(PASS, nest(inside=division), nest(outside=division), 7, 0, 2)


def test_a_division_that_may_trap_stays_in_a_loop_that_may_not_run():
    text = nest(inside="%v = arith.divsi %x, %y : i32")
    assert_pass(PASS, text, text, 7, 0, 0)


@pytest.mark.parametrize(
    "inside",
    [
        '%v = "other.next"() : () -> i32',
        """%t = stablehlo.constant dense<true> : tensor<i1>
           %w = stablehlo.while(%go = %t) : tensor<i1>
           cond { stablehlo.return %go : tensor<i1> } do { stablehlo.return %go : tensor<i1> }
           %v = "other.use"(%w) : (tensor<i1>) -> i32""",
        "%v = scf.execute_region -> i32 { %w = arith.addi %inner, %x : i32  scf.yield %w : i32 }",
    ],
)
def test_effects_endless_loops_and_ops_whose_regions_vary_stay(inside):
    def innermost(module):
        loop = [op for op in module.walk() if op.name == "scf.for"][-1]
        return [op.name for op in loop.body.ops if op.name != "stablehlo.constant"]

    module = tl.parse(nest(inside=inside))
    assert innermost(tl.apply(module, PASS)) == innermost(module)
