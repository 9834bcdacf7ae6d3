import pytest
from support import BACKENDS, assert_pass, assert_round_trips, mlir_opt

import tensorlab as tl

GCD = tl.parse("""func.func @main(%x: i32, %y: i32) -> i32 {
  %zero = arith.constant 0 : i32
  cf.br ^test(%x, %y : i32, i32)
^test(%a: i32, %b: i32):
  %ends = arith.cmpi eq, %b, %zero : i32
  cf.cond_br %ends weights([1, 9]), ^done(%a : i32), ^again
^again:
  %rest = arith.remsi %a, %b : i32
  cf.br ^test(%b, %rest : i32, i32)
^done(%result: i32):
  return %result : i32
}""")
GUARDED = tl.parse("""func.func @main(%holds: i1, %use: i1, %x: i32) -> i32 {
  cf.assert %holds, "not {that} one"
  %poison = ub.poison : i32
  %result = arith.select %use, %poison, %x : i32
  return %result : i32
}""")


def test_branches_pass_values_to_blocks():
    assert tl.run(GCD, 84, 36, backend="reference") == 12


def test_jax_refuses_a_branch_on_data():
    with pytest.raises(tl.UnsupportedError, match="reference"):
        tl.run(GCD, 84, 36)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_failed_assertion_gives_its_message_and_line(backend):
    assert tl.run(GUARDED, True, False, 5, backend=backend) == 5
    with pytest.raises(tl.RunError, match=r"line 2: 'cf\.assert' failed: not \{that\} one"):
        tl.run(GUARDED, False, False, 5, backend=backend)


def test_poison_that_reaches_the_caller_is_reported_where_it_was_made():
    with pytest.raises(tl.RunError, match=r"line 3.*poison"):
        tl.run(GUARDED, True, True, 5, backend="reference")


def test_a_poison_tensor_has_no_shape_to_ask_for():
    module = tl.parse("""func.func @main(%axis: index) -> index {
      %t = ub.poison : tensor<?xf32>
      %size = tensor.dim %t, %axis : tensor<?xf32>
      return %size : index
    }""")
    with pytest.raises(tl.RunError, match=r"line 2.*poison"):
        tl.run(module, 0, backend="reference")


@pytest.mark.tool
@pytest.mark.parametrize("module", [GCD, GUARDED], ids=["gcd", "guarded"])
def test_mlir_reads_both_forms_as_the_same_program(module):
    assert_round_trips(module)
    assert mlir_opt(str(module)) == mlir_opt(module.text(generic=True))
    assert tl.structural_equal(tl.parse(mlir_opt(str(module))), module)


def test_canonicalize_takes_known_branches_and_joins_the_blocks_that_are_left():
    before = """func.func @main(%x: i32, %unknown: i1) -> i32 {
      %true = arith.constant true
      cf.assert %true, "always"
      cf.cond_br %true, ^yes(%x : i32), ^no
    ^no:
      cf.br ^done(%x : i32)
    ^yes(%y: i32):
      %square = arith.muli %y, %y : i32
      cf.cond_br %unknown, ^done(%square : i32), ^done(%square : i32)
    ^done(%result: i32):
      return %result : i32
    }"""
    after = """func.func @main(%x: i32, %unknown: i1) -> i32 {
      %square = arith.muli %x, %x : i32
      return %square : i32
    }"""
    assert_pass("canonicalize", before, after, 3, False)


SWITCH = tl.parse("""func.func @main(%flag: i8, %x: i32, %y: i32) -> i32 {
  cf.switch %flag : i8, [
    default: ^subtract(%x, %y : i32, i32),
    255: ^done(%x : i32),
    3: ^never,
    7: ^subtract(%y, %x : i32, i32)
  ]
^subtract(%a: i32, %b: i32):
  %difference = arith.subi %a, %b : i32
  cf.br ^done(%difference : i32)
^never:
  ub.unreachable
^done(%result: i32):
  return %result : i32
}""")


@pytest.mark.parametrize("pipeline", [[], "canonicalize", "cse"], ids=str)
def test_a_switch_passes_each_case_its_own_values(pipeline):
    module = tl.apply(SWITCH, pipeline)
    assert [tl.run(module, flag, 10, 4, backend="reference") for flag in (0, -1, 7)] == [6, 10, -6]


def test_facts_flow_along_every_case_of_a_switch():
    facts = tl.dataflow(SWITCH, lambda op, *facts: None, frozenset.union, args=[frozenset(name) for name in "fxy"])
    assert facts["%a"] == facts["%b"] == frozenset("xy")


def test_reaching_what_is_unreachable_is_an_error():
    with pytest.raises(tl.RunError, match=r"line 12: 'ub\.unreachable' was reached"):
        tl.run(SWITCH, 3, 10, 4, backend="reference")


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
def test_no_backend_runs_past_what_is_unreachable(backend):
    module = tl.parse("""func.func @main(%c: i1) {
      scf.if %c {
        scf.execute_region { ub.unreachable }
      }
      return
    }""")
    with pytest.raises(tl.Error, match=r"line 3: 'ub\.unreachable'"):
        tl.run(module, True, backend=backend)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("case_operand_segments = array<i32: 0>", "a value for each of its 1 case"),
        ("case_operand_segments = array<i32: 0>, case_values = dense<1> : vector<9999999999xi8>", "a value for each"),
        ("case_operand_segments = array<i32>", "takes 1 successor"),
        ("case_operand_segments = array<i32: 1>, case_values = dense<1> : vector<1xi8>", "add up"),
        ("case_operand_segments = array<i32: 0>, case_values = dense<1> : vector<1xi32>", "cases of type i8"),
    ],
)
def test_a_wrong_switch_is_refused(attributes, message):
    switch = f'"cf.switch"(%x)[^a, ^a] <{{{attributes}, operandSegmentSizes = array<i32: 1, 0, 0>}}> : (i8) -> ()'
    with pytest.raises(tl.VerifyError, match=message):
        tl.parse(f"func.func @f(%x: i8) {{ {switch} ^a: return }}")


@pytest.mark.tool
def test_mlir_reads_both_forms_of_a_switch_alike():
    assert_round_trips(SWITCH)
    assert mlir_opt(SWITCH.text(generic=True)) == mlir_opt(str(SWITCH))
