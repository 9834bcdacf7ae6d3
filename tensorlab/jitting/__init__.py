"""`jit`: a Python function that is read, scheduled and compiled when it is called.

`calls` takes a call apart, `dispatcher` finds the version of the function for it, and a `version` runs it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from tensorlab.ir.loading import uninterrupted
from tensorlab.scheduling import Schedule

if TYPE_CHECKING:
    from tensorlab.jitting.dispatcher import Dispatcher

Recipe = Callable[[Schedule], Schedule]


@overload
def jit(fn: Callable[..., Any], *, schedule: Recipe | None = None) -> Dispatcher: ...
@overload
def jit(*, schedule: Recipe | None = None) -> Callable[[Callable[..., Any]], Dispatcher]: ...
def jit(fn: Callable[..., Any] | None = None, *, schedule: Recipe | None = None) -> Any:
    """A decorator that makes a Python function on NumPy arrays run as native code.

    `.schedule(*args)` shows the schedule for a call, and `.py_func` is the plain function. On JAX's arrays, as under
    `jax.jit` or `jax.grad`, it is `to_jax` of the function's program.

    Args:
        schedule: A function that takes an empty `Schedule` and adds steps. By default `Schedule.auto`.
    """
    if fn is None:
        return partial(jit, schedule=schedule)
    with uninterrupted():
        from tensorlab.jitting.dispatcher import Dispatcher  # Loads several dialects, and LLVM.

    return Dispatcher(fn, Schedule.auto if schedule is None else schedule)
