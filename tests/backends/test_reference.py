"""What only the reference backend promises."""

import math

import jax
import numpy as np
import pytest
from support.kit import main

import tensorlab as tl
from tensorlab.backends.faults import BudgetError, UndefinedError
from tensorlab.backends.reference.interpreter import interpret
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.signature import Signature

ALLOC = "%m = kit.alloc : () -> memref<2xi32>"
FREE = "kit.free %m : (memref<2xi32>) -> ()"
POISON = "%p = arith.shli %i1, %i40 : i32"


def run(module, *args):
    return tl.run(module, *args, backend="reference")


@pytest.mark.parametrize(
    ("before", "line", "message"),
    [
        ("", "%r = arith.divsi %i1, %i0 : i32", "'arith.divsi' divides .*zero"),
        (ALLOC, "%r = kit.load %m, %c2 : (memref<2xi32>, index) -> i32", r"'kit.load' reads \[2\], out of bounds"),
        (
            f"{ALLOC} %n = arith.subi %c0, %c1 : index",
            "kit.store %i0, %m, %n : (i32, memref<2xi32>, index) -> ()",
            r"'kit.store' writes \[-1\], out of bounds",
        ),
        (f"{ALLOC} {FREE}", "%r = kit.load %m, %c0 : (memref<2xi32>, index) -> i32", "'kit.load' .* was freed"),
        (f"{ALLOC} {FREE}", FREE, "'kit.free' .* already freed"),
        ("", "kit.free %given : (memref<2xi32>) -> ()", "'kit.free' .* did not allocate"),
        ("%n = arith.subi %c0, %c1 : index", "scf.for %i = %c0 to %c1 step %n {}", "'scf.for' .*step"),
    ],
)
def test_undefined_behaviour_is_reported_at_its_op(before, line, message):
    module = main("(%given: memref<2xi32>)", f"%first = arith.constant 0 : i8 {before}\n{line}\nreturn")
    with pytest.raises(UndefinedError, match=f"line 3: {message}"):
        run(module, [0, 0])


@pytest.mark.parametrize(
    ("use", "place"),
    [
        ("return %q : i32", "the caller"),
        ("kit.print %q : (i32) -> () return %i0 : i32", "'kit.print'"),
        (f"{ALLOC} kit.store %q, %m, %c0 : (i32, memref<2xi32>, index) -> () return %i0 : i32", "'kit.store'"),
        ("%c = arith.cmpi eq, %q, %i0 : i32 scf.if %c {} return %i0 : i32", "a branch"),
        ("scf.for %i = %i0 to %q step %i1 : i32 {} return %i0 : i32", "a loop's bounds"),
        ("%z = arith.muli %q, %i0 : i32 %d = arith.divsi %i1, %z : i32 return %i0 : i32", "'arith.divsi'"),
        (
            '%c = arith.cmpi eq, %q, %i0 : i32 "kit.cond_br"(%c)[^a, ^a] : (i1) -> () ^a: return %i0 : i32',
            "an op that depends on it",
        ),
    ],
)
def test_poison_is_blamed_on_its_maker_when_it_matters(use, place):
    body = f"""{POISON}
    %called = func.call @same(%p) : (i32) -> i32
    %q = scf.for %i = %c0 to %c2 step %c1 iter_args(%k = %called) -> i32 {{
      %next = arith.addi %k, %i1 : i32
      scf.yield %next : i32
    }}
    """
    same = "func.func private @same(%x: i32) -> i32 { return %x : i32 }"
    assert run(main("() -> i32", f"{body} return %i7 : i32", same)) == 7
    with pytest.raises(UndefinedError, match=f"line 2: 'arith.shli' shifts by 40.* it reaches {place}"):
        run(main("() -> i32", body + use, same))


def test_select_ignores_poison_in_the_elements_that_it_does_not_take():
    body = """
    %p = arith.shli %x, %x : tensor<2xi32>
    %q = arith.addi %p, %x : tensor<2xi32>
    %r = arith.select %c, %q, %x : tensor<2xi1>, tensor<2xi32>
    return %r : tensor<2xi32>
    """
    module = main("(%c: tensor<2xi1>, %x: tensor<2xi32>) -> tensor<2xi32>", body)
    assert run(module, [True, False], [1, 40]).tolist() == [3, 40]
    with pytest.raises(UndefinedError, match="poison"):
        run(module, [False, True], [1, 40])


def test_memory_that_was_never_written_is_poison_and_stays_so_when_copied():
    body = f"""{ALLOC}
    %copy = kit.alloc : () -> memref<2xi32>
    kit.store %i7, %m, %c0 : (i32, memref<2xi32>, index) -> ()
    kit.copy %m, %copy : (memref<2xi32>, memref<2xi32>) -> ()
    %r = kit.load %copy, %at : (memref<2xi32>, index) -> i32
    return %r : i32
    """
    module = main("(%at: index) -> i32", body)
    assert run(module, 0) == 7
    with pytest.raises(UndefinedError, match=r"line 6: 'kit.load' reads memory that was never written"):
        run(module, 1)


def test_a_loaded_array_does_not_change_with_later_stores():
    body = """
    %old = kit.load %m : (memref<2xi32>) -> tensor<2xi32>
    kit.store %i7, %m, %c0 : (i32, memref<2xi32>, index) -> ()
    return %old : tensor<2xi32>
    """
    assert run(main("(%m: memref<2xi32>) -> tensor<2xi32>", body), np.int32([1, 2])).tolist() == [1, 2]


FACTORIAL = main(
    "(%n: f64) -> f64",
    """
    %one = arith.constant 1.0 : f64
    %more = arith.cmpf ogt, %n, %one : f64
    %r = scf.if %more -> f64 {
      %less = arith.subf %n, %one : f64
      %rest = func.call @main(%less) : (f64) -> f64
      %product = arith.mulf %n, %rest : f64
      scf.yield %product : f64
    } else {
      scf.yield %one : f64
    }
    return %r : f64
    """,
)


def test_recursion_runs_hundreds_of_calls_deep():
    assert run(FACTORIAL, 20) == math.factorial(20)
    assert run(FACTORIAL, 200) == math.inf


def test_results_are_numpy_values_that_the_caller_owns():
    body = """
    %splat = arith.constant dense<1.0> : tensor<2xf32>
    %sine = kit.sin %x : (tensor<f32>) -> tensor<f32>
    return %splat, %sine, %f1 : tensor<2xf32>, tensor<f32>, f32
    """
    splat, sine, one = run(main("(%x: tensor<f32>) -> (tensor<2xf32>, tensor<f32>, f32)", body), 0)
    assert (type(splat), type(sine), type(one)) == (np.ndarray, np.ndarray, np.float32)
    assert splat.flags.writeable


def test_a_budget_ends_a_long_run():
    module = main("()", "scf.for %i = %c0 to %c1000000000000 step %c1 {} return")
    with pytest.raises(BudgetError, match=r"line 2: 'scf.for' is still running after 1,000 steps"):
        interpret(Signature(module, None), [], Hooks(budget=1000))


def test_hooks_see_every_value_and_take_the_prints(capsys):
    module = main("(%x: i32)", "%y = arith.addi %x, %i1 : i32 kit.print %y : (i32) -> () return")
    seen, printed = [], []
    hooks = Hooks(observe=lambda op, *values: seen.append((op.name, *values)), printed=lambda *x: printed.append(x))
    interpret(Signature(module, None), [np.int32(2)], hooks)
    assert seen == [("arith.constant", (), (1,)), ("arith.addi", (2, 1), (3,)), ("kit.print", (3,), ())]
    assert printed == [("3\n", (3,))] and capsys.readouterr().out == ""


def test_an_op_with_a_region_is_compiled_once_however_often_it_runs(caplog):
    text = """func.func @main(%x: tensor<3xf32>, %init: tensor<f32>) -> tensor<f32> {
      %r = stablehlo.reduce(%x init: %init) across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
       reducer(%a: tensor<f32>, %b: tensor<f32>) {
        %negated = stablehlo.negate %b : tensor<f32>
        %sum = stablehlo.subtract %a, %negated : tensor<f32>
        stablehlo.return %sum : tensor<f32>
      }
      return %r : tensor<f32>
    }"""
    with jax.log_compiles():
        assert [tl.run(tl.parse(text), [1, 2, n], 0, backend="reference") for n in range(3)] == [3, 4, 5]
    assert caplog.text.count("Finished XLA compilation") == 1
