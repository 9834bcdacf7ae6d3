"""The playground in JupyterLab's dark theme. The tests share one page, where a label shows what the kernel knows."""

import pytest
from support.jupyterlab_driver import run_all

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

PROGRAM = """\
func.func @main(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  return %a : i32
}"""
CELL = f"""
import ipywidgets, tensorlab as tl
to_product = tl.rule("arith.addi(a, b) -> arith.muli(a, b)")
playground = tl.playground({PROGRAM!r})
known, reset = ipywidgets.Label(), ipywidgets.Button(description="Reset")
def tell(_):
    ops = [op.name.partition(".")[2] for op in playground.module.walk()]
    known.value = f"{{','.join(step.name for step in playground.pipeline)}}: {{' '.join(ops[1:])}}"
def start_again(_):
    playground.text, playground.pipeline = {PROGRAM!r}, "canonicalize,cse"
playground.observe(tell, "trace")
reset.on_click(start_again)
ipywidgets.VBox([ipywidgets.HBox([reset, known.add_class("known")]), playground])
"""


@pytest.fixture(scope="module")
def notebook(lab):
    expect.set_options(timeout=30_000)
    lab.write_notebook("playground.ipynb", CELL)
    with lab.open("playground.ipynb", theme="Dark", height=1400) as page:
        run_all(page)
        yield page


@pytest.fixture
def page(notebook):
    notebook.get_by_role("button", name="Reset").click()
    expect(notebook.locator(".known")).to_have_text("canonicalize,cse: return")
    expect(notebook.locator(".tl-editor textarea")).to_have_value(PROGRAM)
    expect(notebook.locator(".tl-remark")).to_have_text(["\N{MINUS SIGN}2 ops", "no change"])
    yield notebook
    assert notebook.errors == []


def test_it_shows_the_result_and_the_change_in_the_theme(page):
    expect(page.locator(".tl-result")).to_contain_text("return %x")
    expect(page.locator(".tl-change img")).to_have_count(2)
    expect(page.locator(".tl-playground")).to_have_css("background-color", "rgb(17, 17, 17)")


def test_an_error_is_located_while_the_last_good_result_stays(page):
    editor = page.locator(".tl-editor textarea")
    editor.fill(PROGRAM.replace("addi", "mul"))
    expect(page.locator(".tl-problem")).to_contain_text("line 3: unknown op 'arith.mul'")
    expect(page.locator(".tl-gutter .tl-blamed")).to_have_text("3")
    expect(page.locator(".tl-result")).to_contain_text("return %x")
    page.locator(".tl-problem").click()
    assert editor.evaluate("area => area.selectionStart") == PROGRAM.index("arith.addi")
    editor.fill(PROGRAM.replace("addi", "muli"))
    expect(page.locator(".known")).to_have_text("canonicalize,cse: constant return")
    expect(page.locator(".tl-problem")).to_be_hidden()


def test_keys_in_the_editor_are_text_and_not_the_notebooks_shortcuts(page):
    editor, cells = page.locator(".tl-editor textarea"), page.locator(".jp-CodeCell").count()
    editor.click()
    page.keyboard.press("Control+End")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("func.func private @abddxm00()")
    expect(page.locator(".tl-result")).to_contain_text("@abddxm00")
    expect(editor).to_have_value(f"{PROGRAM}\nfunc.func private @abddxm00()")
    assert page.locator(".jp-CodeCell").count() == cells


def test_passes_are_switched_added_reordered_and_removed(page):
    known = page.locator(".known")
    page.locator(".tl-chip input").first.click()
    expect(known).to_have_text("cse: constant addi return")
    page.locator(".tl-chip input").first.click()
    page.locator(".tl-add").click()
    expect(page.locator(".tl-playground option[value=to_product], .tl-playground option[value=inline]")).to_have_count(
        2
    )
    page.keyboard.type("to_product\n")
    expect(known).to_have_text("canonicalize,cse,to_product: return")
    page.get_by_role("button", name="Run earlier: to_product").click()
    expect(known).to_have_text("canonicalize,to_product,cse: return")
    page.locator(".tl-chip").nth(1).drag_to(page.locator(".tl-chip").first)
    expect(known).to_have_text("to_product,canonicalize,cse: constant return")
    page.get_by_role("button", name="Remove: canonicalize").click()
    expect(known).to_have_text("to_product,cse: constant muli return")


def test_hostile_names_stay_text(page):
    hostile = "<img src=x onerror=window.hacked=1>"
    page.locator(".tl-editor textarea").fill(PROGRAM.replace("main", f'"{hostile}"'))
    for part in ".tl-copy", ".tl-result", ".tl-change":
        expect(page.locator(part)).to_contain_text(hostile)
    page.locator(".tl-add").fill(hostile)
    page.keyboard.press("Enter")
    expect(page.locator(".tl-failed-chip")).to_contain_text(hostile)
    expect(page.locator(".tl-problem")).to_contain_text(hostile)
    assert page.locator("img[src=x]").count() == 0 and page.evaluate("window.hacked") is None
