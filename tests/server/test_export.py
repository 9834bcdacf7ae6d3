"""Views in an export to HTML that is sanitised."""

import pytest
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from nbformat import v4

import tensorlab as tl
from tensorlab.view import markup

PROGRAM = "func.func @main(%x: i32) -> i32 { %a = arith.muli %x, %x : i32  return %x : i32 }"


@pytest.fixture(scope="module")
def exporter():
    return HTMLExporter(sanitize_html=True, preprocessors=["tensorlab.server.export.Views"])


def exported(exporter, html):
    cell = v4.new_code_cell(outputs=[v4.new_output("display_data", {"text/html": html})])
    return BeautifulSoup(exporter.from_notebook_node(v4.new_notebook(cells=[cell]))[0], "html.parser")


def test_a_view_keeps_its_picture_its_spaces_and_its_colours(exporter):
    page = exported(exporter, tl.parse(PROGRAM)._repr_mimebundle_()["text/html"])
    assert page.body.img["src"].startswith("data:image/svg+xml;base64,") and "base64" not in page.body.text
    listing = page.select_one(".tensorlab pre")
    assert listing.text == str(tl.parse(PROGRAM)).rstrip()
    assert f".{listing.span['class'][0]}:not(#tensorlab) {{ color:" in str(page.head)


def test_an_output_that_only_looks_like_a_view_is_still_sanitised(exporter):
    styles = ["position:fixed", "background-color:url(sneak)", "color:red}body{sneak:1", "color:</style><i id=sneak>"]
    tags = [
        "<script>sneak()</script>",
        "<img src=sneak>",
        "&lt;b id=sneak&gt;",
        "<img src='data:image/svg+xml;base64,A'>",
    ]
    page = exported(
        exporter, markup.page(*(markup.div(style, "text") for style in styles), *tags, markup.image("", ""))
    )
    assert "sneak" not in str(page.head) and "{ position:fixed" not in str(page.head)
    assert not page.select("#sneak, main script, img[src=sneak]")


def test_other_outputs_are_left_to_nbconvert(exporter):
    page = exported(exporter, '<div style="color:#123456">theirs</div>')
    assert "theirs" in page.body.text and "#123456" not in str(page)
