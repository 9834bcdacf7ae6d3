"""The explorer in real JupyterLab. One page and one kernel serve all the tests, each of which has its own widget."""

import re

import pytest
from support import jupyterlab_driver

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

HOSTILE = "<img src=x onerror=alert(1)></text><script>alert(2)</script>"

SETUP = '''
import ipywidgets
import jax
import jax.numpy as jnp
import tensorlab as tl

small = tl.parse("""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %log = math.log %x : tensor<4xf32>
  %y = arith.mulf %x, %log : tensor<4xf32>
  %z = arith.addf %y, %x fastmath<contract> : tensor<4xf32>
  return %z : tensor<4xf32>
}""")
lines = [f'%v{n + 1} = math.sin %v{n} : f32 loc("f/Layer_{n // 200}/Part_{n // 20 % 10}/sin")' for n in range(2000)]
large = tl.parse("func.func @main(%v0: f32) -> f32 {\\n" + "\\n".join(lines) + "\\nreturn %v2000 : f32 }")

def loss(params, scale):
    w = params["head"]["w"]
    safe = jnp.where(w > 3, jnp.log(w - 3), 0)
    student = jax.nn.log_softmax(w)
    teacher = jax.nn.log_softmax(w / scale)
    return student + teacher + safe

w = jnp.arange(1.0, 41.0).reshape(2, 20)
model = tl.from_jax(loss, {"head": {"w": w}}, 1.0)
'''
CELLS = {
    "linked": """
explorer, label, choose = small.widget(), ipywidgets.Label(), ipywidgets.Button(description="Choose")
explorer.observe(lambda change: setattr(label, "value", repr(change.new)), "selected")
choose.on_click(lambda _: setattr(explorer, "selected", small["main"].body.ops[0]))
ipywidgets.HBox([explorer, ipywidgets.VBox([label, choose])])""",
    "camera": "small.widget()",
    "groups": "large.widget()",
    "search": "large.widget()",
    "values": "small.widget([0, 1, 2, 3])",
    "weight": 'model.widget({"head": {"w": w.at[1, 17].set(jnp.nan)}}, 1.0)',
    "calls": 'model.widget({"head": {"w": w}}, 0.0)',
    "names": """
ops = [f'%v{n + 1} = arith.mulf %v{n}, %Block_7_w : f32 loc("f/Block_{k}/mul")' for n, k in enumerate([10, 1, 7])]
tl.parse("func.func @main(%Block_7_w: f32, %v0: f32) -> f32 {" + "\\n".join(ops) + "return %v3 : f32 }").widget()""",
    "labels": """
labelled, relabel = large.widget(labels=dict.fromkeys(large["main"].body.ops[:-1], 2)), ipywidgets.Button(icon="tag")
relabel.on_click(lambda _: setattr(labelled, "labels", {"Layer_1": "suspect"}))
ipywidgets.VBox([labelled, relabel])""",
    "failed": """tl.parse('func.func @main(%ok: i1) { cf.assert %ok, "it is not ok"\\n return }').widget(False)""",
    "raising": """
raising = small.widget()
raising.observe(lambda change: 1 / 0, "selected")
raising""",
    "hostile": f"""
tl.parse('''func.func @"{HOSTILE}"() {{
  "odd.op"() {{note = "{HOSTILE}"}} : () -> () loc("{HOSTILE}/op")
  return
}}''').widget()""",
}


@pytest.fixture(scope="module")
def page(lab):
    lab.write_notebook("explorer.ipynb", SETUP, *CELLS.values())
    with lab.open("explorer.ipynb", width=1400) as page:
        page.on("dialog", lambda dialog: (page.errors.append(dialog.message), dialog.dismiss()))
        jupyterlab_driver.run_all(page)
        expect(page.locator(".tl-explorer.tl-widget")).to_have_count(len(CELLS), timeout=60_000)
        page.set_default_timeout(20_000)
        expect.set_options(timeout=20_000)
        yield page


@pytest.fixture
def cell(page):
    yield lambda name: page.locator(".jp-CodeCell").nth(1 + list(CELLS).index(name)).locator(".jp-OutputArea")
    assert page.errors == []
    assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0


def is_inside(inner, outer):
    a, b = inner.bounding_box(), outer.bounding_box()
    return all(b[at] <= a[at] and a[at] + a[size] <= b[at] + b[size] for at, size in (("x", "width"), ("y", "height")))


def test_the_node_the_line_and_python_share_one_selection(cell):
    view = cell("linked")
    view.locator(".node", has_text="addf").click()
    expect(view.locator(".tl-chosen")).to_contain_text("%z = arith.addf")
    expect(view.locator(".widget-label").first).to_have_text("<Op arith.addf>")
    expect(view.locator(".tl-inspector")).to_contain_text(re.compile(r"f32\[4\].*fastmath.*line 4"))
    view.locator(".tl-line", has_text="mulf").click()
    expect(view.locator(".tl-selected")).to_contain_text("mulf")
    view.page.keyboard.press("ArrowDown")
    expect(view.locator(".tl-selected")).to_contain_text("addf")
    view.get_by_role("button", name="Choose").click()
    expect(view.locator(".tl-chosen")).to_contain_text("math.log")
    view.locator(".tl-link", has_text="%x").click()
    expect(view.locator(".widget-label").first).to_have_text("<Value %x : tensor<4xf32>>")


def test_the_graph_pans_zooms_and_fits(cell, page):
    view = cell("camera")
    node = view.locator(".node", has_text="mulf")
    node.hover()
    start = node.bounding_box()
    page.mouse.down()
    page.mouse.move(start["x"] + start["width"] / 2 + 70, start["y"], steps=3)
    page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(start["x"] + 70, abs=2)
    expect(view.locator(".tl-selected")).to_have_count(0)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    view.get_by_role("button", name="Zoom in").click()
    assert node.bounding_box()["width"] > 1.5 * start["width"]
    view.get_by_role("button", name="Fit").click()
    assert [node.bounding_box()[key] for key in ("x", "width")] == pytest.approx([start["x"], start["width"]], abs=1)


def test_groups_open_and_close(cell):
    view = cell("groups")
    box, frame = view.locator(".node", has_text="Part_0"), view.locator(".cluster", has_text="Part_0")
    box.click()
    expect(view.locator(".node", has_text="= sin")).to_have_count(20)
    frame.locator(".tl-closer").click()
    expect(frame).to_have_count(0)
    box.click()
    view.get_by_text("Overview").click()
    expect(frame).to_have_count(0)


def test_search_reveals_its_hits_and_the_text_is_windowed(cell):
    view = cell("search")
    search, selected = view.get_by_role("searchbox"), view.locator(".tl-selected")
    search.fill("%v1500")
    expect(view.locator(".tl-chosen")).to_contain_text("%v1500 = math.sin")
    expect(selected).to_contain_text("%v1500")
    assert is_inside(selected, view.locator(".tl-viewport"))
    assert view.locator(".tl-line").count() <= 200
    search.fill("layer_2/part_3")
    expect(view.locator(".tl-hits")).to_have_text("1 of 20")
    search.press("Enter")
    expect(selected).to_contain_text("%v462")
    view.locator(".tl-path").get_by_text("Part_3").click()
    expect(selected).to_contain_text("Part_3")
    search.fill("no such thing")
    expect(view.locator(".tl-hits")).to_have_text("none")
    view.locator(".tl-lines").evaluate("text => text.scrollTo(0, text.scrollHeight)")
    expect(view.locator(".tl-line", has_text="return %v2000")).to_be_visible()


def test_values_show_where_the_first_nan_is(cell):
    view = cell("values")
    expect(view.locator(".tl-first")).to_contain_text("mulf")
    expect(view.locator(".node.tl-nan")).to_have_count(2)
    expect(view.locator(".tl-value").first).to_contain_text("1 NaN of 4")
    expect(view.locator(".tl-range").first).to_contain_text("0 … 3.3")
    pixel = "canvas => [...canvas.getContext('2d').getImageData(0, 0, 1, 1).data]"
    assert view.locator(".tl-heat").first.evaluate(pixel) == [0xE0, 0x21, 0x8A, 255]


def test_a_weight_with_a_nan_is_named_and_its_elements_can_be_read(cell):
    view = cell("weight")
    expect(view.locator(".tl-verdict")).to_have_text("The input params['head']['w'] has a NaN")
    expect(view.locator(".tl-range")).to_contain_text("1 … 40")
    view.get_by_role("button", name="elements").click()
    expect(view.locator(".tl-here")).to_have_text("nan")
    expect(index := view.get_by_label("Index")).to_have_value("1, 17")
    view.get_by_role("button", name="Earlier columns").click()
    expect(view.locator(".tl-here")).to_have_text("29")
    index.fill("0, 2")
    index.press("Enter")
    expect(view.locator(".tl-here")).to_have_text("3")


def test_a_nan_shows_its_call_and_leads_to_the_next(cell):
    view = cell("calls")
    panel = view.locator(".tl-inspector")
    expect(view.locator(".tl-verdict")).to_contain_text(re.compile("First NaN.*subtract"))
    expect(panel).to_contain_text(re.compile(r"Call 2 of 2.*teacher = jax.nn.log_softmax.*40 infinite of 40"))
    view.get_by_role("button", name="Earlier", exact=True).click()
    expect(panel).to_contain_text(re.compile(r"Call 1 of 2.*student = jax.nn.log_softmax.*1 … 40"))
    expect(panel).not_to_contain_text("NaN")
    view.get_by_role("button", name="Next NaN").click()
    expect(view.locator(".tl-verdict")).to_contain_text(re.compile("Discarded NaN.*log"))
    expect(panel).to_contain_text("safe = jnp.where")


def test_search_prefers_the_scope_of_that_very_name(cell):
    view = cell("names")
    for name in "Block_1", "Block_7":
        view.get_by_role("searchbox").fill(name)
        expect(view.locator(".tl-heading")).to_contain_text(f"f/{name}/mul")


def test_labels_add_up_over_a_layer_and_follow_python(cell):
    view = cell("labels")
    expect(view.locator(".cluster", has_text="Layer_0")).to_contain_text("400")
    expect(view.locator(".node", has_text="Layer_1 … Layer_9")).to_contain_text("3,600")
    expect(view.locator(".tl-legend")).to_contain_text("sum")
    view.locator(".widget-button").click()
    expect(view.locator(".cluster", has_text="Layer_1").first).to_contain_text("suspect")


def test_errors_appear_in_the_widget(cell):
    expect(cell("failed").locator(".tl-alert:visible")).to_contain_text("it is not ok")
    view = cell("raising")
    view.locator(".node", has_text="mulf").click()
    expect(view.locator(".tl-chosen")).to_contain_text("mulf")
    expect(view.locator(".tl-alert:visible")).to_contain_text("ZeroDivisionError")


def test_hostile_names_stay_text(cell):
    view = cell("hostile").locator(".tl-explorer")
    view.locator(".node", has_text="odd.op").click()
    expect(view.locator(".tl-heading")).to_contain_text(HOSTILE)
    expect(view.locator(".tl-chosen")).to_contain_text(HOSTILE)
    expect(view.locator(".cluster").first).to_contain_text("<img src=x")
    assert view.locator("img, script").count() == 0


def test_the_colours_follow_the_theme(cell, page):
    root = cell("values").locator(".tl-explorer")
    expect(root).to_have_css("background-color", "rgb(255, 255, 255)")
    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(root).to_have_css("background-color", "rgb(17, 17, 17)")
    expect(root).to_have_css("color", re.compile(r"255, 255, 255"))
