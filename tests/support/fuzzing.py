"""Reading many damaged copies of an input, and telling a refusal from a crash."""

import os
import random
from contextlib import contextmanager

import tensorlab as tl
from support.mutations import mutated

ROUNDS = int(os.environ.get("TENSORLAB_FUZZ", 1))


def assert_deliberate(error):
    """A crash is wrapped as a `tl.Error` too, and keeps the exception as its cause."""
    cause = error
    while isinstance(cause, tl.Error):
        cause = cause.__cause__
    if cause is not None:
        raise AssertionError(f"a crash, not a refusal: {error}") from cause


@contextmanager
def may_refuse(kind=tl.Error):
    try:
        yield
    except kind as error:
        assert_deliberate(error)


def survivors(read, text, count, damage=mutated, located=True, judge=assert_deliberate):
    """What can be read of this many damaged copies. Some must be refused, and `judge` sees each refusal."""
    rng, ops, found = random.Random(text), list(tl.ops()), []
    for _ in range(count * ROUNDS):
        try:
            found.append(read(damaged := damage(text, rng, ops)))
        except tl.Error as error:
            assert error.location or not located, damaged
            judge(error)
    assert len(found) < count * ROUNDS
    return found
