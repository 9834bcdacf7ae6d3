"""Seeded random Python kernels whose integers wrap around, with NumPy's int64 as their meaning."""

import random

import numpy as np

LEAST, GREATEST = -(2**63), 2**63 - 1
EXTREMES = [LEAST, LEAST + 1, LEAST + 2, GREATEST, GREATEST - 1, GREATEST - 3, 2**62, -(2**62), 2**32, 2**31, -(2**31)]
FACTORS = [2, 3, 31, -1, 2**31, 2**62, LEAST, GREATEST, 1099511628211, 6364136223846793005]
SIZE = 6


def random_source(seed):
    """A function `(keys, out, a, b)`. Most of its subscripts are in bounds, and all of its loops are short."""
    rng = random.Random(seed)

    def pick(*options):
        return rng.choice(options)

    def integer(names, depth=2):
        if not depth or rng.random() < 0.2:
            return rng.choice(names)
        x, y, small = integer(names, depth - 1), integer(names, depth - 1), rng.randint(1, 7)
        forms = [f"{x} {pick('+', '-')} {pick(y, y, small, small, f'({pick(*EXTREMES)})')}"] * 3
        forms += [f"{x} * {pick(*FACTORS)} + {small}", f"{x} * {pick(*FACTORS)}", f"{x} * {y}", f"-{x}"]
        forms += [f"{x} {pick('//', '%')} {pick(small, small, 2**62, -3)}", f"{pick('min', 'max')}({x}, {y})"]
        return f"({pick(*forms)})"

    def condition(names):
        x = integer(names)
        other = pick(integer(names, 1), rng.choice(names), 0, pick(*EXTREMES))
        return f"{x} {pick('<', '<=', '>', '>=', '==', '!=')} {other}"

    def block(names, depth):
        lines = []
        for _ in range(rng.randint(1, 2)):
            kind = pick("for", "if", "if", "guard", "store", "store") if depth else "store"
            x, counter, number = integer(names), f"j{depth}", f"np.int64(j{depth})"
            if kind == "for":
                bounds = pick("3", f"{x} % 4", f"{x} % 3, 4", f"{x}, min({x}, {GREATEST - 3}) + 3", f"{x} % 5, 0, -2")
                bounds = pick(bounds, bounds, f"{x}, {x} + {pick(1, 2, 3)}")
                head, inside = f"for {counter} in range({bounds}):", block([*names, number, number], depth - 1)
            elif kind == "if":
                head, inside = f"if {condition(names)}:", block(names, depth - 1)
            elif kind == "guard":
                head, inside = f"if 0 <= {x} < {SIZE}:", [f"out[{x}] += {integer(names, 1)}"]
            else:
                at = pick("i", f"{x} % {SIZE}", f"{x} % {SIZE}", f"{x} % 3 + {integer(names, 1)} % 4")
                value = pick(integer(names), f"1 if {condition(names)} else 2", f"keys[{integer(names)} % {SIZE}]")
                head, inside = f"out[{at}] {pick('=', '+=')} {value}", []
            lines += [head, *(f"    {line}" for line in inside)]
        return lines

    names = rng.sample(["np.int64(i)", "np.int64(i)", "a", "b", "keys[i]"], 3)
    lines = ["def kernel(keys, out, a, b):", "    for i in range(len(keys)):"]
    return "\n".join(lines + [f"        {line}" for line in block(names, 3)])


def random_arguments(seed):
    rng = random.Random(seed)
    numbers = np.array([rng.choice([rng.choice(EXTREMES), rng.randint(-3, 6)]) for _ in range(SIZE + 2)])
    return numbers[:SIZE], np.zeros(SIZE, np.int64), *numbers[SIZE:]
