"""`tl.record`: a tensor's operators mean what NumPy's do, and its methods build the graph that the text spells."""

import numpy as np
import pytest
from support import assert_text

import tensorlab as tl

X = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4) / 8
N = np.int32([5, 9, 12, 3])


def test_methods_build_the_same_graph_as_the_text():
    def net(x, w, b):
        hidden = x.conv(w, b, stride=2).leaky_relu(0.0, name="hidden")
        y, _, rstd = hidden.group_norm(None, b, groups=2, all_results=True)
        return y.clamp(0, 6).sum(1), rstd

    module = tl.record(net, "tensor<1x3x8xf32>", np.zeros((4, 3, 2), np.float32), "tensor<4xf32>")
    assert "%hidden = nn.leaky_relu" in str(module)
    assert_text(
        module,
        """func.func @main(%x: tensor<1x3x8xf32>, %w: tensor<4x3x2xf32>, %b: tensor<4xf32>)
             -> (tensor<1x1x4xf32>, tensor<1x2xf32>) {
          %c = nn.conv %x, %w, %b {stride = 2}
          %h = nn.leaky_relu %c, 0.0
          %y, %mean, %rstd = nn.group_norm %h, none, %b {groups = 2}
          %k = nn.clamp %y, 0, 6
          %s = nn.sum %k {dim = 1}
          return %s, %rstd : tensor<1x1x4xf32>, tensor<1x2xf32>
        }""",
    )


def expressions(x, n):
    arithmetic = [2 - x, 1 / x, -x * 3, x**2, 2**x, x % 0.4, abs(x - 1), x + X[0, 0], X[0] * x, x @ x.mT, x[0] @ X[0].T]
    logic = [(x > 1) & (x <= 2), ~(x != 1) | (x < 0.5), n ^ 3, 1 << n, n >> 1, ~n & 6]
    indexing = [x[1], x[-1, 1:], x[..., ::-2], x[:, None, 2:0:-1, 3], x[0:0:-1], x[1, 2, 3], *x]
    return [*arithmetic, *logic, *indexing]


def test_operators_and_indexing_mean_what_they_do_in_numpy():
    for got, want in zip(tl.run(tl.record(expressions, X, N), X, N), expressions(X, N), strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_lists_and_dicts_keep_their_structure_and_name_the_arguments():
    params = {"scale": X, "parts": [X, X]}
    module = tl.record(lambda p: {"y": p["parts"][0].cat(p["parts"][1], dim=0) * p["scale"].repeat(0, 2)}, params)
    assert [arg.name for arg in module["main"].body.args] == ["p_parts_0", "p_parts_1", "p_scale"]
    np.testing.assert_array_equal(tl.run(module, params)["y"], np.concatenate([X * X] * 2))


def test_every_op_is_a_method():
    methods = []
    tl.record(lambda x: methods.extend(dir(x)), X)
    missing = {name for name in tl.ops() if name.startswith("nn.") and name.removeprefix("nn.") not in methods}
    assert missing == {"nn.fused", "nn.yield"}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x @ x, "4 columns do not match 3 rows"),
        (lambda x: x.sofmax(), "Did you mean 'softmax'"),
        (lambda x: x.sum(axis=1), "no attribute 'axis'"),
        (lambda x: x.exp(1), "was given more"),
        (lambda x: x.reshape((5, 5)), "cannot make"),
        (lambda x: x.cast("f33"), "f33"),
        (lambda x: x if x > 0 else -x, "cannot branch"),
        (lambda x: np.asarray(x), "no value while it is recorded"),
        (lambda x: x.cast("i32") * 0.5, "would be truncated"),
        (lambda x: x[5], "cannot index"),
        (lambda x: x[x > 0], "select or gather"),
        (lambda x: x + "1", "expected a tensor or an array"),
        (lambda x: (x.drop(), x.exp()), "after it was dropped"),
    ],
)
def test_a_mistake_is_reported_at_the_users_line(function, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.record(function, X)
    assert (caught.value.location.file, caught.value.location.line) == (__file__, function.__code__.co_firstlineno)


def test_bad_arguments_results_and_leaked_tensors_are_refused():
    leaked = []
    tl.record(leaked.append, X)
    for attempt, message in [
        (lambda: tl.record(X), "takes a function"),
        (lambda: tl.record(lambda x: x, 3), "x must be an array or a type"),
        (lambda: tl.record(lambda x: x, "tensor<?xf32>"), "static shape"),
        (lambda: tl.record(lambda x: 1.0, X), "must return tensors"),
        (lambda: tl.record(lambda x: x + leaked[0], X), "another recording"),
        (lambda: leaked[0].exp(), "recording is over"),
    ]:
        with pytest.raises(tl.Error, match=message):
            attempt()
