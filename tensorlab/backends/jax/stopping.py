"""Ctrl-C for compiled code, which hears no signal."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

import numpy as np
from jax import lax

from tensorlab.ir.buffers import aligned_empty
from tensorlab.ir.machine import Array

T = TypeVar("T")

_CELLS = 256
_STOP_SECONDS = 2


class Switch:
    """An argument that changes while XLA runs."""

    def __init__(self) -> None:
        self.array = aligned_empty([_CELLS], np.uint8)
        self.array.fill(0)

    def stop(self, running: Future[T]) -> None:
        self.array.fill(1)
        wait([running], _STOP_SECONDS)


NEVER = Switch().array
"""For code that is known not to look at it."""


def is_off(switch: Array, tick: Array) -> Array:
    """A loop passes a `tick` of eight bits that counts its iterations, or the load would be moved out of it."""
    return lax.dynamic_index_in_dim(switch, tick, keepdims=False, allow_negative_indices=False) == 0


def interruptibly(job: Callable[[], T], stop: Callable[[Future[T]], None]) -> T:
    """The job gets a thread that can be left behind. An executor's would be joined at exit."""
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, name="tensorlab.run", daemon=True).start()
    try:
        return future.result()
    finally:
        if not future.done():
            stop(future)
