"""Editing in JupyterLab: highlighting, comments, Tab and Shift-Tab."""

import pytest

pytestmark = pytest.mark.browser

MLIR = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // it's # not Python
  %c = stablehlo.constant dense<2.5> : tensor<4xf32>
  return %c : tensor<4xf32>
}"""
TOY = """def main() {
  # it's // not MLIR
  var a = [1, 2.5];
  print(a);
}"""
CELLS = ["%load_ext tensorlab", f"%%tensorir m\n{MLIR}", f"\n%%tensorir --lang toy\n{TOY}", "def f():\n    return 1"]
EDITOR = "jupyterapp.shell.currentWidget.content.activeCell?.editor ?? jupyterapp.shell.currentWidget.content.editor"


@pytest.fixture(scope="module")
def opened(lab):
    lab.write_notebook("editing.ipynb", *CELLS, "")
    with lab.open("editing.ipynb") as page:
        page.set_default_timeout(30_000)
        edit(page, 0)
        page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-cell') }")
        yield page


@pytest.fixture
def page(opened):
    yield opened
    opened.evaluate("jupyterapp.commands.execute('docmanager:open', {path: 'editing.ipynb'}).then(() => {})")
    assert opened.errors == []


def edit(page, index, text=None):
    """Puts the cursor at the end of a cell, and gives its editor."""
    editor = page.locator(".jp-Notebook .jp-Cell .cm-content").nth(index)
    editor.click()
    if text is not None:
        page.evaluate(f"text => ({EDITOR}).model.sharedModel.setSource(text)", text)
    page.keyboard.press("Control+End")
    return editor


def source(page):
    return page.evaluate(f"({EDITOR}).model.sharedModel.getSource()")


def colours(editor):
    """The colour of each highlighted token."""
    read = "node => [...node.querySelectorAll('span')].map(span => [span.textContent, getComputedStyle(span).color])"
    return dict(editor.evaluate(read))


def toggle_comment(page, line):
    page.evaluate(f"line => ({EDITOR}).setCursorPosition({{line, column: 0}})", line)
    page.keyboard.press("Control+/")
    return source(page).split("\n")[line].strip()


def contrast(first, second):
    def luminance(colour):
        channels = [int(part) / 255 for part in colour.removeprefix("rgb(").rstrip(")").split(",")]
        return 0.05 + sum(weight * part**2.2 for weight, part in zip((0.2126, 0.7152, 0.0722), channels, strict=True))

    return max(map(luminance, (first, second))) / min(map(luminance, (first, second)))


def assert_is_mlir(editor):
    found = colours(editor)
    kinds = "stablehlo.constant", "%c", "@main", "tensor<4xf32>", "2.5", "// it's # not Python"
    assert len({found[token] for token in kinds}) == len(kinds) and found["return"] == found["func.func"]
    return [found[token] for token in kinds]


def assert_is_toy(editor):
    found = colours(editor)
    kinds = "var", "print", "2.5", "# it's // not MLIR"
    assert len({found[token] for token in kinds}) == len(kinds) and found["def"] == found["var"]
    return [found[token] for token in kinds]


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_cells_are_highlighted_legibly(page, theme):
    page.evaluate("theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", f"JupyterLab {theme}")
    page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
    page.wait_for_selector("#jupyterlab-splash", state="detached")
    editors = page.locator(".jp-InputArea-editor")
    background = editors.nth(1).evaluate("node => getComputedStyle(node).backgroundColor")
    for colour in assert_is_mlir(editors.nth(1)) + assert_is_toy(editors.nth(2)):
        assert contrast(colour, background) > 3
    assert colours(editors.nth(3))["def"] != colours(editors.nth(2))["def"]


@pytest.mark.parametrize(
    ("cell", "line", "commented"),
    [(1, 4, "// return %c : tensor<4xf32>"), (2, 5, "# print(a);"), (3, 1, "# return 1"), (1, 0, "# %%tensorir m")],
)
def test_a_comment_is_toggled_with_the_cells_own_mark(page, cell, line, commented):
    edit(page, cell)
    assert toggle_comment(page, line) == commented
    toggle_comment(page, line)
    assert source(page) == CELLS[cell]


def test_the_language_follows_the_first_line_as_it_is_typed(page):
    editor = edit(page, 4, f"\n{TOY}")
    as_python = colours(editor)
    page.keyboard.press("Control+Home")
    page.keyboard.type("%%tensorir")
    assert "// not MLIR" in colours(editor)
    page.keyboard.type(" --lang toy")
    assert_is_toy(editor)
    page.keyboard.press("Shift+Home")
    page.keyboard.press("Delete")
    assert colours(editor) == as_python


@pytest.mark.parametrize(
    ("name", "text", "check", "mark"), [("a.mlir", MLIR, assert_is_mlir, "//"), ("a.toy", TOY, assert_is_toy, "#")]
)
def test_files_are_highlighted_and_commented(lab, page, name, text, check, mark):
    (lab.folder / name).write_text(text)
    page.evaluate("path => jupyterapp.commands.execute('docmanager:open', {path}).then(() => {})", name)
    editor = page.locator(".jp-FileEditor .cm-content", has_text=text.partition("\n")[0])
    editor.locator("span", has_text="2.5").click()
    check(editor)
    assert toggle_comment(page, 2) == f"{mark} {text.splitlines()[2].strip()}"


@pytest.mark.parametrize(
    ("typed", "menu", "completed"),
    [
        ("%%tensorir -p cse,convert-toy-to-", ["convert-toy-to-affine", "convert-toy-to-stablehlo"], "affine"),
        ("%%tensorir\n%0 = arith.addi %1, %1 : i32\n%1 = arith.maxs", ["arith.maxsi"], "i"),
        ("%%tensorir\nfunc.func @f(%in: i1, %index: i1) {\n  return %in", ["%in", "%index"], ""),
    ],
)
def test_tab_offers_only_the_magics_words(page, typed, menu, completed):
    edit(page, 4, typed)
    page.keyboard.press("Tab")
    if len(menu) > 1:
        items = page.locator(".jp-Completer:visible .jp-Completer-match")
        items.first.wait_for()
        assert sorted(items.all_text_contents()) == menu
        items.nth(items.all_text_contents().index(menu[0])).click()
    else:
        page.locator(".jp-Completer:visible").or_(page.locator(".cm-line", has_text=menu[0])).first.wait_for()
        if source(page) == typed:
            page.keyboard.press("Enter")
    assert source(page) == typed + completed


@pytest.mark.parametrize(
    ("typed", "shown"),
    [("%%tensorir\n%0 = arith.addi %x", "arith.addi(lhs, rhs) -> result"), ("%%tensorir -p cse", "an earlier one")],
)
def test_shift_tab_documents_an_op_or_a_pass(page, typed, shown):
    edit(page, 4, typed)
    page.keyboard.press("Shift+Tab")
    page.locator(".jp-Tooltip", has_text=shown).wait_for()
    page.keyboard.press("Escape")
