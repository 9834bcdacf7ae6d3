"""The loop that both backends share. It walks a region, and all the variety lives in the ops' meanings."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from tensorlab.backends.faults import blame
from tensorlab.backends.program import Plan, Program, Step, check_size, dialect_of
from tensorlab.dialects._runner import call_declared
from tensorlab.ir import (
    Block,
    Machine,
    MemRefType,
    Op,
    Region,
    RunError,
    Type,
    Value,
    Values,
    suggestion,
)
from tensorlab.ir.layouts import Descriptor, placed
from tensorlab.ir.machine import Array, Memref, Variable

M = TypeVar("M", bound=Memref)


def laid_out(contents: Array, type: MemRefType, hold: Callable[[Array], M]) -> M:
    """A memref of this type with these contents. `hold` makes an allocation of an array."""
    if type.layout is None:
        return hold(contents)
    if (descriptor := placed(type, contents.shape[: type.rank]).of_lanes(type.element.lanes)).is_dense:
        return hold(contents)
    check_size([descriptor.length], np.dtype(np.int32))
    sources = np.zeros(descriptor.length, np.int32)
    sources[descriptor.positions().ravel()] = np.arange(contents.size)
    view: M = hold(contents.reshape(-1)[sources]).viewed(descriptor)
    return view


class Evaluator(Machine):
    """A machine that keeps the values of the running function in `env`."""

    def __init__(self, program: Program) -> None:
        self.program, self.module = program, program.module
        self.env: dict[Value, Array] = {}
        self.op = self.function = program.module.op
        """The running op, which faults are about, and the function around it."""
        self.variables: dict[Op, Memref] = {}
        """The memory of each global that the run has used."""
        self._addresses: WeakKeyDictionary[Memref, int] = WeakKeyDictionary()
        self._unused_addresses = count(1 << 32, 1 << 32)

    @abstractmethod
    def apply(self, step: Step, operands: Values) -> Values:
        """The results of one op."""

    @abstractmethod
    def choose(self, jump: Step, operands: Values) -> int:
        """Which of its successors a terminator takes."""

    @abstractmethod
    def hold(self, variable: Variable) -> Memref:
        """New memory for a global."""

    def enter(self, block: Block, args: Values) -> Plan:
        return self.program.plan(block)

    def forget(self, values: Sequence[Value]) -> None:
        """Says that these values will not be read again."""

    def region(self, region: Region, *args: Array) -> Values:
        if not region.blocks:
            return ()
        around, env, block, apply = self.op, self.env, region.entry, self.apply
        try:
            while True:
                plan = self.enter(block, args)
                env.update(zip(block.args, args, strict=True))
                for step in plan.steps:
                    self.op = op = step.op
                    results = apply(step, step.read(env))
                    if len(results) == 1:
                        env[op.results[0]] = results[0]
                    elif results:
                        env.update(zip(op.results, results, strict=True))
                    if step.ends:
                        self.forget(step.ends)
                if plan.jump is None:
                    return plan.read(env)
                self.op = op = plan.jump.op
                taken = self.choose(plan.jump, plan.read(env))
                args = tuple([env[value] for value in plan.passed[taken]])
                block = self.program.target(region, op.successors[taken])
        except Exception as error:
            named = blame(self.op, error)
            raise named.with_traceback(None) from named.__cause__
        finally:
            self.op = around

    def value_of(self, value: Value) -> Array:
        return self.env[value]

    def lanewise(self, op: Op, *operands: Array) -> Values:
        around, self.env = self.env, dict(zip(op.operands, operands, strict=True))
        try:
            with self.running(op):
                return self.apply(self.program.lanewise(op), operands)
        finally:
            self.env = around

    @contextmanager
    def running(self, op: Op) -> Iterator[None]:
        around, self.op = self.op, op
        try:
            yield
        except Exception as error:
            named = blame(op, error)
            raise named.with_traceback(None) from named.__cause__
        finally:
            self.op = around

    def symbol(self, name: str) -> Op:
        table = self.program.neighbours[self.function]
        if name not in table:
            raise RunError(f"refers to @{name}, which is not defined.{suggestion(name, table, '@')}")
        return table[name]

    def variable(self, name: str) -> Memref:
        return self.memory_of(self.symbol(name))

    def memory_of(self, symbol: Op) -> Memref:
        if symbol not in self.variables:
            if symbol.decl.run is None:
                raise RunError(f"uses @{symbol.symbol}, which is not a global.")
            variable = symbol.decl.run(self, symbol)
            check_size(variable.type.static_shape, variable.type.dtype)
            self.variables[symbol] = self.hold(variable)
        return self.variables[symbol]

    def view(self, memref: Memref, descriptor: Descriptor, is_part: bool = False) -> Memref:
        if not is_part and 0 not in descriptor.sizes:
            least, greatest = descriptor.reach()
            message = (
                f"makes a view at the offset {{}} that reaches outside its allocation of {memref.capacity} elements."
            )
            self.undefined_if((least < 0) | (greatest >= memref.capacity), message, descriptor.offset)
        return memref.viewed(descriptor, is_part)

    def retype(self, memref: Memref, shape: Sequence[int], element: Type) -> Memref:
        return memref.retyped((*shape, *element.lanes), element.dtype)

    def address(self, memref: Memref) -> int:
        return self._addresses.setdefault(memref.allocation, next(self._unused_addresses))

    def call(self, name: str, *args: Array) -> Values:
        return self.invoke(self.symbol(name), args)

    def to_python(self, value: Array, type: Type) -> object:
        """A result of the entry, which is `self.op` by now, in the form that its type's dialect gives to callers."""
        dialect = dialect_of(type)
        if not (dialect and dialect.to_python):
            return value
        with self.running(self.op):
            return dialect.to_python(self, value, type)

    def invoke(self, function: Op, args: Values) -> Values:
        if not function.regions[0].blocks:
            return call_declared(self, function, args)
        caller = self.env, self.function
        self.env, self.function = {}, function
        try:
            return self.region(function.regions[0], *args)
        finally:
            self.env, self.function = caller
