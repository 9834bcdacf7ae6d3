"""Choosing names that are not taken yet."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import count


def unused_names(prefix: str, taken: Container[str | None], start: int = 0) -> Iterator[str]:
    """The prefix with each number from `start` on, except those that are taken when their turn comes."""
    return (name for number in count(start) if (name := f"{prefix}{number}") not in taken)


def unused_name(name: str, taken: Container[str | None]) -> str:
    """The first of `name`, `name_1`, `name_2` and so on that is not taken."""
    return next(unused_names(f"{name}_", taken, 1)) if name in taken else name
