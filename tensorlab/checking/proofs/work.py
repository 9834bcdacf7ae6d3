"""The limit on a proof. It counts work and not seconds, so that a verdict is the same on every machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from tensorlab.ir import UnsupportedError

MAX_WORK = 1_000_000
"""One unit is one op on one element."""


class LimitError(UnsupportedError):
    """The proof would take more work than it may."""


@dataclass
class _Account:
    limit: int
    spent: int = 0


_account: ContextVar[_Account | None] = ContextVar("account", default=None)


@contextmanager
def limited(limit: int = MAX_WORK) -> Iterator[None]:
    """Surrounds code that may `spend` this much."""
    token = _account.set(_Account(limit))
    try:
        yield
    finally:
        _account.reset(token)


def spend(work: int) -> None:
    """Call it before the work is done, so that too large a job is refused at once."""
    if account := _account.get():
        account.spent += work
        if account.spent > account.limit:
            raise LimitError(f"takes the proof past its limit of {account.limit:,} operations on single numbers.")
