"""Ops that look like earlier ones are read and written from what was kept of those. That must never show."""

import pickle

import pytest

import tensorlab as tl
from tensorlab import ir
from tensorlab.syntax.repeats import Repeats

PARAMETERS = "%x: i32, %y: i32, %w: i64, %c: i1, %i: index, %j: index, %m: memref<4x4xf32>, %t: tensor<4xi32>"

ALIKE = {
    "operands": "%a = arith.subi %x, %y : i32\n%b = arith.subi %y, %a : i32\n%d = arith.subi %x, %x : i32",
    "a subscript twice": """
        %a = affine.load %m[%i, %j] : memref<4x4xf32>
        %b = affine.load %m[%i, %i] : memref<4x4xf32>
        %d = affine.load %m[%j, %i] : memref<4x4xf32>""",
    "a longer text": """
        %a = arith.constant 1 : i32
        %b = arith.constant 1 : i32 loc("here")
        %d = arith.constant 1 : i32 loc("there")
        %e = arith.constant 1
        %f = arith.constant 1
          : i8""",
    "types from the operands": '%a = "other.op"(%x) : (i32) -> i32\n%b = "other.op"(%w) : (i64) -> i32',
    "groups of results": """
        %a:2 = arith.mulsi_extended %x, %y : i32
        %b, %d = arith.mulsi_extended %a#1, %y : i32
        %e:2 = arith.mulsi_extended %a#0, %b : i32""",
    "loops": """
        %a = scf.for %k = %i to %j step %j iter_args(%s = %x) -> (i32) {
          %n = scf.for %l = %i to %k step %j iter_args(%u = %s) -> (i32) { scf.yield %u : i32 }
          scf.yield %n : i32
        }
        %b = scf.for %k = %j to %i step %i iter_args(%s = %a) -> (i32) { scf.yield %y : i32 }
        scf.if %c { "other.op"() : () -> () }
        scf.if %c { } else { "other.op"() : () -> () }""",
    "short forms": """
        %a = linalg.map { arith.addi } ins(%t, %t : tensor<4xi32>, tensor<4xi32>) outs(%t : tensor<4xi32>)
        %b = linalg.map { arith.muli } ins(%t, %t : tensor<4xi32>, tensor<4xi32>) outs(%t : tensor<4xi32>)
        %d = linalg.add ins(%t, %a : tensor<4xi32>, tensor<4xi32>) outs(%b : tensor<4xi32>) -> tensor<4xi32>
        %e = linalg.add ins(%d, %t : tensor<4xi32>, tensor<4xi32>) outs(%a : tensor<4xi32>) -> tensor<4xi32>""",
}


def function(body):
    return f"func.func @f({PARAMETERS}) {{\n{body}\n%last = arith.constant true\nreturn\n}}"


@pytest.mark.parametrize("body", ALIKE.values(), ids=ALIKE)
def test_an_op_is_read_as_if_it_were_the_first_of_its_kind(body, monkeypatch):
    module = tl.parse(function(body))
    monkeypatch.setattr(Repeats, "find", lambda *_: None)
    assert module.text(generic=True, locations=True) == tl.parse(function(body)).text(generic=True, locations=True)


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("body", ALIKE.values(), ids=ALIKE)
def test_verified_ops_are_written_like_others(body, generic):
    module = tl.parse(function(body))
    unverified = pickle.loads(pickle.dumps(module))
    assert not any(op.checked_as for op in unverified.walk())
    assert module.text(generic=generic) == unverified.text(generic=generic)


@pytest.mark.parametrize(
    ("repeat", "message"),
    [
        ("%b = arith.addi %x, %w : i32", "needs one type"),
        ("%b = arith.addi %x, %z : i32", "%z is not defined"),
        ("%a = arith.addi %x, %y : i32", "%a is already defined"),
        ("%b:2 = arith.addi %x, %y : i32", "has 1 result, but 2 named"),
    ],
)
def test_a_mistake_in_a_repeat_is_reported_there(repeat, message):
    with pytest.raises(ir.Error, match=message) as caught:
        tl.parse(function(f"%a = arith.addi %x, %y : i32\n%other = arith.constant 0\n{repeat}"))
    assert caught.value.location.line == 4
