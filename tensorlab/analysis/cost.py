"""What a product of several tensors costs, and the cheapest order in which to compute it.

A product is written as for `einsum`: each dimension has a label, and the labels that the result lacks are summed over.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from math import prod
from typing import NamedTuple, TypeAlias

Labels = tuple[int, ...]
"""One for each dimension of a tensor. A label is a position in a table of sizes."""

Order: TypeAlias = "int | Pair"
"""A factor's position, or a product of two orders."""


class Pair(NamedTuple):
    left: Order
    right: Order
    kept: Labels
    """The labels that the result or a later factor needs. The others are summed over here."""


class Plan(NamedTuple):
    cost: int
    order: Order


def multiplications(labels: Iterable[int], sizes: Sequence[int]) -> int:
    """The cost of multiplying two tensors that have these labels between them."""
    return prod(sizes[label] for label in set(labels))


@lru_cache(maxsize=1024)
def cheapest_plan(factors: tuple[Labels, ...], result: Labels, sizes: tuple[int, ...]) -> Plan:
    """The best of all ways to multiply the factors two at a time. For n factors, it takes about 3ⁿ steps.

    Batch dimensions let any two factors meet, so this searches subsets, as bit masks, and not only ranges of a chain.
    """
    everything = (1 << len(factors)) - 1
    inside = [0]  # For each subset of the factors, their labels.
    for factor in map(_mask, factors):
        inside += [labels | factor for labels in inside]
    kept = [inside[subset] & (inside[everything ^ subset] | _mask(result)) for subset in range(everything + 1)]
    cost_of = cache(lambda labels: multiplications(_members(labels), sizes))

    plans = {1 << position: Plan(0, position) for position in range(len(factors))}
    for subset in range(1, everything + 1):
        if subset not in plans:
            cost, left, right = min(
                (plans[a].cost + plans[b].cost + cost_of(kept[a] | kept[b]), a, b) for a, b in _halves(subset)
            )
            plans[subset] = Plan(cost, Pair(plans[left].order, plans[right].order, _members(kept[subset])))
    return plans[everything]


def _mask(members: Iterable[int]) -> int:
    return sum(1 << member for member in members)


def _members(mask: int) -> Labels:
    return tuple([member for member in range(mask.bit_length()) if mask >> member & 1])


def _halves(subset: int) -> Iterator[tuple[int, int]]:
    """Each way to split a set in two, with its lowest member on the left."""
    right = others = subset & (subset - 1)
    while right:
        yield subset ^ right, right
        right = (right - 1) & others
