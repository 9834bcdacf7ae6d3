import pytest
from support import assert_pass, assert_text, op_names

import tensorlab as tl


def function(body):
    return f"func.func @main(%x: i32, %y: i32, %c: i1) -> (i32, i32) {{\n{body}\nreturn %a, %b : i32, i32\n}}"


def merged(body):
    return function(body).replace("return %a, %b", "return %a, %a")


def test_cse_merges_equal_ops_and_then_their_users():
    assert_pass(
        "cse",
        function("""%p = arith.muli %x, %y : i32
                    %q = arith.muli %y, %x : i32
                    %a = arith.subi %p, %x : i32
                    %b = arith.subi %q, %x : i32"""),
        merged("%p = arith.muli %x, %y : i32\n%a = arith.subi %p, %x : i32"),
        *(3, 4, True),
    )


@pytest.mark.parametrize(
    "body",
    [
        "%a = arith.subi %x, %y : i32\n%b = arith.subi %y, %x : i32",
        "%a = arith.addi %x, %y : i32\n%b = arith.addi %x, %y overflow<nsw> : i32",
        '%a = "other.next"() : () -> i32\n%b = "other.next"() : () -> i32',
        """%a = scf.if %c -> i32 { %p = arith.addi %x, %y : i32  scf.yield %p : i32 } else { scf.yield %x : i32 }
           %b = arith.addi %x, %y : i32""",
        """%a = scf.if %c -> i32 { scf.yield %x : i32 } else { scf.yield %y : i32 }
           %b = scf.if %c -> i32 { scf.yield %y : i32 } else { scf.yield %x : i32 }""",
    ],
    ids=["operand order", "attributes", "unknown effects", "inner scope", "other regions"],
)
def test_cse_keeps_ops_that_may_differ(body):
    module = tl.parse(function(body))
    assert tl.apply(module, "cse") is module


def test_cse_merges_ops_with_equal_regions():
    choice = "scf.if %c -> i32 { %p = arith.addi %x, %y : i32  scf.yield %p : i32 } else { scf.yield %x : i32 }"
    assert_pass("cse", function(f"%a = {choice}\n%b = {choice}"), merged(f"%a = {choice}"), 3, 4, True)


def test_cse_reuses_values_from_dominating_blocks_only():
    text = """func.func @f(%x: i32) {
      %a = arith.muli %x, %x : i32
      "other.branch"(%a)[^left, ^right] : (i32) -> ()
    ^left:
      LEFT
      %l = arith.addi %x, %x : i32
      "other.end"(%l, USE) : (i32, i32) -> ()
    ^right:
      %r = arith.addi %x, %x : i32
      "other.end"(%r) : (i32) -> ()
    }"""
    before = tl.parse(text.replace("LEFT", "%b = arith.muli %x, %x : i32").replace("USE", "%b"))
    assert_text(tl.apply(before, "cse"), text.replace("LEFT", "").replace("USE", "%a"))


def test_cse_keeps_reads_separated_by_a_write():
    cell = tl.Dialect("cell")
    cell.op("get", operands={"cell": "memref"}, results={"value": "i32"}, effects={"cell": "read"})
    cell.op("clear", operands={"cell": "memref"}, effects={"cell": "write"})
    get, clear = '"cell.get"(%m) : (memref<i32>) -> i32', '"cell.clear"(%m) : (memref<i32>) -> ()'
    body = f"%a = {get}\n%b = {get}\nscf.if %if {{ {clear} }}\n%c = {get}\nreturn %a, %b, %c : i32, i32, i32"
    module = tl.parse(f"func.func @f(%m: memref<i32>, %if: i1) -> (i32, i32, i32) {{ {body} }}")
    after = tl.apply(module, "cse")
    assert op_names(after).count("cell.get") == 2
    assert "return %a, %a, %c" in str(after)
