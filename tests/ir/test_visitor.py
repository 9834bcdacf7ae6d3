from collections import Counter

import numpy as np
import pytest
from support import assert_same_results, assert_text, op_names

import tensorlab as tl
from tensorlab import ir

PROGRAM = """
func.func @other(%p: i32) -> i32 {
  return %p : i32
}
func.func @main(%x: tensor<6xf32>, %n: index) -> tensor<2xf32> {
  %one = arith.constant 1 : index
  %half = stablehlo.constant dense<0.5> : tensor<2xf32>
  %part = stablehlo.slice %x [1:5:2] : (tensor<6xf32>) -> tensor<2xf32>
  %y = scf.for %i = %one to %n step %one iter_args(%acc = %part) -> (tensor<2xf32>) {
    %scaled = arith.mulf %acc, %half : tensor<2xf32>
    %sum = arith.addf %scaled, %part : tensor<2xf32>
    %t = math.tanh %sum : tensor<2xf32>
    scf.yield %t : tensor<2xf32>
  }
  return %y : tensor<2xf32>
}"""
ARGS = np.arange(6, dtype=np.float32), 3


def test_each_op_goes_to_its_most_specific_hook():
    met = {}

    def hook(name):
        return lambda self, op: met.update({op.name: name})

    names = ["arith_mulf", "binary", "elementwise", "loop", "stablehlo", "op"]
    type("Census", (tl.Visitor,), {f"visit_{name}": hook(name) for name in names})().visit(tl.parse(PROGRAM))
    assert [met[name] for name in ("arith.mulf", "arith.addf", "math.tanh", "scf.for", "stablehlo.slice")] == names[:5]
    assert met["func.return"] == "op"


def test_the_hooks_meet_every_value_scalar_and_range():
    class Census(tl.Visitor):
        def __init__(self):
            self.values, self.scalars, self.ranges = Counter(), [], []

        def visit_scf_for(self, op):
            pass  # Defining a hook does not hide the op's operands or regions.

        def visit_value(self, value):
            self.values[value.name] += 1

        def visit_scalar(self, number):
            self.scalars.append(number)

        def visit_range(self, span):
            self.ranges.append(span)

    census = Census()
    census.visit(tl.parse(PROGRAM))
    assert census.values == {name: PROGRAM.replace(",", " ").replace(":", " ").replace(")", " ").count(f"%{name} ")
                             for name in census.values}  # fmt: skip
    assert len(census.values) == 12
    assert (census.scalars, census.ranges) == ([1, 0.5], [slice(1, 5, 2)])


def test_returning_false_skips_the_regions():
    class OutsideLoops(tl.Visitor):
        left = ()

        def visit_loop(self, op):
            return False

        def leave_op(self, op):
            self.left += (op.name,)

    visitor = OutsideLoops()
    visitor.visit(tl.parse(PROGRAM)["main"])
    assert visitor.left[-3:] == ("scf.for", "func.return", "func.func")
    assert "math.tanh" not in visitor.left


@pytest.mark.parametrize("name", ["visit_arith_adf", "visit_addf", "mutate_arith_addf"])
def test_a_misnamed_hook_is_an_error(name):
    with pytest.raises(tl.Error, match="Did you mean 'visit_arith_addf'"):
        type("Typo", (tl.Visitor,), {name: lambda self, op: None})().visit(tl.parse(PROGRAM))


def test_a_mutator_returns_what_it_did_not_change_by_identity():
    class Sine(tl.Mutator):
        def mutate_math_tanh(self, op):
            return self.builder.math.sin(op.operands[0])

    before = tl.parse(PROGRAM)
    assert tl.Mutator().mutate(before) is before
    after = tl.apply(before, [Sine])
    assert_text(after, PROGRAM.replace("tanh", "sin"))
    assert "%t = math.sin" in str(after)
    rebuilt = [op.name for op in after.walk() if op not in set(before.walk())]
    assert rebuilt == ["func.func", "scf.for", "math.sin"]


def test_a_hook_may_build_on_the_op_that_it_replaces():
    class NegateTwice(tl.Mutator):
        def mutate_binary(self, op):
            return self.builder.arith.negf(self.builder.arith.negf(op.result))

    before = tl.parse(PROGRAM)
    after = tl.apply(before, [NegateTwice()])
    assert op_names(after).count("arith.negf") == 4
    assert_same_results(before, after, *ARGS)


def test_scalars_and_ranges_are_written_back():
    class Shift(tl.Mutator):
        def mutate_scalar(self, number):
            return number * 4 if isinstance(number, float) else number

        def mutate_range(self, span):
            return slice(span.start + 1, span.stop + 1, span.step)

    assert_text(tl.apply(tl.parse(PROGRAM), [Shift]), PROGRAM.replace("0.5", "2.0").replace("1:5", "2:6"))


def test_the_uses_of_a_mutated_value_follow_it():
    class Shout(tl.Mutator):
        def mutate_value(self, value):
            return tl.Value(value.type, value.name.upper())

    before = tl.parse(PROGRAM)
    after = tl.apply(before, [Shout])
    assert tl.structural_equal(after, before)
    assert "%SUM = arith.addf %SCALED, %PART" in str(after)


def test_result_types_follow_a_changed_range():
    class Whole(tl.Mutator):
        def mutate_range(self, span):
            return slice(0, 6)

    (part,) = [op for op in tl.parse(PROGRAM).walk() if op.name == "stablehlo.slice"]
    assert Whole().mutate(part).result.type is ir.TensorType((6,), ir.f32)


def test_a_hook_that_returns_nonsense_is_told_so():
    class Wrong(tl.Mutator):
        def mutate_math_tanh(self, op):
            return "sin"

    with pytest.raises(tl.Error, match="must be replaced by an op or by values"):
        tl.apply(tl.parse(PROGRAM), [Wrong])
