"""What a product of several tensors costs, and the cheapest order in which to compute it.

A product is written as for `einsum`: each dimension has a label, and the labels that the result lacks are summed over.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from opt_einsum import DynamicProgramming

Labels = tuple[int, ...]
"""One for each dimension of a tensor. A label is a position in a table of sizes."""


class Product(NamedTuple):
    """Of the two factors at these positions. They leave the list of factors, and their product joins it at the end."""

    left: int
    right: int
    kept: Labels
    """The labels that the result or a later factor needs. The others are summed over here."""


class Plan(NamedTuple):
    cost: int
    products: tuple[Product, ...]


def multiplications(labels: Iterable[int], sizes: Sequence[int]) -> int:
    """The cost of multiplying two tensors that have these labels between them."""
    return prod(sizes[label] for label in set(labels))


@lru_cache(maxsize=1024)
def cheapest_plan(factors: tuple[Labels, ...], result: Labels, sizes: tuple[int, ...]) -> Plan:
    """The best of all ways to multiply the factors two at a time. For n factors, it takes about 3ⁿ steps."""
    pending, cost, products = [set(factor) for factor in factors], 0, []
    search = DynamicProgramming(cost_cap=False, search_outer=True)
    for left, right in map(sorted, search(pending, set(result), dict(enumerate(sizes)))):
        labels = pending.pop(right) | pending.pop(left)
        pending.append(labels & set(result).union(*pending))
        cost += multiplications(labels, sizes)
        products.append(Product(left, right, tuple(sorted(pending[-1]))))
    return Plan(cost, tuple(products))
