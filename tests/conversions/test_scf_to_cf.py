import pytest
from support import assert_pass, assert_round_trips, assert_same_results, mlir_opt, op_names
from support.random_programs import integer_program

import tensorlab as tl

PASS = "convert-scf-to-cf"

THE_REST = tl.parse("""func.func @main(%n: index) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %sum = scf.parallel (%i, %j) = (%c0, %c1) to (%n, %n) step (%c1, %c2) init (%c1) -> index {
    %term = scf.index_switch %i -> index
    case 0 { scf.yield %n : index }
    case 2 { scf.yield %j : index }
    default { scf.yield %i : index }
    scf.reduce(%term : index) {
    ^bb0(%a: index, %b: index):
      %c = arith.addi %a, %b : index
      scf.reduce.return %c : index
    }
  }
  %power = scf.while (%x = %c1) : (index) -> index {
    %small = arith.cmpi ult, %x, %sum : index
    scf.condition(%small) %x : index
  } do {
  ^bb0(%y: index):
    %next = scf.execute_region -> index {
      %first = arith.cmpi eq, %y, %c1 : index
      scf.if %first { cf.assert %first, "it is the first" }
      cf.cond_br %first, ^two, ^square
    ^two:
      scf.yield %c2 : index
    ^square:
      %z = arith.muli %y, %y : index
      scf.yield %z : index
    }
    scf.yield %next : index
  }
  return %sum, %power : index, index
}""")
ENCLOSED = tl.parse("""func.func @main(%pick: i1, %x: index) -> tensor<3xindex> {
  %t = tensor.generate {
  ^bb0(%i: index):
    %y = scf.if %pick -> index { scf.yield %i : index } else { scf.yield %x : index }
    tensor.yield %y : index
  } : tensor<3xindex>
  return %t : tensor<3xindex>
}""")


def structured(module):
    return [name for name in op_names(module) if name.startswith("scf.")]


def test_a_loop_becomes_a_test_a_body_and_a_way_out():
    before = """func.func @main(%start: i32, %stop: i32) -> i32 {
      %one = arith.constant 1 : i32
      %product = scf.for %i = %start to %stop step %one iter_args(%so_far = %one) -> i32 : i32 {
        %more = arith.muli %so_far, %i : i32
        scf.yield %more : i32
      }
      return %product : i32
    }"""
    after = """func.func @main(%start: i32, %stop: i32) -> i32 {
      %one = arith.constant 1 : i32
      cf.br ^for(%start, %one : i32, i32)
    ^for(%i: i32, %so_far: i32):
      %below = arith.cmpi slt, %i, %stop : i32
      cf.cond_br %below, ^body, ^done(%so_far : i32)
    ^body:
      %more = arith.muli %so_far, %i : i32
      %next = arith.addi %i, %one : i32
      cf.br ^for(%next, %more : i32, i32)
    ^done(%product: i32):
      return %product : i32
    }"""
    assert_pass(PASS, before, after, 2, 6)


@pytest.mark.parametrize("seed", range(25))
def test_random_programs_compute_the_same(seed):
    module = tl.parse(integer_program(seed))
    result = tl.apply(module, PASS)
    assert not structured(result)
    for after in tl.parse(str(result)), tl.apply(result, "canonicalize,cse"):
        for args in (0, 1), (-7, 2**31 - 1):
            assert_same_results(module, after, *args)


def test_the_program_computes_the_same_after_each_single_rewrite():
    (step,) = tl.trace(THE_REST, PASS).steps
    assert not structured(step.after)
    for count in range(1, len(step.rewrites) + 1):
        assert_round_trips(step.at(count))
        for n in 0, 5:
            assert_same_results(THE_REST, step.at(count), n)


@pytest.mark.parametrize(("sign", "stop"), [("", 127), ("unsigned", -1)])
@pytest.mark.parametrize("step", ["%by", "%hundred"])
def test_a_loop_whose_last_step_overflows_still_ends(sign, stop, step):
    module = tl.parse(f"""func.func @main(%by: i8) -> i8 {{
      %zero = arith.constant 0 : i8
      %hundred = arith.constant 100 : i8
      %stop = arith.constant {stop} : i8
      %last = scf.for {sign} %i = %zero to %stop step {step} iter_args(%seen = %zero) -> i8 : i8 {{
        scf.yield %i : i8
      }}
      return %last : i8
    }}""")
    assert_same_results(module, tl.apply(module, PASS), 100)


def test_blocks_stand_in_an_execute_region_where_only_one_is_allowed():
    result = tl.apply(ENCLOSED, PASS)
    assert structured(result) == ["scf.execute_region", "scf.yield"]
    assert tl.apply(result, PASS) is result
    for pick in True, False:
        assert_same_results(ENCLOSED, result, pick, 7)


@pytest.mark.tool
def test_mlir_reads_what_the_pass_gives():
    for module in THE_REST, ENCLOSED, *(tl.parse(integer_program(seed)) for seed in range(5)):
        result = tl.apply(module, PASS)
        assert tl.structural_equal(tl.parse(mlir_opt(str(result))), result)
