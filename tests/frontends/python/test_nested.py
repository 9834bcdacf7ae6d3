"""Comprehensions, lambdas and functions inside a function."""

import numpy as np
import pytest
from support.python_programs import assert_like_python, define

import tensorlab as tl

X = np.int32([3, -1, 4, 1, -5, 9])

BODIES = [
    "return sum(v * v for v in x)",
    "return sum([x[i] * x[j] for i in range(n) for j in range(i) if x[j] > 0 if i != 2])",
    "return max(x[i] - x[i - 1] for i in range(1, len(x))), min(v / 2 for v in x[:n])",
    "return any(v > 8 for v in x), all(v > 0 for v in x), all(x[i] > 0 for i in range(99))",
    "return sum(np.roll(x, i) for i in (-1, 0, 1) if i)",
    "return np.array([[a * b for a in x] for b in range(3)])",
    "return np.stack([x[i : i + 2] * k for i, k in enumerate(reversed(x[:3]))])",
    "return np.ones(tuple(size + 1 for size in x.shape))",
    "return sum(x for x in x), x",
    "i = 7\nif n: i = 8\ntotal = sum(1 for i in x)\nreturn total + i",
    "for i in range(n): x[i] = sum(x[k] for k in range(i))",
    "return max(sum(v * w for v in x) for w in x)",
    "def at(i): return x[i] if 0 <= i < len(x) else 0\nreturn sum(at(i - 1) * at(i) for i in range(9))",
    "def scaled(v): return v * k\nk = 2\nif n > 1: k = 3\nfirst = scaled(x)\nk = 5\nreturn first, scaled(v=x)",
    "t = 0\nnow = lambda: t\nfor i in range(n):\n    x[i] = now()\n    t = i + 2",
    "y = x + 1\ndef bump(i):\n    if i == 1: return\n    n = i\n    y[n] += 1\nfor i in range(n): bump(i)\nreturn y, n",
    "def twice(g, v): return g(g(v))\nreturn twice(lambda v: v + n, x)",
    "for i in range(n):\n    def step(v): return v + i\n    x[i] = step(x[i])",
    "k = 1\nbig = lambda: x > k\nx[big()] -= 2\nx[big()] += 10\nk = 15\nx[big()] = 0",
    "y = x * 2\nwith np.errstate(all='ignore'): z = 1 / y\ndel y\nreturn z",
]


def function_of(body):
    return define("def f(x, n):\n    " + body.replace("\n", "\n    "))


@pytest.mark.parametrize("body", BODIES)
def test_a_nested_scope_means_what_it_does_in_python(body):
    assert_like_python(function_of(body), X, 4, exact_types=False)


def test_the_greatest_item_has_its_dtype_and_there_must_be_one():
    greatest = tl.jit(function_of("return max(v for v in x[:n])"))
    assert repr(greatest(X, 3)) == "np.int32(4)"
    with pytest.raises(ValueError, match="empty"):
        greatest(X, 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return [i for i in range(n)]", "a list needs a constant length"),
        ("return [i for i in range(65)]", "at most 64"),
        ("return [v for v in x if v > 0]", "the comprehension is a list of 1 on one path"),
        ("return (v for v in x)", "a generator"),
        ("return lambda: n", "cannot be returned"),
        ("def g(k=1): return k\nreturn g()", "only plain parameters"),
        ("def g(k): return g(k)\nreturn g(1)", "recursion"),
        ("def g():\n    nonlocal n\n    n = 1\ng()", "nonlocal"),
        ("def g(): return y\ng()\ny = 1", "'y' is read before it is assigned"),
        ("with np.errstate(divide='raise'): return 1 / x", "only ignore or warn"),
    ],
)
def test_what_a_helper_cannot_stand_for_is_refused(body, message):
    with pytest.raises(tl.UnsupportedError, match=message) as caught:
        tl.from_python(function_of(body), X, 4)
    assert caught.value.location is not None
