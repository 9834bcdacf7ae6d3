"""What is left of the views and the widgets when their kernel is gone."""

import nbformat
import pytest
from support.jupyterlab_driver import run_all

pytestmark = pytest.mark.browser

HOSTILE = "<img src=x onerror=window.broken=1><script>window.broken=1</script>$a$"
PROGRAM = f"""func.func @"{HOSTILE}"(%x: i32) -> i32 {{
  %a = arith.muli %x, %x {{demo.note = "{HOSTILE}"}} : i32
  %unused = arith.subi %a, %x : i32
  return %a : i32
}}"""
VIEWS = [f"%%tensorir m\n{PROGRAM}", "%tensorir m -p cse"]
WIDGETS = ["m.widget()", "%tensorir m -p cse --widget"]
PICTURE = "img[src^='data:image/svg+xml']"
LEFT_OF = """(node, word) => {
    const texts = document.createTreeWalker(node, NodeFilter.SHOW_TEXT), range = new Range();
    while (texts.nextNode() && !texts.currentNode.data.includes(word));
    range.selectNodeContents(texts.currentNode);
    range.setStart(texts.currentNode, texts.currentNode.data.indexOf(word));
    return range.getBoundingClientRect().left;
}"""


def outputs(page):
    """Those of the views, then those of the widgets."""
    return [page.locator(".jp-CodeCell").nth(1 + index).locator(".jp-OutputArea") for index in range(4)]


def assert_shows_pictures(page, areas):
    for area in areas:
        picture = area.locator(PICTURE).first
        picture.wait_for()
        assert picture.evaluate("image => image.decode().then(() => image.clientWidth)") > 50
        assert HOSTILE in area.inner_text() and "model not found" not in area.inner_text()
    assert not page.evaluate("window.broken") and page.locator("img[src=x]").count() == 0


def assert_shows_widgets(page):
    for area in outputs(page)[2:]:
        area.locator(".tl-widget").wait_for()
        assert area.locator(".tl-fallback > *").count() == 1


@pytest.fixture(scope="module")
def saved(lab):
    """A notebook that was run, reloaded on the same kernel, and saved. JupyterLab signs what it saves."""
    others = "import ipywidgets; ipywidgets.Button(description='Not ours')"
    lab.write_notebook("saved.ipynb", "%load_ext tensorlab", *VIEWS, *WIDGETS, others)
    with lab.open("saved.ipynb") as page:
        run_all(page)
        assert_shows_pictures(page, outputs(page)[:2])
        assert_shows_widgets(page)
        page.get_by_role("button", name="Not ours").wait_for()
        assert page.locator(".tl-fallback").count() == len(WIDGETS)
        page.evaluate("jupyterapp.shell.currentWidget.content.model.sharedModel.deleteCell(5)")
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        page.reload()
        assert_shows_widgets(page)
        assert page.errors == []
    return nbformat.read(lab.folder / "saved.ipynb", 4)


@pytest.mark.parametrize(("is_trusted", "theme"), [(True, "Dark"), (False, "Light")])
def test_a_notebook_reopened_on_a_new_kernel_shows_its_pictures(lab, saved, is_trusted, theme):
    name = "saved.ipynb" if is_trusted else "received.ipynb"
    if not is_trusted:
        nbformat.write(
            nbformat.v4.new_notebook(cells=saved.cells, metadata=saved.metadata | {"by": "a"}), lab.folder / name
        )
    with lab.open(name, theme) as page:
        assert page.evaluate("jupyterapp.shell.currentWidget.content.widgets[3].model.trusted") == is_trusted
        # A reply from the kernel comes after the one to the renderer's own question.
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestCommInfo({})")
        assert_shows_pictures(page, outputs(page))
        assert page.locator(".tl-fallback").count() == len(WIDGETS) * is_trusted
        if is_trusted:
            run_all(page)
            assert_shows_widgets(page)
        assert page.errors == []


@pytest.mark.parametrize("sanitize", [False, True])
def test_an_export_to_html_keeps_the_pictures_and_the_indentation(lab, saved, sanitize):
    with lab.show(lab.export("saved.ipynb", sanitize)) as page:
        assert_shows_pictures(page, outputs(page))
        assert "base64" not in page.inner_text("body") and "<summary" not in page.inner_text("body")
        for area in outputs(page)[:2]:
            listing = area.locator(".tensorlab pre").first
            assert 10 < listing.evaluate(LEFT_OF, "return") - listing.evaluate(LEFT_OF, "func.func") < 20
