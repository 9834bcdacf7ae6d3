import pytest

import tensorlab as tl

PROGRAM = """
func.func @f(%a: f32, %b: f32, %c: i1) -> f32 {
  %z = arith.constant 0.0 : f32
  %s = arith.subf %a, %b fastmath<nnan> {note = "x"} : f32
  "other.branch"(%c)[^yes, ^no] : (i1) -> ()
^yes:
  return %s : f32
^no:
  return %z : f32
}"""


def test_names_and_locations_do_not_count():
    renamed = PROGRAM.replace("%s", "%7").replace("^yes", "^bb9").replace("0.0 : f32", '0.0 : f32 loc("a":1:2)')
    a, b = tl.parse(PROGRAM), tl.parse("\n\n" + renamed)
    assert tl.structural_equal(a, b)
    assert tl.structural_hash(a) == tl.structural_hash(b)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.0", "-0.0"),
        ("subf", "addf"),
        ("%a, %b f", "%b, %a f"),
        ("%a, %b f", "%a, %a f"),
        ("nnan", "ninf"),
        ('"x"', '"y"'),
        ("f32", "f64"),
        ("@f", "@g"),
        ("[^yes, ^no]", "[^no, ^yes]"),
        ("other.branch", "other.jump"),
    ],
)
def test_everything_else_does(old, new):
    a, b = tl.parse(PROGRAM), tl.parse(PROGRAM.replace(old, new))
    assert not tl.structural_equal(a, b)
    assert tl.structural_hash(a) != tl.structural_hash(b)


def test_values_from_outside_must_be_the_same():
    text = "func.func @f(%a: i32, %b: i32) {\n%0 = arith.addi %a, %a : i32\n%1 = arith.addi %a, %a : i32\n"
    first, second, third, _ = tl.parse(text + "%2 = arith.addi %b, %b : i32\nreturn }")["f"].body.ops
    assert tl.structural_equal(first, second)
    assert not tl.structural_equal(first, third)


def test_comparing_text_is_an_error():
    with pytest.raises(tl.Error, match="not str"):
        tl.structural_equal(PROGRAM, PROGRAM)
