"""Seeded random Python loop nests that are rich in what can be vectorised, and in near misses."""

import random

import numpy as np

from support.python_programs import define

SIZE, ENTRIES = 6, 9
_MATRICES, _VECTORS = ("a", "b", "c"), ("x", "y", "z")


class _Writer:
    """Counters stay in `range(SIZE)`, and `margins` says how far each is from the two ends."""

    def __init__(self, seed, floats):
        self.rng, self.floats, self.count, self.lines = random.Random(seed), floats, 0, []
        self.margins, self.scalars, self.vectors, self.entries = {}, ["s"], list(_VECTORS), []

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def subscript(self, avoid=None):
        rng, counters = self.rng, [name for name in self.margins if name != avoid] or list(self.margins)
        if self.entries and rng.random() < 0.3:
            return f"idx[{rng.choice(self.entries)}]"
        if not counters or rng.random() < 0.06:
            return rng.choice(["0", "2", "-1", "n"])
        i, j = rng.choice(counters), rng.choice(list(self.margins))
        shifted = [f"{i} - 1"] * 3 + [f"{i} + 1"] * 3 * self.margins[i]
        odd = [f"{SIZE - 1} - {i}", f"idx[{i}]", f"({i} + {j}) % {SIZE}", f"{i} // 2", f"{i} - {j}"]
        return rng.choice([i] * 24 + shifted + odd)

    def element(self, written=False):
        rng = self.rng
        pick = (lambda names: rng.choice(names[-2:])) if written else (lambda names: rng.choice([*names, names[0]]))
        if self.entries and rng.random() < 0.4:
            return f"e[{rng.choice(self.entries)}]"
        if rng.random() < 0.5:
            return f"{pick(self.vectors)}[{self.subscript()}]"
        return f"{pick(_MATRICES)}[{(row := self.subscript())}, {self.subscript(row)}]"

    def value(self, depth=2):
        rng = self.rng
        if not depth or rng.random() < 0.25:
            return rng.choice([self.element(), self.element(), self.element(), rng.choice(self.scalars)])
        a, b = self.value(depth - 1), self.value(depth - 1)
        forms = [f"({a} + {b})", f"({a} - {b})", f"{a} * {b}", f"{a} * {b}", f"({a} if {self.condition()} else {b})"]
        if self.floats:
            return rng.choice([*forms, f"math.tanh({a})", f"{a} * 0.5", f"({a} * 0.25 + {b})", f"max({a}, {b})"])
        return rng.choice([*forms, f"({a} + {self.subscript()})", f"{a} // 3", f"({a} // {b} if {b} > 0 else 1)"])

    def condition(self):
        rng, order = self.rng, self.rng.choice(["<", "<=", ">", "==", "!="])
        data = f"idx[{self.subscript()}] > 2" if self.floats else f"{self.element()} {order} {rng.choice(self.scalars)}"
        return rng.choice([f"{self.subscript()} {order} {self.subscript()}", f"{self.subscript()} {order} 2", data])

    def block(self, indent, depth, head=None):
        saved = dict(self.margins), list(self.scalars), list(self.vectors), list(self.entries)
        if head:
            self.lines.append("    " * (indent - 1) + head())
        for _ in range(self.rng.choice([1, 1, 1, 1, 2, 2, 3])):
            self.statement(indent, depth)
        self.margins, self.scalars, self.vectors, self.entries = saved

    def loop(self):
        rng, name, outer = self.rng, self.name("i"), self.rng.choice([*self.margins] or ["n"])
        if self.margins and rng.random() < 0.25:
            self.entries.append(name)
            return f"for {name} in range(ptr[{outer}], ptr[{outer} + 1]):"
        inner = [f"1, {SIZE - 1}", f"{SIZE - 1}", outer, "n", f"{SIZE - 2}, -1, -1", "3", f"0, {SIZE}, 2"]
        bounds = rng.choice([f"{SIZE}"] * 6 + inner + [f"{outer} + 1", f"{outer}, {SIZE}", f"idx[{outer}]"])
        self.margins[name] = bounds in inner
        return f"for {name} in range({bounds}):"

    def statement(self, indent, depth):
        rng, line = self.rng, lambda text: self.lines.append("    " * indent + text)
        nested = ["for"] * (10 if self.margins else 60) + ["if"] if depth else []
        kind = rng.choice(
            [
                "product",
                "search",
                "running",
                "store",
                "store",
                "update",
                "update",
                "update",
                "scalar",
                "scalar",
                "local",
                *nested,
            ]
        )
        target = rng.choice([self.element(written=True)] * 3 + self.scalars[-2:])
        if kind == "for":
            self.block(indent + 1, depth - 1, self.loop)
        elif kind == "if":
            self.block(indent + 1, depth - 1, lambda: f"if {self.condition()}:")
            if rng.random() < 0.4:
                self.block(indent + 1, depth - 1, lambda: "else:")
        elif kind == "product":
            i, j, k = (self.subscript() for _ in range(3))
            target, factor = rng.choice([f"c[{i}, {j}]", f"z[{i}]", target]), rng.choice([f"b[{k}, {j}]", f"x[{k}]"])
            line(f"{target} += a[{i}, {k}] * {factor}")
        elif kind == "search":
            best, found = rng.choice(self.scalars), rng.choice([f"x[{self.subscript()}]", self.element()])
            line(f"if {found} {rng.choice(['<', '>', '>='])} {best}:")
            line(f"    {best} = {found}")
            line(f"    {rng.choice(['z[0]', target])} = {self.element()}")
        elif kind == "running":
            i, total = self.subscript(), rng.choice(self.scalars)
            line(rng.choice([f"{total} += x[{i}]; y[{i}] = {total}", f"y[{i}] = y[{i} - 1] + {self.value(1)}"]))
        elif kind == "scalar":
            line(f"{(name := self.name('t'))} = {self.value(1)}")
            self.scalars.append(name)
        elif kind == "local":
            line(f"{(name := self.name('u'))} = np.zeros({SIZE}, x.dtype)")
            self.vectors.append(name)
        else:
            updates = ["{0} += {1}", "{0} += {1}", "{0} -= {1}", "{0} = min({0}, {1})", "{0} = max({0}, {1})"]
            updates += ["{0} = 0.5 * {0} + {1}"] * self.floats
            line(("{0} = {1}" if kind == "store" else rng.choice(updates)).format(target, self.value()))


def array_program(seed):
    """A function, its source, and two sets of arguments. The row pointers of the second are in no order."""
    writer, rng = _Writer(seed, floats=seed % 2 == 1), np.random.default_rng(seed)
    writer.block(1, 3)
    source = "\n".join(["def nest(a, b, c, x, y, z, e, ptr, idx, n, s):", *writer.lines, "    return s"])

    def arguments(order):
        shapes = [*[(SIZE, SIZE)] * 3, *[(SIZE,)] * 3, (ENTRIES,), ()]
        *data, s = (rng.uniform(-1, 1, shape) if writer.floats else rng.integers(-4, 5, shape) for shape in shapes)
        ptr, idx = order(rng.integers(0, ENTRIES + 1, SIZE + 1)), rng.integers(0, SIZE, ENTRIES)
        return *data, ptr, idx, rng.integers(0, SIZE), s[()]

    return define(source), source, [arguments(np.sort), arguments(np.array)]
