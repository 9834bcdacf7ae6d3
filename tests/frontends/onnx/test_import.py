import os
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from support import op_names
from support.onnx_models import dense, model, normal, onnx, oracle

import tensorlab as tl
from tensorlab.cli import main

pytestmark = pytest.mark.tool
X = normal(2, 4)


def assert_agrees(made, *args):
    module = tl.from_onnx(made, *args)
    np.testing.assert_allclose(tl.run(module, *args, backend="reference"), oracle(made, *args), rtol=1e-4, atol=1e-5)
    return module


def computing(module):
    """Its ops, less those that only hold or move data."""
    names = [name.removeprefix("nn.") for name in op_names(module) if not name.startswith("func.")]
    return [name for name in names if name not in ("init", "full", "reshape", "permute")]


def weights(module):
    return {op.attr("data").blob.name: op["data"] for op in module.walk() if op.name == "nn.init"}


# What the module is like.


def test_layers_are_scopes_and_weights_keep_their_names():
    module = assert_agrees(dense(), X)
    scopes = [op.location.scope for op in module.walk() if op.name in ("nn.linear", "nn.tanh")]
    assert scopes == ["first/Gemm", "first/Tanh", "last/MatMul"]
    assert {name: data.shape for name, data in weights(module).items()} == {"w": (4, 3), "b": (3,), "v": (3, 300)}
    assert "nn.permute" not in op_names(module)


@pytest.mark.parametrize(
    ("name", "stack", "scope"),
    [
        ("/layer1/layer1.0/act/Relu_1", None, "layer1/0/act/Relu"),
        ("/Relu", None, "Relu"),
        ("stem", None, "stem/Relu"),
        ("node_relu", "['', 'net', 'net.h.0', 'net.h.0.act', 'relu']", "net/h.0/act/Relu"),
    ],
)
def test_each_exporters_names_give_the_layer(name, stack, scope):
    made = model(f'g (float[2] x) => (float[2] y) {{ ["{name}"] y = Relu (x) }}')
    if stack:
        made.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=stack)
    assert tl.from_onnx(made)["main"].body.ops[0].location.scope == scope


SPELLED = {
    "linear": "p = MatMul (x, w)  y = Add (b, p)",
    "gelu": """root = Constant <value = float {1.4142135}> ()  one = Constant <value = float {1}> ()
        half = Constant <value = float {0.5}> ()
        d = Div (x, root)  e = Erf (d)  s = Add (e, one)  p = Mul (x, s)  y = Mul (p, half)""",
    "silu": "s = Sigmoid (x)  y = Mul (s, x)",
    "layer_norm": """eps = Constant <value = float {0.001}> ()  two = Constant <value = float {2}> ()
        m = ReduceMean <axes = [-1]> (x)  c = Sub (x, m)  s = Pow (c, two)  v = ReduceMean <axes = [-1]> (s)
        p = Add (v, eps)  r = Sqrt (p)  n = Div (c, r)  g = Mul (n, b)  y = Add (g, b)""",
    "attention": """scale = Constant <value = float {0.3}> ()  zero = Constant <value = float {0}> ()
        flat = Constant <value_ints = [4, 3, 4]> ()  whole = Constant <value_ints = [2, 2, 4, 3]> ()
        f = Reshape (x, flat)  t = Transpose <perm = [0, 2, 1]> (f)  u = Reshape (t, whole)
        q = Mul (x, scale)  k = Mul (u, scale)  s = MatMul (q, k)  a = Add (s, mask)  p = Softmax (a)
        n = IsNaN (p)  g = Where (n, zero, p)  y = MatMul (g, x)""",
}


@pytest.mark.parametrize("op", SPELLED)
def test_a_layer_that_is_spelled_out_becomes_one_op(op):
    mask = np.where(np.tri(3, k=-1), 0, -np.inf).astype(np.float32)  # It hides all from the first query.
    made = model(f"g (float[2,2,3,4] x) => (y) {{ {SPELLED[op]} }}", w=normal(4, 4), b=normal(4), mask=mask)
    assert computing(assert_agrees(made, normal(2, 2, 3, 4))) == [op]


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (11, "y = Softmax <axis = 1> (x)"),
        (11, "u = Unsqueeze <axes = [-1, 0]> (x)  y = Squeeze <axes = [0]> (u)"),
        (11, "a, y = Split <axis = -1, split = [1, 3]> (x)"),
        (9, "y = Slice <starts = [1], ends = [99], axes = [2]> (x)"),
        (10, "y = Clip <min = -0.5> (x)"),
        (13, "y = Slice (x, far, farther, last, back)"),
        (13, "s = Shape (x)  f = Cast <to = 1> (s)  p = Mul (f, by)  n = Cast <to = 7> (p)  y = Reshape (x, n)"),
        (13, "y = Tanh (h)  h = Neg (x)"),
        (13, "unused = own.Strange (x)  y = Neg (x)"),
        (18, "y = Mish (x)"),
    ],
)
def test_a_graph_means_what_it_does_to_onnx_runtime(opset, body):
    ints = {name: np.array([n]) for name, n in {"far": -9, "farther": -99, "last": 2, "back": -1}.items()}
    text, x = "g (float[2,3,4] x) => (float[?,?,?] y) {{ {} }}", normal(2, 3, 4)
    made, clean = (
        model(text.format(each), opset, by=np.float32([2, 1, 0.5]), **ints)
        for each in (body, body.removeprefix("unused = own.Strange (x)"))
    )
    np.testing.assert_allclose(tl.run(tl.from_onnx(made), x, backend="reference"), oracle(clean, x), rtol=1e-5)


def test_a_local_function_takes_attributes_and_may_call_another():
    made = model("""g (float[2,4] x) => (y) { ["block"] h = own.Twice <a = 0.5> (x)  y = own.Leak (h) }
        <domain: "own", opset_import: ["" : 17]> Leak <a: float = 0.25> (p) => (q) {
          q = LeakyRelu <alpha: float = @a> (p) }
        <domain: "own", opset_import: ["" : 17, "own" : 1]> Twice <a> (p) => (q) {
          r = own.Leak <a: float = @a> (p)  q = Add (r, r) }""")
    assert assert_agrees(made, X)["main"].body.ops[0].location.scope == "block/LeakyRelu"


def test_a_weight_in_a_constant_node_is_a_weight():
    made = model("g (float[2,4] x) => (y) { y = MatMul (x, w) }")
    value = onnx.numpy_helper.from_array(normal(4, 99))
    made.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=value))
    assert list(weights(assert_agrees(made, X))) == ["w"]


def test_a_transposed_weight_is_held_once():
    made = model("g (float[n,500] x) => (y) { y = Gemm <transB = 1> (x, w) }", w=normal(500, 500))
    tl.from_onnx(made)
    tracemalloc.start()
    module = tl.from_onnx(made)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1.5 * weights(module)["w"].nbytes


def test_inputs_can_be_given_by_name():
    module = tl.from_onnx(model("g (float[n] a, float[n] b) => (y) { y = Sub (a, b) }"))
    assert tl.run(module, {"b": [1, 2], "a": [5, 5]}, backend="reference").tolist() == [4, 3]
    with pytest.raises(tl.RunError, match="takes a, b, but got a, c"):
        tl.run(module, {"a": [1], "c": [1]})


# Refusals.


def test_one_error_lists_every_op_that_is_unsupported_with_its_layer():
    made = model("""g (float[2] x, bool c) => (y) {
      ["/a/Odd"] h = own.Odd (x)  ["/b/Neg"] n = Neg (h)  ["/c/Odd"] o = own.Odd (n)
      ["/d/If"] y = If (c) <then_branch = t () => (p) { p = own.Rare (o) }, else_branch = e () => (q) { q = Abs (o) }>
    }""")
    with pytest.raises(tl.UnsupportedError, match=r"2 kinds of op:\n  Odd, in a, c: .* own.Odd.\n  Rare, in d: "):
        tl.from_onnx(made)


@pytest.mark.parametrize(
    ("opset", "text", "message"),
    [
        (17, "y = Neg (z) }", "'z', which nothing defines"),
        (17, "y = Neg (h)  h = Neg (y) }", "needs itself"),
        (17, "y = Add (x) }", "lacks its input 'B'"),
        (17, "y = Cast (x) }", "lacks its attribute 'to'"),
        (17, "y = Neg <fast = 1> (x) }", "attribute 'fast'"),
        (17, "y = Softmax <axis = 1.5> (x) }", "attribute 'axis'"),
        (17, "y = Reshape (x, x) }", "depends on the inputs"),
        (10, "y = Resize (x, x) }", "older than opset 11"),
        (999, "y = Neg (x) }", "Upgrade onnx"),
        (17, 'y = own.F (x) } <domain: "own"> F (p) => (q) { q = own.F (p) }', "calls itself"),
    ],
)
def test_a_faulty_model_is_refused_with_its_fault(opset, text, message):
    with pytest.raises(tl.Error, match=message):
        tl.from_onnx(model("g (float[2] x) => (y) { " + text, opset))


# Files.


@pytest.fixture
def split(tmp_path):
    """A model whose weights are in a file beside it."""
    (tmp_path / "in").mkdir()
    onnx.save(dense(), path := tmp_path / "in/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    return path


def test_weights_are_read_from_beside_the_model_even_through_a_cache_of_links(split, tmp_path):
    (tmp_path / "snapshot").mkdir()
    for name in "m.onnx", "m.data":
        os.symlink(split.with_name(name), tmp_path / "snapshot" / name)
    for path in split, tmp_path / "snapshot/m.onnx":
        np.testing.assert_allclose(tl.run(tl.load(path), X, backend="reference"), oracle(dense(), X), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("m.onnx", lambda data: b"", "is empty"),
        ("m.onnx", lambda data: data[: len(data) // 2], "cut short"),
        ("m.onnx", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("m.onnx", lambda data: b"<!DOCTYPE html>", "web page"),
        ("m.onnx", lambda data: data.replace(b"Tanh", b"T\xffnh"), "is not text"),
        ("m.data", lambda data: data[:-1], "m.data was cut short"),
        ("m.data", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "m.data is a Git LFS"),
        ("m.data", None, "'m.data', which is missing"),
    ],
)
def test_a_damaged_file_is_named_as_such(split, name, change, message):
    file = split.with_name(name)
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    with pytest.raises(tl.Error, match=message):
        tl.load(split)


@pytest.mark.parametrize("location", ["../m.data", "{}/m.data", "link.data"])
def test_a_model_cannot_name_a_file_outside_its_folder(split, tmp_path, location):
    os.symlink(split.with_name("m.data").rename(tmp_path / "m.data"), split.with_name("link.data"))
    made = onnx.load(split, load_external_data=False)
    made.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    split.write_bytes(made.SerializeToString())
    with pytest.raises(tl.Error, match="outside its folder"):
        tl.load(split)


def test_a_model_under_another_name_is_not_taken_for_text(tmp_path):
    onnx.save(dense(), tmp_path / "model.bin")
    with pytest.raises(tl.Error, match="is an ONNX model"):
        tl.load(tmp_path / "model.bin")


def test_the_commands_read_a_model(split, tmp_path, capsys):
    np.save(tmp_path / "x.npy", X)
    assert main(["run", str(split), str(tmp_path / "x.npy"), "--backend=reference"]) == 0
    np.testing.assert_allclose(eval(capsys.readouterr().out), oracle(dense(), X), atol=1e-5)
    assert main(["view", str(split), "--nn-fuse", "-o", str(tmp_path / "r.html")]) == 0
    assert "nn.linear" in (tmp_path / "r.html").read_text()
    assert main(["opt", str(split), "--sizes", "batch=2", "-o", str(tmp_path / "m.mlir")]) == 0
    assert tl.structural_equal(tl.load(tmp_path / "m.mlir"), tl.from_onnx(split, X))
    assert (tmp_path / "m.mlir.safetensors").exists()
    with pytest.raises(SystemExit):
        main(["opt", str(split), "-o", str(split)])


@pytest.mark.slow
def test_minilm_gives_the_embeddings_of_onnx_runtime():
    path = pytest.importorskip("huggingface_hub").hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(0, 30_000, (2, 11))
    args = ids, (np.arange(11) < [[11], [7]]).astype(np.int64), np.zeros_like(ids)
    module = tl.load(path)
    np.testing.assert_allclose(tl.run(module, *args), oracle(path, *args), atol=1e-4)
    counts = Counter(computing(module))
    assert [counts[name] for name in ("linear", "layer_norm", "attention", "gelu")] == [36, 13, 6, 6]
