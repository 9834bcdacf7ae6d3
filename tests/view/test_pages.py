import re
from html import unescape

import pytest

import tensorlab as tl
from tensorlab.view.reports.comparison import Comparison
from tensorlab.view.text.highlight import tokens_of

TWICE = """func.func @main(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  %1 = arith.muli %x, %x : i32
  %2 = arith.subi %0, %1 : i32
  return %2 : i32
}"""
SHIFT = tl.rule("arith.divui(x, y) -> arith.shrui(x, y)", name="shift")


def chain(length, special=()):
    lines = [f"%{n + 1} = arith.{'divui' if n in special else 'addi'} %{n}, %0 : i32" for n in range(length)]
    return tl.parse("\n".join(["func.func @main(%0: i32) -> i32 {", *lines, f"return %{length} : i32", "}"]))


def plain(subject):
    return subject._repr_mimebundle_()["text/plain"]


def html(subject):
    return subject._repr_mimebundle_()["text/html"]


def visible(subject):
    return unescape(re.sub("<[^>]*>", "", html(subject)))


def test_a_module_shows_a_picture_and_its_text():
    module = tl.parse(TWICE)
    assert html(module).count('src="data:image/svg+xml;base64,') == 1
    assert plain(module) == str(module).rstrip()
    assert plain(module) in visible(module)


def test_pages_use_nothing_that_an_untrusted_notebook_loses():
    for subject in tl.parse(TWICE), tl.trace(tl.parse(TWICE), "cse"), tl.passes():
        assert not re.search(r"<(style|script|svg)|var\(| data-", html(subject))


def test_highlighting_keeps_every_character():
    for line in *TWICE.splitlines(), '%a = "x.y"() {s = "un\\"closed', "tensor<4x<", "é $ ^ @":
        assert "".join(token for _, token in tokens_of(line)) == line


def test_strings_stay_text():
    module = tl.parse('func.func private @"<img src=x>"() attributes {a.b = "</div><script>$x$"}')
    empty = tl.parse("")
    for subject in module, module["<img src=x>"], tl.diff(empty, module):
        assert "<script" not in html(subject) and "<img src=x" not in html(subject)
        assert "</div><script>$x$" in visible(subject)


def test_large_constants_are_left_out():
    module = tl.parse(f"%c = arith.constant dense<{list(range(5000))}> : tensor<5000xi32>")
    assert "dense<...>" in visible(module) and len(html(module)) < 10_000


def test_a_trace_names_each_pass_and_keeps_the_numbers_of_values():
    assert plain(tl.trace(tl.parse(TWICE), "cse,symbol-dce")).splitlines() == [
        "cse: 5 → 4 ops (-1)",
        "symbol-dce: no change",
        "1 op removed, 0 added",
        "  module {",
        "    func.func @main(%x: i32) -> i32 {",
        "      %0 = arith.muli %x, %x : i32",
        "-     %1 = arith.muli %x, %x : i32",
        "~     %2 = arith.subi %0, %0 : i32",
        "      return %2 : i32",
        "    }",
        "  }",
    ]


def test_a_pass_that_changed_nothing_says_so_and_shows_the_program():
    step = tl.trace(tl.parse(TWICE), "symbol-dce").steps[0]
    assert "no change" in visible(step) and "arith.subi" in visible(step)
    assert plain(tl.diff(step.before, step.after)) == "No change."


@pytest.mark.parametrize("apart", [False, True])
def test_two_rewrites_in_a_long_program_show_as_two_small_edits(apart):
    before = chain(500, special=(100, 400))
    after = tl.apply(before, [SHIFT])
    diff = tl.diff(before, tl.parse(str(after)) if apart else after)
    assert [line.split()[0] for line in plain(diff).splitlines() if line[0] in "-+~"] == ["-", "+", "-", "+"]
    assert len(plain(diff).splitlines()) < 20
    for picture, title, change in zip(
        Comparison(diff).pictures(18), ("divui", "shrui"), ("removed", "added"), strict=True
    ):
        nodes = picture.root.nodes()
        assert [(node.title, node.change) for node in nodes if node.change in ("removed", "added")] == [
            (title, change)
        ] * 2
        assert len(nodes) < 10 and "not drawn" in picture.note


def test_a_change_too_long_to_draw_still_shows_both_sides():
    long = "\n".join(f"%{n + 1} = arith.addi %{n}, %0 : i32" for n in range(60))
    before, after = (
        tl.parse(f"func.func @main(%0: i32) -> i32 {{\n{body}\nreturn %60 : i32\n}}")
        for body in ("%60 = arith.muli %0, %0 : i32", long)
    )
    old, new = ({node.title for node in each.root.nodes()} for each in Comparison(tl.diff(before, after)).pictures(18))
    assert {"muli", "return"} <= old and {"addi", "return"} <= new


def test_values_that_leave_their_regions_do_not_share_a_name():
    loop = 'scf.for %i = %n to %n step %n {{\n%t = arith.{} %n, %n : index\n"a.use"(%t) : (index) -> ()\n}}\n'
    before = tl.parse(f"func.func @f(%n: index) {{\n{loop.format('addi')}{loop.format('muli')}return\n}}")
    after = tl.apply(before, "loop-invariant-code-motion")
    shown = "\n".join(line.text for line in Comparison(tl.diff(before, after)).after.lines)
    assert tl.structural_equal(tl.parse(shown), after)


def test_a_rewrite_shows_its_rule_and_its_ops():
    (rewrite,) = tl.trace(chain(3, special=[1]), [SHIFT]).steps[0].rewrites
    assert re.fullmatch(r"shift\n- (%\d) = arith.divui (.*)\n\+ \1 = arith.shrui \2", plain(rewrite))
    assert html(rewrite).count("<img") == 2 and "shrui" in rewrite.graph().svg


def test_large_programs_are_cropped_and_say_so():
    module = chain(4000, special=range(0, 4000, 2))
    trace = tl.trace(module, [SHIFT, tl.rule("arith.addi(x, y) -> arith.ori(x, y)")])
    for subject, remark in (module, "more lines not shown"), (trace, "more changed lines not shown"):
        assert len(html(subject)) + len(plain(subject)) < 1_000_000
        assert remark in visible(subject)
    assert "ops collapsed into" in visible(module)


def test_catalogs_are_tables():
    for catalog, name in (tl.ops(), "arith.addi"), (tl.passes(), "cse"):
        start = " ".join(catalog[name].doc.split()[:3])
        assert re.search(rf"^{name} +{re.escape(start)}", plain(catalog), re.MULTILINE)
        assert name + start in visible(catalog)


def test_a_value_that_another_op_took_over_keeps_its_name():
    module = tl.parse("""func.func @main(%x: i32) -> i32 {
      %first = arith.muli %x, %x : i32
      %second = arith.muli %first, %first : i32
      return %second : i32
    }""")
    shown = plain(tl.trace(module, [tl.rule("arith.muli(x, y) -> arith.addi(arith.xori(x, y), y)")]))
    assert "%first = arith.addi" in shown and "%second = arith.addi" in shown


def test_a_trace_folds_idle_passes_and_keeps_times_out_of_its_text():
    trace = tl.trace(chain(4, special=[1]), [SHIFT, "cse", "cse"])
    assert "2 passes changed nothing: cse" in visible(trace)
    assert re.search(r"\d [µm]?s", visible(trace)) and not re.search(r"\d [µm]?s\b", plain(trace))
