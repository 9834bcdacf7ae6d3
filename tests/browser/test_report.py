"""A report, opened as a file in a browser that is offline."""

import pytest

import tensorlab as tl
from tensorlab.rewrite import steps_of
from tensorlab.rewrite.tracing import trace_until_failure
from tensorlab.view.reports import page as report

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

HOSTILE = "</script><img src=x onerror=window.hacked=1>"
PROGRAM = f"""\
func.func @"{HOSTILE}"(%x: i32) -> i32 {{
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.subi %a, %zero : i32
  return %b : i32
}}"""


def broken(module):
    raise ValueError(HOSTILE)


@pytest.fixture
def page(lab, tmp_path):
    trace = trace_until_failure(tl.parse(PROGRAM), steps_of(["canonicalize", broken]))
    report.save(trace, tmp_path / "report.html", rewrites=1, title=HOSTILE, text=PROGRAM)
    page, problems = lab._browser.new_page(offline=True, color_scheme="dark"), []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    yield page
    page.close()
    assert problems == []


def test_it_steps_through_passes_and_the_rewrites_that_it_holds(page):
    expect(page.locator(".tl-stage")).to_contain_text("3 removed")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tl-caption")).to_contain_text("Rewrite 1 of 2arith.addi(x, 0) -> x")
    expect(page.locator(".tl-stage")).to_contain_text("1 removed")
    page.wait_for_function("() => document.images.length == 2 && [...document.images].every(i => i.naturalWidth)")
    page.keyboard.press("End")
    expect(page.locator(".tl-caption")).to_contain_text("Rewrite 2 of 2arith.subi")
    expect(page.locator(".tl-stage")).to_contain_text("left out")


def test_it_shows_the_failure_and_the_input_as_text(page):
    expect(page.locator(".tl-failed")).to_have_text("brokenfailed")
    for part in "h1", ".tl-alert", ".tl-stage":
        expect(page.locator(part)).to_contain_text(HOSTILE)
    assert page.locator("#input").text_content() == PROGRAM
    assert page.locator("img[src=x]").count() == 0


def test_it_follows_the_systems_theme_until_told_otherwise(page):
    expect(page.locator("main")).to_have_css("background-color", "rgb(17, 20, 24)")
    page.locator("#theme").click()
    expect(page.locator("main")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_arrow_keys_work_after_a_click_outside_the_stepper(page):
    page.locator("#theme").click()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".tl-caption")).to_contain_text("Pass 1 of 1")
    page.locator("summary", has_text="Input").click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tl-caption")).to_contain_text("Rewrite 1 of 2")
