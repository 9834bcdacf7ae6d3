"""An error about an attribute in a pattern shows spellings, and those match."""

import re

import pytest

import tensorlab as tl
from tensorlab.rewrite.literals import sample, spelling
from tensorlab.rewrite.matching import match_keywords

PROGRAM = """
func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>, %i: index) -> (tensor<2x4xf32>, index) {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %j = affine.apply affine_map<(d0) -> (d0 * 2)>(%i)
  return %c, %j : tensor<2x4xf32>, index
}"""  # noqa: E501


def matches(pattern):
    seen = []
    tl.apply(tl.parse(PROGRAM), [tl.rule(pattern)(lambda op: seen.append(op))])
    return bool(seen)


@pytest.mark.parametrize(
    "keyword",
    [
        "contracting_dims=[[1], [0]]",
        "dot_dimension_numbers=[1, 0]",
        "dot_dimension_numbers={'lhs': [1]}",
        "dot_dimension_numbers={'lhs_contracting_dimensions': d}",
        "dot_dimension_numbers='[1] x [0]'",
        "dot_dimension_numbers=#stablehlo.dot<lhs_contracting_dimensions = [1]>",
    ],
)
def test_the_error_lists_the_ops_attributes(keyword):
    with pytest.raises(tl.ParseError) as caught:
        tl.rule(f"stablehlo.dot_general(a, b, {keyword}) -> a")
    shown = dict(re.findall(r"^  (\w+)=(.*?)  \(", caught.value.message, re.MULTILINE))
    assert list(shown) == ["dot_dimension_numbers", "precision_config", "algorithm"]
    assert matches(f"stablehlo.dot_general(a, b, dot_dimension_numbers={shown['dot_dimension_numbers']})")


def test_every_spelling_that_an_error_shows_matches():
    slots = [(decl, slot) for decl in tl.ops().values() for slot in decl.attrs.values()]
    examples = [(decl, slot, attr) for decl, slot in slots if (attr := sample(slot.kind)) is not None]
    assert len(examples) > 0.97 * len(slots)
    for decl, slot, attr in examples:
        (pattern,) = tl.rule(f"{decl.name}(*_, {slot.name}={spelling(attr, slot.kind)})").patterns
        op = tl.Op(decl, attrs=decl.wrap_attrs({slot.name: attr}))
        assert match_keywords(pattern, op, {}) is not None, (decl.name, slot.name)


@pytest.mark.parametrize(
    "pattern",
    [
        "stablehlo.dot_general(a, b, dot_dimension_numbers={'lhs_contracting_dimensions': [0]})",
        "affine.apply(i, map='affine_map<(d0) -> (d0 + 1)>')",
    ],
)
def test_a_miss_spells_the_attribute_that_would_have_matched(pattern):
    reason = tl.trace(tl.parse(PROGRAM), [tl.rule(pattern)(lambda: None)]).steps[0].misses[0].reason
    keyword = re.search(r" has (.*), not ", reason)[1]
    assert not matches(pattern) and matches(f"{pattern.partition('(')[0]}(*_, {keyword})")


def test_an_attribute_may_be_its_text():
    text = "#stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>"
    assert matches(f"stablehlo.dot_general(a, b, dot_dimension_numbers='{text}')")


def test_an_op_without_attributes_says_so():
    with pytest.raises(tl.ParseError, match="It has no attributes"):
        tl.rule("arith.andi(a, b, exact=True) -> a")


def test_a_keyword_without_its_quotes_is_not_taken_for_a_variable():
    with pytest.raises(tl.ParseError, match="write predicate='slt'"):
        tl.rule("arith.cmpi(a, a, predicate=slt) -> False")
