"""The cheapest order of a product, against the textbook's chain and NumPy's exhaustive search."""

import random

import numpy as np
import pytest

from tensorlab.analysis.cost import cheapest_plan, multiplications


def bracketed(plan):
    factors = [str(n) for n in range(len(plan.products) + 1)]
    for left, right, _ in plan.products:
        pair = sorted([factors.pop(right), factors.pop(left)], key=lambda text: text.lstrip("("))
        factors.append("({} {})".format(*pair))
    return factors[0]


def test_the_textbook_chain_of_six_matrices():
    plan = cheapest_plan(tuple((n, n + 1) for n in range(6)), (0, 6), (30, 35, 15, 5, 10, 20, 25))
    assert (plan.cost, bracketed(plan)) == (15125, "((0 (1 2)) ((3 4) 5))")


def test_scalars_and_empty_axes_have_a_plan():
    assert cheapest_plan(((), (0,), (), (0,)), (), (5,)).cost == 7
    assert cheapest_plan(((0, 1), (1, 2), (2, 3)), (0, 3), (0, 4, 4, 4)).cost == 0


@pytest.mark.parametrize("seed", range(20))
def test_no_order_of_numpy_is_cheaper(seed):
    rng, factors = random.Random(seed), [[] for _ in range(5)]
    sizes, result = tuple(rng.choices(range(2, 9), k=7)), (0, 1)
    for label in range(7):
        for factor in rng.sample(factors, rng.randint(1 if label in result else 2, 3)):
            factor.append(label)
    operands = [part for factor in factors for part in (np.broadcast_to(0, [sizes[n] for n in factor]), factor)]
    cost, left = 0, list(map(set, factors))
    for pair in np.einsum_path(*operands, result, optimize=("optimal", 10**9))[0][1:]:
        labels = set().union(*(left.pop(position) for position in sorted(pair, reverse=True)))
        cost += multiplications(labels, sizes) * (len(pair) - 1)
        left.append(labels & set(result).union(*left))
    # NumPy counts additions too, so its best order may need up to twice the multiplications.
    assert cost / 2 <= cheapest_plan(tuple(map(tuple, factors)), result, sizes).cost <= cost
