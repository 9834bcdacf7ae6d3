"""A module made ready to run: all that can be worked out once, and not each time that an op runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tensorlab.analysis.elementwise import same_shaped
from tensorlab.backends.faults import blame
from tensorlab.ir import (
    Block,
    Dialect,
    FloatType,
    Label,
    MemRefType,
    Module,
    Op,
    Region,
    RunError,
    Shape,
    ShapedType,
    TensorType,
    Type,
    UnsupportedError,
    Value,
    Values,
    VectorType,
    VerifyError,
    all_ops,
    compatible_shapes,
    counted,
    find_dialect,
    is_symbol_table,
    jax_rule,
    limits,
    symbols_in,
    verify,
)
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.effects import function_run_by, is_call
from tensorlab.ir.machine import Array
from tensorlab.ir.namespace import meaning_of
from tensorlab.ir.uses import last_uses, symbols_reached
from tensorlab.loops.updates import Updates

_MANY_ELEMENTS = 1 << 12


def check_size(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    size, limit = math.prod(shape) * dtype.itemsize, limits.MAX_ALLOCATION_BYTES
    if size > limit:
        raise RunError(f"needs {size:,} bytes for a value of shape {tuple(shape)}, and the limit is {limit:,}.")


def holds_numbers(type: Type) -> bool:
    """Whether the type's values are scalars, arrays or memrefs. Those of other types are a dialect's own affair."""
    element = type.element if isinstance(type, MemRefType) and isinstance(type.element, VectorType) else type
    return element.scalar.storage is not None


def array_dims(type: Type) -> Shape | None:
    """The dimensions of the array that holds a value of a type that `holds_numbers`."""
    if not isinstance(type, ShapedType):
        return ()
    return None if type.dims is None else type.dims + type.element.lanes


def refuse_six_bit_floats(op: Op) -> None:
    """XLA ends the process when it meets one."""
    for value in op.operands + op.results:
        if isinstance(element := value.type.scalar, FloatType) and element.width == 6:
            raise blame(op, UnsupportedError(f"needs XLA to hold values of type {element}, which it cannot."))


def dialect_of(type: Type) -> Dialect | None:
    spelling = str(type)
    return find_dialect(spelling[1:].partition(".")[0]) if spelling.startswith("!") else None


def _check_result(value: Array, type: Type) -> None:
    dims = array_dims(type)
    if not (hasattr(value, "dtype") and hasattr(value, "shape")):
        raise RunError(f"gave a Python {value.__class__.__name__} for a result of type {type}, and not an array.")
    if value.dtype != type.dtype:
        hint = "End with .astype. A number of NumPy's, such as xp.sqrt(2), widens what it meets."
        raise RunError(f"gave the dtype {value.dtype} for a result of type {type}. {hint}")
    if value.shape != dims:
        if not compatible_shapes(value.shape, dims):
            raise RunError(f"gave the shape {value.shape} for a result of type {type}.")
        check_size(value.shape, type.dtype)


def _reader(values: Sequence[Value]) -> Callable[[Mapping[Value, Array]], Values]:
    """Looks these values up in an environment. `itemgetter` is the quickest way, but gives a single value bare."""
    if len(values) > 1:
        return itemgetter(*values)
    return (lambda env: (env[values[0]],)) if values else (lambda env: ())


def _operand_reader(op: Op) -> Callable[[Mapping[Value, Array]], Values]:
    """Also compares the dynamic shapes of an element-wise op's operands, where NumPy and JAX would broadcast."""
    read, together = _reader(op.operands), same_shaped(op)
    alike = {value: value.type for value in op.operands if value in together and isinstance(value.type, ShapedType)}
    if len(alike) < 2 or all(type.is_static for type in alike.values()):
        return read

    def read_alike(env: Mapping[Value, Array]) -> Values:
        shapes = {value: env[value].shape for value in alike}
        if len(set(shapes.values())) > 1:
            raise _mismatch(op, {value: type.with_shape(shapes[value]) for value, type in alike.items()})
        return read(env)

    return read_alike


def _mismatch(op: Op, found: Mapping[Value, ShapedType]) -> RunError:
    """In the op's own words, if its inference refuses operands of these types."""
    try:
        if op.decl.infer:
            op.decl.infer(op.replace(operands=[Value(found.get(value, value.type)) for value in op.operands]))
    except VerifyError as error:
        return RunError(error.message)
    shapes = " and ".join(dict.fromkeys(str(type.shape) for type in found.values()))
    return RunError(f"needs operands of one shape, but was given {shapes}.")


class Step:
    """An op, with what every run of it needs."""

    def __init__(self, op: Op) -> None:
        self.op, self.run, self.traits = op, meaning_of(op.decl), op.decl.traits
        self.read = _operand_reader(op)
        self.computes = not self.traits.isdisjoint(("pure", "may_trap")) and not op.regions
        self.computes &= self.traits.isdisjoint(("collective", "maskable"))
        """Whether the results follow from the operands alone."""
        self.scalar: type | None = None
        """The class of the only result, if that is a number. Knowing it makes the commonest check quick."""
        self.ends: tuple[Value, ...] = ()
        """The large tensors that no later op needs."""
        self.elements: float = 0
        """How many elements the largest result has. Infinite where that is known only at run time."""
        for value in op.operands + op.results:
            if value.type.is_scalable:
                raise UnsupportedError(f"uses {value.type}, whose length depends on the processor, so it cannot run.")
        for result in op.results:
            if isinstance(shaped := result.type, ShapedType):
                self.elements = max(self.elements, shaped.size if shaped.is_static else math.inf)
                if shaped.is_static:
                    check_size(shaped.static_shape, shaped.dtype)
            elif op.decl.has_one_result and holds_numbers(result.type):
                self.scalar = result.type.dtype.type

    @cached_property
    def jax(self) -> Meaning:
        """The op's meaning on JAX. Asking for it imports the dialect's rules, and JAX with them."""
        refuse_six_bit_floats(self.op)
        if meaning := jax_rule(self.op.decl) or self.run:
            return meaning
        if "unknown" not in self.traits:
            raise UnsupportedError("cannot run: it is declared without a meaning.")
        if find_dialect(self.op.name.partition(".")[0]):
            raise UnsupportedError("cannot run: tensorlab does not have it.")
        raise UnsupportedError("cannot run: its dialect is unknown. If it is yours, declare it first, or pass --load.")

    def results(self, given: Array) -> Values:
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


class _LanewiseStep(Step):
    """A scalar op that is given arrays, so that its results have other shapes than their types."""

    def results(self, given: Array) -> Values:
        return (given,) if self.op.decl.has_one_result else tuple(given or ())


class Withheld:
    """Stands in for a value that was checked when it was made, and must not be looked at again."""

    __slots__ = ()


class Plan:
    """A block: the steps before its terminator, and where that can lead."""

    def __init__(self, block: Block) -> None:
        last = block.terminator if block.ops and "terminator" in block.terminator.decl.traits else None
        self.steps = [_step(op) for op in block.ops if op is not last]
        self.read = _reader(last.operands if last else ())
        self.jump = Step(last) if last and (last.successors or last.decl.run) else None
        self.passed = last.decl.successor_operands(last) if last else []
        """The values that go to each successor."""
        large = [(at, step) for at, step in enumerate(self.steps) if step.elements > _MANY_ELEMENTS]
        if large and not (last and last.successors):  # Or another block may use its values.
            self._end(large, last_uses(block))

    def _end(self, large: list[tuple[int, Step]], uses: Mapping[Value, int]) -> None:
        for at, step in large:
            for value in step.op.results:
                if isinstance(value.type, TensorType) and (end := uses.get(value, at)) < len(self.steps):
                    self.steps[end].ends += (value,)


def _step(op: Op) -> Step:
    try:
        return Step(op)
    except (RunError, UnsupportedError) as error:
        raise blame(op, error) from None


def _is_global(op: Op) -> bool:
    return "symbol" in op.decl.traits and op.decl.run is not None and not op.regions


class Program:
    """What the backends keep for a module, for as long as the module lives."""

    def __init__(self, module: Module) -> None:
        verify(module)
        self.module = Module(module.op, module.metadata)  # A twin, since the cache must not keep its key alive.
        self.plans: dict[Block, Plan] = {}
        self.neighbours = {module.op: module.symbols}
        """For each symbol, the table that it stands in."""
        for op in module.op, *module.walk():
            if is_symbol_table(op):
                table = symbols_in(op)
                self.neighbours.update(dict.fromkeys(table.values(), table))
        self.lanewise: Callable[[Op], Step] = cache(_LanewiseStep)
        self._targets: dict[Region, dict[Label | None, Block]] = {}
        self._globals: dict[Op, list[Op]] = {}
        self._has_globals = any(map(_is_global, self.neighbours))

    def target(self, region: Region, label: Label) -> Block:
        if region not in self._targets:
            self._targets[region] = {block.label: block for block in region.blocks}
        return self._targets[region][label]

    def globals_of(self, op: Op, function: Op) -> list[Op]:
        """The globals that an op of this function can reach, in its regions and through calls."""
        if not self._has_globals:
            return []
        if op not in self._globals:
            reached = symbols_reached([op], self.neighbours[function].get)
            users = all_ops([op, *reached])
            if any(is_call(each) and function_run_by(each) is None for each in users):  # It may call any function.
                reached = [*self.neighbours[function].values()]
            self._globals[op] = list(filter(_is_global, reached))
        return self._globals[op]

    @cached_property
    def updates(self) -> Updates:
        return Updates(self.module)

    def plan(self, block: Block) -> Plan:
        if (plan := self.plans.get(block)) is None:
            plan = self.plans[block] = Plan(block)
        return plan


_programs: WeakKeyDictionary[Module, Program] = WeakKeyDictionary()


def program_of(module: Module) -> Program:
    if (program := _programs.get(module)) is None:
        program = _programs[module] = Program(module)
    return program
