import jax
import numpy as np
import pytest
from support import assert_round_trips
from support.gradient_programs import TAPES, assert_gradients
from support.python_programs import define

import tensorlab as tl

X = np.array([0.3, 1.6, -0.8])

# Its backward code states the true gradient, so finite differences can check each part of the machinery.
IN_PLACE = define("""
def power(x, w):
    h = np.empty(x.shape[0])
    for i in range(x.shape[0]):
        h[i] = x[i]
    for t in range(3):
        scale = w[t] * 2
        with tl.custom_grad() as d:
            old = d.version(h)
            for i in range(h.shape[0]):
                h[i] = math.tanh(old[i] * scale)
            if d.backward:
                for i in range(h.shape[0]):
                    scale_of_slope = d[h][i] * (1 - h[i] * h[i])
                    d[w][t] += 2 * scale_of_slope * old[i]
                    d[h][i] = scale_of_slope * scale
    return h
""")
ROUNDED = define("""
def rounded(x):
    y = np.empty(3, x.dtype)
    for i in range(3):
        y[i] = 5 * x[i]
        with tl.custom_grad() as d:
            y[i] = np.floor(x[i])
            if d.backward:
                d[x][i] += d[y][i]
        y[i] *= x[i]
    return y
""")


@pytest.mark.parametrize("example", [X, "memref<?xf64>"])
@pytest.mark.parametrize("wrt", [(0, 1), (0,)])
def test_versions_are_those_of_their_iteration(example, wrt):
    assert_gradients(IN_PLACE, (X, X[::-1].copy()), wrt, module=tl.from_python(IN_PLACE, example, X))


@pytest.mark.parametrize("tape", TAPES)
def test_the_users_gradient_replaces_the_true_one(tape):
    gradient = tl.grad(tl.from_python(ROUNDED, X), wrt=0, tape=tape)
    np.testing.assert_allclose(tl.run(gradient, X, np.ones(3), backend="reference"), np.floor(X) + X)


@pytest.mark.parametrize("backend", ["jax", "native"])
def test_jax_uses_the_users_gradient(backend):
    x = X.astype(np.float32)
    function = tl.to_jax(tl.from_python(ROUNDED, x), backend=backend)
    np.testing.assert_allclose(jax.grad(lambda x: function(x).sum())(x), np.floor(x) + x, 1e-6)
    found = jax.grad(lambda x: tl.run(tl.from_python(ROUNDED, x), x, backend=backend).sum())(x)
    np.testing.assert_allclose(found, np.floor(x) + x, 1e-6)


def test_a_range_gives_a_while_loop_a_gradient():
    function = define("""
    def roots(x):
        y = np.empty(3)
        for i in range(3):
            with tl.custom_grad() as d:
                r = 1.0 + x[i]
                while abs(r * r - x[i]) > 1e-14:
                    r = (r + x[i] / r) / 2
                y[i] = r
                if d.backward:
                    d[x][i] += d[y][i] / (2 * r)
        return y
    """)
    assert_gradients(function, (abs(X),), (0,), backends=("reference", "native"), tapes=["auto"])


def test_the_ops_print_parse_draw_and_run():
    module = tl.from_python(IN_PLACE, X, X)
    names = {f"loop.{name}" for name in ("custom_grad", "backward", "gradient", "mark_version", "load_version")}
    assert names <= {op.name for op in module.walk()}
    assert_round_trips(module)
    assert "backward" in module.graph().source
    dropped = tl.apply(module, "drop-custom-gradients")
    assert names.isdisjoint(op.name for op in dropped.walk())
    for each, backend in (module, "reference"), (module, "jax"), (module, "native"), (dropped, "reference"):
        np.testing.assert_allclose(tl.run(each, X, X, backend=backend), IN_PLACE(X, X))


def test_a_range_without_backward_code_stops_the_gradient():
    function = define("""
    def stopped(x):
        with tl.custom_grad():
            y = x * x
            y[0] = x[1]
        return y * x
    """)
    found = tl.run(tl.grad(tl.from_python(function, X), wrt=0), X, np.ones(3), backend="reference")
    np.testing.assert_allclose(found, [X[1], *X[1:] ** 2])


def test_what_the_backward_code_assigns_is_its_own():
    function = define("""
    def shadowed(x):
        y, t = np.zeros(1), x[0]
        with tl.custom_grad() as d:
            y[0] = x[1]
            if d.backward:
                t = 7.0
                d[x][1] += t * d[y][0]
        return y[0] * t
    """)
    module = tl.from_python(function, X)
    assert tl.run(module, X, backend="reference") == function(X)
    np.testing.assert_allclose(tl.run(tl.grad(module, wrt=0), X, 1.0, backend="reference"), [X[1], 7 * X[0], 0])


@pytest.mark.parametrize(
    ("lines", "message", "line"),
    [
        (["y[0] = d[x][0]"], "only under the range's last statement", 4),
        (["if d.backward: pass", "y[0] = 1"], "test of a range's last statement", 4),
        (["y[0] = 1", "if d.backward: y[0] = d[s]"], "only an array of floats", 5),
        (["y[0] = 1", "if d.backward: y[0] = d[x][0]"], "may write only gradients", 5),
        (["s = x[0] * x[1]", "if d.backward: d[x][0] += 1"], "gradient of the scalar", 3),
        (["return s"], "cannot leave a custom gradient", 4),
    ],
)
def test_misuse_is_refused_at_its_line(lines, message, line):
    head = ["def f(x):", "    y, s = np.zeros(1), x[0]", "    with tl.custom_grad() as d:"]
    function = define("\n".join([*head, *(f"        {each}" for each in lines), "    return y[0] + s"]))
    with pytest.raises(tl.Error, match=message) as raised:
        tl.grad(tl.from_python(function, X), wrt=0)
    assert raised.value.location.line == line


@pytest.mark.parametrize("scale", ["w", "2 * w", "v[0]", "v[0] * v[1]", "v.sum()"])
def test_a_scalar_whose_gradient_the_code_cannot_give_is_refused(scale):
    function = define(f"""
def f(x, v, w):
    y, s = np.zeros(1), {scale}
    with tl.custom_grad() as d:
        y[0] = x[0] * s
        if d.backward:
            d[x][0] += d[y][0] * s
    return y[0]
""")
    module = tl.from_python(function, X, X, X[1])
    with pytest.raises(tl.UnsupportedError, match=r"has none for .*scalar") as raised:
        tl.grad(module, wrt=[1, 2])
    assert "custom_grad" in str(raised.value)
    slope = tl.run(tl.grad(module, wrt=0), X, X, X[1], 1.0, backend="reference")[0]
    assert slope == pytest.approx(function(X, X, X[1]) / X[0])
