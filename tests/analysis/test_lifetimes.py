"""Liveness, drops, live memory, and how they show."""

import pytest
from support import assert_text, op_names

import tensorlab as tl
from tensorlab.analysis.liveness import Liveness
from tensorlab.view import bundle_of

GRAPH = """
func.func @main(%x: tensor<250xf32>, %unused: tensor<9xf32>) -> tensor<1xf32> {
  %a = nn.exp %x
  %b = nn.mul %a, %x
  %c = nn.add %a, %b
  %d = nn.sum %c {dim = 0}
  return %d : tensor<1xf32>
}"""


def endings(text):
    module = tl.parse(text)
    liveness = Liveness(module.op)
    return [(op.name, *(value.name for value in liveness.ends(op))) for op in module.walk() if liveness.ends(op)]


def test_each_use_has_its_status():
    module = tl.parse(GRAPH)
    product, lifetimes = module["main"].body.ops[1], tl.lifetimes(module)
    statuses = [lifetimes.status(product, value) for value in (*product.operands, product.result)]
    assert statuses == ["read-only", "last use", "not initialised"]
    with pytest.raises(tl.Error, match="one of its operands"):
        lifetimes.status(product, module["main"].body.args[1])


def test_a_value_that_a_loop_reads_lives_until_the_loop_is_done():
    assert endings("""func.func @main(%n: index, %k: index) -> index {
      %r = scf.for %i = %n to %n step %n iter_args(%acc = %n) -> index {
        %t = arith.addi %acc, %k : index
        scf.yield %t : index
      }
      return %r : index
    }""") == [("scf.for", "n", "k"), ("arith.addi", "acc"), ("scf.yield", "t"), ("func.return", "r")]


def test_a_value_lives_around_a_back_edge():
    assert endings("""func.func @main(%go: i1, %k: i32) -> i32 {
      cf.br ^body(%k : i32)
    ^body(%acc: i32):
      %t = arith.addi %acc, %k : i32
      cf.cond_br %go, ^body(%t : i32), ^exit
    ^exit:
      return %t : i32
    }""") == [("arith.addi", "acc"), ("func.return", "t")]


def test_live_memory_and_traffic_are_counted_in_bytes():
    module = tl.parse(GRAPH)
    lifetimes = tl.lifetimes(module)
    assert [moment.live for moment in lifetimes.moments] == [2000, 3000, 3000, 1004, 4]
    assert (lifetimes.peak, lifetimes.traffic, lifetimes.saved) == (3000, 9004, 0)
    fused = tl.lifetimes(tl.apply(module, "nn-fuse"))
    assert (fused.peak, fused.traffic, fused.saved) == (1004, 1004, 8000)
    assert bundle_of(fused)["text/plain"].endswith("read and write 1 kB, and fusion saves 8 kB.")
    assert "<img" in bundle_of(lifetimes)["text/html"]


def test_a_structured_op_moves_its_operands_and_results():
    module = tl.parse("""
    func.func @main(%x: tensor<250xf32>, %y: tensor<250xf32>) -> tensor<250xf32> {
      %r = linalg.exp ins(%x : tensor<250xf32>) outs(%y : tensor<250xf32>) -> tensor<250xf32>
      return %r : tensor<250xf32>
    }""")
    assert tl.lifetimes(module).traffic == 3000


def test_a_call_counts_what_its_function_holds():
    caller = """func.func @caller(%x: tensor<250xf32>, %u: tensor<9xf32>) -> tensor<1xf32> {
      %y = call @main(%x, %u) : (tensor<250xf32>, tensor<9xf32>) -> tensor<1xf32>
      return %y : tensor<1xf32>
    }"""
    lifetimes = tl.lifetimes(tl.parse(GRAPH + caller), entry="caller")
    assert (lifetimes.peak, lifetimes.traffic) == (3000, 9004)


def test_the_diagram_shows_statuses_and_what_fusion_saves():
    module = tl.parse(GRAPH)
    assert module.graph().source.count("onormal") == 2
    assert "▽ read-only" in bundle_of(module)["text/html"]
    assert "reduce, saves 8 kB" in tl.apply(module, "nn-fuse").graph().source


def test_drops_follow_the_last_uses():
    dropped = tl.apply(tl.parse(GRAPH), "nn-insert-drops")
    wanted = GRAPH.replace("%c =", "nn.drop %x\n%c =").replace("%d =", "nn.drop %a\nnn.drop %b\n%d =")
    assert_text(dropped, wanted.replace("return", "nn.drop %c\nreturn"))
    assert tl.apply(dropped, "nn-insert-drops") is dropped


def test_a_use_after_a_drop_is_an_error_at_the_use():
    with pytest.raises(tl.VerifyError, match=r"'nn.add' uses %a after it was dropped in line 5") as caught:
        tl.parse(GRAPH.replace("%c =", "nn.drop %a\n%c ="))
    assert caught.value.location.line == 6


def test_a_drop_stands_in_the_block_of_its_value():
    with pytest.raises(tl.VerifyError, match="must be in the block that defines %x"):
        tl.parse("func.func @main(%x: tensor<2xf32>, %c: i1) { scf.if %c { nn.drop %x\n }\n return }")


def test_a_pass_that_lengthens_a_life_removes_its_drop():
    module = tl.apply(tl.record(lambda x: x.exp().sin() + x.exp(), "tensor<2xf32>"), "nn-insert-drops")
    assert op_names(tl.apply(module, "cse")).count("nn.drop") == op_names(module).count("nn.drop") - 1
