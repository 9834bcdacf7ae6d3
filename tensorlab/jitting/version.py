"""A function as it was read for some calls, and how such a call runs."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import cached_property
from operator import call as called
from operator import is_
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tensorlab.backends import to_jax
from tensorlab.backends.arguments import overlap
from tensorlab.backends.native.direct import Executable, Kernels
from tensorlab.backends.signature import Signature
from tensorlab.frontends import PYTHON_PIPELINE
from tensorlab.frontends.python.calls import ArgumentView, Reading, Result
from tensorlab.frontends.python.values import leaves as leaves_of
from tensorlab.frontends.python.values import mapped
from tensorlab.ir import Error, FunctionType, Module, RunError, types_of
from tensorlab.jitting.calls import Call, is_array
from tensorlab.jitting.exceptions import in_python
from tensorlab.rewrite import apply
from tensorlab.scheduling import Schedule


class Version:
    def __init__(self, reading: Reading, call: Call) -> None:
        self.reading, self.module = reading, apply(reading.module, PYTHON_PIPELINE)
        self._type = self.module.ops[-1]["function_type"]
        self.arrays = [at for at, leaf in enumerate(call.leaves) if is_array(leaf)]
        self.numbers = [(at, type.dtype) for at, type in enumerate(self._type.inputs) if at not in self.arrays]
        self._finders: list[Any] = [find for find, _ in reading.lookups]
        self._found = [found for _, found in reading.lookups]
        self._contents = [*map(_contents, self._found)]
        self._mutable = [(x, _contents(x)) for x in self._found if _is_mutable(x)]
        self._captured = [x for x in leaves_of(self._found) if isinstance(x, np.ndarray)]

    def is_current(self) -> bool:
        """Whether what the function reads from outside is as it was."""
        if not all(map(is_, map(called, self._finders), self._found)):
            return [_contents(find()) for find in self._finders] == self._contents
        return not self._mutable or all(_contents(x) == contents for x, contents in self._mutable)

    # On NumPy's arrays.

    def compile(self, scheduler: Callable[[Schedule], Schedule]) -> None:
        self.schedule = scheduler(Schedule(self.module))
        if not isinstance(self.schedule, Schedule):
            raise Error(f"schedule= must give a Schedule, but gave a {type(self.schedule).__name__}.")
        unused = {x.result for x in leaves_of(self.reading.returned) if isinstance(x, ArgumentView)}
        kernels = Kernels(Signature(_without_results(self.schedule.module, unused), None))
        self.executable, self.unused = Executable(kernels.kernel(None), kernels.module), sorted(unused)

    def has_conflict(self, leaves: Sequence[Any], aliases: Container[int] = ()) -> bool:
        """Whether an array that is written is read-only, or overlaps one that the program takes to be apart from it."""
        for at in self.executable.written:
            others = [leaves[other] for other in self.arrays if other != at and other not in aliases] + self._captured
            if not leaves[at].flags.writeable or any(overlap(leaves[at], other) for other in others):
                return True
        return False

    def run(self, call: Call) -> Any:
        leaves = call.leaves
        for at, dtype in self.numbers:
            leaves[at] = np.array(leaves[at], dtype)
        try:
            results = self.executable(leaves)
        except RunError as error:
            raise in_python(error, self.reading.raised) from None
        for at in self.unused:
            results.insert(at, None)
        return _returned(self.reading.returned, results, leaves)

    # On JAX's.

    @cached_property
    def function(self) -> Callable[..., Any]:
        return to_jax(_without_results(self.module, set(range(self.reading.result_count, len(self._type.results)))))


def _without_results(module: Module, unused: set[int]) -> Module:
    """A result that is a view of an argument is made by the caller, since the program would return a copy."""
    if not unused:
        return module
    *others, function = module.ops
    *ops, end = function.body.ops
    kept = [value for at, value in enumerate(end.operands) if at not in unused]
    type = FunctionType(function["function_type"].inputs, types_of(kept))
    function = function.with_ops([*ops, end.replace(operands=kept)])
    return module.with_ops([*others, function.replace(attrs={"function_type": type})])


def _returned(x: Any, results: Sequence[Any], leaves: Sequence[Any]) -> Any:
    if type(x) is Result:
        return x.kind(results[x.at]) if x.kind else results[x.at]
    if isinstance(x, tuple | list | dict):
        return mapped(lambda leaf: _returned(leaf, results, leaves), x)
    if not isinstance(x, ArgumentView):
        return x
    array = leaves[x.at]
    if x.axes is None:
        return array
    offsets, axes = _returned((x.offsets, x.axes), results, leaves)
    strides = [sum(by * array.strides[axis] for by, axis in steps) for _, steps in axes]
    return as_strided(array[*(slice(at, None) for at in offsets), ...], [size for size, _ in axes], strides)


def _is_mutable(x: object) -> bool:
    return any(map(_is_mutable, x)) if isinstance(x, tuple) else isinstance(x, np.ndarray | list | dict)


def _contents(x: Any) -> Any:
    """Something that compares equal if the reader would make the same of it."""
    if isinstance(x, np.ndarray):
        return x.dtype, x.shape, x.tobytes()
    if isinstance(x, tuple | list | dict):
        return type(x), [*map(_contents, x.items() if isinstance(x, dict) else x)]
    return type(x), repr(x) if isinstance(x, float | complex | np.inexact) else x
