"""Importing on first use, so that neither Ctrl-C, nor another thread, nor a fork meets a package half made."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any

from tensorlab.ir.errors import UnsupportedError

importing = threading.RLock()
"""Held during a late import."""

_is_jax_lost = False


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds an interrupt and other threads' late imports back until the block ends.

    JAX cannot be imported again once its import was cut short, and Python lets two threads that import modules of one
    package see them half made.
    """
    with importing:
        handler = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(handler):
            yield
            return
        held: list[int] = []
        signal.signal(signal.SIGINT, lambda number, frame: held.append(number))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            if held:
                handler(signal.SIGINT, None)


def require_jax() -> None:
    if _is_jax_lost:
        raise UnsupportedError(
            "this needs JAX, which does not work in a process that was forked after JAX had started. "
            'Start workers with multiprocessing.get_context("spawn").'
        )


def loading_jax() -> AbstractContextManager[None]:
    """`uninterrupted`, for the import of code that goes on to compute with JAX."""
    require_jax()
    return uninterrupted()


def if_imported(name: str) -> Any:
    """A module that somebody has imported, or else `None`. If another thread is still importing it, this waits."""
    return import_module(name) if sys.modules.get(name) else None


def load(name: str) -> Any:
    """A module by name, imported if need be."""
    if module := if_imported(name):
        return module
    with uninterrupted():
        return import_module(name)


def _after_fork() -> None:
    """A child has none of its parent's threads, so XLA would wait for its thread pools for ever."""
    global _is_jax_lost
    importing.release()
    # Every public way to ask whether JAX has started would start it.
    _is_jax_lost = bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=importing.acquire, after_in_parent=importing.release, after_in_child=_after_fork)
