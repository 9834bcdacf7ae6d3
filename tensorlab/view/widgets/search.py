"""Finding ops and arguments by the words in their names, scopes and lines, the best hits first."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_CLOSENESS = (r"(?<!\w){}(?!\w)", r"(?<![^\W_]){}(?![^\W_])", r"{}(?!(?<=\d)\d)")
"""A whole name; a part of one between underscores; and any text that does not end in the middle of a number."""


class Entry(NamedTuple):
    about: str
    """What the thing is: its name and its scope."""
    line: str
    """What it only mentions, such as its operands."""


def ranked(query: str, entries: Iterable[tuple[T, Entry]]) -> list[T]:
    """Each word must be in a hit. `Block_1` finds `Block_10` only if there is no `Block_1`."""
    words = query.lower().split()
    patterns = [[re.compile(form.format(re.escape(word))) for word in words] for form in _CLOSENESS]
    ranks: list[list[T]] = [[] for _ in range(len(patterns) + 2)]
    for thing, (about, line) in entries if words else ():
        about, text = about.lower(), f"{about} {line}".lower()
        if all(word in text for word in words):
            tests = enumerate(zip([patterns[0], *patterns], [about, *[text] * len(patterns)], strict=True))
            rank = next((rank for rank, (each, where) in tests if all(word.search(where) for word in each)), -1)
            ranks[rank].append(thing)
    return [thing for rank in ranks[:-1] for thing in rank] or ranks[-1]
