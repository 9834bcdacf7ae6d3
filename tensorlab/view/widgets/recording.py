"""A run of a program. It keeps summaries and the inputs, and runs again for whatever else is asked of it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import numpy as np

from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.signature import Signature
from tensorlab.ir import Error, MemRefType, Module, Op, Value, Values
from tensorlab.ir.machine import Array
from tensorlab.view.widgets.nans import NanTracer
from tensorlab.view.widgets.values import Summaries, Summary, contents
from tensorlab.view.widgets.visits import Activation, Visit, Watcher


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
        self._replay(_Replay(visits, values, lambda value, data: summaries.add([value], [data])))
        self._require_the_same(found := summaries.close())
        return found

    def arrays(self, values: Collection[Value], visit: Visit) -> list[Array]:
        """Copies of what these values held in one visit."""
        found: dict[Value, Array] = {}
        self._replay(_Replay([visit], values, found.__setitem__))
        if len(found) < len(set(values)):
            raise Error("the run stopped before it computed this value.")
        summaries = Summaries()
        summaries.add(list(found), list(found.values()))
        self._require_the_same(summaries.close())
        return [contents(found[value]) for value in values]

    def _replay(self, replay: _Replay) -> None:
        try:
            with suppress(_Done):
                replay.watch(self._signature, self._arguments, Hooks(printed=lambda *_: None))
        except Error as error:
            if not self.error or error.message != self.error.message:
                raise

    def _require_the_same(self, again: dict[Value, Summary]) -> None:
        if not all(value in self.summaries and self.summaries[value].covers(each) for value, each in again.items()):
            raise Error("the program now computes other values than were recorded. Call run() again.")


def values_in(visit: Visit) -> set[Value]:
    ops = [op for op in visit.block.ops if "terminator" not in op.decl.traits]
    return {*visit.block.args, *(value for op in ops for value in op.operands + op.results)}


class _Done(BaseException):
    """Ends a replay. The machine would take an `Exception` for a fault of the running op."""


class _Replay(Watcher):
    """Hands over each wanted value once, as it was in one of these visits, and stops at the last."""

    def __init__(
        self, visits: Iterable[Visit], values: Iterable[Value], take: Callable[[Value, Array], object]
    ) -> None:
        super().__init__()
        self._places = {(visit.block, visit.number) for visit in visits}
        self._wanted, self._take = set(values), take
        self._needs_the_end = any(isinstance(value.type, MemRefType) for value in self._wanted)

    def started(self, visit: Visit, op: Op, operands: Values) -> None:
        self._see(visit, op.operands, operands)

    def entered(self, visit: Visit, args: Values, by: Activation) -> None:
        self._see(visit, visit.block.args, args)

    def finished(self, visit: Visit, op: Op, results: Values, activation: Activation) -> None:
        self._see(visit, op.results, results)

    def _see(self, visit: Visit, values: Iterable[Value], arrays: Values) -> None:
        if (visit.block, visit.number) not in self._places:
            return
        for value, data in zip(values, arrays, strict=True):
            if value in self._wanted:
                self._wanted.remove(value)
                self._take(value, data)
        if not self._wanted and not self._needs_the_end:
            raise _Done
