"""Diffs and verdicts in a narrow window, as JupyterLab's sanitiser leaves them."""

import nbformat
import numpy as np
import pytest
from support.layered_programs import RSQRT, model

import tensorlab as tl

pytestmark = pytest.mark.browser

IS_WHOLLY_SEEN = """image => image.decode().then(() => {
  const box = image.getBoundingClientRect();
  for (let frame = image.parentElement; !frame.matches(".jp-Cell"); frame = frame.parentElement) {
    const around = frame.getBoundingClientRect();
    if (box.left < around.left - 1 || box.right > around.right + 1 || box.bottom > around.bottom + 1) return false;
  }
  return box.width > 0.45 * image.naturalWidth;
})"""


def wide(name):
    type = "tensor<128x128xf32>"
    arguments = ", ".join(f"%argument_{n}: {type}" for n in range(8))
    ops = [f"%a{n} = arith.{name if n == 3 else 'addf'} %argument_{2 * n}, %argument_{2 * n + 1}" for n in range(4)]
    body = "".join(f"{op} : {type}\n" for op in ops)
    types = ", ".join([type] * 4)
    return tl.parse(f"func.func @main({arguments}) -> ({types}) {{\n{body}return %a0, %a1, %a2, %a3 : {types} }}")


def table(last):
    return tl.parse(f"%c = arith.constant dense<{[*range(31), last]}> : tensor<32xi32>")


@pytest.fixture(scope="module")
def outputs(lab):
    """Of a notebook that someone else ran, and so is not trusted."""
    subjects = {
        "wide": tl.diff(wide("addf"), wide("mulf")),
        "constants": tl.diff(table(31), table(40)),
        "map": tl.trace(model(), [RSQRT]),
        "verdict": tl.check(model(), model(odd={7: "arith.mulf"}), inputs=(np.linspace(0, 1, 8, dtype="float32"),)),
    }
    lab.write_notebook("diffs.ipynb", *subjects)
    notebook = nbformat.read(lab.folder / "diffs.ipynb", 4)
    for cell, subject in zip(notebook.cells, subjects.values(), strict=True):
        cell.outputs = [nbformat.v4.new_output("display_data", subject._repr_mimebundle_())]
    nbformat.write(notebook, lab.folder / "diffs.ipynb")
    with lab.open("diffs.ipynb", width=900) as page:
        areas = {name: page.locator(".jp-OutputArea .tensorlab").nth(at) for at, name in enumerate(subjects)}
        for area in areas.values():
            area.wait_for()
        yield areas


@pytest.mark.parametrize("name", ["wide", "map", "verdict"])
def test_no_part_of_a_picture_is_scrolled_out_of_sight(outputs, name):
    images = outputs[name].locator("img").all()
    assert images and all(image.evaluate(IS_WHOLLY_SEEN) for image in images)


def test_wide_pictures_go_below_each_other_and_narrow_ones_side_by_side(outputs):
    for name, is_level in ("wide", False), ("constants", True):
        before, after = (image.bounding_box() for image in outputs[name].locator("img").all())
        assert (before["y"] == after["y"]) == is_level


def test_two_constants_say_where_they_differ(outputs):
    text = outputs["constants"].inner_text()
    assert "The largest difference is 9, at [31]: 31 → 40." in text and "dense<...>" not in text


def test_a_large_diff_has_its_groups_beside_its_map_and_heads_its_hunks(outputs):
    area = outputs["map"]
    picture = area.locator("img").first.bounding_box()
    group = area.get_by_text("12 \N{MULTIPLICATION SIGN} sqrt, divf → rsqrt, mulf").bounding_box()
    assert group["x"] > picture["x"] + picture["width"]
    assert area.get_by_text("Block_11/Norm_0", exact=True).count() == 1


def test_a_verdict_names_the_layer_in_which_the_error_starts(outputs):
    assert "It starts in Block_7." in outputs["verdict"].inner_text()
