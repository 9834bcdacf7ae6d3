"""Asking NumPy itself what a call gives, on small arrays that stand in for the program's.

That tells the results' dtypes, which of them are views, and whether the arguments are wrong.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from tensorlab.frontends.python.arrays import dtype_of
from tensorlab.frontends.python.routines.arguments import Call
from tensorlab.frontends.python.routines.names import GROWING, SUBSCRIPTING
from tensorlab.frontends.python.values import Buffer, Number, Object, Size, View, is_array, mapped
from tensorlab.ir import UnsupportedError, Value

_SMALL = 4
"""Sizes below this stay as they are."""
_MAX_COUNT = 256
_MAX_UNKNOWN = 10
"""Every set of them may be tried."""
_ERRORS = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)


class Rehearsal(NamedTuple):
    result: Object
    memory: list[tuple[Buffer, np.ndarray[Any, Any]]]
    """What stood in for each view."""

    def source_of(self, result: Object) -> Buffer | None:
        """The buffer that a result is a view of."""
        return next((buffer for buffer, stand_in in self.memory if np.may_share_memory(result, stand_in)), None)


def perform(call: Call, stand_in: Callable[[Object], Object] = lambda x: x) -> Object:
    """Calls NumPy, with its error as ours."""
    args, keywords = mapped(lambda x: stand_in(x) if isinstance(x, Number | View) else x, (call.args, call.keywords))
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return call.function(*args, **keywords)
    except _ERRORS as error:
        raise UnsupportedError(f"{call.name} fails: {str(error).rstrip('.')}.") from error


def _filled(shape: list[int], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """Numbers that suit any function: they are positive, and so are the matrices' eigenvalues."""
    if np.prod(shape, dtype=float) > 1 << 16:
        return np.broadcast_to(dtype.type(1), shape)
    return (np.ones(shape) + (np.eye(shape[-2], shape[-1]) if len(shape) > 1 else 0)).astype(dtype)[...]


def _rehearse_at(call: Call, sizes: Mapping[Size, int]) -> Rehearsal:
    memory = []

    def stand_in(x: Number | View) -> Object:
        is_zero = call.function in SUBSCRIPTING and any(x is each for each in (*call.args, *call.keywords.values()))
        made = (np.zeros if is_zero else _filled)([sizes[size] for size in x.shape], dtype_of(x))
        if isinstance(x, View):
            memory.append((x.buffer, made))
        return made if is_array(x) else made.item() if x.kind.weak else made[()]

    return Rehearsal(perform(call, stand_in), memory)


def _sizes(call: Call) -> tuple[list[int], list[Value]]:
    """Those that are known, and those that are not."""
    lengths = [len(x) for x in call.args if isinstance(x, tuple)]
    sizes = dict.fromkeys([*lengths, *(size for x in call.operands for size in x.shape)])
    return sorted(x for x in sizes if isinstance(x, int)), [x for x in sizes if isinstance(x, Value)]


def _scales(call: Call) -> list[dict[Size, int]]:
    """Sizes to try. Known ones that differ still do. Unknown ones are all equal, if need be to a known one."""
    known, unknown = _sizes(call)
    small: dict[Size, int] = {size: min(size, _SMALL + at) for at, size in enumerate(known)}
    true: dict[Size, int] = {size: size for size in known}  # A subscript or a count may need these.
    return [
        scale | dict.fromkeys(unknown, size)
        for scale in (small, true)
        for size in ([_SMALL + len(known), *scale.values()] if unknown else [0])
    ]


def _works(call: Call, sizes: Mapping[Size, int]) -> bool:
    try:
        _rehearse_at(call, sizes)
    except UnsupportedError:
        return False
    return True


def _suitable(call: Call) -> dict[Size, int]:
    """If none works, the last gives the error."""
    *first, last = _scales(call)
    return next((sizes for sizes in first if _works(call, sizes)), last)


def _modest(call: Call) -> Call:
    """With a small result."""
    if call.function not in GROWING:
        return call
    args, keywords = mapped(lambda x: min(x, _MAX_COUNT) if type(x) is int else x, (call.args, call.keywords))
    return call._replace(args=args, keywords=keywords)


def rehearse(call: Call) -> Rehearsal:
    call = _modest(call)
    return _rehearse_at(call, _suitable(call))


def tied_sizes(call: Call) -> list[list[Size]]:
    """The unknown sizes, in groups that must be equal: none of a group can grow without the others."""
    call = _modest(call)
    sizes, (known, left), groups = _suitable(call), _sizes(call), list[list[Size]]()
    if len(left) > _MAX_UNKNOWN:
        raise UnsupportedError(f"{call.name} takes at most {_MAX_UNKNOWN} sizes that are not constants.")
    for count in range(1, len(left) + 1):
        for group in combinations(left, count):
            if set(group) <= set(left) and _works(call, sizes | {size: sizes[size] + 1 for size in group}):
                groups.append([*group])
                left = [size for size in left if size not in group]
    return [*groups, [*(size for size in known if sizes[size] == sizes[left[0]]), *left]] if left else groups
