import pickle

import jax
import numpy as np
import pytest
from support.onnx_models import dense, model, normal, oracle

import tensorlab as tl
from tensorlab.rewrite.provisional import sized_for

pytestmark = pytest.mark.tool
X, WIDE = normal(5, 4), normal(300, 300)
SINE = tl.rule("nn.tanh(x) -> nn.sin(x)")


def run(module, *args):
    return tl.run(module, *args, backend="reference")


@pytest.mark.parametrize(("examples", "named"), [([X], {}), ([], {"batch": 5}), ([], {"x": X}), ([{"x": X}], {})])
def test_sizes_given_at_import_are_final(examples, named):
    module = tl.from_onnx(dense(), *examples, **named)
    assert "tensor<5x4xf32>" in str(module) and "provisional" not in str(module)
    with pytest.raises(tl.RunError, match=r"argument 0 \(x\) .* tensor<5x4xf32>"):
        run(module, X[:2])


@pytest.mark.parametrize(
    ("examples", "named", "message"),
    [
        ([], {"bach": 5}, "Did you mean 'batch'"),
        ([], {"batch": 2.5}, "batch is a size"),
        ([X], {"batch": 2}, r"shape \[2, 4\], not \[5, 4\]"),
        ([[[1], [1, 2]]], {}, "different lengths"),
        ([X, X], {}, "takes 1 input"),
    ],
)
def test_wrong_sizes_are_refused_at_import(examples, named, message):
    with pytest.raises(tl.Error, match=message):
        tl.from_onnx(dense(), *examples, **named)


def test_each_call_gives_its_own_sizes_and_shares_the_weights():
    module = tl.from_onnx(dense())
    assert 'provisional_sizes = "batch = 1"' in str(module)
    for x in X, X[:1], X[:3]:
        np.testing.assert_allclose(run(module, x), oracle(dense(), x), atol=1e-5)
    first, second = ([op["data"] for op in m.walk() if op.name == "nn.init"] for m in (module, sized_for(module, [X])))
    assert all(map(np.shares_memory, first, second)) and len(first) == 3
    assert sized_for(module, [X]) is sized_for(module, [X + 1])
    with pytest.raises(tl.RunError, match=r"'x' must have the shape \[batch, 4\], not \[4, 5\]"):
        run(module, X.T)


def test_pipelines_and_gradients_follow_the_sizes():
    def made(module):
        return tl.grad(tl.apply(tl.apply(module, [SINE], within="first"), "nn-fuse"), wrt=0)

    args = X, normal(5, 300)
    np.testing.assert_array_equal(run(made(tl.from_onnx(dense())), *args), run(made(tl.from_onnx(dense(), X)), *args))


def test_sizes_can_come_from_under_jit_from_a_check_and_after_pickling():
    module = tl.from_onnx(dense())
    np.testing.assert_allclose(jax.jit(tl.to_jax(module))(X), oracle(dense(), X), atol=1e-5)
    assert tl.check(module, tl.apply(module, [SINE]), inputs=(X,)).status == "differ"
    assert tl.reduce(module, [SINE], inputs=(X,)).verdict.status == "differ"
    assert run(pickle.loads(pickle.dumps(module)), X[:2]).shape == (2, 300)


def test_a_pickle_holds_each_weight_once():
    made = model("g (float[batch, 300] x) => (y) { t = MatMul (x, a)\n y = Gemm <transB = 1> (t, b) }", a=WIDE, b=-WIDE)
    pickled, x = pickle.dumps(tl.from_onnx(made)), normal(2, 300)
    assert len(pickled) < 2.2 * WIDE.nbytes
    np.testing.assert_allclose(run(pickle.loads(pickled), x), oracle(made, x), atol=1e-2)


def test_a_step_that_cannot_be_pickled_is_missed_only_at_other_sizes():
    module = tl.apply(tl.from_onnx(dense()), lambda m: tl.apply(m, [SINE]))
    copy = pickle.loads(pickle.dumps(module))
    np.testing.assert_array_equal(run(copy, X[:1]), run(module, X[:1]))
    with pytest.raises(tl.Error, match="stayed behind when the module was pickled"):
        run(copy, X)


def test_what_cannot_follow_the_sizes_is_an_error(tmp_path):
    module, rules = tl.from_onnx(dense()), [SINE]
    changed = tl.apply(module, lambda m: tl.apply(m, rules))
    rules[0] = tl.rule("nn.tanh(x) -> nn.cos(x)")
    with pytest.raises(tl.Error, match="no longer the same"):
        run(changed, X)
    with pytest.raises(tl.Error, match="but not that for these sizes"):
        run(tl.apply(module, [tl.rule("nn.tanh(x) -> x", where=lambda x: x.type.shape[0] == 1)]), X)
    with pytest.raises(tl.Error, match="outside a pipeline"):
        run(module.with_op(changed.op), X)
    with pytest.raises(tl.Error, match="sizes for batch are only provisional"):
        tl.save(module, tmp_path / "m.mlir")


@pytest.mark.parametrize("type", ["float[rows, features]", "float[]"])
def test_a_model_that_no_placeholder_suits_waits_for_its_first_call(type):
    made, x = model(f"g ({type} x) => (y) {{ y = MatMul (x, w) }}", w=normal(7, 2)), normal(3, 7)
    module = tl.from_onnx(made)
    np.testing.assert_allclose(run(module, x), oracle(made, x), atol=1e-5)
    with pytest.raises(tl.Error, match=r"for the shapes x \[5, 4\](.|\n)*MatMul"):
        run(module, X)
    for use in lambda: tl.apply(module, "cse"), lambda: tl.grad(module, wrt=0):
        with pytest.raises(tl.Error, match="no ops until it has sizes"):
            use()
    np.testing.assert_allclose(tl.to_jax(module)(x), oracle(made, x), atol=1e-5)
