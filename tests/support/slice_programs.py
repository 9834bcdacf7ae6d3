"""Seeded random whole-array functions, whose slices overlap, and whose temporaries outlive what they were made of."""

import random

import numpy as np

from support.python_programs import define

SIZE, WINDOW = 20, 9


class _Writer:
    def __init__(self, seed):
        self.rng, self.names = random.Random(seed), {1: [], 2: []}

    def window(self):
        start, step = self.rng.choice([0, 1, 1, 1, 2, 10]), self.rng.choice([1] * 6 + [2, -1])
        start = min(start, 1) if step == 2 else start
        return f"{start + WINDOW}:{start}:-1" if step < 0 else f"{start}:{start + WINDOW * step}:{step}"

    def slice(self, rank):
        rng, matrix, at = self.rng, self.rng.choice("aab"), self.rng.choice(["1", "2", "t", "t + 1"])
        if rank == 2:
            return f"{matrix}[{self.window()}, {self.window()}]" + ".T" * (rng.random() < 0.1)
        return rng.choice(
            [f"x[{self.window()}]", f"{matrix}[{at}, {self.window()}]", f"{matrix}[{self.window()}, {at}]"]
        )

    def value(self, rank, depth=2):
        rng = self.rng
        if not depth or rng.random() < 0.2:
            return rng.choice([self.slice(rank), *self.names[rank][-2:]])
        a, b = self.value(rank, depth - 1), self.value(rank, depth - 1)
        forms = [f"({a} + {b})", f"({a} - {b} // 2)", f"np.maximum({a}, {b})", f"np.where({a} > {b}, {a}, 3)"]
        if rank == 2:
            row = self.value(1, depth - 1)
            return rng.choice([*forms, f"({a} + {row})", f"({a} - ({row})[:, None])", f"({a} @ {b} % 7)"])
        matrix = self.value(2, depth - 1)
        return rng.choice([*forms, f"{matrix}.max(axis=1)", f"{matrix}.sum(axis=0) % 9", f"({matrix} @ {a}) % 7"])

    def statement(self):
        rank, kind = self.rng.choice([1, 2, 2]), self.rng.choice(["=", "=", "+=", "name", "name", "copy"])
        if kind in ("name", "copy"):
            value = f"{self.value(rank)} * 2" if kind == "name" else f"{self.slice(rank)}.copy()"
            self.names[rank].append(name := f"u{rank}{len(self.names[rank])}")
            return f"{name} = {value}"
        return f"{self.slice(rank).removesuffix('.T')} {kind} {self.value(rank, self.rng.choice([0, 1, 2]))}"


def slice_program(seed):
    """A function and its arguments, which are integers so that the results are exact."""
    writer, rng = _Writer(seed), np.random.default_rng(seed)
    lines = [f"        {writer.statement()}" for _ in range(writer.rng.randint(2, 6))]
    function = define("\n".join(["def kernel(a, b, x):", "    for t in range(3):", *lines]))
    return function, [*rng.integers(-9, 9, (2, SIZE, SIZE)), rng.integers(-9, 9, SIZE)]
