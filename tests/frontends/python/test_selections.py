"""Arrays of integers and of booleans as subscripts, held against NumPy."""

import random

import numpy as np
import pytest
from support import op_names
from support.python_programs import assert_like_python, assert_matches, define

import tensorlab as tl

RNG = np.random.default_rng(0)
A, V, T = (RNG.integers(-9, 10, shape).astype(np.float32) for shape in [(3, 4), (4,), (2, 4, 3)])
K = np.array([2, -1, 0, 2])
ARGS = A, V, T, K, 1


def listed(text):
    return [each.strip() for each in text.strip().replace("\n", " ; ").split(" ; ")]


EXPRESSIONS = listed("""
v[k] ; a[k] ; a[:, k] ; a[k, k] ; a[k[:, None], k] ; a[[0, -1]] ; a[[[0], [2]], [1, n]] ; a[n, k] ; a[:, (1, 1)]
v[[]]
t[n, :, k] ; t[:, k, n] ; t[:, k, k] ; t[k % 2, :, k] ; t[..., k] ; t[0, k, ..., k] ; t[:, k, None, k]
a[range(2)]
a.T[::-1][k, 1:]
v[k.astype(np.uint8) % 4] ; v[k[:n]] ; v[k[n:] - 1] * v[n:] ; (a + 1)[k][k] ; v[np.argsort(v)]
a[np.arange(3), k[:3]] ; np.diagonal(a)[k] ; k[k] ; v[k].sum() ; a[k] @ v ; v[np.array(n)]
v[v > 0] ; a[a > 0] ; a[a > 99] ; a[:, v > 0] ; a[a[:, 0] > 0] ; t[t[..., 0] > 0] ; t[:, a.T > 0] ; t[n, :, a[:, 0] > 0]
a[[True, False, True]] ; a[a[:, 0] > 0, n] ; t[:, v > 0, k[:1]] ; a[True] ; a[n > 5] ; a[:, True, k] ; v[n:][v[n:] < 0]
v[v > 0] * v[v > 0] ; v[v > 0] * k[v > 0] + n ; v[v > 0] + v[v > 0][::-1] ; a[:, v > 0] * v[v > 0]
a[a > 0][:, None] * v
a[a > 0].sum() ; a[a > 0].mean() ; a[a < 0].max() ; a[a < 0].argmin() ; a[a > 0].std() ; len(a[a > 0]) ; a[a > 0].size
a[:, v > 0].sum(1) ; a[:, v > 0].sum(0) ; t[t[..., 0] > 0].min(0, keepdims=True) ; (a[a > 0] > 2).all()
a[a > 99].sum()
v[v > 0] @ v[v > 0] ; a[a > 0][-1] ; a[a > 0][a[a > 0] < 5] ; a[a > 0].astype(np.int8) ; a[a > 0].reshape(-1, 1)
(4, 5)[n > 0] ; a.flat[n] ; a.T.flat[k] ; a.flat[-n::-5] ; a.flat[a.ravel() > 0] ; t[n].flat[k[:, None]]
np.nonzero(a) ; np.where(v > 0) ; a.nonzero()[1] ; a[np.where(a > 0)] ; v[np.nonzero(k)[0]].sum() ; v[k[k > 0]]
np.concatenate((v[v > 0], v[v < 0])) ; np.cumsum(a[a > 0]) ; np.where(v[k] > 0, v[k], 0) ; np.outer(v[v > 0], v[v < 0])
""")

STATEMENTS = listed("""
v[k] = 7 ; v[k] = k ; v[k] = v ; v[k] += 1 ; v[k] *= v ; a[k] = v ; a[:, k] = a ; a[k, k] -= v ; a[[0, 2]] = a[[2, 0]]
t[n, :, k] = v ; t[:, k, k] = [[1], [2]] ; k[k] = k[::-1] ; k[k[n:] - 1] = 3 ; v[k[:n]] = v[n:2] ; a[k][0] = 5
v[k[:2]], v[k[2:]] = v[k[2:]], v[k[:2]] ; b = v[k]; v[:] = 0; a[0] = b ; b = v[k]; b[0] = 1; a[0] = b
k[k > 0] = 2.5
a[a > 0] = 0 ; a[a > 0] = n ; a[a < 0] = -a[a < 0] ; a[a > 0] **= 2 ; a[a > 0] /= a[a > 0].sum() ; a[a > 0] = v[:1]
a[:, v > 0] = v[v > 0] ; a[a[:, 0] > 0] = v ; a[:, v > 0] += a[:, :1]
a[a > 0] = np.arange((a > 0).sum()) ; a[True] = 2
m = v[1:] > 0; v[1:][m] = v[:-1][m] ; m = a > 0; a[m] = a[m][::-1] ; m = a > 0; m[m] = a[m] > 4; a[m] = 0
m = v > 0; b = v[m]; v[:] = 1; k[m] = b ; m = v > 0; b = v[m]; m[:] = True; v[m] = b.sum() + len(v[m])
v[v > 0] = -1; v[v > 0] = 5 ; b = v[v > 0]; v = -v; a[0, : len(b)] = b; a[1][v > 0] = 9 ; a[np.where(a > 0)] = 1
a[:, v > 0] = a[:, v > 0].T[::-1].T ; m = v > 0; v[m] = v[k[m]] ; t[t > 0] = np.sqrt(t[t > 0]) + t.max()
a.flat[::5] += 1 ; a.T.flat[k] = v ; a.flat[n] *= 2 ; k.flat[k] = 0 ; np.add.at(a, (slice(None), k), a)
np.add.at(a, a > 0, n) ; np.add.at(v, v > 0, v[v > 0][::-1]) ; np.add.at(v, k[k > 0], v[k > 0]) ; np.negative.at(k, k)
v[n:] = v[:-n] * 2 ; v[:n] = v[:n] * 2 ; a[n:] = a[n] + a[n:] ; k[n:] = (k * 1000)[n:].astype(np.int8)
""")


def function_of(line):
    return define(f"def f(a, v, t, k, n): {'return ' * (line in EXPRESSIONS)}{line}")


@pytest.mark.parametrize("line", EXPRESSIONS + STATEMENTS)
def test_a_subscript_does_what_numpys_does(line):
    assert_like_python(function_of(line), *ARGS)


@pytest.mark.slow
@pytest.mark.parametrize("line", (EXPRESSIONS + STATEMENTS)[::4])
def test_a_subscript_does_the_same_at_symbolic_sizes_in_native_code(line):
    function = function_of(line)
    module = tl.from_python(function, "memref<?x?xf32>", "memref<?xf32>", "memref<?x4x?xf32>", "memref<?xi64>", 1)
    assert_matches(tl.Schedule(module).auto().module, function, *ARGS, backend="native")


@pytest.mark.parametrize("seed", range(30))
def test_a_random_subscript_places_its_axes_as_numpy_does(seed):
    rng, x = random.Random(seed), np.arange(81).reshape(3, 3, 3, 3)
    parts = [":", "1:", "::-1", "0", "n", "k", "k", "k[:, None]", "[1]", "m", "None"]
    key = [rng.choice(parts) for _ in range(rng.randint(2, 4))]
    if rng.random() < 0.4:
        key.insert(rng.randint(0, len(key)), "...")
    key = ", ".join(key)
    function = define(f"def f(x, k, m, n): y = x[{key}] * 2; x[{key}] = y; return y")
    assert_like_python(function, x, np.array([-1, 0]), np.array([True, False, True]), -2)


def test_what_a_loop_writes_is_seen_by_a_selection_made_before_it():
    def f(v):
        mask = v > 0
        old, total = v[mask], 0.0
        for _ in range(2):
            total += old.sum() + v[mask].sum() + len(v[mask]) + v[v < 0].sum()
            v -= 3
            mask[:] = v < 0
        return total

    assert_like_python(f, V)


@pytest.mark.parametrize(
    ("alias", "mask"), [("named", "alias['m'] > 0"), ("named['m'].copy", "alias() > 0"), ("lambda: m", "alias() > 0")]
)
def test_a_mask_is_computed_again_after_a_write_under_another_name(alias, mask):
    helper = define(f"""
        def helper(v, **named):
            m = named["m"]
            alias = {alias}
            first = v[{mask}].sum()
            m[0] = -1
            return first, v[{mask}].sum()
    """)
    assert_like_python(define("def f(v, m): return helper(v, m=m)", helper=helper), np.arange(1.0, 5), np.ones(4))


@pytest.mark.parametrize(
    "line", ["v[m] = np.sqrt(v[m]) * w[m] + 1", "v[m] -= w[m]", "return (v[m] * w[m]).sum()", "return v[k[:n]] @ w[:n]"]
)
def test_an_expression_of_selections_is_one_loop_without_temporaries(line):
    names = op_names(tl.from_python(define(f"def f(v, w, m, k, n): {line}"), V, V, V > 0, K, 1))
    assert sum(name.endswith(".for") for name in names) == 1 and "memref.alloc" not in names


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32])
def test_slices_between_the_same_elements_are_seen_to_be_equally_long(dtype):
    function = define("def f(v, k): return (v[k[0] : k[1]] * v[k[k[0] : k[1]]]).sum()")
    assert "arith.select" not in op_names(assert_like_python(function, V, np.array([1, 3, 0, 2], dtype)))


def test_an_element_that_has_been_written_is_not_taken_for_the_old_one():
    def f(v, k):
        first = v[: k[0]]
        for _ in range(2):
            v[: k[0]] += first
            k[0] = 3
        return first + v[: k[0]]

    assert_like_python(f, V, np.array([1]))


def test_gradients_go_through_selections():
    def f(v, k):
        w = v * 1
        w[w < 0] = w[w < 0] ** 2
        w[k] = 3 * v[k]
        kept = v[v > -4]
        return (w * w).sum() + (kept * kept[::-1]).sum() + v[k].prod()

    v, k = np.array([1.5, -2.0, 0.5, -5.0, 3.0]), np.array([2, -1, 2])
    slopes = [(f(v + step, k) - f(v - step, k)) / 2e-6 for step in np.eye(5) * 1e-6]
    gradient = tl.grad(tl.from_python(f, v, k), wrt=[0])
    np.testing.assert_allclose(tl.run(gradient, v, k, 1.0, backend="reference"), slopes, rtol=1e-5)


def test_an_element_that_is_not_picked_raises_nothing():
    x = np.array([1.0, np.nan, 2.0])
    assert_like_python(define("def f(x, k): m = x == x; k[m] = x[m].astype(int); return x[k[m]]"), x, np.full(3, 99))


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return v[k + 2]", "out of bounds"),
        ("return v[k - 4]", "out of bounds"),
        ("v[k + 2] = 0", "out of bounds"),
        ("return v[:2][k]", "out of bounds|does not hold"),
        ("return a[a > 0][len(a[a > 0])]", "out of bounds|does not hold"),
        ("return a.flat[k * 6]", "out of bounds|does not hold"),
        ("return v[v[n:] > 0]", "does not match"),
        ("a[a > 0] = v[:2]", "cannot be written"),
        ("return v[v > 99].max()", "an empty array has no maximum"),
    ],
)
def test_a_bad_subscript_fails_and_changes_nothing(line, message, backend):
    function = define(f"def f(a, v, t, k, n): {line}")
    a, v = A.copy(), V.copy()
    with pytest.raises((IndexError, ValueError)):
        function(a.copy(), v.copy(), T, K, 1)
    with pytest.raises(tl.RunError, match=message):
        tl.run(tl.from_python(function, *ARGS), a, v, T, K, 1, backend=backend)
    assert (a == A).all() and (v == V).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return v[v]", "must hold integers or booleans"),
        ("return a[v > 0]", r"mask of the shape \(4,\) does not match axes of the sizes \(3,\)"),
        ("return v[a > 0]", "has 2 subscripts for an array"),
        ("return a[k, k[:3]]", "subscripts of the shapes .* cannot be broadcast"),
        ("return (4, 5, 6)[k + 0]", "has no item"),
        ("v[k] = a", "cannot be written"),
        ("k[k] += 0.5", "cannot update an array of int64 in place"),
    ],
)
def test_a_subscript_that_cannot_be_right_is_refused(line, message):
    with pytest.raises(tl.UnsupportedError, match=message):
        tl.from_python(define(f"def f(a, v, t, k, n): {line}"), *ARGS)
