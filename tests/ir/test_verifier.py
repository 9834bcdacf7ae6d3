import pytest

import tensorlab as tl
from tensorlab import ir


def function(body):
    return f"func.func @f(%x: i32, %c: i1) -> i32 {{\n{body}\n}}"


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("%a = arith.addi %b, %x : i32\n%b = arith.addi %x, %x : i32\nreturn %a : i32", 2, "before it is defined"),
        ("%a = arith.addi %a, %x : i32\nreturn %a : i32", 2, "before it is defined"),
        ("return %x : i32\nreturn %x : i32", 2, "must be the last op"),
        ("%a = arith.addi %x, %x : i32", 2, "does not end with a terminator"),
        ("func.func private @g()\nreturn %x : i32", 2, "belongs in a module"),
        ("return %c : i1", 2, r"returns \(i1\), but @f is declared to return \(i32\)"),
        ("%a = call @g(%x) : (i32) -> i32\nreturn %a : i32", 2, "@g, which is not defined"),
        ("%a = call @f(%x) : (i32) -> i32\nreturn %a : i32", 2, r"passes \(i32\) to @f"),
        ('%a = "arith.addi"(%x) : (i32) -> i32\nreturn %a : i32', 2, "takes 2 operands, but has 1"),
        ('%a = "arith.addi"(%x, %c) : (i32, i1) -> i32\nreturn %a : i32', 2, "one type"),
        ('%a = "arith.addf"(%x, %x) : (i32, i32) -> i32\nreturn %a : i32', 2, "'lhs' to be a float"),
        ('%a = "arith.constant"() : () -> i32\nreturn %a : i32', 2, "needs the attribute 'value'"),
        ('"t.a"() ({\nfunc.return %x : i32 }) : () -> ()\nreturn %x : i32', 3, "directly inside func.func"),
        ('^entry:\n"t.br"()[^entry] : () -> ()', 2, "cannot have a label"),
        ('"t.br"()[^a, ^b] : () -> ()\n^a:\n%v = "t.v"() : () -> i32\n"t.br"()[^b] : () -> ()\n^b:\nreturn %v : i32',
         7, "not visible here"),
    ],
)  # fmt: skip
def test_a_wrong_program_is_refused_at_its_line(body, line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(function(body))
    assert caught.value.location.line == line


def test_a_value_may_be_used_above_its_definition_if_that_dominates_the_use():
    body = '"t.br"()[^b] : () -> ()\n^a:\n%w = arith.addi %v, %v : i32\nreturn %w : i32\n'
    module = tl.parse(function(body + '^b:\n%v = "t.v"() : () -> i32\n"t.br"()[^a] : () -> ()'))
    assert tl.structural_equal(tl.parse(str(module)), module)


def test_a_value_defined_twice_is_refused():
    module = tl.parse("%c = arith.constant 1 : i32")
    with pytest.raises(tl.VerifyError, match="%c, which is already defined"):
        ir.verify(module.with_ops(module.ops * 2))


def test_a_symbol_defined_twice_is_refused():
    with pytest.raises(tl.VerifyError, match=r"line 2: 'func\.func' defines @f, as line 1 already does"):
        tl.parse("func.func private @f()\nfunc.func private @f()")


def test_a_function_cannot_use_values_from_outside():
    constant, f = tl.parse("%c = arith.constant 1 : i32\n" + function("return %x : i32")).ops
    leaking = ir.substitute(f, {f.body.args[0]: constant.result})
    with pytest.raises(tl.VerifyError, match="not visible"):
        ir.verify(tl.parse("").with_ops([constant, leaking]))


TWO_LOOPS = """
func.func @f(%x: i32, %wide: i64, %n: index) -> i32 {
  %a = scf.for %i = %n to %n step %n iter_args(%s = %x) -> (i32) { scf.yield %s : i32 }
  %b = scf.for %j = %n to %n step %n iter_args(%t = %a) -> (i32) { scf.yield %t : i32 }
  %sum = arith.addi %a, %b : i32
  return %sum : i32
}"""


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b, add, wide: [a, b, add.using({a.result: wide})], "needs one type"),
        (lambda a, b, add, wide: [a, ir.substitute(b, {b.body.args[1]: wide}), add], r"to yield \(i32\), not \(i64\)"),
        (lambda a, b, add, wide: [a, b.using({a.result: wide}), add], "carries"),
        (lambda a, b, add, wide: [a, b.with_ops([]), add], "to end with 'scf.yield'"),
        (lambda a, b, add, wide: [b, a, add], "before it is defined"),
        (lambda a, b, add, wide: [a, b, add, add], "already defined"),
        (lambda a, b, add, wide: [a, b, add.using({a.result: a.body.args[1]})], "not visible here"),
        (lambda a, b, add, wide: [a, b, a.body.terminator.using({a.body.args[1]: a.result}), add], "the last op"),
    ],
)
def test_a_pass_that_misuses_ops_which_were_verified_before_is_caught(spoil, message):
    def spoiled(module):
        *ops, end = module["f"].body.ops
        return module.with_ops([module["f"].with_ops([*spoil(*ops, module["f"].body.args[1]), end])])

    with pytest.raises(ir.VerifyError, match=f"made an invalid program.*{message}"):
        tl.apply(tl.parse(TWO_LOOPS), [spoiled])


def test_a_pass_does_not_repeat_the_checks_of_ops_that_it_only_rewires():
    checked, counting = [], tl.Dialect("counting")
    counting.op("use", operands={"value": "any"}, verify=checked.append)
    lines = "%a = arith.constant 1 : i32", "%b = arith.constant 1 : i32", '"counting.use"(%b) : (i32) -> ()'
    module = tl.apply(tl.parse(function("\n".join([*lines, "return %a : i32"]))), "cse")
    assert '"counting.use"(%a)' in str(module)
    assert len(checked) == 1
    ir.verify(module)
    assert len(checked) == 2
