"""`jit`: a Python function that is read, scheduled and compiled when it is called.

`calls` takes a call apart, `dispatcher` finds a version of the function whose `assumptions` it meets, and that
`version` runs it. `exceptions` makes a failure look like Python's.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from tensorlab.ir.loading import uninterrupted
from tensorlab.scheduling import Schedule

if TYPE_CHECKING:
    from tensorlab.jitting.dispatcher import Dispatcher

Scheduler = Callable[[Schedule], Schedule]


@overload
def jit(fn: Callable[..., Any], *, schedule: Scheduler | None = None) -> Dispatcher: ...
@overload
def jit(*, schedule: Scheduler | None = None) -> Callable[[Callable[..., Any]], Dispatcher]: ...
def jit(fn: Callable[..., Any] | None = None, *, schedule: Scheduler | None = None) -> Any:
    """A decorator that compiles a Python function on NumPy arrays to machine code, when it is first called.

    `help(tl.from_python)` says what the function may contain. It may call another jitted function, which is inlined.
    `.schedule(*args)` gives the schedule for a call, and `.py_func` is the original function. An argument may be:

    - a NumPy array, which is read and written in place. One that is not C-contiguous is copied, and copied back;
    - a number of Python's or of NumPy's, which keeps the arithmetic of its type;
    - `None`, a string, a dtype, a slice, an enum or a function, which is a constant;
    - a tuple, a named tuple, a list or a dict of these, which the function cannot change.

    Results have Python's types and nesting. A returned argument, or a slice of one, shares its memory. The same array
    may be passed twice. If an array that is written overlaps another in any other way, or is read-only, the original
    function runs instead.

    A bad subscript raises `IndexError`, a division by zero `ZeroDivisionError`, and so on. Each is also a `tl.Error`,
    with its line. In your own `raise` or `assert`, an argument that is not a constant is replaced by its source text.
    After an exception or Ctrl-C, arrays may be partly updated.

    The function is compiled again when one of these changes:

    - A dtype, a rank, the type of a number, or a constant. The value of a float does not count.
    - A global, a helper function, or an attribute or an array that it reads from outside. Each call compares them, so
      pass a large array as an argument.
    - An integer, which is compiled as a constant at first. Once it has changed, the code takes any value.
    - A shape. The first three sets of shapes get code of their own. After those, the code takes any size for each axis
      that has varied. Such code is often as fast, and sometimes several times slower. If one size has always been, say,
      2 more than another, the code assumes that, and a call in which it is not gets new code.
    - A size below 4, or a value or a size that must be a constant, such as an `axis` or a size in `np.linalg.solve`.

    On JAX's arrays, as under `jax.jit`, `jax.grad` or `jax.vmap`, it acts as `tl.to_jax` of the function's program. It
    changes no argument, and returns the results followed by the arrays that the function writes.

    Args:
        schedule: A function that takes an empty `Schedule` and adds steps. By default `Schedule.auto`.
    """
    if fn is None:
        return partial(jit, schedule=schedule)
    with uninterrupted():
        from tensorlab.jitting.dispatcher import Dispatcher  # Loads several dialects, and LLVM.

    return Dispatcher(fn, Schedule.auto if schedule is None else schedule)
