"""Text from a web page, a chat or a word processor reads the same, or its error names what is in the way."""

import pytest

import tensorlab as tl

TEXTS = {
    tl.parse: "func.func @f(%x: tensor<2 x f32>) {\n  %k = arith.constant dense <[1, -2]> : tensor<2xi8>\n  return\n}",
    tl.from_toy: "def main() {  # One row.\n  print([1, 2] * [3, 4]);\n}",
    tl.rule: "arith.muli(x, -1)\n -> arith.subi(0, x)",
}
HARMLESS = {
    "mark": lambda text: f"\ufeff{text}",
    "line ends": lambda text: text.replace("\n", "\r\n"),
    "line separators": lambda text: text.replace("\n", "\u2028"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "zero-width spaces": lambda text: text.replace(",", ",\u200b"),
    "fence": lambda text: f"``` mlir\n{text}```\n",
    "tildes": lambda text: f"\n~~~~{{.c++}}\n{text}\n~~~~",
}


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("read", TEXTS)
def test_it_reads_the_same(read, change):
    assert str(read(HARMLESS[change](TEXTS[read]))) == str(read(TEXTS[read]))


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("Try this:\n```\n", "\n```", "Markdown fence"),
        ("\n```\n", "", "Markdown fence"),
        ("\n%%tensorir\n", "", "cell"),
    ],
)
@pytest.mark.parametrize("read", TEXTS)
def test_what_stands_around_it_is_named(read, before, after, cause):
    with pytest.raises(tl.ParseError, match=f"line 2: .*{cause}"):
        read(before + TEXTS[read] + after)


@pytest.mark.parametrize(
    ("read", "text", "name"),
    [
        (tl.parse, "\u201ct.x\u201d() : () -> ()", "left double quotation mark"),
        (tl.parse, TEXTS[tl.parse].replace("-", "\u2212"), "minus sign"),
        (tl.from_toy, TEXTS[tl.from_toy].replace("*", "\xd7"), "multiplication sign"),
        (tl.rule, TEXTS[tl.rule].replace("->", "\u2192"), "rightwards arrow"),
        (lambda text: tl.apply(tl.parse(""), text), "lower\u2011affine", "non-breaking hyphen"),
    ],
)
def test_a_look_alike_is_named(read, text, name):
    with pytest.raises(tl.Error, match=name):
        read(text)


def test_a_string_keeps_its_odd_spaces():
    (op,) = tl.parse('"t.x"()\xa0{a = "1\xa0\u200b2"} : () -> ()').ops
    assert op["a"] == "1\xa0\u200b2"


def test_a_place_in_a_string_or_a_comment_is_not_taken_for_a_pretty_location():
    with pytest.raises(tl.ParseError, match="%ok is not defined"):
        tl.parse('func.func @f() {\ncf.assert %ok, "see a.py:3:4, or {...}" // As in b.py:1:2\nreturn\n}')
