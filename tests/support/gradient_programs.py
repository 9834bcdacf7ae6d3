"""Seeded random Python kernels over floats, and gradients by finite differences of plain Python."""

import random

import numpy as np

import tensorlab as tl
from support.python_programs import define

SIZE = 4
TAPES = ("auto", "all", "none")


class _Writer:
    """Overwrites arrays and variables, in loops of every kind. Values stay bounded, and subscripts in range."""

    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def subscript(self, counters):
        i, j = (self.rng.choice([*counters, *counters[-1:], str(self.rng.randrange(SIZE))]) for _ in "ij")
        return self.rng.choice([i, i, i, i, f"{i} - 1", f"3 - {i}", f"idx[{i}]", f"({i} + {j}) % 4", "p"])

    def place(self, names, counters):
        name = self.rng.choice([*names, names[-1]])
        rank = {"m": 2, "s": 0}.get(name[0], 1)
        return f"{name}[{', '.join(self.subscript(counters) for _ in range(rank))}]" if rank else name

    def value(self, names, counters, depth=2):
        if not depth or self.rng.random() < 0.2:
            return self.place([*names, "x", "w"], counters)
        a, b, c = (self.value(names, counters, depth - 1) for _ in "abc")
        forms = [f"{a} * {b}", f"{a} * {b}", f"{a} + {b}", f"{a} - 0.7", f"math.sin({a})", f"max({a}, {b})"]
        forms += [
            f"{a} / (2.0 + math.cos({b}))",
            f"{a} if {c} > 0.1 else {b}",
            f"abs({a} - 0.3)",
            f"({a} if {c} < 0.2 else 1.0) * {a}",
        ]
        return f"({self.rng.choice(forms)})"

    def block(self, names, counters, depth):
        names, lines = list(names), []
        for _ in range(self.rng.randint(1, 3 if counters else 4)):
            lines += self.statement(names, counters, depth)
        return [f"    {line}" for line in lines]

    def statement(self, names, counters, depth):
        rng, target = self.rng, self.place(names, counters)
        value = f"math.tanh({self.value(names, counters)})"
        kind = rng.choice(["=", "=", "+=", "+=", "*=", "max", "local", "step", *["for", "for", "for", "if"] * depth])
        if kind == "for":
            name, outer = self.name("i"), rng.choice([*counters, "2"])
            bounds = ["4", "4", "x.shape[0]", "1, 4", "3, -1, -1", "0, 4, 2", outer, f"{outer}, 4", "n"]
            bounds += [f"ptr[{outer}], ptr[{outer} + 1]"]
            body = self.block(names, [*counters, name], depth - 1)
            if rng.random() < 0.15:
                body = [f"    if {self.place(names, [*counters, name])} > 0.4:", "        break", *body]
            return [f"for {name} in range({rng.choice(bounds)}):", *body]
        if kind == "if":
            test = rng.choice([f"{target} > 0.2", f"{rng.choice([*counters, 'p'])} < 2"])
            otherwise = ["else:", *self.block(names, counters, depth - 1)] if rng.random() < 0.5 else []
            return [f"if {test}:", *self.block(names, counters, depth - 1), *otherwise]
        if kind == "local":
            names.append(self.name(rng.choice("st")))
            return [f"{names[-1]} = {value if names[-1][0] == 's' else 'np.ones(4)'}"]
        if kind == "step":
            return ["p = (p + 1) % 4"]
        if kind == "max":
            return [f"{target} = {rng.choice(['max', 'min'])}({target}, {value})"]
        return [f"{target} {kind} {value}"]


def random_kernel(seed, depth=3):
    """A function, its source, arguments for it, and the numbers of some whose gradients are wanted."""
    writer, rng = _Writer(seed), np.random.default_rng(seed)
    lines = ["def kernel(x, w, a, m, s, idx, ptr, n):", "    y = np.zeros(4)", "    p = 0"]
    lines += writer.block(["a", "m", "s", "y"], [], depth) + writer.block(["m", "a", "s", "y"], [], depth)
    results = writer.rng.choice(["y", "y, s", "s + a[1] * m[1, 2]", "y, s * a[0], m[p, 2]"])
    source = "\n".join([*lines, f"    return {results}"])
    floats = (*rng.uniform(-1, 1, (3, SIZE)), rng.uniform(-1, 1, (SIZE, SIZE)), rng.uniform(-1, 1))
    integers = rng.integers(0, SIZE, SIZE), np.sort(rng.integers(0, SIZE + 1, SIZE + 1)), int(rng.integers(0, SIZE + 1))
    wrt = writer.rng.choice([(0, 1, 2, 3, 4), (0, 1, 2, 3, 4), (1,), (4, 0), (2, 3)])
    return define(source), source, (*floats, *integers), wrt


def _listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def _fresh(args):
    return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]


def assert_gradients(function, args, wrt, *, module=None, tapes=TAPES, backends=("reference",), step=1e-6):
    """Each element of each gradient is the slope of plain Python, wherever that is the same on both sides."""
    rng, module = np.random.default_rng(0), module or tl.from_python(function, *args)

    def outputs(args):
        return _listed(function(*_fresh(args)))

    cotangents = [rng.normal(size=np.shape(each))[()] for each in outputs(args)]

    def loss(at, where, shift):
        moved = np.array(args[at])
        moved[where] += shift
        moved = moved if isinstance(args[at], np.ndarray) else float(moved)
        return sum(
            np.vdot(*pair) for pair in zip(outputs([*args[:at], moved, *args[at + 1 :]]), cotangents, strict=True)
        )

    def slope(at, where):
        down, level, up = (loss(at, where, shift) for shift in (-step, 0, step))
        return (up - down) / (2 * step) if abs(up + down - 2 * level) < 1e-4 * step else np.nan

    shapes = {at: np.shape(args[at]) for at in wrt}
    wanted = [np.reshape([slope(at, where) for where in np.ndindex(shapes[at])], shapes[at]) for at in wrt]
    for tape in tapes:
        gradient = tl.grad(module, wrt=wrt, tape=tape)
        for backend in backends:
            given = _fresh([*args, *cotangents])
            for found, slopes in zip(_listed(tl.run(gradient, *given, backend=backend)), wanted, strict=True):
                expected = np.where(np.isnan(slopes), found, slopes)
                np.testing.assert_allclose(found, expected, 1e-5, 1e-6, False, f"{tape} tape on {backend}")
            for after, before in zip(given, [*args, *cotangents], strict=True):
                np.testing.assert_array_equal(after, before)
