import random
import re

import pytest
from support import assert_round_trips, mlir_opt

import tensorlab as tl

PROGRAM = """\
module attributes {my.flag} {
  func.func private @pair(i32 {my.note = "in"}) -> (i32, f32)
  func.func @main(%x: i32, %n: index) -> i32 {
    %r:2 = call @pair(%x) : (i32) -> (i32, f32)
    %one = arith.constant 1 : index
    scf.for %i = %one to %n step %one {
      %0 = arith.addi %r#0, %x overflow<nsw> : i32
    }
    scf.for %i = %one to %n step %one {
    }
    %a, %b = "other.op"(%r#1) <{level = 2 : i64}> ({
    ^bb0(%arg: f32):
      "other.end"(%arg) : (f32) -> ()
    }) {tag} : (f32) -> (i32, !other.type<4>)
    "other.jump"(%a)[^done] : (i32) -> ()
  ^done:
    return %a : i32
  }
}
"""


def test_text_in_our_own_layout_prints_back_unchanged():
    assert str(tl.parse(PROGRAM)) == PROGRAM
    assert_round_trips(tl.parse(PROGRAM))


@pytest.mark.tool
def test_mlir_reads_every_form_that_we_print():
    module = tl.parse(PROGRAM)
    for text in str(module), module.text(generic=True), module.text(locations=True):
        assert mlir_opt(text) == mlir_opt(PROGRAM)
    assert tl.structural_equal(tl.parse(mlir_opt(PROGRAM, "--mlir-print-debuginfo")), module)


def test_an_op_that_only_mlir_has_is_kept_in_generic_form():
    module = tl.parse(PROGRAM.replace("other.op", "memref.prefetch"))
    assert "memref.prefetch" in [op.name for op in module.walk()]
    assert_round_trips(module)


def test_clashing_and_unprintable_names_are_mended():
    b = tl.Builder()
    for name in "x", "x", "x_0", "two words", "1st", "größe":
        b.create("arith.constant", attrs={"value": 1}, results="i64", value_name=name)
    assert re.findall(r"%\S+", str(b.module())) == ["%x", "%x_0", "%x_0_0", "%two_words", "%_1st", "%gr__e"]
    assert_round_trips(b.module())


def test_a_use_above_its_definition_does_not_take_the_name_of_a_later_argument():
    module = tl.parse("""func.func @f() {
      "t.jump"()[^define] : () -> ()
    ^use:
      "t.two"() ({ "t.use"(%w) : (i1) -> () }, { ^bb0(%v: i1): "t.use"(%v, %w) : (i1, i1) -> () }) : () -> ()
      return
    ^define:
      %w = "t.make"() : () -> i1
      "t.jump"()[^use] : () -> ()
    }""")
    same_names = type("Rename", (tl.Mutator,), {"mutate_value": lambda self, value: tl.Value(value.type, "v")})
    assert_round_trips(tl.apply(module, [same_names]))


def test_an_op_that_would_not_verify_still_prints():
    loop = next(op for op in tl.parse(PROGRAM).walk() if op.name == "scf.for")
    assert str(loop.replace(operands=[])).startswith('"scf.for"()')


def test_locations_may_be_aliases_that_are_defined_later():
    module = tl.parse("""%c = arith.constant 1 : i32 loc(#b)
        #a = loc("model.py":3:7 to :9)
        #b = loc(callsite("layer/add"(#a) at fused<"why">[unknown, "top.py":1:1]))""")
    stated = 'loc(callsite("layer/add"("model.py":3:7 to :9) at fused<"why">[unknown, "top.py":1:1]))'
    assert stated in module.text(locations=True)
    assert (module.ops[0].location.scope, module.ops[0].location.line) == ("layer/add", 1)


def test_an_error_quotes_the_line_and_suggests_a_name():
    with pytest.raises(tl.ParseError) as caught:
        tl.parse("\n\n  %0 = arith.constnat 1 : i32\n", filename="cell 4")
    assert str(caught.value) == (
        "cell 4, line 3: unknown op 'arith.constnat'. Did you mean 'arith.constant'?\n"
        "  %0 = arith.constnat 1 : i32\n"
        "       ^^^^^^^^^^^^^^"
    )
    assert (caught.value.location.line, caught.value.location.column) == (3, 8)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("to %n step %one {\n      %0", "to %n step %onee {\n      %0", 6, "Did you mean '%one'"),
        ("%r#0", "%r#2", 7, "%r has no result #2"),
        ("%r:2", "%r", 4, "has 2 results, but 1 named"),
        ("%one =", "%x =", 5, "%x is already defined"),
        ("return %a", "return %0", 17, "%0 is not defined"),
        ("(%r#1) <", "(%r#0) <", 14, "has the type i32, not f32"),
        ("[^done]", "[^dome]", 15, r"Did you mean '\^done'"),
        ("arith.addi", "addi", 7, "Did you mean 'arith.addi'"),
        ("arith.addi", "airth.addi", 7, "Did you mean 'arith.addi'"),
        ('"other.jump"', '"arith.jump"', 15, "unknown op"),
        ('"other.jump"', '"scf.fro"', 15, "Did you mean 'scf.for'"),
        ('"in"', '"in', 2, "not closed"),
        ("%one =", "\xad%one =", 5, r"U\+00AD \(soft hyphen\)"),
        ("  }\n}\n", "", 17, "the end of the text"),
    ],
)
def test_a_mistake_is_reported_at_its_line(old, new, line, message):
    with pytest.raises(tl.ParseError, match=message) as caught:
        tl.parse(PROGRAM.replace(old, new))
    assert caught.value.location.line == line


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PROGRAM,
        PROGRAM.replace("\n", "\r\n"),
        PROGRAM.replace("  ", "\t"),
        PROGRAM.replace("  ", "\xa0 "),
        f"```mlir\n{PROGRAM}```\n",
        PROGRAM + "// 缩放, without a line end",
    ],
    ids=["mark", "CRLF", "tabs", "NBSP", "fence", "comment"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(saved, encoding, tmp_path):
    (tmp_path / "p.mlir").write_bytes(saved.encode(encoding))
    assert str(tl.load(tmp_path / "p.mlir")) == PROGRAM


def test_an_unreadable_file_is_explained(tmp_path):
    (tmp_path / "p.mlir").write_bytes("\n// größe".encode("latin-1"))
    with pytest.raises(tl.ParseError, match="line 2: this is not UTF-8"):
        tl.load(tmp_path / "p.mlir")
    with pytest.raises(tl.Error, match="No such file"):
        tl.load(tmp_path / "absent.mlir")


def nested(depth):
    return "func.func @f(%c: i1) {\n" + "scf.if %c {\n" * depth + '"t.x"() : () -> ()' + "}" * depth + "return }"


def test_deep_nesting_works_up_to_the_limit():
    module = tl.parse(nested(250))
    assert_round_trips(module)
    assert tl.apply(module, ["inline,canonicalize,cse,loop-invariant-code-motion", tl.Mutator]) is module
    with pytest.raises(tl.ParseError, match="nested more than 256"):
        tl.parse(nested(5000))


def test_damaged_text_is_refused_with_a_location_or_round_trips():
    rng, tokens = random.Random(0), re.findall(r'"[^"]*"|[%@^!#]?[\w.]+|\s+|.', PROGRAM)
    refused = 0
    for _ in range(1500):
        damaged = list(tokens)
        for _ in range(rng.randint(1, 2)):
            damaged[rng.randrange(len(tokens))] = rng.choice(["", "", rng.choice(tokens)])
        try:
            module = tl.parse("".join(damaged))
        except tl.Error as error:
            assert error.location.line >= 1
            refused += 1
        else:
            assert_round_trips(module)
    assert 500 < refused < 1500


@pytest.mark.parametrize(("typed", "meant"), [("retrun", "return"), ("cal", "call"), ("addi", "arith.addi")])
def test_a_misspelt_op_is_suggested_as_it_is_usually_written(typed, meant):
    with pytest.raises(tl.ParseError, match=f"Did you mean '{meant}'"):
        tl.parse(f"func.func @f() {{ {typed} }}")
