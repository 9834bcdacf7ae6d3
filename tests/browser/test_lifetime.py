"""Widgets while their kernel is busy, is run again and again, and goes. The tests share a page, and go in order."""

import nbformat
import pytest
from support.jupyterlab_driver import run_all, run_cell

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

PROGRAM = """\
func.func @main(%x: i32) -> i32 {
  %a = arith.addi %x, %x : i32
  %b = arith.addi %a, %a : i32
  %c = arith.addi %b, %b : i32
  return %c : i32
}"""
SET_UP = f"""
import gc, pathlib, time, ipywidgets, tensorlab as tl
m, factor = tl.parse({PROGRAM!r}), 2
double = tl.rule("arith.addi(x, x) -> arith.muli(x, 2)", where=lambda x: factor == 2)
trace = tl.trace(m, double)
"""
CELLS = {
    "set up": SET_UP,
    "playground": "tl.playground(m)",
    "stepper": "ipywidgets.VBox([trace.widget()])",
    "explorer": "explorer = m.widget(); explorer",
    "repeated": "tl.diff(m, trace.module).widget()",
    "scratch": "",
}
NOTEBOOK = "jupyterapp.shell.currentWidget"


def output(page, name):
    return page.locator(".jp-CodeCell").nth(list(CELLS).index(name)).locator(".jp-OutputArea").first


def run(page, source, wait=True):
    run_cell(page, list(CELLS).index("scratch"), source, wait)


@pytest.fixture(scope="module")
def notebook(lab):
    expect.set_options(timeout=60_000)
    lab.write_notebook("lifetime.ipynb", *CELLS.values())
    with lab.open("lifetime.ipynb", height=2400) as page:
        run_all(page)
        expect(page.locator(".tl-widget")).to_have_count(4)
        yield page


@pytest.fixture
def page(notebook):
    yield notebook
    assert notebook.errors == []


def test_running_one_cell_again_and_again_leaves_the_others_and_frees_its_own(page):
    page.locator(".tl-editor textarea").fill("func.func private @typed()")
    for _ in range(25):
        run_cell(page, list(CELLS).index("repeated"))
    run(page, "gc.collect(); sum(type(each).__name__ == 'Stepper' and bool(each.comm) for each in gc.get_objects())")
    expect(output(page, "scratch").locator(".jp-RenderedText")).to_have_text("6")
    expect(page.locator(".tl-widget")).to_have_count(4)
    expect(page.locator(".tl-editor textarea")).to_have_value("func.func private @typed()")
    expect(page.locator(".tl-result")).to_contain_text("@typed")


def test_control_s_in_the_playground_saves_the_notebook(lab, page):
    page.locator(".tl-editor textarea").press("Control+s")
    page.wait_for_function(f"!{NOTEBOOK}.context.model.dirty")
    assert nbformat.read(lab.folder / "lifetime.ipynb", 4).cells[1].outputs


def test_a_key_pressed_on_a_widgets_button_does_not_command_the_notebook(page):
    page.locator(".tl-stepper .tl-pass").first.click()
    page.keyboard.press("b")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tl-caption")).to_contain_text("Pass 1 of 1")
    expect(page.locator(".jp-CodeCell")).to_have_count(len(CELLS))


def test_whatever_waits_for_a_busy_kernel_is_dimmed(lab, page):
    run(page, "print('busy')\nwhile not pathlib.Path('go on').exists(): time.sleep(0.05)", wait=False)
    expect(output(page, "scratch")).to_contain_text("busy")
    page.locator(".tl-editor textarea").fill("func.func private @later()")
    page.locator(".tl-stepper").press("ArrowRight")
    page.locator(".tl-explorer .tl-line").nth(2).click()
    waiting = [page.locator(part) for part in (".tl-result", ".tl-change", ".tl-stepper .tl-stage", ".tl-panes")]
    try:
        for part in waiting:
            expect(part).to_have_css("opacity", "0.4")
    finally:
        (lab.folder / "go on").touch()
    for part in waiting:
        expect(part).to_have_css("opacity", "1")
    expect(page.locator(".tl-result")).to_contain_text("@later")


def test_a_rule_that_has_changed_its_mind_shows_the_recorded_rewrite_and_a_notice(page):
    run(page, "factor = 3")
    page.locator(".tl-stepper").press("End")
    stage = page.locator(".tl-stepper .tl-stage")
    expect(stage.locator(".tl-notice")).to_contain_text("Only the recorded rewrite is shown")
    expect(stage).to_contain_text("arith.muli")


def test_a_closed_widget_gives_way_to_its_picture(page):
    run(page, "explorer.close()")
    expect(output(page, "explorer").locator(".tensorlab img").first).to_be_visible()
    expect(page.locator(".tl-explorer")).to_have_count(0)


@pytest.mark.parametrize("ending", ["restartKernel", "crash", "shutdown"])
def test_without_their_kernel_widgets_stop_under_a_notice_and_keep_what_was_typed(page, ending):
    for name in "set up", "playground", "stepper", "explorer", "repeated":
        if ending != "restartKernel" or name == "explorer":
            run_cell(page, list(CELLS).index(name))
    expect(page.locator(".tl-widget:not(.tl-frozen)")).to_have_count(4)
    editor = page.locator(".tl-editor textarea")
    editor.fill("// mine")
    if ending == "crash":
        run(page, "import os; os._exit(1)", wait=False)
        page.locator(".jp-Dialog .jp-mod-accept").click()
    else:
        page.evaluate(f"{NOTEBOOK}.sessionContext.{ending}()")
    expect(page.locator(".tl-frozen > .tl-notice", has_text="This widget has stopped")).to_have_count(4)
    expect(editor).to_have_value("// mine")
    expect(editor).not_to_be_editable()
    caption = page.locator(".tl-caption").text_content()
    page.locator(".tl-stepper").press("ArrowUp" if "Rewrite" in caption else "ArrowDown")
    assert page.locator(".tl-caption").text_content() == caption
