"""`_` in the place of an op."""

import pytest
from support import op_names

import tensorlab as tl

PROGRAM = tl.parse("""
func.func @main(%x: i32, %y: i32) -> i32 {
  %a = arith.ori %x, %x : i32
  %b = arith.andi %y, %y : i32
  %c = arith.subi %a, %b : i32
  return %c : i32
}""")


@pytest.mark.parametrize("text", ["_(x, x) -> x", "arith.subi(_(x, x), _(y, y)) -> arith.subi(x, y)"])
def test_a_wildcard_matches_any_op_with_those_operands(text):
    rewritten = tl.apply(PROGRAM, [tl.rule(text)])
    assert [name for name in op_names(rewritten) if name.startswith("arith")] == ["arith.subi"]
    assert tl.run(rewritten, 5, 3, backend="reference") == 2


def test_a_bare_wildcard_meets_every_op():
    met = set()
    tl.apply(PROGRAM, [tl.rule("_")(lambda op: met.add(op.name))])
    assert met == {op.name for op in PROGRAM.walk()}


def test_a_replacement_must_name_its_op():
    with pytest.raises(tl.ParseError, match="only in a pattern"):
        tl.rule("_(x, x) -> _(x)")
