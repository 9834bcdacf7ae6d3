"""Where a loop listens for Ctrl-C: often enough to answer soon, and never where it would slow an inner loop."""

from __future__ import annotations

from tensorlab.backends.native.context import Context
from tensorlab.loops import Loop
from tensorlab.loops.work import most_in_an_iteration, most_statements

_BRIEF = 1 << 28
"""This many statements are over too soon to be worth interrupting."""
_HEAVY = 1 << 16
"""An iteration of this many statements does not notice one more."""


def is_long(c: Context, loop: Loop) -> bool:
    """A `while` inside it listens for itself."""
    return most_statements(loop, c.facts.intervals) > _BRIEF


def is_heavy(c: Context, loop: Loop) -> bool:
    return most_in_an_iteration(loop, c.facts.intervals) > _HEAVY


def stretch_of(c: Context, loop: Loop) -> int:
    """How many iterations are brief, as a power of two that whole vectors fill."""
    return 1 << max(8, (_BRIEF // most_in_an_iteration(loop, c.facts.intervals)).bit_length() - 3)
