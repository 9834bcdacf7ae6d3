"""A module made ready to run: all that can be worked out once, and not each time that an op runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tensorlab.backends.faults import blame
from tensorlab.ir import (
    Block,
    Module,
    Op,
    RunError,
    ShapedType,
    Type,
    UnsupportedError,
    Value,
    Values,
    compatible_shapes,
    counted,
    jax_rule,
    limits,
    symbols_in,
    verify,
)


def check_size(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    size, limit = math.prod(shape) * dtype.itemsize, limits.MAX_ALLOCATION_BYTES
    if size > limit:
        raise RunError(f"needs {size:,} bytes for a value of shape {tuple(shape)}, and the limit is {limit:,}.")


def holds_numbers(type: Type) -> bool:
    """Whether the type's values are scalars, arrays or memrefs. Those of other types are a dialect's own affair."""
    return type.scalar.storage is not None


def _check_result(value: Any, type: Type) -> None:
    dims = type.dims if isinstance(type, ShapedType) else ()
    if not (hasattr(value, "dtype") and hasattr(value, "shape")):
        raise RunError(f"gave a Python {value.__class__.__name__} for a result of type {type}, and not an array.")
    if value.dtype != type.dtype:
        raise RunError(f"gave the dtype {value.dtype} for a result of type {type}.")
    if value.shape != dims:
        if not compatible_shapes(value.shape, dims):
            raise RunError(f"gave the shape {value.shape} for a result of type {type}.")
        check_size(value.shape, type.dtype)


def _reader(values: Sequence[Value]) -> Callable[[Mapping[Value, Any]], Values]:
    """Looks these values up in an environment. `itemgetter` is the quickest way, but gives a single value bare."""
    if len(values) > 1:
        return itemgetter(*values)
    return (lambda env: (env[values[0]],)) if values else (lambda env: ())


class Step:
    """An op, with what every run of it needs."""

    def __init__(self, op: Op) -> None:
        self.op, self.run, self.traits = op, op.decl.run, op.decl.traits
        self.read = _reader(op.operands)
        self.computes = not self.traits.isdisjoint(("pure", "may_trap")) and not op.regions
        """Whether the results follow from the operands alone."""
        self.scalar: type | None = None
        """The class of the only result, if that is a number. Knowing it makes the commonest check quick."""
        self.elements: float = 0
        """How many elements the largest result has. Infinite where that is known only at run time."""
        for result in op.results:
            if isinstance(shaped := result.type, ShapedType):
                self.elements = max(self.elements, shaped.size if shaped.is_static else math.inf)
                if shaped.is_static:
                    check_size(shaped.static_shape, shaped.dtype)
            elif op.decl.has_one_result and holds_numbers(result.type):
                self.scalar = result.type.dtype.type

    @cached_property
    def jax(self) -> Any:
        """The op's meaning on JAX. Asking for it imports the dialect's rules, and JAX with them."""
        if meaning := jax_rule(self.op.decl) or self.run:
            return meaning
        why = "its dialect is unknown" if "unknown" in self.traits else "it is declared without a meaning"
        raise UnsupportedError(f"cannot run: {why}.")

    def results(self, given: Any) -> Values:
        """What a meaning gave, as one value for each result, once it is seen to fit their types."""
        if given.__class__ is self.scalar:
            return (given,)
        if not (results := self.op.results) and given is None:
            return ()
        if self.op.decl.has_one_result:
            given = (given,)
        elif given is None:
            given = ()
        elif not isinstance(given, tuple | list):
            raise RunError(f"must give a sequence of {counted(len(results), 'result')}, and gave one bare value.")
        if len(given) != len(results):
            raise RunError(f"has {counted(len(results), 'result')}, but gave {len(given)}.")
        for value, result in zip(given, results, strict=True):
            if holds_numbers(result.type) and not isinstance(value, Withheld):
                _check_result(value, result.type)
        return tuple(given)


class Withheld:
    """Stands in for a value that was checked when it was made, and must not be looked at again."""

    __slots__ = ()


class Plan:
    """A block: the steps before its terminator, and where that can lead."""

    def __init__(self, block: Block) -> None:
        last = block.terminator if block.ops and "terminator" in block.terminator.decl.traits else None
        self.steps = [_step(op) for op in block.ops if op is not last]
        self.read = _reader(last.operands if last else ())
        self.jump = Step(last) if last and last.successors else None
        self.passed = [last[group] if group else () for group in last.decl.successors.values()] if last else []
        """The values that go to each successor."""


def _step(op: Op) -> Step:
    try:
        return Step(op)
    except (RunError, UnsupportedError) as error:
        raise blame(op, error) from None


class Program:
    """What the backends keep for a module, for as long as the module lives."""

    def __init__(self, module: Module) -> None:
        verify(module)
        self.module = Module(module.op, module.metadata)  # A twin, since the cache must not keep its key alive.
        self.plans: dict[Block, Plan] = {}
        self.neighbours = {module.op: module.symbols}
        """For each symbol, the table that it stands in."""
        for op in module.op, *module.walk():
            if "symbol_table" in op.decl.traits:
                table = symbols_in(op)
                self.neighbours.update(dict.fromkeys(table.values(), table))

    def plan(self, block: Block) -> Plan:
        if (plan := self.plans.get(block)) is None:
            plan = self.plans[block] = Plan(block)
        return plan


_programs: WeakKeyDictionary[Module, Program] = WeakKeyDictionary()


def program_of(module: Module) -> Program:
    if (program := _programs.get(module)) is None:
        program = _programs[module] = Program(module)
    return program
