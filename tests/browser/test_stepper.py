"""The stepper in JupyterLab. The tests share one page, where labels show what the kernel knows."""

import pytest
from support.jupyterlab_driver import run_all

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

HOSTILE = "<img src=x onerror=window.hacked=1>$x$"
CELL = f"""
import ipywidgets, tensorlab as tl
lines = [f"%v{{n + 1}} = arith.{{'subi' if n == 30 else 'addi'}} %v{{n}}, %zero : i32" for n in range(60)]
m = tl.parse('func.func @"{HOSTILE}"(%v0: i32) -> i32 {{ %zero = arith.constant 0 : i32\\n' + "\\n".join(lines)
             + "\\n%r = arith.muli %v60, %v0 : i32\\nreturn %r : i32 }}")
to_sum = tl.rule("arith.muli(a, b) -> arith.addi(a, b)", name="{HOSTILE}")
stepper = tl.trace(m, ["canonicalize", "cse", to_sum]).widget()
known, drawn, jump = ipywidgets.Label(), ipywidgets.Label("0"), ipywidgets.Button(description="Jump")
def tell(change):
    known.value = f"{{tuple(change.new)}} {{len(list(stepper.module.walk()))}}"
stepper.observe(tell, "position")
def answer_change(position, answer=stepper.answer_change):
    drawn.value = str(int(drawn.value) + 1)
    return answer(position)
stepper.answer_change = answer_change
jump.on_click(lambda _: stepper.go_to("canonicalize", 9))
ipywidgets.VBox([ipywidgets.HBox([jump, known.add_class("known"), drawn.add_class("drawn")]), stepper])
"""


@pytest.fixture(scope="module")
def notebook(lab):
    expect.set_options(timeout=30_000)
    lab.write_notebook("stepper.ipynb", CELL, "tl.diff(m, stepper.module).widget()")
    with lab.open("stepper.ipynb", height=1400) as page:
        run_all(page)
        yield page


@pytest.fixture
def page(notebook):
    notebook.locator(".tl-stepper .tl-pass").first.click()
    settled(notebook)
    yield notebook
    assert notebook.errors == []


def settled(page):
    page.wait_for_selector(".tl-stepper .tl-stage[aria-busy=false]")


def assert_at(page, caption, known):
    expect(page.locator(".tl-caption")).to_contain_text(caption)
    expect(page.locator(".known")).to_have_text(known)
    settled(page)


def test_keys_move_through_rewrites_and_passes_and_not_through_cells(page):
    page.keyboard.press("ArrowRight")
    assert_at(page, "Pass 1 of 3", "(0, None) 3")
    page.keyboard.press("ArrowRight")
    assert_at(page, "Rewrite 1 of 60arith.addi(x, 0) -> x", "(0, 0) 63")
    expect(page.locator(".tl-stepper .tl-stage")).to_contain_text("1 removed")
    expect(page.locator(".tl-stepper img")).to_have_count(2)
    page.keyboard.press("ArrowDown")
    assert_at(page, "Pass 2 of 3cse", "(1, None) 3")
    page.keyboard.press("ArrowLeft")
    assert_at(page, "Rewrite 60 of 60", "(0, 59) 3")
    page.keyboard.press("ArrowUp")
    assert_at(page, "Pass 1 of 3", "(0, None) 3")
    assert page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex") == 0


def test_python_and_the_buttons_move_it(page):
    page.get_by_role("button", name="Jump").click()
    assert_at(page, "Rewrite 10 of 60", "(0, 9) 54")
    page.get_by_role("button", name="Next rewrite").click()
    assert_at(page, "Rewrite 11 of 60", "(0, 10) 53")
    page.locator(".tl-rule", has_text="arith.subi").click()
    assert_at(page, "Rewrite 31 of 60arith.subi", "(0, 30) 33")


def test_a_sweep_of_the_slider_draws_only_where_it_starts_and_ends(page):
    before = int(page.locator(".drawn").inner_text())
    page.locator(".tl-track input").evaluate("""slider => {
      for (let stop = 1; stop <= 51; stop++) { slider.value = stop; slider.dispatchEvent(new Event("input")); }
    }""")
    assert_at(page, "Rewrite 50 of 60", "(0, 49) 14")
    expect(page.locator(".drawn")).to_have_text(str(before + 2))


def test_the_slider_can_be_dragged_and_hostile_names_stay_text(page):
    box = page.locator(".tl-track input").bounding_box()
    page.mouse.move(box["x"] + 8, box["y"] + 13)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + 13, steps=10)
    page.mouse.up()
    assert_at(page, f"Rewrite 1 of 1{HOSTILE}", "(2, 0) 3")
    expect(page.locator(".tl-stepper .tl-stage")).to_contain_text(HOSTILE)
    assert page.locator("img[src=x]").count() == 0 and page.evaluate("window.hacked") is None


def test_a_diff_shows_without_controls(page):
    expect(page.locator(".tl-widget:not(.tl-stepper) .tl-stage")).to_contain_text("64 → 3 ops")


def test_it_follows_the_theme(page):
    expect(page.locator(".tl-stepper")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(page.locator(".tl-stepper")).to_have_css("background-color", "rgb(17, 17, 17)")
