"""Arrays whose sizes come from arguments, loops or data, held against NumPy."""

import random

import numpy as np
import pytest
from support.python_programs import assert_like_python, assert_matches, define

import tensorlab as tl

X = np.random.default_rng(0).standard_normal(12)


def kernel(body):
    """Lines are parted by `|`, and each `>` before one indents it."""
    lines = [line.strip() for line in body.split(" | ")]
    indented = ["    " * (1 + len(line) - len(line.lstrip(">"))) + line.lstrip(">") for line in lines]
    return define("\n".join(["def f(x, n):", *indented]))


RESIZED = [
    "for _ in range(n): x = x[abs(x - x.mean()) < 1.2 * x.std()] | return x",
    "while len(x) > 1: x = x[: len(x) // 2] + x[::-1][: len(x) // 2] | return x",
    "while len(x) > n: x = x[1:] - x[:-1] | return x",
    "y = x * 1 | for _ in range(n): | >y = y[:-2] | >y *= 2 | return y",
    "y = x * 1 | for _ in range(n): y = y[::-1][1:] | return y",
    "a, b = x[:2] * 1, x[2:] * 1 | for _ in range(n): a, b = b[1:], a | return a, b",
    "for i in range(n): x = np.concatenate((x[x > x[i]], x[x <= x[i]])) | return x",
    "y = x[x > 0] if n > 2 else x | return y, y.sum()",
    "if n > 5: y = np.ones(2) | else: y = x[:5] + 1 | return y",
    "if n > 5: return x[:1] | return x[x < 0]",
    "y = x + 1 | for i in range(9): | >if i % 2: continue | >y = y[y < y.max()] | >if len(y) < 9: break | return y",
    "k = np.array([0]) | for _ in range(n): k = np.nonzero(x > x[k].mean())[0] | return k",
    "m = x.reshape(6, 2) * 1 | for _ in range(2): m = m[m[:, 0] > m[:, 0].min()] | return m",
]

RESHAPED = [
    "return x.reshape(n, -1).sum(0), x.reshape(-1, n)[1:, ::-1], x[::-1].reshape(2, n, 2).T",
    "x.reshape(n, -1)[1] = 0 | x[: 2 * n].reshape(2, n)[:, 0] += 1",
    "return np.ones((n, 4)).ravel() * x, (x.reshape(4, n).T * 2).reshape(2, 6), x.reshape(4, n)[1:].flatten()",
    "return x.reshape(n, 2, 2) @ x.reshape(n, 2, 2), x[:2] @ x.reshape(n, 2, 2)",
    "return x.reshape(2, 1, 2, n) @ np.ones((2, n, 1))",
    "return x.reshape(n, 4).argmax(), np.outer(x.reshape(n, 4), x[:n]), np.eye(n), np.arange(n, 9, 2)",
    "y = np.outer(x[:n], x) | y.shape = -1 | return y",
    "t = 0.0 | for i in range(3): t += x.reshape(2**i, -1).max(1).sum() | return t",
]


@pytest.mark.parametrize("body", RESIZED + RESHAPED)
def test_an_array_may_change_its_shape(body):
    assert_like_python(kernel(body), X, 3)


@pytest.mark.slow
@pytest.mark.parametrize("body", (RESIZED + RESHAPED)[1::2])
def test_it_may_at_symbolic_sizes_in_native_code(body):
    module = tl.from_python(function := kernel(body), "memref<?xf64>", 3)
    assert_matches(tl.Schedule(module).auto().module, function, X, 3, backend="native")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = np.zeros(0) | for v in x: y = np.append(y, v) | return y", "an array that grows"),
        ("y = np.zeros(0) | for v in x: | >if v > 0: y = np.append(y, v) | return y", "an array that grows"),
        ("y = x[x > 0] if n else x | y[0] = 1", "gets a second name"),
        ("x.shape = 3, 4", "assigning an attribute"),
        ("y = z = x + 1 | y.shape = 3, 4 | return z", "assigning an attribute"),
    ],
)
def test_what_memory_cannot_follow_is_refused(body, message):
    with pytest.raises(tl.UnsupportedError, match=message):
        tl.from_python(kernel(body), X, 3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return x.reshape(n, 5)", "cannot become"),
        ("return x.reshape(-n, -n - 1)", "cannot become|negative size"),
        ("y = x[:n] * 1 | for _ in range(n): y = np.concatenate((y, y)) | return y", "must not grow"),
    ],
)
def test_a_size_that_does_not_fit_fails(body, message):
    with pytest.raises(tl.RunError, match=message):
        tl.run(tl.from_python(kernel(body), X, 3), X, 3, backend="native")


def test_a_long_chain_of_operations_is_read():
    assert_like_python(kernel("return " + " + ".join(["x[:n]"] * 120)), X, 3)


def test_a_table_of_few_picked_elements_takes_little_memory():
    x = np.arange(200_000.0)
    assert_matches(tl.from_python(f := kernel("y = x[x < n] | return y[:, None] - y"), x, 3), f, x, 3, backend="native")


class Writer:
    """Random statements on the vectors `x` and `y`, whose masks, names and writes get in each other's way."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, *options):
        return self.rng.choice(options)

    def whole(self):
        return self.pick("x", "y", "x", "y", "x[::-1]", "w")

    def key(self):
        return self.pick(
            "m", "m", "~m", "x > 2", "y % 2 == 0", "k", "x % 6", "k[n:]", ":n", "n:", "k[m]", "np.where(m)"
        )

    def selected(self, key, depth=2):
        """An expression in the shape that this key gives."""
        if not depth:
            return f"{self.whole()}[{key}]"
        a, b = self.selected(key, depth - 1), self.selected(key, self.pick(0, depth - 1))
        return self.pick(a, f"(({a} + {b}) % 7)", f"({a} - {b}.sum() % 5)", f"{a}[::-1]", f"y[{a} % 6]", f"(n + {a})")

    def block(self, depth):
        lines = []
        for _ in range(self.pick(2, 3)):
            key = self.key()
            value, target = self.selected(key), f"{self.whole()}[{key}]"
            options = [
                [f"{target} = {value}"],
                [f"{target} += {value}"],
                [f"s = {self.selected(key, self.pick(0, 1))} + 0"],
                [f"u = x[m]; {target} = n; t += u.sum() + len(u)"],
                [f"t += ({value}).sum() + s.sum()"],
                ["s = s[s != t % 7]"],
                [self.pick("m[:] = y > 3", "m[m] = x[m] < 5", "k[:] = k[k]", "w = (w + x) % 4", "n = (n + 2) % 5")],
            ]
            for head in ["for _ in range(2):", "if t % 2:"] if depth else []:
                options.append([head, *(f"    {line}" for line in self.block(depth - 1))])
            lines += self.pick(*options)
        return lines


@pytest.mark.parametrize("seed", range(15))
def test_a_random_program_of_selections_does_what_numpy_does(seed):
    body = ["t, s, w = 0, x[:n] + 1, y + 1", *Writer(seed).block(2), "return t + np.int64(0), s, w"]
    function, rng = define("\n    ".join(["def f(x, y, m, k, n):", *body])), np.random.default_rng(seed)
    x, y, k = rng.integers(0, 6, (3, 6))
    assert_like_python(function, x, y, rng.random(6) < 0.6, k, 2)
