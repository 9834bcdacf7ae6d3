import pytest
from support import assert_pass, assert_same_results, assert_text, op_names

import tensorlab as tl


def calling(name, *callees, visibility="private"):
    """A function that passes its argument through each callee in turn, and then doubles it."""
    calls = [f"%v{n + 1} = call @{callee}(%v{n}) : (i32) -> i32" for n, callee in enumerate(callees)]
    last = f"%v{len(calls)}"
    body = "\n".join([*calls, f"%r = arith.addi {last}, {last} : i32", "return %r : i32"])
    return f"func.func {visibility} @{name}(%v0: i32) -> i32 {{\n{body}\n}}\n"


def test_inline_replaces_nested_calls_and_removes_the_private_functions():
    assert_pass(
        "inline",
        calling("main", "f", visibility="") + calling("f", "g") + calling("g"),
        """func.func @main(%x: i32) -> i32 {
          %a = arith.addi %x, %x : i32
          %b = arith.addi %a, %a : i32
          %c = arith.addi %b, %b : i32
          return %c : i32
        }""",
        5,
    )


def test_each_call_gets_its_own_copy_and_remembers_both_places():
    module = tl.parse(calling("main", "f", "f", visibility="") + calling("f", visibility="public"))
    after = tl.apply(module, "inline")
    assert_same_results(module, after, 5)
    assert after["f"] is module["f"]
    assert [(op.location.line, op.location.caller.line) for op in after["main"].body.ops[:2]] == [(8, 2), (8, 3)]


def test_recursive_declared_and_marked_functions_stay():
    text = calling("main", "even", "outside", "marked", "plain", visibility="")
    text += calling("even", "odd") + calling("odd", "even") + "func.func private @outside(i32) -> i32\n"
    text += calling("marked").replace("-> i32 {", "-> i32 attributes {no_inline} {") + calling("plain")
    after = tl.apply(tl.parse(text), "inline")
    assert [op["callee"] for op in after["main"].walk() if op.name == "func.call"] == ["even", "outside", "marked"]
    assert "plain" not in after.symbols


def test_a_body_with_branches_is_inlined_as_a_region():
    text = """func.func private @f(%x: i32) -> i32 {
      "other.jump"(%x)[^next] : (i32) -> ()
    ^next:
      return %x : i32
    }"""
    after = tl.apply(tl.parse(text + calling("main", "f", visibility="")), "inline")
    assert op_names(after) == ["scf.execute_region", "other.jump", "scf.yield", "arith.addi"]


def test_a_body_that_an_unknown_op_leaves_stays():
    text = (
        'func.func private @f(%x: i32) -> i32 { "other.jump"()[^end] : () -> ()\n^end: "other.ret"(%x) : (i32) -> () }'
    )
    module = tl.parse(text + calling("main", "f", visibility=""))
    assert tl.apply(module, "inline") is module


def test_affine_code_is_inlined_only_where_its_symbols_stay_valid():
    module = tl.parse("""func.func private @sum_below(%n: index) -> index {
      %r = affine.for %j = 0 to %n iter_args(%s = %n) -> index {
        %t = arith.addi %s, %j : index
        affine.yield %t : index
      }
      return %r : index
    }
    func.func @main(%n: index) -> index {
      %first = call @sum_below(%n) : (index) -> index
      %last = affine.for %i = 0 to 4 iter_args(%s = %first) -> index {
        %t = func.call @sum_below(%i) : (index) -> index
        %u = arith.addi %s, %t : index
        affine.yield %u : index
      }
      return %last : index
    }""")
    after = tl.apply(module, "inline")
    assert op_names(after).count("func.call") == 1
    assert_same_results(module, after, 3)


def test_a_long_chain_of_calls_is_inlined():
    text = "".join(calling(f"f{n}", f"f{n + 1}") for n in range(300)) + calling("f300")
    after = tl.apply(tl.parse(calling("main", "f0", visibility="") + text), "inline")
    assert op_names(after) == ["arith.addi"] * 302
    assert tl.structural_equal(tl.parse(after.text(locations=True)), after)


def test_an_exponential_blow_up_is_refused():
    text = "".join(calling(f"f{n}", f"f{n + 1}", f"f{n + 1}") for n in range(40)) + calling("f40")
    with pytest.raises(tl.Error, match="inlining would add more than"):
        tl.apply(tl.parse(calling("main", "f0", visibility="") + text), "inline")


def test_symbol_dce_keeps_what_public_symbols_reach():
    live = calling("main", "f", visibility="") + calling("f", "g") + calling("g")
    dead = calling("unused", "itself", "g") + calling("itself", "itself")
    assert_pass("symbol-dce", dead + live, live, 5)


def test_symbol_dce_follows_references_in_any_attribute():
    live = '"other.table"() {entries = [{target = @f}, #other.to<@h>]} : () -> ()\n' + calling("f") + calling("h")
    assert_text(tl.apply(tl.parse(live + calling("g")), "symbol-dce"), live)
