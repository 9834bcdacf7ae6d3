"""The limit on a proof. It counts work and not seconds, so that a verdict is the same on every machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from tensorlab.ir import UnsupportedError

MAX_WORK = 1_000_000
"""One unit is one op on one element."""
MAX_EFFORT = 30_000_000
"""For all the questions to one solver, in z3's own unit. A million take some tenths of a second."""


class LimitError(UnsupportedError):
    """The proof would take more work than it may."""


@dataclass
class _Account:
    limit: int
    spent: int = 0


@dataclass
class Budget:
    """What is left for all the attempts of a proof together. Each also has a limit of its own."""

    work: int = 12 * MAX_WORK
    effort: int = 3 * MAX_EFFORT
    seconds: float = 60
    """In the solver. A few of z3's procedures do not count their effort, and must not hang the kernel."""


_account: ContextVar[_Account | None] = ContextVar("account", default=None)
_budget: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def on_one_budget() -> Iterator[None]:
    """Surrounds a whole proof, however many functions, steps and rewrites it is split into."""
    token = _budget.set(budget())
    try:
        yield
    finally:
        _budget.reset(token)


def budget() -> Budget:
    return _budget.get() or Budget()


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
        if whole := _budget.get():
            whole.work -= work
            if whole.work < 0:
                raise LimitError("the parts of the proof together reached their limit of work.")
