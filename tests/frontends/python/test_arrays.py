"""Views, whole-array code and symbolic sizes, held against NumPy."""

import numpy as np
import pytest
from support import op_names
from support.python_programs import assert_like_python, assert_matches, define

import tensorlab as tl

RNG = np.random.default_rng(0)
A, V, T = (RNG.integers(-9, 10, shape).astype(np.float32) for shape in [(3, 4), (4,), (2, 4, 3)])
TABLE = np.arange(6).reshape(2, 3)

EXPRESSIONS = """
a[1] ; a[:, -1] ; a[1:, ::2] ; a[::-1, 3:0:-2] ; a[5:] ; a[-9:9] ; a.T[1:][::-1][0, 1] ; a[None, ..., 1, None]
a[n] ; a[-n, n:] ; a[:n].sum() ; a[:, n::-1] ; a[n - 1, :-n] ; t.transpose(1, 2, 0)[n] ; a[n, None]
a + v ; a[:, :1] * v ; 1 / (1 + np.exp(-a)) ; a * n ; a.T - a[:, 0] ; np.where(a > 0, a, 0) ; a.clip(-1, 2)
a.sum() ; a.max(axis=0) ; np.min(t, (0, -1), keepdims=True) ; (a > 0).sum(1) ; a.mean(-1) ; a.std(0) ; v.prod()
(a > 0).any() ; (a > -9).all(0) ; a.argmax() ; t.argmin(1) ; np.linalg.norm(v) ; max(v) ; sum(a)
a @ v ; v @ a.T ; v @ v ; a @ t ; t @ a ; v @ t ; t[:1] @ t.transpose(0, 2, 1) ; np.outer(v, v) ; np.dot(a, a.T)
a.reshape(2, -1) ; a.T.flatten() ; a.astype(np.int8) ; v.copy() ; np.arange(1, 9, 3) * n ; np.eye(3)
np.zeros_like(a) ; np.full((2, n), n) ; np.ones(a.shape, bool) ; np.array([[n, 2.5], [v[0], 1]]) ; a.size + len(a)
TABLE[n] * 2 ; (4, 5, 6)[-n] ; np.float32(n) * np.finfo(a.dtype).eps
"""
EXPRESSIONS = [each.strip() for each in EXPRESSIONS.strip().replace("\n", ";").split(";")]


def returning(expression):
    return define(f"def f(a, v, t, n): return {expression}", TABLE=TABLE)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_is_numpys(expression):
    assert_like_python(returning(expression), A, V, T, 1)


@pytest.mark.slow
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_is_numpys_at_symbolic_sizes(expression):
    function = returning(expression)
    module = tl.from_python(function, "memref<?x?xf32>", "memref<?xf32>", "memref<?x4x?xf32>", 1)
    assert_matches(module, function, A, V, T, 1)


STATEMENTS = [
    "a[1] = v",
    "a[:, 1:] += a[:, :-1]",
    "a[::-1, n] = 7",
    "a.T[1:3] = a[:, 0]",
    "a[:, None, 0] = v[:3, None]",
    "a[0] = [1, 2, 3, n]",
    "row = a[n]; row[-1] = 5; row *= 2",
    "b = c = a + 1; b[0, 0] = 9; a[...] = c",
    "b = a.copy(); b.fill(2); a -= b",
    "a[0], v[:] = v, a[0].copy()",
    "a[0, 0], a[1, 1] = a[1, 1], a[0, 0]",
    "x, y, z = a; x += y * z",
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_write_through_a_view_reaches_its_array(statement):
    assert_like_python(define(f"def f(a, v, n): {statement}"), A, V, 1)


def recurrence(w, x):
    h = x
    for _ in range(3):
        h = np.tanh(w.T @ (w @ h) / 99)
    return h


def double_buffering(x, n):
    old, new = x.copy(), np.empty_like(x)
    for _ in range(n):
        for i in range(len(x)):
            new[i] = old[i - 1] - old[i]
        old, new = new, old
    return old


def chosen_rows(a, n):
    best = a[0]
    for row in a:
        if row.sum() > best.sum():
            best = row
    if n > 1:
        return best * 2
    return best if n else a[-1]


def softmax_in_sections(a):
    with tl.section("vector"):
        e = np.exp(a - a.max(axis=1, keepdims=True))
        p = e / e.sum(axis=1, keepdims=True)
    with tl.section("cube"):
        return p @ a.T


def sliding(a, v):
    for i in range(2):
        a[i, i : i + 2] += v[i + 1 : i + 3]


def blocks(t):
    for i in range(0, 4, 2):
        for j in range(1, 3):
            stop = i + 2
            t[0, i:stop, j - 1 : j + 1] += t[1, i:stop, :2].max()


def substitution(a, v):
    for i in range(3):
        v[i] -= a[i, :i] @ v[:i] + a[i, i + 1 :].sum()


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (recurrence, (A, V)),
        (double_buffering, (V, 3)),
        (chosen_rows, (A, 1)),
        (softmax_in_sections, (A,)),
        (sliding, (A, V)),
        (blocks, (T,)),
        (substitution, (A, V)),
    ],
)
def test_arrays_that_depend_on_the_path_run_on_jax_too(function, args):
    assert_like_python(function, *args, backends=("reference", "jax"))


def test_a_moving_window_has_a_static_shape():
    assert "?" not in str(tl.from_python(blocks, T))


@pytest.mark.parametrize("loop", ["4", "3, -3, -2", "-2, 6, 3", "n, 4", "len(v) - 1"])
@pytest.mark.parametrize("part", ["i : i + 2", "i - 1 : i + 1", "3 - i : 1 : -1", "2 * i :", ": n - i : 2"])
def test_a_slice_is_clipped_as_python_clips_it(loop, part):
    function = define(f"def f(v, n):\n for i in range({loop}): v[{part}] += v[{part}].sum() + len(v[{part}])")
    for example in V, "memref<?xf32>":
        assert_matches(tl.from_python(function, example, 1, ssa=False), function, V, 1)


def test_whole_array_temporaries_stay_tensors():
    names = op_names(tl.from_python(softmax_in_sections, A))
    assert (names.count("flow.section"), names.count("memref.alloc"), names.count("loop.write_slice")) == (2, 1, 1)


def test_one_module_serves_every_symbolic_size():
    def row_sums(a):
        out = np.zeros(a.shape[0], a.dtype)
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                out[i] += a[i, j] - a[-1, j - 1]
        return out

    module = tl.from_python(row_sums, "memref<?x?xf32>")
    for a, backend in (A, "reference"), (T[0], "jax"), (A[:0], "reference"):
        assert_matches(module, row_sums, a, backend=backend)


def test_symbolic_sizes_that_differ_are_an_error():
    module = tl.from_python(define("def f(a, b): return a + b"), "memref<?xf32>", "memref<?xf32>")
    with pytest.raises(tl.RunError, match="cannot be broadcast"):
        tl.run(module, V, V[:3], backend="reference")


def test_only_arrays_that_are_never_written_are_read_only():
    text = str(tl.from_python(sliding, A, V))
    assert "%a: memref<3x4xf32>, %v: memref<4xf32> {tensorlab.readonly}" in text


@pytest.mark.parametrize("expression", ["a[n]", "a[1:][n - 1]", "a[1:, 1:][0, -n - 1]", "a[7]", "a[-n - 1, 0]"])
def test_a_subscript_out_of_bounds_is_an_error(expression):
    with pytest.raises(tl.RunError):
        tl.run(tl.from_python(returning(expression), A, V, T, 0), A, V, T, 3, backend="reference")
