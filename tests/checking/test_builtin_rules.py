"""Every canonical rule keeps NaN, infinity and signed zero: on generated programs, or else on an example."""

import sys
from functools import cache

import numpy as np
import pytest
from support.rule_examples import NAMES, PROGRAMS, PROVED_TYPES, TOY, UNPROVED, is_listed, is_proved

import tensorlab as tl
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.options import Options

RULES = [
    (dialect.name, rule)
    for dialect in tl.ir.all_dialects()
    if f"tensorlab.dialects.{dialect.name}" in sys.modules
    for rule in dialect.rules
]


def cases(by_example, where=lambda dialect, rule: True):
    chosen = [each for each in RULES if is_listed(NAMES, *each) == by_example and where(*each)]
    return pytest.mark.parametrize("rule", [pytest.param(rule, id=f"{name}: {rule.name}") for name, rule in chosen])


@cases(by_example=False)
def test_a_rule_holds_on_a_generated_program(rule):
    verdict = rule.check(floats="strict", programs=1)
    assert verdict, f"{verdict.reason}\n{verdict.before}"


@pytest.mark.slow
@cases(by_example=False)
def test_a_rule_holds_on_many_generated_programs(rule):
    verdict = rule.check(floats="strict", programs=12, seed=1)
    assert verdict, f"{verdict.reason}\n{verdict.before}"


@pytest.mark.slow
@cases(by_example=False, where=is_proved)
def test_a_rule_is_proved(rule):
    verdict = rule.prove(types="f64" if rule in tl.ir.find_dialect("toy").rules else PROVED_TYPES, floats="strict")
    assert verdict.status == "proved", f"{verdict.reason}\n{verdict.before}"


@cache
def example_steps():
    modules = [*map(tl.parse, PROGRAMS.values()), tl.from_toy(TOY)]
    return [tl.trace(module, "canonicalize").steps[0] for module in modules]


@cases(by_example=True)
def test_each_rewrite_that_a_rule_makes_in_the_examples_holds(rule):
    rewrites = [
        (step, count)
        for step in example_steps()
        for count, rewrite in enumerate(step.rewrites)
        if rewrite.rule == rule.name and rule.suits(rewrite.removed[0].decl)
    ]
    assert rewrites, "it fires in no example"
    for step, count in rewrites:
        verdict = Experiment(step.before, step.at(count + 1), Options(floats="strict"), effort=0.02).run()
        assert verdict, f"{verdict.reason}\n{verdict.before}"


def test_an_extent_of_one_bit_is_not_negative():
    module = tl.parse("""
    func.func @main(%x: tensor<1xf32>, %extents: tensor<1xi1>) -> tensor<1xindex> {
      %y = tensor.reshape %x(%extents) : (tensor<1xf32>, tensor<1xi1>) -> tensor<?xf32>
      %shape = shape.shape_of %y : tensor<?xf32> -> tensor<1xindex>
      return %shape : tensor<1xindex>
    }""")
    after = tl.apply(module, "canonicalize")
    assert "shape.shape_of" not in str(after)
    assert list(tl.run(after, np.ones(1, np.float32), np.array([True]), backend="reference")) == [1]


def test_no_dimension_is_asked_of_a_scalar():
    module = tl.parse("""
    func.func @main(%x: tensor<f32>, %at: index) -> index {
      %shape = shape.shape_of %x : tensor<f32> -> tensor<0xindex>
      %extent = tensor.extract %shape[%at] : tensor<0xindex>
      return %extent : index
    }""")
    assert tl.apply(module, [rule for _, rule in RULES if rule.name == "extract_from_shape_of"]) is module


def test_every_listed_name_is_a_rule():
    listed = {(dialect, name) for dialect, names in (*NAMES.items(), *UNPROVED.items()) for name in names.split()}
    assert listed <= {(dialect, rule.name.partition("(")[0]) for dialect, rule in RULES}
