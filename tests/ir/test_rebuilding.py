"""Rebuilding the inside of an op shares all that does not change."""

import tensorlab as tl
from tensorlab.ir import op_decl

MODULE = tl.parse("""
func.func @main(%c: i1, %x: f32) -> f32 {
  %y = scf.if %c -> f32 {
    %unused = arith.negf %x : f32
    scf.yield %x : f32
  } else {
    scf.yield %x : f32
  }
  return %y : f32
}""")
BRANCH = MODULE["main"].body.ops[0]


def names(ops):
    return [op.name for op in ops]


def test_inner_ops_are_those_of_all_regions_and_no_deeper():
    assert names(MODULE["main"].inner_ops) == ["scf.if", "func.return"]
    assert names(BRANCH.inner_ops) == ["arith.negf", "scf.yield", "scf.yield"]


def test_an_op_that_nothing_changes_is_itself():
    assert BRANCH.map_blocks(lambda block: block) is BRANCH
    assert BRANCH.map_ops(lambda op: [op]) is BRANCH
    assert BRANCH.with_ops(BRANCH.body.ops) is BRANCH


def test_a_change_in_one_region_keeps_the_other():
    for changed in BRANCH.map_ops(lambda op: [] if op.results else [op]), BRANCH.with_ops(BRANCH.body.ops[1:]):
        assert names(changed.inner_ops) == ["scf.yield", "scf.yield"]
        assert changed.regions[1] is BRANCH.regions[1]


def test_another_terminator_takes_the_same_operands():
    block = BRANCH.body.ending_in(op_decl("affine.yield"))
    assert names(block.ops) == ["arith.negf", "affine.yield"]
    assert block.terminator.operands == BRANCH.body.terminator.operands
