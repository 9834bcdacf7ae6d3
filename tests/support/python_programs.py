"""Python functions for `from_python`: seeded random ones, and the means to hold any against plain Python."""

import linecache
import math
import random
import textwrap
import warnings

import numpy as np

import tensorlab as tl


def define(source, **captured):
    """The last function of this source, defined as a notebook cell would define it."""
    source = textwrap.dedent(source).strip() + "\n"
    path = f"<kernel {len(linecache.cache)}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    names = {"__name__": "kernels", "math": math, "np": np, "tl": tl, **captured}
    exec(compile(source, path, "exec"), names)
    return list(names.values())[-1]


def outcome(function, args):
    """The results, and then the arguments, which may have been written."""
    args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    with warnings.catch_warnings(action="ignore"):
        results = function(*args)
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    return [np.asarray(value) for value in (*results, *args)]


def assert_matches(module, function, *args, backend="reference", exact_types=True):
    """The module does what Python does. A scalar that depends on the path may be of a wider type."""
    gots = outcome(lambda *given: tl.run(module, *given, backend=backend), args)
    for got, want in zip(gots, outcome(function, args), strict=True):
        assert got.shape == want.shape
        assert got.dtype == want.dtype or not (exact_types or want.ndim)
        if want.dtype.kind in "fc":
            tolerance = 50 * np.finfo(want.dtype).eps if want.dtype != np.float16 else 4e-3
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
        else:
            np.testing.assert_array_equal(got, want)


def assert_like_python(function, *args, backends=("reference",), **options):
    """Before SSA and after it, the function's program does what the function does."""
    assert_matches(tl.from_python(function, *args, ssa=False), function, *args, **options)
    module = tl.from_python(function, *args)
    for backend in backends:
        assert_matches(module, function, *args, backend=backend, **options)
    return module


# Random programs.

SIZE = 5
"""Of each dimension of the arrays `x`, of integers, and `m`, of floats."""


class _Writer:
    """Integers stay small and floats stay whole, so that Python and the IR agree exactly."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.helpers, self.loops = 0, 0

    def pick(self, *options):
        option = self.rng.choice(options)
        return option() if callable(option) else option

    def subscript(self, names):
        return self.pick(
            str(self.rng.randrange(-SIZE, SIZE)), lambda: f"{self.integer(names, 1)} % {2 * SIZE} - {SIZE}"
        )

    def integer(self, names, depth=2):
        if not depth or self.rng.random() < 0.25:
            return self.pick(*names, *names, str(self.rng.randint(0, 7)), f"({self.rng.randint(-4, -1)})")
        a, b = (self.integer(names, depth - 1) for _ in "ab")
        text = self.pick(
            f"{a} {self.pick('+', '-', '*', '&', '|', '^')} {b}",
            f"{a} {self.pick('+', '-')} {b}",
            f"{a} {self.pick('//', '%')} {self.pick('3', '-2', f'({b} or 5)')}",
            f"{a} {self.pick('<<', '>>', '**')} ({b} % 3)",
            f"{self.pick('min', 'max')}({a}, {b})",
            f"{self.pick('-', '~', 'abs')}({a})",
            f"{a} {self.pick('and', 'or')} {b}",
            lambda: f"{a} if {self.condition(names, depth - 1)} else {b}",
            lambda: f"x[{self.subscript(names)}]",
            lambda: f"x[{self.subscript(names)}]",
            lambda: f"int({self.real(names)})",
            f"helper{self.rng.randrange(self.helpers)}(x, m, {a} % 9, {b} % 9)" if self.helpers else a,
        )
        return f"({text})"

    def real(self, names):
        element = f"m[{self.subscript(names)}, {self.subscript(names)}]"
        row = f"m{self.pick('', '.T', '[::-1]')}[{self.subscript(names)}]"
        return self.pick(
            "u", element, f"{element} - u", f"max(u, {element})", f"{row}[{self.subscript(names)}]", f"{row}[1:].sum()"
        )

    def condition(self, names, depth=2):
        def comparison():
            return f"{self.integer(names, 1)} {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.integer(names, 1)}"

        if not depth:
            return comparison()
        return self.pick(
            comparison,
            comparison,
            lambda: f"{comparison()} < {self.integer(names, 1)}",
            lambda: f"({self.condition(names, depth - 1)} {self.pick('and', 'or')} {self.condition(names, depth - 1)})",
            lambda: f"not ({self.condition(names, depth - 1)})",
            lambda: f"{self.real(names)} > 0",
            lambda: self.integer(names, 1),
        )

    def block(self, names, depth, in_loop):
        lines = [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(names, depth, in_loop)]
        return [f"    {line}" for line in lines]

    def statement(self, names, depth, in_loop):
        kind = self.rng.random()
        if depth and kind < 0.3:
            return self.loop(names, depth - 1, in_loop)
        if depth and kind < 0.6:
            lines = [f"if {self.condition(names)}:", *self.block(names, depth - 1, in_loop)]
            if self.rng.random() < 0.6:
                lines.append(
                    "    " + self.pick(f"return {self.integer(names)} % 17", *["break", "continue"] * 2 * in_loop)
                )
            return lines + (["else:", *self.block(names, depth - 1, in_loop)] if self.rng.random() < 0.4 else [])
        value = f"{self.integer(names)} % 11 - 5"
        return [
            self.pick(
                f"{self.pick('a', 'b', 'c')} = {value}",
                f"{self.pick('a', 'b', 'c')} += {self.integer(names)} % 3",
                f"{self.pick('a, b = b, a', 'a, b, c = b, c, a', 'c = 2')}",
                lambda: f"x[{self.subscript(names)}] {self.pick('=', '+=', '-=')} {value}",
                lambda: f"m[{self.subscript(names)}, {self.subscript(names)}] {self.pick('=', '+=')} {value}",
                lambda: f"m[{self.subscript(names)}] = {self.pick('x', 'x[::-1]', 'u')}",
                lambda: f"u = ({self.real(names)} + {value}) % 7",
            )
        ]

    def loop(self, names, depth, in_loop):
        self.loops += 1
        i = f"i{self.loops}"
        if self.rng.random() < 0.25:
            lines = [f"{i} = 0", f"while {i} < 4 and ({self.condition(names)} or {i} < 2):", f"    {i} += 1"]
        else:
            bounds = self.pick(
                "3", f"{self.integer(names, 1)} % 5", "4, -2, -2", f"{self.integer(names, 1)} % 4, 1, a % 2 * 3 - 1"
            )
            lines = [f"for {i} in range({bounds}):"]
            if self.rng.random() < 0.2:  # The variable outlives the loop.
                i, lines = "c", [f"for c in range({bounds}):"]
        lines += self.block([*names, i], depth, True)
        return lines + (["else:", *self.block(names, 0, in_loop)] if self.rng.random() < 0.15 else [])

    def function(self, name, depth):
        names = ["a", "b", "c"]
        body = [*self.block(names, depth, False), *self.block(names, depth, False)]
        return [
            f"def {name}(x, m, a, b):",
            "    c, u = 1, 0.0",
            *body,
            "    return (a + 3 * b + 5 * c + int(u)) % 101",
            "",
        ]


def random_source(seed, depth=2):
    """Nested loops and branches with every kind of exit, in a function `(x, m, a, b)` that may call a helper."""
    writer, lines = _Writer(seed), []
    if writer.rng.random() < 0.3:
        lines, writer.helpers = writer.function("helper0", 1), 1
    return "\n".join(lines + writer.function("kernel", depth))


def random_arguments(seed):
    rng = np.random.default_rng(seed)
    x, m = rng.integers(-5, 6, SIZE), rng.integers(-5, 6, (SIZE, SIZE)).astype(np.float64)
    return x, m, *rng.integers(-5, 6, 2).tolist()
