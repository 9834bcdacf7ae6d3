"""What holds on both backends."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support.kit import main

import tensorlab as tl

TRIANGLE = main(
    "(%a: memref<?x?xf32>, %x: memref<?xf32>, %n: index) -> f32",
    """
    %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %f0) -> f32 {
      scf.for %j = %c0 to %i step %c1 {
        %v = kit.load %a, %i, %j : (memref<?x?xf32>, index, index) -> f32
        %big = arith.cmpf ogt, %v, %f4 : f32
        scf.if %big {
          func.call @add(%x, %j, %v) : (memref<?xf32>, index, f32) -> ()
        }
      }
      %first = kit.load %x, %c0 : (memref<?xf32>, index) -> f32
      %next = arith.addf %sum, %first : f32
      scf.yield %next : f32
    }
    return %r : f32
    """,
    """
    func.func private @add(%x: memref<?xf32>, %j: index, %v: f32) {
      %old = kit.load %x, %j : (memref<?xf32>, index) -> f32
      %new = arith.addf %old, %v : f32
      kit.store %new, %x, %j : (f32, memref<?xf32>, index) -> ()
      return
    }
    """,
)

RANGE = main(
    "(%start: i8, %stop: i8, %step: i8) -> i32",
    """
    %r = scf.for %i = %start to %stop step %step iter_args(%sum = %i0) -> i32 : i8 {
      %wide = arith.extsi %i : i8 to i32
      %next = arith.addi %sum, %wide : i32
      scf.yield %next : i32
    }
    return %r : i32
    """,
)

COUNTDOWN = main(
    "(%n: i32) -> i32",
    """
    %r = scf.while (%k = %n) : (i32) -> i32 {
      %go = arith.cmpi ne, %k, %i0 : i32
      scf.condition(%go) %k : i32
    } do {
    ^bb0(%k: i32):
      %positive = arith.cmpi sgt, %k, %i0 : i32
      kit.check %positive, %k : (i1, i32) -> ()
      kit.print %k : (i32) -> ()
      %next = arith.subi %k, %i2 : i32
      scf.yield %next : i32
    }
    kit.print %i100 : (i32) -> ()
    return %r : i32
    """,
)


@pytest.mark.parametrize("n", [0, 4])
def test_memory_is_updated_through_loops_branches_and_calls(backend, n):
    a, x = np.arange(n * n, dtype=np.float32).reshape(n, n), np.ones(n, np.float32)
    kept = np.tril(a * (a > 4), -1)
    assert tl.run(TRIANGLE, a, x, n, backend=backend) == (1 + kept[:, :1].cumsum()).sum()
    np.testing.assert_array_equal(x, 1 + kept.sum(0))


@pytest.mark.parametrize("bounds", [(0, 10, 3), (5, 5, 1), (9, 2, 1), (100, 127, 20), (-128, 127, 127)])
def test_a_loop_visits_pythons_range_even_near_overflow(backend, bounds):
    assert tl.run(RANGE, *bounds, backend=backend) == sum(range(*bounds))


def test_a_meaning_may_loop_over_memory_of_its_own(backend):
    module = main("(%n: i32) -> i32", "%r = kit.count_in_memory %n : (i32) -> i32 return %r : i32")
    assert tl.run(module, 5, backend=backend) == 10


def test_prints_come_in_order_before_run_returns(backend, capsys):
    assert tl.run(COUNTDOWN, 6, backend=backend) == 0
    assert capsys.readouterr() == ("6\n4\n2\n100\n", "")


def test_a_failed_assertion_ends_the_loop_and_the_prints(backend, capfd):
    with pytest.raises(tl.RunError, match=r"'kit.check' fails on -1\.") as caught:
        tl.run(COUNTDOWN, 3, backend=backend)
    assert caught.value.location.line == 8
    assert capfd.readouterr() == ("3\n1\n", "")
    assert tl.run(COUNTDOWN, 0, backend=backend) == 0


def test_a_false_assertion_on_the_path_not_taken_is_harmless(backend):
    body = "%no = arith.constant false scf.if %c { kit.check %no, %i7 : (i1, i32) -> () } return"
    module = main("(%c: i1)", body)
    assert tl.run(module, False, backend=backend) is None
    with pytest.raises(tl.RunError, match="fails on 7"):
        tl.run(module, True, backend=backend)


def test_wide_values_keep_their_digits_in_results_and_prints(backend, capsys):
    body = """
    %y = arith.addf %x, %x : tensor<2xf64>
    %m = arith.addi %n, %c1 : index
    kit.print %y : (tensor<2xf64>) -> ()
    kit.print %m : (index) -> ()
    return %y, %m : tensor<2xf64>, index
    """
    module = main("(%x: tensor<2xf64>, %n: index) -> (tensor<2xf64>, index)", body)
    y, m = tl.run(module, [0.1, 1e300], 2**62, backend=backend)
    assert (y + 0).tolist() == [0.2, 2e300] and m - 1 == 2**62
    assert capsys.readouterr().out == f"[0.2, 2e+300]\n{2**62 + 1}\n"


def test_a_meaning_may_use_64_bits_on_its_way_to_32(backend):
    module = main("(%x: i32) -> i32", "%r = kit.high %x : (i32) -> i32 return %r : i32")
    assert tl.run(module, 2**30, backend=backend) == 2**28


def test_shapes_follow_from_the_arguments_of_each_call(backend):
    body = """
    %n = kit.size %x : (tensor<*xf32>) -> index
    %m = scf.for %i = %c0 to %c2 step %c1 iter_args(%k = %n) -> index {
      %next = arith.addi %k, %n : index
      scf.yield %next : index
    }
    %r = kit.iota %m : (index) -> tensor<?xi32>
    return %r : tensor<?xi32>
    """
    module = main("(%x: tensor<*xf32>) -> tensor<?xi32>", body)
    for shape in (), (2, 3):
        assert tl.run(module, np.zeros(shape), backend=backend).tolist() == [*range(3 * int(np.prod(shape)))]


def test_a_dialects_own_values_pass_through_branches(backend):
    body = """
    %p = scf.if %c -> !kit.pair {
      %a = kit.pair %x : (f32) -> !kit.pair
      scf.yield %a : !kit.pair
    } else {
      %b = kit.pair %f1 : (f32) -> !kit.pair
      scf.yield %b : !kit.pair
    }
    %r = kit.second %p : (!kit.pair) -> f32
    return %r, %p : f32, !kit.pair
    """
    module = main("(%c: i1, %x: f32) -> (f32, !kit.pair)", body)
    assert tl.run(module, True, 5, backend=backend) == (10, ("pair", [5, 10]))
    assert tl.run(module, False, 5, backend=backend)[0] == 2


def test_a_jax_rule_sees_the_values_in_scope_and_can_assert(backend):
    body = """
    %r = "kit.fold"(%x) ({
    ^bb0(%total: f64, %next: f64):
      %small = arith.cmpf olt, %next, %base : f64
      kit.check %small, %next : (i1, f64) -> ()
      %shifted = arith.mulf %total, %base : f64
      %sum = arith.addf %shifted, %next : f64
      kit.yield %sum : f64
    }) : (tensor<3xf64>) -> f64
    return %r : f64
    """
    module = main("(%x: tensor<3xf64>, %base: f64) -> f64", body)
    assert tl.run(module, [1, 2, 3], 1e6, backend=backend) == 1_000_002_000_003
    with pytest.raises(tl.RunError, match=r"'kit.check' fails on 2\.1\."):
        tl.run(module, [1, 2.1, 3], 2, backend=backend)


def test_a_jax_rule_may_write_memory(backend):
    x = np.array([1.0, 0.1])
    tl.run(main("(%x: memref<2xf64>)", "kit.double_in_place %x : (memref<2xf64>) -> () return"), x, backend=backend)
    assert x.tolist() == [2, 0.2]


def test_branches_between_blocks_are_followed(backend):
    body = """
    "kit.br"(%i3, %x)[^head] : (i32, f32) -> ()
    ^head(%k: i32, %y: f32):
      %less = arith.subi %k, %i1 : i32
      %z = arith.mulf %y, %y : f32
      %go = arith.cmpi sgt, %less, %i0 : i32
      "kit.cond_br"(%go, %less, %z)[^head, ^end] : (i1, i32, f32) -> ()
    ^end(%unused: i32, %r: f32):
      return %r : f32
    """
    assert tl.run(main("(%x: f32) -> f32", body), 2, backend=backend) == 256


@pytest.mark.parametrize(
    ("meaning", "message"),
    [
        (lambda m, op, x: {}["key"], "could not run: KeyError: 'key'"),
        (lambda m, op, x: x.astype("int32"), "gave the dtype int32 for a result of type tensor<2xf32>"),
        (lambda m, op, x: x[:1], r"gave the shape \(1,\)"),
        (lambda m, op, x: None, "gave a Python NoneType"),
        (lambda m, op, x: (x, x), "gave a Python tuple"),
    ],
)
def test_a_wrong_meaning_is_an_error_at_its_op(backend, meaning, message):
    tl.Dialect("wrong").op("op", operands={"x": "any"}, results={"y": "any"}, run=meaning)
    module = main("(%x: tensor<2xf32>)", '%y = "wrong.op"(%x) : (tensor<2xf32>) -> tensor<2xf32> return')
    with pytest.raises(tl.RunError, match=f"line 2: 'wrong.op' {message}"):
        tl.run(module, [1, 2], backend=backend)


def test_a_meaning_must_give_every_result(backend):
    tl.Dialect("wrong").op("op", results={"ys*": "any"}, run=lambda m, op: [np.int32(0)])
    with pytest.raises(tl.RunError, match="has 2 results, but gave 1"):
        tl.run(main("()", '%y:2 = "wrong.op"() : () -> (i32, i32) return'), backend=backend)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"far.away"() : () -> ()', "'far.away' cannot run: its dialect is unknown"),
        ("%r = kit.meaningless : () -> i32", "'kit.meaningless' cannot run"),
        ("func.call @outside() : () -> ()", "'func.call' calls @outside, which has no body"),
        ('"far.return"() : () -> ()', "'far.return' cannot run"),
    ],
)
def test_an_op_without_a_meaning_is_refused_at_its_line(backend, line, message):
    module = main("()", f"{line}\nreturn", "func.func private @outside()")
    with pytest.raises(tl.UnsupportedError, match=f"line 2: {message}"):
        tl.run(module, backend=backend)


@pytest.mark.parametrize(
    "body",
    [
        "%a = arith.constant dense<1.5> : T %b = arith.addf %a, %a : T".replace("T", "tensor<1000000x1000000xf32>"),
        "%m = kit.alloc %c1000000, %c1000000 : (index, index) -> memref<?x?xf32>",
    ],
)
def test_a_huge_value_is_refused_before_it_is_made(backend, body):
    with pytest.raises(tl.RunError, match=r"line 2: .* needs 4,000,000,000,000 bytes"):
        tl.run(main("()", f"{body} return"), backend=backend)


def test_endless_recursion_is_an_error(backend):
    module = main("()", "func.call @main() : () -> () return")
    with pytest.raises(tl.Error, match=r"line 2: 'func.call' .*recurs"):
        tl.run(module, backend=backend)


def test_the_reference_backend_does_not_load_jax_for_ops_with_a_run():
    script = """
import sys, tensorlab as tl
module = tl.parse("func.func @main(%x: i32) -> i32 { %y = arith.addi %x, %x : i32 return %y : i32 }")
assert tl.run(module, 2, backend="reference") == 4 and "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_an_endless_loop_can_be_interrupted(backend):
    text = """func.func @main(%x: f32) -> f32 {
      %r = scf.while (%y = %x) : (f32) -> f32 {
        %go = arith.cmpf oeq, %y, %x : f32
        scf.condition(%go) %y : f32
      } do {
      ^bb0(%y: f32):
        %square = arith.mulf %y, %y : f32
        scf.yield %square : f32
      }
      return %r : f32
    }"""
    script = f"""
import os, signal, threading, tensorlab as tl
run = lambda x, module=tl.parse({text!r}): tl.run(module, x, backend={backend!r})
run(2)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    run(1)
except KeyboardInterrupt:
    print("interrupted", run(3), flush=True)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout == "interrupted 9.0\n", done.stderr


@pytest.mark.parametrize("sizes", [(1, 3), (2, 3)])
@pytest.mark.parametrize(
    "line",
    [
        "arith.addf %x, %y : tensor<?xf32>",
        "arith.cmpf olt, %x, %y : tensor<?xf32>",
        "math.fma %x, %x, %y : tensor<?xf32>",
        "stablehlo.add %x, %y : tensor<?xf32>",
        "kit.hypot %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<3xf32>",
    ],
)
def test_elementwise_ops_do_not_broadcast_dynamic_shapes(backend, line, sizes):
    module = tl.parse(f"func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) {{\n%r = {line}\nreturn }}")
    with pytest.raises(tl.RunError, match=r"line 2: .* needs operands of one shape, but .* \(\d,\) and \(3,\)"):
        tl.run(module, *(np.ones(size, np.float32) for size in sizes), backend=backend)


def test_an_elementwise_op_takes_scalars_beside_dynamic_shapes(backend):
    module = tl.parse("""func.func @main(%x: tensor<?xf32>, %low: tensor<f32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %r = stablehlo.clamp %low, %x, %y : (tensor<f32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32> }""")
    assert tl.run(module, np.float32([0, 5]), np.float32(1), np.float32([3, 3]), backend=backend).tolist() == [1, 3]


def test_a_select_on_one_condition_chooses_between_shapes_and_never_broadcasts():
    module = tl.parse("""func.func @main(%c: i1, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %r = arith.select %c, %x, %y : tensor<?xf32>
      return %r : tensor<?xf32> }""")
    x, y = np.float32([7]), np.float32([1, 2, 3])
    assert [tl.run(module, c, x, y, backend="reference").tolist() for c in (True, False)] == [[7], [1, 2, 3]]
    with pytest.raises(tl.Error, match="depends on the path taken"):
        tl.run(module, np.True_, x, y, backend="jax")
