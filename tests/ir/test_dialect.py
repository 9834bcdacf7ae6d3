import jax
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, op_names

import tensorlab as tl

PROGRAM = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = mine.scale %x by 2.0 : tensor<2xf32>
  %b = mine.scale %a by 1.0 : tensor<2xf32>
  return %b : tensor<2xf32>
}"""
X = np.array([1, 2], np.float32)


def declare(run=lambda machine, op, x: x * op["factor"], **changes):
    mine = tl.Dialect("mine")
    parts = {
        "operands": {"x": "float-like"},
        "results": {"y": "float-like"},
        "attrs": {"factor": "f32"},
        "traits": "pure elementwise same_type",
        "syntax": "$x `by` $factor attr-dict `:` type($x)",
    }
    mine.op("scale", "Multiplies by a constant.", run=run, **parts | changes)
    return mine


def test_one_declaration_gives_text_checks_and_meaning():
    declare()
    module = tl.parse(PROGRAM)
    assert_round_trips(module)
    assert tl.ops()["mine.scale"].doc == "Multiplies by a constant."
    for backend in BACKENDS:
        np.testing.assert_array_equal(tl.run(module, X, backend=backend), [2, 4])
    np.testing.assert_array_equal(jax.grad(lambda x: tl.to_jax(module)(x).sum())(X), [2, 2])
    with pytest.raises(tl.VerifyError, match="to be a float"):
        tl.parse(PROGRAM.replace("xf32", "xi32"))


def test_canonicalize_folds_a_users_op_and_applies_their_rules():
    declare().rules += [tl.rule("mine.scale(x, factor=1.0) -> x")]
    assert op_names(tl.apply(tl.parse(PROGRAM), "canonicalize")) == ["mine.scale"]
    constant = PROGRAM.replace(
        "%a = mine.scale %x", "%c = arith.constant dense<3.0> : tensor<2xf32>\n%a = mine.scale %c"
    )
    folded = tl.apply(tl.parse(constant), "canonicalize")
    assert op_names(folded) == ["arith.constant"]
    np.testing.assert_array_equal(tl.run(folded, X, backend="reference"), [6, 6])


def test_declaring_again_replaces_the_dialect_and_older_modules_keep_theirs():
    declare()
    older = tl.parse(PROGRAM)
    declare(run=lambda machine, op, x: x + op["factor"])
    np.testing.assert_array_equal(tl.run(tl.parse(PROGRAM), X, backend="reference"), [4, 5])
    np.testing.assert_array_equal(tl.run(older, X, backend="reference"), [2, 4])
    rewritten = tl.apply(older, [tl.rule("mine.scale(x, factor=2.0) -> mine.scale(x, factor=3.0)")])
    np.testing.assert_array_equal(tl.run(rewritten, X, backend="reference"), [3, 6])


def test_a_users_verifier_completes_a_sentence_about_the_op():
    def verify(op):
        if op["factor"] == 1:
            raise tl.VerifyError("must scale by something.")

    declare(verify=verify)
    with pytest.raises(tl.VerifyError, match=r"line 4: 'mine\.scale' must scale by something"):
        tl.parse(PROGRAM)
    declare(verify=lambda op: 1 / 0)
    with pytest.raises(tl.VerifyError, match="ZeroDivisionError"):
        tl.parse(PROGRAM)


def test_a_dialect_declares_types():
    mine = tl.Dialect("mine")
    mine.op("open", results={"handle": mine.type("handle")}, syntax="attr-dict")
    module = tl.parse("%h = mine.open")
    assert str(module.ops[0].result.type) == "!mine.handle"
    with pytest.raises(tl.ParseError, match=r"Did you mean '!mine\.handle'"):
        tl.parse("func.func private @f(!mine.handel)")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"traits": "puer"}, "Did you mean 'pure'"),
        ({"operands": {"x": "tenser"}}, "Did you mean 'tensor'"),
        ({"operands": ["x"]}, "are dicts"),
        ({"attrs": {"factor": "float"}}, "unknown kind"),
        ({"defaults": {"facter": 1}}, "Did you mean 'factor'"),
        ({"syntax": "$x by $factor attr-dict"}, "backticks"),
        ({"syntax": "$x $facter attr-dict"}, r"Did you mean '\$factor'"),
        ({"syntax": "$factor attr-dict"}, r"leaves out \$x"),
        ({"syntax": "$x $factor"}, "attr-dict"),
        ({"syntax": "$x (`by` $factor)? attr-dict"}, r"marked with \^"),
        ({"syntax": "$x attr-dict type("}, "in the syntax of"),
        ({"traits": "pure"}, r"needs type\(\$y\)"),
    ],
)
def test_a_mistake_in_a_declaration_is_reported_at_once(changes, message):
    with pytest.raises(tl.Error, match=message):
        declare(**changes)


def test_our_own_dialects_cannot_be_replaced():
    with pytest.raises(tl.Error, match="choose another name"):
        tl.Dialect("arith")


def test_every_built_in_op_has_a_sentence_of_documentation_and_a_valid_syntax():
    from tensorlab.ir.host import host

    for decl in tl.ops().values():
        if decl.dialect.name in host().dialects:
            assert decl.doc.strip().endswith("."), decl.name
            assert (decl.form is None) == (decl.syntax is None)


def test_a_type_can_be_given_as_its_text():
    assert tl.type("tensor<4xf32>") is tl.Value("tensor<4xf32>").type is tl.type(tl.type("tensor<4 x f32>"))
    with pytest.raises(tl.Error, match="expected a type or its text"):
        tl.Value(32)


def test_a_user_may_declare_a_part_of_a_dialect():
    text = '%v = "some.splat"() : () -> !some.vector<4>\n"some.other"(%v) : (!some.vector<4>) -> ()'
    before = str(tl.parse(text))
    some = tl.Dialect("some")
    some.op("scale", operands={"x": "any"})
    some.type("matrix")
    assert str(tl.parse(text)) == before
    with pytest.raises(tl.ParseError, match=r"Did you mean 'some\.scale'"):
        tl.parse(text.replace("other", "sclae"))
    with pytest.raises(tl.ParseError, match=r"Did you mean '!some\.matrix'"):
        tl.parse(text.replace("vector", "matrx"))
