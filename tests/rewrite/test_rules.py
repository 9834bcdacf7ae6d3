import numpy as np
import pytest
from support import assert_pass, assert_same_results, op_names

import tensorlab as tl


def integers(body):
    return f"func.func @main(%x: i32, %y: i32) -> i32 {{\n{body}\nreturn %r : i32\n}}"


def floats(body):
    return f"func.func @main(%x: f32) -> f32 {{\n{body}\nreturn %r : f32\n}}"


def fires(text, program):
    module = tl.parse(program)
    return tl.apply(module, [tl.rule(text)]) is not module


def test_a_rule_replaces_its_match_and_what_only_that_used():
    assert_pass(
        [tl.rule("arith.subi(arith.addi(a, b), b) -> a")],
        integers("%s = arith.addi %x, %y : i32\n%d = arith.subi %s, %y : i32\n%r = arith.muli %d, %d : i32"),
        integers("%r = arith.muli %x, %x : i32"),
        3,
        4,
    )


def test_a_rule_leaves_other_unused_ops_alone():
    unused = "%unused = arith.muli %x, %y : i32\n"
    before = integers(unused + "%r = arith.subi %x, %x : i32")
    assert_pass([tl.rule("arith.subi(a, a) -> 0")], before, integers(unused + "%r = arith.constant 0 : i32"), 3, 4)


def test_only_commutative_ops_match_both_ways():
    zero = "%c = arith.constant 0 : i32\n"
    assert fires("arith.addi(a, 0) -> a", integers(zero + "%r = arith.addi %c, %x : i32"))
    assert not fires("arith.subi(a, 0) -> a", integers(zero + "%r = arith.subi %c, %x : i32"))


def test_matching_backtracks_through_nested_commutative_ops():
    body = "%a = arith.muli %y, %x : i32\n%b = arith.muli %x, %x : i32\n%r = arith.addi %a, %b : i32"
    module = tl.parse(integers(body))
    factor = tl.rule("arith.addi(arith.muli(a, b), arith.muli(a, c)) -> arith.muli(a, arith.addi(b, c))")
    after = tl.apply(module, [factor])
    assert op_names(after) == ["arith.addi", "arith.muli"]
    assert_same_results(module, after, 3, 4)


@pytest.mark.parametrize(
    ("number", "literal", "matches"),
    [
        ("0.1", "0.1", True),
        ("2", "2.0", True),
        ("0", "0.0", True),
        ("0", "-0.0", False),
        ("-0.0", "0.0", False),
        ("-inf", "0xFF800000", True),
        ("nan", "0x7FC00001", True),
        ("1e300", "0x7F800000", False),
    ],
)
def test_a_number_is_read_in_the_constants_type(number, literal, matches):
    program = floats(f"%c = arith.constant {literal} : f32\n%r = arith.addf %x, %c : f32")
    assert fires(f"arith.addf(a, {number}) -> a", program) == matches


def test_a_fraction_neither_matches_nor_becomes_an_integer():
    program = integers("%c = arith.constant 0 : i32\n%r = arith.addi %x, %c : i32")
    assert not fires("arith.addi(a, 0.5) -> a", program)
    assert not fires("arith.addi(a, b) -> arith.muli(a, 0.5)", program)


def test_keywords_match_bind_and_set_attributes():
    def comparing(predicate, operands):
        return integers(f"%c = arith.cmpi {predicate}, {operands} : i32\n%r = arith.extui %c : i1 to i32")

    flip = "arith.cmpi(a, b, predicate='sgt') -> arith.cmpi(b, a, predicate='slt')"
    assert_pass([tl.rule(flip)], comparing("sgt", "%x, %y"), comparing("slt", "%y, %x"), 4, 3)
    assert not fires(flip, comparing("sge", "%x, %y"))
    seen = []
    tl.apply(tl.parse(comparing("ult", "%x, %y")), [tl.rule("arith.cmpi(_, _, predicate=p)")(lambda p: seen.append(p))])
    assert seen == ["ult"]


def test_a_replacement_of_another_type_does_not_fire():
    assert not fires(
        "arith.extui(a) -> a", integers("%c = arith.cmpi eq, %x, %y : i32\n%r = arith.extui %c : i1 to i32")
    )


def test_a_decorated_function_computes_the_replacement():
    @tl.rule("arith.muli(a, const(c))")
    def shift(a, c):
        return f"arith.shli(a, {int(c).bit_length() - 1})" if c > 0 and c & (c - 1) == 0 else None

    @tl.rule("arith.muli(a, 3)")
    def triple(a, builder):
        return builder.arith.addi(a, builder.arith.addi(a, a))

    for factor, expected in (8, ["arith.constant", "arith.shli"]), (3, ["arith.addi"] * 2):
        module = tl.parse(integers(f"%c = arith.constant {factor} : i32\n%r = arith.muli %c, %x : i32"))
        after = tl.apply(module, [shift + triple])
        assert op_names(after) == expected
        assert_same_results(module, after, -7, 0)
        assert "%r = " in str(after)


NORMALISE = """
func.func @main(%x: tensor<2x3xf32>, %v: tensor<2xf32>) -> tensor<2x3xf32> {
  %root = stablehlo.sqrt %v : tensor<2xf32>
  %column = stablehlo.broadcast_in_dim %root, dims = [0] : (tensor<2xf32>) -> tensor<2x1xf32>
  %wide = stablehlo.broadcast_in_dim %column, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x3xf32>
  %y = stablehlo.divide %x, %wide : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}"""
NORMALISE_ARGS = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([4, 9], np.float32)


def test_a_pattern_sees_through_broadcasts_and_the_replacement_stays_small():
    expected = NORMALISE.replace("sqrt", "rsqrt").replace("divide", "multiply")
    text = "stablehlo.divide(x, stablehlo.sqrt(y)) -> stablehlo.multiply(x, stablehlo.rsqrt(y))"
    assert_pass([tl.rule(text)], NORMALISE, expected, *NORMALISE_ARGS)

    @tl.rule("stablehlo.divide(x, stablehlo.sqrt(y))")
    def decorated(x, y, builder):
        return builder.stablehlo.multiply(x, builder.stablehlo.rsqrt(y))

    assert_pass([decorated], NORMALISE, expected, *NORMALISE_ARGS)


@pytest.mark.parametrize(
    "replacement",
    [
        "stablehlo.multiply(x, stablehlo.power(y, -0.5))",
        "stablehlo.multiply(stablehlo.multiply(x, stablehlo.sqrt(y)), stablehlo.divide(1, y))",
        "stablehlo.sqrt(stablehlo.divide(stablehlo.multiply(x, x), y))",
    ],
)
def test_a_value_seen_through_a_broadcast_can_be_used_anywhere(replacement):
    module = tl.parse(NORMALISE)
    after = tl.apply(module, [tl.rule(f"stablehlo.divide(x, stablehlo.sqrt(y)) -> {replacement}")])
    assert after is not module
    assert_same_results(module, after, *NORMALISE_ARGS)


def test_one_value_broadcast_two_ways_is_not_the_same_operand():
    program = """func.func @main(%v: tensor<2xf32>) -> tensor<2x2xf32> {
      %e = stablehlo.exponential %v : tensor<2xf32>
      %a = stablehlo.broadcast_in_dim %e, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
      %b = stablehlo.broadcast_in_dim %e, dims = [DIM] : (tensor<2xf32>) -> tensor<2x2xf32>
      %r = stablehlo.divide %a, %b : tensor<2x2xf32>
      return %r : tensor<2x2xf32>
    }"""
    cancel = "stablehlo.divide(stablehlo.exponential(a), stablehlo.exponential(a)) -> 1"
    assert fires(cancel, program.replace("DIM", "0"))
    assert not fires(cancel, program.replace("DIM", "1"))
    module = tl.parse(program.replace("DIM", "1"))
    subtract = "stablehlo.exponential(stablehlo.subtract(a, b))"
    after = tl.apply(
        module, [tl.rule(f"stablehlo.divide(stablehlo.exponential(a), stablehlo.exponential(b)) -> {subtract}")]
    )
    assert_same_results(module, after, np.array([1, 2], np.float32))


def test_an_op_that_needs_attributes_keeps_those_that_were_matched():
    module = tl.parse("""func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %n = stablehlo.negate %x : tensor<2x3xf32>
      %t = stablehlo.transpose %n, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
      return %t : tensor<3x2xf32>
    }""")
    sink = tl.rule("stablehlo.transpose(stablehlo.negate(x)) -> stablehlo.negate(stablehlo.transpose(x))")
    after = tl.apply(module, [sink])
    assert op_names(after) == ["stablehlo.transpose", "stablehlo.negate"]
    assert_same_results(module, after, NORMALISE_ARGS[0])


def test_ops_of_unknown_dialects_and_ops_named_like_keywords_can_be_matched():
    assert fires("legacy.double(a) -> arith.addi(a, a)", integers('%r = "legacy.double"(%x) : (i32) -> i32'))
    program = integers("%r = stablehlo.and %x, %x : i32").replace("i32", "tensor<i32>")
    assert fires("stablehlo.and(a, a) -> stablehlo.or(a, a)", program)


def test_a_new_op_knows_where_it_came_from():
    module = tl.parse(integers("%r = arith.addi %x, %x : i32"))
    after = tl.apply(module, [tl.rule("arith.addi(a, a) -> arith.muli(a, 2)", name="double")])
    location = after["main"].body.ops[1].location
    assert (location.line, location.steps) == (2, (("double", "arith.addi"),))


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("arith.adi(x, 0) -> x", 1, "Did you mean 'arith.addi'"),
        ("arit.addi(x, 0) -> x", 1, "Did you mean 'arith.addi'"),
        ("arith.addi(x, 0) -> y", 21, "'y' does not appear in the pattern"),
        ("arith.addi(x) -> x", 1, "takes 2 operands, not 1"),
        ("arith.addi(x, 0 -> x", None, "brackets do not match"),
        ("arith.addi(x, 0) => x", None, "a rule reads like"),
        ("x -> arith.addi(x, 0)", 1, "must start with an op"),
        ("arith.addi(x, y) -> x + y", 21, "decorator"),
        ("arith.addi(x, 0) -> x -> x", 1, "one pattern"),
        ("arith.cmpi(x, x, predicat='eq') -> 1", 18, "Did you mean 'predicate'"),
        ("arith.cmpi(x, x, predicate='equal') -> 1", 28, "one of eq"),
        ("", 1, "one pattern"),
    ],
)
def test_a_wrong_rule_is_explained(text, column, message):
    with pytest.raises(tl.ParseError, match=message) as caught:
        tl.rule(text)
    assert column in (None, caught.value.location.column)


def test_a_function_may_only_ask_for_what_the_pattern_binds():
    with pytest.raises(tl.Error, match="takes 'z', which is not in the pattern"):
        tl.rule("arith.addi(x, y)")(lambda x, z: x)
    with pytest.raises(tl.Error, match="has no replacement"):
        tl.apply(tl.parse(""), [tl.rule("arith.addi(x, y)")])


def test_an_exception_in_a_rule_points_at_the_users_line():
    @tl.rule("arith.addi(x, y)")
    def broken(x):
        return x.nothing

    with pytest.raises(tl.Error, match=r"(?s)rule 'broken' raised AttributeError.*return x\.nothing"):
        tl.apply(tl.parse(integers("%r = arith.addi %x, %y : i32")), [broken])


def test_optional_attributes_are_inherited_but_promises_are_not():
    mine = tl.Dialect("mine")
    mine.op("scale", operands={"x": "f32"}, results={"y": "f32"}, attrs={"by": "f32"}, defaults={"by": 1.0})
    scaled = '%r = "mine.scale"(%n) {by = 3.0 : f32} : (f32) -> f32'
    module = tl.parse(floats(f"%n = arith.negf %x fastmath<nnan> : f32\n{scaled}"))
    after = tl.apply(module, [tl.rule("mine.scale(arith.negf(x)) -> arith.negf(mine.scale(x))")])
    scale, negate, _ = after["main"].body.ops
    assert (scale["by"], negate["fastmath"]) == (3, frozenset())


def test_a_rule_does_not_choose_between_the_attributes_of_two_matched_ops():
    def both(second):
        compare = f"%a = arith.cmpi slt, %x, %y : i32\n%b = arith.cmpi {second}, %x, %y : i32\n"
        return integers(compare + "%c = arith.andi %a, %b : i1\n%r = arith.extui %c : i1 to i32")

    merge = "arith.andi(arith.cmpi(a, b), arith.cmpi(a, b)) -> arith.cmpi(a, b)"
    assert fires(merge, both("slt"))
    assert not fires(merge, both("eq"))


def test_an_element_type_will_do_for_the_result_of_an_elementwise_op():
    narrow = "stablehlo.sqrt(x) -> stablehlo.convert(stablehlo.cbrt(stablehlo.convert(x, results='bf16')))"
    assert "stablehlo.cbrt %0 : tensor<2xbf16>" in str(tl.apply(tl.parse(NORMALISE), [tl.rule(narrow)]))


def test_false_is_not_a_way_to_decline():
    one = tl.rule("arith.muli(x, y)")(lambda x, y: x is y and x)
    with pytest.raises(tl.Error, match="To decline, return None"):
        tl.apply(tl.parse(integers("%r = arith.muli %x, %y : i32")), [one])
