"""Diagrams as a browser draws them, with its own fonts."""

import base64
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest
from support.jupyterlab_driver import run_all
from support.residual_networks import network

import tensorlab as tl
from tensorlab.view.palette import ODD, POSITIVE

pytestmark = pytest.mark.browser

# The labels of edges that lie on a box or on another label. A text's rectangle has some air, which may overlap.
OVERPRINTED = """() => {
  const labels = [...document.querySelectorAll('.edge text')].filter(label => label.textContent.trim());
  const others = [...document.querySelectorAll('.node'), ...labels];
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 4
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  const hit = label => others.some(
    other => other !== label && meet(label.getBoundingClientRect(), other.getBoundingClientRect()));
  return [labels.length, labels.filter(hit).map(label => label.textContent)];
}"""
SETUP = f"""import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import tensorlab as tl
from support.residual_networks import network"""
CELLS = {
    "labels": "network().graph(labels={f'Block_{n}': 10.0**-n for n in range(12)})",
    "odd": "network(nested=False, steps={7: 'stablehlo.logistic {x} : {type}'})",
    "attributes": "tl.parse('func.func @main(%c: i1) { scf.if %c { } {demo.mark} return }')",
}


class Masked(nn.Module):
    """Its mask joins the chain of layers from the side."""

    @nn.compact
    def __call__(self, tokens):
        embed = nn.Embed(100, 32)
        x = embed(tokens)
        for _ in range(2):
            x += nn.MultiHeadAttention(num_heads=4)(nn.RMSNorm()(x), mask=nn.make_causal_mask(tokens))
            x += nn.Dense(32)(nn.gelu(nn.Dense(128)(nn.RMSNorm()(x))))
        return embed.attend(nn.RMSNorm()(x))


def test_edge_labels_stay_off_the_boxes(lab):
    tokens = jnp.zeros((2, 8), "int32")
    masked = tl.from_jax(Masked().apply, jax.eval_shape(Masked().init, jax.random.key(0), tokens), tokens)
    for graph in masked.graph(), masked.graph(expand="RMSNorm_0"), network().graph(), network(20, False).graph():
        with lab.show(graph.svg) as page:
            count, overprinted = page.evaluate(OVERPRINTED)
        assert count > 5 and overprinted == []


@pytest.fixture(scope="module")
def shown(lab):
    """The text of each cell's output, and the SVG of its picture."""
    lab.write_notebook("graphs.ipynb", SETUP, *CELLS.values())
    found = {}
    with lab.open("graphs.ipynb", theme="Dark", width=900) as page:
        run_all(page)
        for number, name in enumerate(CELLS, 1):
            area = page.locator(".jp-CodeCell").nth(number).locator(".jp-OutputArea")
            picture = area.locator("img").first
            assert picture.evaluate("image => image.decode().then(() => image.clientWidth)") > 50
            found[name] = area.inner_text(), base64.b64decode(picture.get_attribute("src").partition(",")[2]).decode()
    return found


def test_labels_shade_the_layers_and_have_a_legend(shown):
    text, svg = shown["labels"]
    assert "logarithmic scale" in text and "1e-11" in text and POSITIVE.fill in svg


def test_an_odd_layer_stands_out(shown):
    _, svg = shown["odd"]
    assert "logistic instead of tanh" in svg and ODD.line in svg and "11 more like it" not in svg


def test_attributes_after_a_region_are_drawn(shown):
    assert "demo.mark" in shown["attributes"][1]


def test_the_fact_of_a_long_line_is_in_sight(lab):
    name = "%a_long_name" + "_" * 120
    module = tl.parse(f"func.func @main(%x: f32) -> f32 {{ {name} = math.exp %x : f32 return {name} : f32 }}")
    with lab.show(tl.dataflow(module, lambda op, *_: 1, max, args=[0])._repr_mimebundle_()["text/html"]) as page:
        page.set_viewport_size({"width": 900, "height": 600})
        assert page.get_by_text("// %a_long_name").bounding_box()["x"] < 600
