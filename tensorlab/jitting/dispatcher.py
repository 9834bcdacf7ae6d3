"""Finds the version of a function that serves a call, or makes one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, update_wrapper
from typing import Any

from tensorlab.frontends.python.calls import read_call
from tensorlab.frontends.python.entry import source_of
from tensorlab.frontends.python.source import Function
from tensorlab.ir import Error, RunError, ScheduleError, UnsupportedError
from tensorlab.jitting.assumptions import Assumptions, Facts, generalisations, leaving_open
from tensorlab.jitting.calls import Call, is_array, is_inexact
from tensorlab.jitting.exceptions import in_python
from tensorlab.jitting.version import Version
from tensorlab.scheduling import Schedule


@dataclass
class _Family:
    """The versions for calls that differ only in sizes and in the values of numbers."""

    versions: list[tuple[Assumptions, Version]] = field(default_factory=list)
    seen: list[Facts] = field(default_factory=list)
    """The facts of the call that each was made for."""
    refused: set[Assumptions] = field(default_factory=set)

    def choices(self, call: Call) -> Iterator[Assumptions]:
        """What a new version for this call might assume, in the order in which to try."""
        sizes, floats = call.positions(is_array), call.positions(is_inexact)
        if not call.is_of_jax:  # XLA compiles for each shape anyway, and needs the integers that give shapes.
            yield from (x for x in generalisations(call.facts, self.seen, sizes, floats) if x not in self.refused)
        # The function may need a float as a constant. An integer may be refused as one, in a branch that does not run.
        for open in dict.fromkeys([floats, frozenset(), frozenset(range(len(call.facts))) - sizes]):
            yield leaving_open(open, call.facts)


class Dispatcher:
    """What `tl.jit` makes of a function."""

    def __init__(self, fn: Callable[..., Any], scheduler: Callable[[Schedule], Schedule]) -> None:
        if not callable(fn) or not callable(scheduler):
            wrong = scheduler if callable(fn) else fn
            raise Error(f"jit takes a function, and as schedule= a function of a Schedule, not {wrong!r:.60}.")
        self.py_func = getattr(fn, "py_func", fn)
        """The original function, which runs as plain Python."""
        update_wrapper(self, self.py_func, updated=())
        self._scheduler, self._signature = scheduler, inspect.signature(self.py_func, follow_wrapped=False)
        parameters = self._signature.parameters.values()
        self._count = len(parameters) if all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters) else None
        self._families: dict[Hashable, _Family] = {}

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        call = self._call(args, keywords)
        version = self._version(call, {})
        if call.is_of_jax:
            return version.function(*call.leaves)
        if version.has_conflict(call.leaves):
            aliases = _aliases(call)
            if not aliases or (version := self._version(call, aliases)).has_conflict(call.leaves, aliases):
                return self.py_func(*args, **keywords)
        return version.run(call)

    def schedule(self, /, *args: Any, **keywords: Any) -> Schedule:
        """The schedule that a call with these arguments runs. It displays its steps, and `.module` is its program."""
        if (call := self._call(args, keywords)).is_of_jax:
            raise Error("a schedule is for a call with NumPy arrays. On JAX's, XLA orders the loops.")
        version = self._version(call, {})
        return (self._version(call, _aliases(call)) if version.has_conflict(call.leaves) else version).schedule

    def __repr__(self) -> str:
        return f"tl.jit({self.py_func!r})"

    def __reduce__(self) -> str | tuple[object, ...]:
        """By name if it has taken its function's name, as a decorator does."""
        name, home = self.py_func.__qualname__, self.py_func.__globals__
        return name if home.get(name) is self else (Dispatcher, (self.py_func, self._scheduler))

    @cached_property
    def _source(self) -> Function:
        return source_of(self.py_func)

    def _call(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Call:
        if len(args) == self._count and not keywords:
            return Call(args, keywords)
        bound = self._signature.bind(*args, **keywords)
        bound.apply_defaults()
        return Call(bound.args, bound.kwargs)

    def _version(self, call: Call, aliases: Mapping[int, int]) -> Version:
        key = (call.outline, *aliases.items())
        family = self._families.get(key) or self._families.setdefault(key, _Family())
        for assumed, version in family.versions:
            if assumed.hold_for(call.facts):
                if version.is_current():
                    return version
                family = self._families[key] = _Family()
                break
        errors: dict[Assumptions, Error] = {}
        for assumed in family.choices(call):
            try:
                version = self._make(call, assumed, aliases)
            except (UnsupportedError, RunError, ScheduleError) as error:
                errors[assumed] = error
            else:
                family.versions.append((assumed, version))
                family.seen.append(call.facts)
                family.refused.update(errors)
                return version
        raise in_python(errors[leaving_open(call.positions(is_inexact), call.facts)], {}) from None

    def _make(self, call: Call, assumed: Assumptions, aliases: Mapping[int, int]) -> Version:
        version = Version(read_call(self._source, *call.parameters(self._signature, assumed, aliases)), call)
        if not call.is_of_jax:
            version.compile(self._scheduler)
        return version


def _aliases(call: Call) -> dict[int, int]:
    """For each array that has the very elements of an earlier one, where that is."""
    firsts: dict[Hashable, int] = {}
    arrays = {at: (x.ctypes.data, x.shape, x.strides, x.dtype) for at, x in enumerate(call.leaves) if is_array(x)}
    return {at: first for at, layout in arrays.items() if (first := firsts.setdefault(layout, at)) != at}
