"""The ops of `scf`: their text, their checks, and what they compute on each backend."""

import jax
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, mlir_opt

import tensorlab as tl
from tensorlab.ir import Uses, index, is_speculatable

EVERY_FORM = """\
module {
  func.func @f(%n: index, %k: i8, %x: f32, %c: i1) {
    scf.for %i = %n to %n step %n {
    }
    %sums:2 = scf.for unsigned %i = %k to %k step %k iter_args(%a = %x, %b = %k) -> (f32, i8) : i8 {
      scf.yield %a, %i : f32, i8
    } {note}
    scf.if %c {
      scf.yield {note}
    }
    %picked = scf.if %c -> (f32) {
      scf.yield %x : f32
    } else {
      scf.yield %x : f32
    } {note}
    %last = scf.while (%a = %x) : (f32) -> i8 {
      scf.condition(%c) %k : i8
    } do {
    ^bb0(%b: i8):
      scf.yield %x : f32
    } attributes {note}
    scf.while : () -> () {
      scf.condition(%c) {note}
    } do {
      scf.yield
    }
    scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) {
    } {note}
    %totals:2 = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x, %k) -> (f32, i8) {
      scf.reduce(%x, %k : f32, i8) {
      ^bb0(%a: f32, %b: f32):
        scf.reduce.return %a : f32
      }, {
      ^bb0(%a: i8, %b: i8):
        scf.reduce.return %b : i8
      }
    }
    %once = scf.execute_region -> (f32) no_inline {
      scf.yield %x : f32
    } {note}
    %case = scf.index_switch %n {note} -> f32
    case -2 {
      scf.yield %x : f32
    }
    default {
      scf.yield %x : f32
    }
    scf.forall (%i) in (%n) {
    }
    return
  }
}
"""


def test_every_form_prints_as_it_was_written():
    module = tl.parse(EVERY_FORM)
    assert str(module) == EVERY_FORM
    assert {op.name for op in module.walk()} >= {name for name in tl.ops() if name.startswith("scf.")}
    assert_round_trips(module)


@pytest.mark.tool
def test_mlir_opt_reads_both_forms_alike():
    module, expected = tl.parse(EVERY_FORM), mlir_opt(EVERY_FORM)
    assert mlir_opt(module.text(generic=True)) == expected
    assert tl.structural_equal(tl.parse(expected), module)


def function(line):
    return f"func.func @f(%n: index, %k: i8, %x: f32, %c: i1) {{\n{line}\nreturn }}"


FOR, PARALLEL = "scf.for %i = %n to %n step %n", "scf.parallel (%i) = (%n) to (%n) step (%n)"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scf.for %i = %k to %k step %k {}", "%k has the type i8, not index"),
        ("scf.for %i = %x to %x step %x : f32 {}", "signless integer or index"),
        (f"{FOR} iter_args(%a = %x) -> (f32, f32) {{}}", "carries 1 value, but has types for 2"),
        (f"{FOR} iter_args(%a = %x) -> f32 {{}}", r"its body to yield \(f32\), not \(\)"),
        ('"scf.for"(%n, %n, %n) ({ scf.yield }) : (index, index, index) -> ()', r"its body to take \(index\)"),
        ("scf.if %c -> f32 { scf.yield %x : f32 }", "needs an else region"),
        ("scf.if %c {} else { scf.yield %x : f32 }", r"its else region to yield \(\)"),
        ("scf.while : () -> f32 { scf.condition(%c) } do { scf.yield }", r"its condition passes on \(\)"),
        ("scf.while : () -> f32 { scf.condition(%c) %x : f32 } do { scf.yield }", r"do region to take \(f32\)"),
        ("scf.while : () -> () { scf.yield } do { scf.yield }", "to end with 'scf.condition'"),
        ("scf.parallel (%i, %j) = (%n) to (%n) step (%n) {}", "one value for each of 2 variables"),
        ("%z = arith.constant 0 : index scf.parallel (%i) = (%n) to (%n) step (%z) {}", "positive step, not 0"),
        (f"{PARALLEL} init (%x) -> f32 {{}}", r"gives \(f32\), but its body reduces \(\)"),
        (f"{PARALLEL} init (%x) -> f32 {{ scf.reduce(%x : f32) }}", "has 1 operand, but regions for 0"),
        ("scf.index_switch %n case 1 { scf.yield } case 1 { scf.yield } default {}", "case 1 more than once"),
        ("scf.index_switch %n case 1 { scf.yield }  scf.yield", "'case' or 'default'"),
        ("scf.execute_region -> f32 { scf.yield }", r"its region to yield \(f32\)"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(function(line))
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"{FOR} {{}}", False),
        ("scf.for %i = %n to %n step %two {}", True),
        ("scf.for %i = %n to %n step %two { arith.divsi %n, %n : index }", False),
        (f"{PARALLEL} {{}}", False),
        ("scf.parallel (%i) = (%n) to (%n) step (%two) {}", True),
        ("scf.while : () -> () { scf.condition(%c) } do { scf.yield }", False),
        ("scf.if %c {}", True),
        ('scf.if %c { "my.effect"() : () -> () }', False),
        ("scf.execute_region { scf.yield }", True),
    ],
)
def test_only_what_surely_ends_without_effects_can_run_early(line, expected):
    module = tl.parse(function(f"%two = arith.constant 2 : index {line}"))
    assert is_speculatable(module["f"].body.ops[1], Uses(module).constant) is expected


def sum_of_range(type, keyword=""):
    extend = "arith.index_cast" if type == "index" else "arith.extui" if keyword else "arith.extsi"
    return tl.parse(f"""func.func @main(%start: {type}, %stop: {type}, %step: {type}) -> i32 {{
      %zero = arith.constant 0 : i32
      %sum = scf.for {keyword} %i = %start to %stop step %step iter_args(%total = %zero) -> i32 : {type} {{
        %wide = {extend} %i : {type} to i32
        %next = arith.addi %total, %wide : i32
        scf.yield %next : i32
      }}
      return %sum : i32
    }}""")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("type", "keyword", "ranges"),
    [
        ("index", "", [(0, 10, 3), (-5, 5, 1), (4, 4, 1), (9, 2, 1)]),
        ("i8", "", [(-128, 127, 100), (120, 127, 5), (5, -5, 1)]),
        ("i8", "unsigned", [(100, 200, 7), (250, 255, 4), (200, 100, 1), (0, 255, 200)]),
        ("i5", "unsigned", [(10, 31, 4), (20, 3, 1)]),
    ],
)
def test_for_counts_as_range_does(type, keyword, ranges, backend):
    module = sum_of_range(type, keyword)
    scalar = module["main"].body.args[0].type
    for bounds in ranges:
        args = [scalar.dtype.type(scalar.wrap(number)) for number in bounds]
        assert tl.run(module, *args, backend=backend) == sum(range(*bounds)), bounds


@pytest.mark.parametrize("step", [0, -1])
def test_a_step_that_is_not_positive_is_reported_and_never_hangs(step):
    with pytest.raises(tl.RunError, match=f"positive step, not {step}") as caught:
        tl.run(sum_of_range("index"), 0, 10, step, backend="reference")
    assert caught.value.location.line == 3
    with pytest.raises(tl.RunError, match="positive step"):
        tl.run(sum_of_range("index"), 0, 10, step, backend="jax")


@pytest.mark.parametrize("loop", ["scf.for %i = %n to %n step %step", "scf.forall (%i) = (0) to (%n) step (-1)"])
def test_a_loop_pass_leaves_a_constant_step_that_is_not_positive(loop):
    module = tl.parse(f"func.func @main(%n: index) {{ %step = arith.constant -1 : index {loop} {{}} return }}")
    (step,) = tl.trace(module, "forward-stores").steps
    assert step.after is module and "needs a positive step, not -1" in step.misses[0].reason


@pytest.mark.parametrize("backend", BACKENDS)
def test_while_forwards_other_values_than_it_takes(backend):
    module = tl.parse("""func.func @main(%start: i32) -> (f32, i32) {
      %one = arith.constant 1 : i32
      %limit = arith.constant 50 : i32
      %r:2 = scf.while (%n = %start) : (i32) -> (f32, i32) {
        %square = arith.muli %n, %n : i32
        %float = arith.sitofp %square : i32 to f32
        %small = arith.cmpi slt, %square, %limit : i32
        scf.condition(%small) %float, %n : f32, i32
      } do {
      ^bb0(%unused: f32, %n: i32):
        %next = arith.addi %n, %one : i32
        scf.yield %next : i32
      }
      return %r#0, %r#1 : f32, i32
    }""")
    assert tl.run(module, 1, backend=backend) == (64, 8)
    assert tl.run(module, 9, backend=backend) == (81, 9)


@pytest.mark.parametrize("backend", BACKENDS)
def test_while_runs_the_effects_of_its_test_once_more_than_its_body(backend, capsys):
    dialect = tl.Dialect("scf_test")
    dialect.op("show", operands={"x": "i32"}, run=lambda machine, op, x: machine.print(lambda x: f"{x}\n", x))
    module = tl.parse("""func.func @main(%start: i32) {
      %one = arith.constant 1 : i32
      %r = scf.while (%n = %start) : (i32) -> i32 {
        "scf_test.show"(%n) : (i32) -> ()
        %more = arith.cmpi sgt, %n, %one : i32
        scf.condition(%more) %n : i32
      } do {
      ^bb0(%n: i32):
        %next = arith.subi %n, %one : i32
        scf.yield %next : i32
      }
      return
    }""")
    tl.run(module, 3, backend=backend)
    assert capsys.readouterr().out.split() == ["3", "2", "1"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_branches_run_only_the_region_that_is_taken(backend):
    module = tl.parse("""func.func @main(%key: index, %x: i32) -> i32 {
      %ten = arith.constant 10 : i32
      %r = scf.index_switch %key -> i32
      case 7 {
        %zero = arith.constant 0 : i32
        %divides = arith.cmpi ne, %x, %zero : i32
        scf.if %divides { %unused = arith.remsi %ten, %x : i32 }
        %q = scf.if %divides -> i32 {
          %q = arith.divsi %ten, %x : i32
          scf.yield %q : i32
        } else {
          scf.yield %zero : i32
        }
        scf.yield %q : i32
      }
      case -1 {
        %same = scf.execute_region -> i32 { scf.yield %x : i32 }
        scf.yield %same : i32
      }
      default { scf.yield %ten : i32 }
      return %r : i32
    }""")
    assert [tl.run(module, *args, backend=backend) for args in [(7, 3), (7, 0), (-1, 4), (0, 4)]] == [3, 0, 4, 10]


@pytest.mark.parametrize("backend", BACKENDS)
def test_parallel_reduces_over_the_whole_grid(backend):
    module = tl.parse("""func.func @main(%rows: index, %columns: index) -> (index, index) {
      %one = arith.constant 1 : index
      %two = arith.constant 2 : index
      %r:2 = scf.parallel (%i, %j) = (%one, %two) to (%rows, %columns) step (%two, %one)
          init (%two, %one) -> (index, index) {
        %p = arith.muli %i, %j : index
        scf.reduce(%p, %j : index, index) {
        ^bb0(%a: index, %b: index):
          %sum = arith.addi %a, %b : index
          scf.reduce.return %sum : index
        }, {
        ^bb0(%a: index, %b: index):
          %most = arith.maxsi %a, %b : index
          scf.reduce.return %most : index
        }
      }
      return %r#0, %r#1 : index, index
    }""")
    assert tl.run(module, 6, 5, backend=backend) == (2 + sum(i * j for i in (1, 3, 5) for j in (2, 3, 4)), 4)
    assert tl.run(module, 6, 0, backend=backend) == (2, 1)


def test_a_built_loop_infers_its_results_and_has_a_gradient():
    builder = tl.Builder()

    def fourth_power(x):
        bounds = [builder.constant(number, index) for number in (0, 3, 1)]
        body = builder.region([index, x.type], lambda i, power: builder.arith.mulf(power, x), "scf.yield")
        return builder.scf.for_(*bounds, [x], region=body)

    builder.function("main", ["f32"], fourth_power)
    assert jax.value_and_grad(tl.to_jax(builder.module()))(np.float32(2)) == (16, 32)
