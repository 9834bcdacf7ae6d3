import pytest
from support import assert_pass, assert_same_results, op_names

import tensorlab as tl

PROGRAM = """
func.func @main(%x: i32, %n: index) -> i32 {
  %one = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %four = arith.muli %two, %two : i32
  %a = arith.addi %x, %zero : i32
  %r = scf.for %i = %one to %n step %one iter_args(%acc = %a) -> (i32) {
    %p = arith.muli %a, %four : i32
    %q = arith.muli %x, %four : i32
    %s = arith.subi %acc, %p : i32
    %t = func.call @minus(%s, %q) : (i32, i32) -> i32
    scf.yield %t : i32
  }
  return %r : i32
}
func.func private @minus(%a: i32, %b: i32) -> i32 {
  %d = arith.subi %a, %b : i32
  return %d : i32
}"""


def test_every_single_rewrite_can_be_rebuilt_and_keeps_the_meaning():
    module = tl.parse(PROGRAM)
    trace = tl.trace(module, "inline,canonicalize,loop-invariant-code-motion,cse")
    assert [step.before for step in trace.steps] == [module, *(step.after for step in trace.steps[:-1])]
    assert trace.module is trace.steps[-1].after
    for step in trace.steps:
        programs = [step.at(count) for count in range(len(step.rewrites) + 1)]
        assert len({tl.structural_hash(program) for program in programs}) == len(programs) > 1
        for program in programs:
            assert_same_results(module, program, 5, 4)


def test_a_rewrite_records_its_rule_and_its_ops():
    rule = tl.rule("arith.addi(x, 0) -> x", name="plus-zero")
    ((rewrite,),) = [step.rewrites for step in tl.trace(tl.parse(PROGRAM), [rule]).steps]
    assert (rewrite.rule, rewrite.added) == ("plus-zero", ())
    assert [op.name for op in rewrite.removed] == ["arith.addi", "arith.constant"]


def test_what_did_not_change_is_shared():
    module = tl.parse(PROGRAM)
    assert tl.apply(module, [tl.rule("arith.xori(x, x) -> 0")]) is module
    after = tl.apply(module, "canonicalize")
    assert after["minus"] is module["minus"]
    assert tl.apply(after, "canonicalize") is after


def test_a_long_chain_settles():
    lines = [f"%v{i + 1} = arith.addi %v{i}, %zero : i32" for i in range(3000)]
    text = "\n".join(
        ["func.func @f(%v0: i32) -> i32 {", "%zero = arith.constant 0 : i32", *lines, "return %v3000 : i32 }"]
    )
    assert op_names(tl.apply(tl.parse(text), "canonicalize")) == []


def test_replacements_of_replacements_reach_all_users():
    expand = tl.rule("arith.muli(x, 2) -> arith.xori(arith.ori(arith.andi(x, x), 0), 0)")
    shrink = [tl.rule(f"arith.{pattern} -> x") for pattern in ("andi(x, x)", "ori(x, 0)", "xori(x, 0)")]
    module = tl.parse("""func.func @main(%x: i32) -> (i32, i32) {
      %two = arith.constant 2 : i32
      %y = arith.muli %x, %two : i32
      return %y, %y : i32, i32
    }""")
    assert op_names(tl.apply(module, [expand + shrink[0] + shrink[1] + shrink[2]])) == []


def test_a_rule_that_counted_uses_gets_another_try_when_they_change():
    @tl.rule("arith.subi(x, y)")
    def if_last_use(x, y, builder):
        return "arith.addi(x, arith.muli(y, -1))" if builder.uses(y) == 1 else None

    text = "func.func @main(%x: i32, %y: i32) -> (i32, i32) {{\n{}\nreturn %a, %b : i32, i32 }}"
    before = text.format("%a = arith.subi %x, %y : i32\n%b = arith.xori %y, %y : i32")
    after = "%m = arith.constant -1 : i32\n%n = arith.muli %y, %m : i32\n%a = arith.addi %x, %n : i32\n"
    rules = if_last_use + tl.rule("arith.xori(x, x) -> 0")
    assert_pass([rules], before, text.format(after + "%b = arith.constant 0 : i32"), 3, 4)


@pytest.mark.parametrize(
    "texts",
    [
        ["arith.subi(x, y) -> arith.subi(y, x)"],
        ["arith.subi(x, y) -> arith.subi(arith.subi(x, y), y)"],
        ["arith.subi(x, y) -> arith.divsi(x, y)", "arith.divsi(x, y) -> arith.subi(x, y)"],
    ],
)
def test_rules_without_a_fixed_point_are_named(texts):
    first, *rest = [tl.rule(text, name=f"rule-{number}") for number, text in enumerate(texts)]
    with pytest.raises(tl.Error, match="does not come to an end") as caught:
        tl.apply(tl.parse(PROGRAM), [sum(rest, first)])
    assert all(f"rule-{number}" in str(caught.value) for number in range(len(texts)))


def test_a_rule_that_nests_for_ever_is_stopped():
    @tl.rule("arith.subi")
    def wrap(op, builder):
        body = builder.region([], lambda: builder.arith.subi(*op.operands), end="scf.yield")
        return builder.scf.execute_region(region=body, results=[op.result.type])

    with pytest.raises(tl.Error, match="'wrap' would nest regions more than 256 deep"):
        tl.apply(tl.parse(PROGRAM), [wrap])


def test_values_that_depend_on_themselves_are_left_alone():
    module = tl.parse("""func.func @f(%x: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %y = arith.addi %x, %zero : i32
      "other.graph"() ({
        %a = arith.addi %a, %zero : i32
        "other.use"(%a, %y) : (i32, i32) -> ()
      }) : () -> ()
      return %y : i32
    ^unreachable:
      %b = arith.addi %b, %zero : i32
      return %y : i32
    }""")
    after = tl.apply(module, "canonicalize,cse")
    assert op_names(after).count("arith.addi") == 2
    assert "%y" not in str(after)


def test_a_use_above_its_definition_is_substituted():
    module = tl.parse("""func.func @f(%x: i32) -> i32 {
      "other.jump"()[^define] : () -> ()
    ^use:
      return %y : i32
    ^define:
      %y = arith.andi %x, %x : i32
      "other.jump"()[^use] : () -> ()
    }""")
    assert "return %x" in str(tl.apply(module, "canonicalize"))
