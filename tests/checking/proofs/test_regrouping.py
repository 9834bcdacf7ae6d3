"""What is regrouped is equal at zeros of both signs, at infinities and at NaN, as NumPy computes them."""

import random
from itertools import combinations

import numpy as np

from tensorlab.checking.proofs.reals.extended import Extended
from tensorlab.checking.proofs.reals.regrouping import are_regrouped
from tensorlab.checking.proofs.terms import apply, constant, unknown

NUMBERS = [-np.inf, -2, -1, -0.0, 0.0, 1, 2, np.inf, np.nan]
LEAVES = [
    *((unknown(name, x.dtype), x) for name, x in zip("xy", np.meshgrid(NUMBERS, NUMBERS), strict=True)),
    *((constant(number), np.full((9, 9), number)) for number in (2.0, -1.0)),
]


def formula(rng, size):
    if not size:
        return rng.choices(LEAVES, [4, 4, 1, 1])[0]
    op, left = rng.choice(["add", "subtract", "multiply", "divide"]), rng.randrange(size)
    (a, x), (b, y) = formula(rng, left), formula(rng, size - 1 - left)
    return apply(op, a, b), getattr(np, op)(x, y)


def test_regrouped_formulas_agree_everywhere():
    rng, simplified, count = random.Random(0), Extended(has_specials=True).simplified, 0
    with np.errstate(all="ignore"):
        formulas = dict(formula(rng, rng.randint(1, 3)) for _ in range(1000))
        at_one_point = {}
        for term, x in formulas.items():
            at_one_point.setdefault((x[1, 5], x[6, 6]), []).append(term)
        for a, b in (pair for alike in at_one_point.values() for pair in combinations(alike, 2)):
            if are_regrouped([(simplified(a), simplified(b))]):
                count += 1
                np.testing.assert_allclose(formulas[a], formulas[b])
                np.testing.assert_allclose(1 / formulas[a], 1 / formulas[b])
    assert count > 100
