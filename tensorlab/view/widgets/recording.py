"""A run of a program. It keeps summaries and the inputs, and runs again for whatever else is asked of it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

import numpy as np

from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.signature import Signature
from tensorlab.ir import Block, Error, MemRefType, Module, Op, Value, Values
from tensorlab.ir.machine import Array
from tensorlab.view.widgets.nans import NanTracer
from tensorlab.view.widgets.values import Summaries, Summary, contents
from tensorlab.view.widgets.visits import Activation, Visit, Watcher

Take = Callable[[Value, Array], object]


class Recording(Watcher):
    """Runs a module on the reference backend. Arguments that do not fit raise; any later error is kept in `error`."""

    def __init__(self, module: Module, inputs: tuple[object, ...], entry: str | None) -> None:
        super().__init__()
        self._signature = signature = Signature(module, entry)
        # The caller may change a NumPy array before the next run, which must be like this one.
        given = signature.convert(signature.leaves(inputs))
        self._arguments = [np.array(data) if isinstance(data, np.ndarray) else data for data in given]
        paths = signature.paths(module.metadata.get("parameters", ()))
        self.paths = dict(zip(signature.function.body.args, paths, strict=False))
        """Where each input is in the pytrees that the caller passed."""
        self.error: Error | None = None
        self.last: tuple[Op, Visit] | None = None
        """The last op that began."""
        self._summaries, self._tracer = Summaries(), NanTracer(signature.program)
        hooks = Hooks(printed=self._print, accessed=self._tracer.accessed, returned=self._tracer.returned)
        try:
            self.watch(signature, self._arguments, hooks)
        except Error as error:
            self.error = type(error)(error.message, error.location)  # Its traceback would hold every array.
        self.summaries = self._summaries.close()
        self.nans = self._tracer.nans(has_ended=self.error is None)
        self.with_nans, self.returns_constant_nan = self._tracer.ops, self._tracer.fill_escaped
        del self._tracer

    def started(self, visit: Visit, op: Op, operands: Values) -> None:
        self.last = op, visit
        self._tracer.started(op, operands)

    def entered(self, visit: Visit, args: Values, by: Activation) -> None:
        self._summaries.add(visit.block.args, args)
        self._tracer.entered(visit, args, by)

    def finished(self, visit: Visit, op: Op, results: Values, activation: Activation) -> None:
        self._tracer.finished(visit, op, results, activation, has_nan=self._summaries.add(op.results, results))

    def _print(self, text: str, values: Values) -> None:
        sys.stdout.write(text)
        self._tracer.printed()

    def summaries_in(self, visits: Collection[Visit]) -> dict[Value, Summary]:
        """Of the values that these visits define or use."""
        summaries, values = Summaries(), [value for visit in visits for value in values_in(visit)]
        self._replay(visits, values, lambda value, data: summaries.add([value], [data]))
        self._require_the_same(found := summaries.close())
        return found

    def arrays(self, values: Collection[Value], visit: Visit) -> list[Array]:
        """Copies of what these values held in one visit."""
        found: dict[Value, Array] = {}
        self._replay([visit], values, found.__setitem__)
        if len(found) < len(set(values)):
            raise Error("the run stopped before it computed this value.")
        summaries = Summaries()
        summaries.add(list(found), list(found.values()))
        self._require_the_same(summaries.close())
        return [contents(found[value]) for value in values]

    def _replay(self, visits: Collection[Visit], values: Iterable[Value], take: Take) -> None:
        replay = _Replay(visits, values, {each.block for each in visits if len(self.visits[each.block]) > 1}, take)
        try:
            with suppress(_Done):
                replay.watch(self._signature, self._arguments, Hooks(printed=lambda *_: None))
        except Error as error:
            if not self.error or error.message != self.error.message:
                raise
        replay.finish()

    def _require_the_same(self, again: dict[Value, Summary]) -> None:
        fixed = [value for value in again if not isinstance(value.type, MemRefType)]
        if not all(value in self.summaries and self.summaries[value].covers(again[value]) for value in fixed):
            raise Error("the program now computes other values than were recorded. Call run() again.")


def values_in(visit: Visit) -> set[Value]:
    ops = [op for op in visit.block.ops if "terminator" not in op.decl.traits]
    return {*visit.block.args, *(value for op in ops for value in op.operands + op.results)}


class _Done(BaseException):
    """Ends a replay. The machine would take an `Exception` for a fault of the running op."""


class _Replay(Watcher):
    """Hands over each wanted value once, as it was in one of these visits, and stops at the last.

    Memory is handed over when its visit ends, or when the run does if the block runs only once.
    """

    def __init__(
        self, visits: Iterable[Visit], values: Iterable[Value], repeated: Collection[Block], take: Take
    ) -> None:
        super().__init__()
        self._wanted, self._repeated, self._take = set(values), repeated, take
        self._memory: dict[tuple[Block, int], dict[Value, Buffer]] = {(each.block, each.number): {} for each in visits}

    def started(self, visit: Visit, op: Op, operands: Values) -> None:
        self._see(visit, op.operands, operands, is_last=False)

    def entered(self, visit: Visit, args: Values, by: Activation) -> None:
        self._see(visit, visit.block.args, args, is_last=False)

    def finished(self, visit: Visit, op: Op, results: Values, activation: Activation) -> None:
        self._see(visit, op.results, results, is_last=visit.block in self._repeated and op is _last_op(visit.block))

    def finish(self) -> None:
        for memory in self._memory.values():
            self._hand_over(memory)

    def _see(self, visit: Visit, values: Iterable[Value], arrays: Values, is_last: bool) -> None:
        if (memory := self._memory.get((visit.block, visit.number))) is None:
            return
        seen = dict(zip(values, arrays, strict=True))
        memory.update({value: data for value, data in seen.items() if type(data) is Buffer})
        self._hand_over({value: data for value, data in seen.items() if value not in memory})
        if is_last:
            self._hand_over(memory)
        if not self._wanted:
            raise _Done

    def _hand_over(self, found: Mapping[Value, Array]) -> None:
        for value in self._wanted.intersection(found):
            self._wanted.remove(value)
            self._take(value, found[value].snapshot() if type(found[value]) is Buffer else found[value])


def _last_op(block: Block) -> Op:
    return block.ops[-2 if "terminator" in block.ops[-1].decl.traits else -1]
