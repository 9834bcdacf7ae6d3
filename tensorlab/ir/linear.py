"""Linear forms with integer coefficients, over terms of any kind: a map's variables, SSA values or expressions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)


class Linear(NamedTuple, Generic[T]):
    """`constant + sum(coefficient * term)`, in unbounded integers. No coefficient is zero."""

    terms: Mapping[T, int]
    constant: int = 0

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    @property
    def number(self) -> int | None:
        """Its value, if it has no terms."""
        return None if self.terms else self.constant

    def plus(self, other: Linear[T], scale: int = 1) -> Linear[T]:
        return combination([(self, 1), (other, scale)])

    def substitute(self, meaning: Callable[[T], Linear[U]]) -> Linear[U]:
        return combination([(meaning(term), scale) for term, scale in self.terms.items()], self.constant)


def combination(parts: Iterable[tuple[Linear[T], int]], constant: int = 0) -> Linear[T]:
    """The sum of some forms, each times its scale, with like terms gathered in the order in which they first occur."""
    gathered: dict[T, int] = {}
    for (terms, offset), scale in parts:
        constant += scale * offset
        for term, coefficient in terms.items():
            gathered[term] = gathered.get(term, 0) + scale * coefficient
    return Linear({term: scale for term, scale in gathered.items() if scale}, constant)
