"""Following each NaN of a run, element by element, from what made it to the results."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from tensorlab.backends.program import Program, Step
from tensorlab.backends.reference.machine import Hooks, Reference
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import bare
from tensorlab.ir import UNKNOWN, Location, Op, Value, Values, free_values, has_only
from tensorlab.ir.locations import is_in_library
from tensorlab.ir.machine import Array
from tensorlab.view.widgets.causes import Causes, Probe, Shadow, causes_in, has_infinity, nans_in, spread
from tensorlab.view.widgets.visits import Activation, Visit

_SPREADING = frozenset({"broadcast", "layout", "cast"})


@dataclass(eq=False, repr=False, slots=True)
class Nan:
    """A place where a NaN began."""

    source: Op | Value
    """The op that made it from numbers, or the input that held it."""
    visit: Visit
    index: tuple[int, ...]
    """Its first element."""
    reaches: bool | None = False
    """Whether it gets to a result, to written memory or to a print. `None` if the run failed before that was known."""

    @property
    def call(self) -> int:
        """Which of the op's runs made it, from 0."""
        return self.visit.number

    @property
    def location(self) -> Location:
        """The user's own line that led to the op."""
        return users_line(self.source, self.visit) if isinstance(self.source, Op) else UNKNOWN

    def __repr__(self) -> str:
        where = f" at {self.location}" if self.location.line else ""
        fate = {True: ", reaches a result", False: ", discarded", None: ""}[self.reaches]
        return f"<NaN from {self.source!r}{where}{fate}>"


def users_line(op: Op, visit: Visit) -> Location:
    """A library's function has one body for all its calls, so only the call can say who wanted it."""
    places = [op.location, *(each.op.location for each in visit.lineage() if each.op)]
    known = [place for place in places if place.line]
    return next((place for place in known if not is_in_library(place)), known[0] if known else op.location)


def _leaves(values: Iterable[Array]) -> Iterator[Array]:
    for value in values:
        yield from _leaves(value) if isinstance(value, tuple | list) else [bare(value)]


class NanTracer:
    """Calls, loops and branches hand on the very arrays that they get, so a shadow goes by its array's identity."""

    def __init__(self, program: Program) -> None:
        self.ops: dict[Op, None] = {}
        """Those that gave a NaN, of their own or not."""
        self._program, self._causes = program, Causes()
        self._origins: dict[int, Nan] = {}
        self._fill = self._causes.new()
        """JAX spreads a constant NaN into a fill for reads out of bounds. It counts only once an op picks it."""
        self._shadows: dict[int, tuple[object, Shadow]] = {}
        self._memory: weakref.WeakKeyDictionary[Buffer, Array] = weakref.WeakKeyDictionary()
        self._reads: list[tuple[Array, Shadow]] = []
        self._writes: list[tuple[Buffer, Array]] = []
        self._has_printed = False
        self._inside: dict[Activation | None, set[int]] = {}
        self._sent: dict[Op, set[int]] = {}
        self._escaped: set[int] = set()

    @property
    def fill_escaped(self) -> bool:
        return self._fill in self._escaped

    def nans(self, has_ended: bool) -> list[Nan]:
        """Those that matter first, then the others, each in the order of the run. A loop counts for one iteration."""
        escaped, found = self._causes.behind(self._escaped), dict[object, Nan]()
        for cause, nan in sorted(self._origins.items(), key=lambda item: item[0] not in escaped):
            nan.reaches = True if cause in escaped else False if has_ended else None
            found.setdefault((nan.source, *(visit.op for visit in nan.visit.lineage())), nan)
        return list(found.values())

    # What the run reports.

    def entered(self, visit: Visit, args: Values, by: Activation) -> None:
        if by.op and not self._shadows and not self._memory:
            return
        for value, arg in zip(visit.block.args, args, strict=True):
            for data in _leaves([arg]):
                if by.op is None and type(data) is Buffer and (mask := nans_in(data.array)) is not None:
                    self._shadow_in(data)[...] = np.where(mask, self._origin(value, visit, mask), 0)
                elif id(data) not in self._shadows and (mask := nans_in(data)) is not None:
                    self._keep(data, self._around(by) if by.op else self._origin(value, visit, mask))

    def started(self, op: Op, operands: Values) -> None:
        if "collective" in op.decl.traits:
            self._sent.setdefault(op, set()).update(causes_in(map(self._shadow, _leaves(operands))))

    def accessed(self, buffer: Buffer, where: Array, is_write: bool) -> None:
        if is_write:
            self._writes.append((buffer, where))
        elif buffer.allocation in self._memory and np.count_nonzero(shadow := self._shadow_in(buffer)[where]):
            self._reads.append((shadow > 0, shadow.copy() if shadow.ndim else int(shadow)))

    def printed(self) -> None:
        self._has_printed = True

    def finished(self, visit: Visit, op: Op, results: Values, activation: Activation, has_nan: bool) -> None:
        if self._has_printed:
            self._escaped |= causes_in(shadow for _, shadow in self._inputs(activation))
        for at, data in enumerate(map(bare, results)) if has_nan else ():
            if (mask := nans_in(data)) is None:
                continue
            if id(data) not in self._shadows:
                self._keep(data, self._of_result(visit, op, at, mask, activation))
            if not self._is_fill(self._shadow(data)):
                self.ops[op] = None
            if (outer := activation.outer) and outer.op and outer.op.regions:
                self._inside.setdefault(outer, set()).update(causes_in([self._shadow(data)]))
        for buffer, where in self._writes:
            if (mask := nans_in(buffer.array[where])) is not None:
                shadow = self._completed(self._copied(mask, activation), visit, op, mask)
                self._shadow_in(buffer)[where] = np.where(mask, shadow, 0)
            elif buffer.allocation in self._memory:
                self._shadow_in(buffer)[where] = 0
        self._inside.pop(activation, None)
        self._reads, self._writes, self._has_printed = [], [], False

    def returned(self, values: Values) -> None:
        kept = [x for x in _leaves(values) if type(x) is not Buffer or x.allocation in self._memory]
        shadows = (self._shadow_in(x) if type(x) is Buffer else self._shadow(x) for x in kept)
        self._escaped |= causes_in(shadows)

    # Shadows.

    def _shadow(self, data: Array) -> Shadow:
        return self._shadows.get(id(data), (None, 0))[1]

    def _shadow_in(self, buffer: Buffer) -> Array:
        """Memory has one shadow, which all its views share."""
        if (base := buffer.allocation) not in self._memory:
            self._memory[base] = np.zeros(base.shape, np.int64)
        return buffer.over(self._memory[base])

    def _is_fill(self, shadow: Shadow) -> bool:
        return type(shadow) is int and shadow == self._fill

    def _keep(self, data: Array, shadow: Shadow) -> None:
        """An array's shadow goes when it does. A scalar has no weak reference, so it is kept, and its id with it."""
        key, shadows = id(data), self._shadows
        holder = weakref.ref(data, lambda _: shadows.pop(key, None)) if isinstance(data, np.ndarray) else data
        shadows[key] = holder, shadow

    def _origin(self, source: Op | Value, visit: Visit, mask: Array) -> int:
        index = tuple(map(int, np.unravel_index(mask.argmax(), mask.shape))) if mask.ndim else ()
        self._origins[cause := self._causes.new()] = Nan(source, visit, index)
        return cause

    def _inputs(self, activation: Activation) -> list[tuple[Array, Shadow]]:
        """Where the NaNs are in what the op has taken and read, and their causes."""
        operands = [data for data in _leaves(activation.operands) if id(data) in self._shadows]
        return [(data != data, self._shadow(data)) for data in operands] + self._reads

    def _around(self, activation: Activation) -> int:
        """What an op cuts out for its region, or puts together from it, may have any NaN that the op has seen."""
        return self._causes.union(
            causes_in(shadow for _, shadow in self._inputs(activation)) | self._inside.get(activation, set())
        )

    # From an op's operands to its results.

    def _of_result(self, visit: Visit, op: Op, at: int, mask: Array, activation: Activation) -> Shadow:
        traits, operands = op.decl.traits, [bare(each) for each in activation.operands]
        shadows = [self._shadow(data) for data in operands]
        is_fill = list(map(self._is_fill, shadows))
        if ("constant" in traits and mask.all()) or (is_fill == [True] and not _SPREADING.isdisjoint(traits)):
            return self._fill
        shadows = [0 if fill else shadow for shadow, fill in zip(shadows, is_fill, strict=True)]
        causes = causes_in(shadows)
        shadow: Shadow
        if activation.entries or op in self._sent:
            shadow = self._causes.union([self._around(activation), *self._sent.get(op, ())])
        elif not causes or not has_only(op):
            shadow = self._copied(mask, activation)
        elif "select" in traits:
            yes, no = spread(shadows[1], operands[1]), spread(shadows[2], operands[2])
            # A NaN in place of a NaN discards nothing. JAX fills the result of a failed factorisation so.
            shadow = no if is_fill[1] else yes if is_fill[2] else np.where(operands[0], yes, no)
        elif "elementwise" in traits and not mask.ndim:  # Scalar loops make millions of these.
            shadow = self._causes.union(causes)
        elif "elementwise" in traits and all(np.shape(data) in ((), mask.shape) for data in operands):
            parts = [spread(shadow, data) for shadow, data in zip(shadows, operands, strict=True) if np.any(shadow)]
            shadow = reduce(self._causes.merged, parts)
        else:
            may_make = any(is_fill) or ("layout" not in traits and any(map(has_infinity, operands)))
            shadow = self._causes.union(causes)
            if (len(causes) > 1 or may_make) and not free_values(op.replace(operands=())):
                follow = self._causes.moved if "layout" in traits else self._causes.computed
                found = follow(self._probe(op, at), operands, shadows)
                shadow = found if may_make else np.where(found, found, shadow)  # A sort moves NaNs by their number.
        return self._completed(shadow, visit, op, mask)

    def _probe(self, op: Op, at: int) -> Probe:
        machine, step = Reference(self._program, Hooks()), Step(op)
        machine.op = op

        def probe(operands: Sequence[Array]) -> Array:
            machine.env = dict(zip(op.operands, operands, strict=True))
            return bare(machine.apply(step, tuple(operands))[at])

        return probe

    def _copied(self, mask: Array, activation: Activation) -> Shadow:
        """An op with effects cannot run again. Unless it copies one array, each NaN may come from any other."""
        inputs = [(where, shadow) for where, shadow in self._inputs(activation) if not self._is_fill(shadow)]
        if len(inputs) == 1 and type(inputs[0][1]) is not int and np.array_equal(inputs[0][0], mask):
            return inputs[0][1]
        return self._causes.union(causes_in(shadow for _, shadow in inputs))

    def _completed(self, shadow: Shadow, visit: Visit, op: Op, mask: Array) -> Shadow:
        """The NaNs that have no cause are the op's own."""
        if type(shadow) is int or not shadow.ndim:
            return int(shadow) or self._origin(op, visit, mask)
        if (own := mask & (shadow == 0)).any():
            shadow = np.where(own, self._origin(op, visit, own), shadow)
        found = shadow[mask]
        return int(found[0]) if found.min() == found.max() else np.where(mask, shadow, 0)
