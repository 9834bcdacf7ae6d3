"""What the name of a layer means."""

import pytest

import tensorlab as tl
from tensorlab.ir.scopes import Selection

TORCH = ["conv", "h.1/conv", "h.1/mlp/0", "h.10/conv", "h.10/mlp/0", "head"]
JAX = ["jit(net)/jvp(net)/mul", "jit(net)/transpose(jvp(net))", "jit(net)/head"]


@pytest.mark.parametrize(
    ("paths", "name", "meant"),
    [
        (TORCH, "h.1", ["h.1/conv", "h.1/mlp/0"]),
        (TORCH, "/h/1/", ["h.1/conv", "h.1/mlp/0"]),
        (TORCH, "h.1.mlp", ["h.1/mlp/0"]),
        (TORCH, "mlp.0", ["h.1/mlp/0", "h.10/mlp/0"]),
        (TORCH, "h", TORCH[1:5]),
        (TORCH, "conv", ["conv"]),
        (TORCH, "hea", []),
        (TORCH, "", []),
        (JAX, "net", JAX[:2]),
        (JAX, "transpose(jvp(net))", JAX[1:2]),
        (JAX, "jit(net)", JAX),
        (JAX, "jit(net)/head", JAX[2:]),
    ],
)
def test_a_name_is_whole_words(paths, name, meant):
    selection = Selection(name, (tuple(path.split("/")) for path in paths))
    assert [path for path in paths if selection.holds(tuple(path.split("/")))] == meant


@pytest.mark.parametrize(
    ("name", "message"), [("h.1.mpl", "Did you mean 'h.1.mlp'"), ("zzz", "There are 'conv', 'h.1'"), (1, "a string")]
)
def test_an_unknown_name_gets_a_hint(name, message):
    with pytest.raises(tl.Error, match=message):
        Selection(name, (tuple(path.split("/")) for path in TORCH)).required()
