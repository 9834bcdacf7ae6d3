"""Where a run is at each moment: in which call of a function, and in which iteration of a loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace

from tensorlab.backends.reference.interpreter import interpret
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.signature import Signature
from tensorlab.ir import Block, Op, Values
from tensorlab.ir.machine import Array

MOST_STEPS = 500_000


@dataclass(eq=False, slots=True)
class Visit:
    """One run of a block, and so of each op in it."""

    block: Block
    number: int
    """How often the block ran before. It is the same in every run on the same inputs."""
    iteration: int
    """How many of those were in this run of `op`."""
    op: Op | None
    """The call, the loop or the branch that ran it. Nothing runs the entry."""
    parent: Visit | None
    """The visit that `op` belongs to."""

    def lineage(self) -> Iterator[Visit]:
        """This visit, and those that led to it."""
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent


@dataclass(eq=False, slots=True)
class Activation:
    """An op that has begun, and has not yet given its results."""

    op: Op | None
    operands: Values
    visit: Visit | None
    outer: Activation | None
    entries: dict[Block, int] = field(default_factory=dict)
    """How often it has run each block."""


# Each simulated device has a thread, which starts with a copy of the context.
_place: ContextVar[tuple[Activation, Visit | None]] = ContextVar("place")


def _running(op: Op | None) -> Activation:
    """That of an op, or else the innermost. A `break` leaves ops unfinished, so the two may differ."""
    activation, _ = _place.get()
    while op and activation.op is not op and activation.outer:
        activation = activation.outer
    return activation


class Watcher(ABC):
    """Follows a run on the reference backend."""

    def __init__(self) -> None:
        self.visits: dict[Block, list[Visit]] = {}
        self._owners: dict[Block, Op] = {}

    @abstractmethod
    def started(self, visit: Visit, op: Op, operands: Values) -> None:
        """An op is about to run."""

    @abstractmethod
    def entered(self, visit: Visit, args: Values, by: Activation) -> None:
        """A block is about to run."""

    @abstractmethod
    def finished(self, visit: Visit, op: Op, results: Values, activation: Activation) -> None:
        """An op has run."""

    def watch(self, signature: Signature, arguments: Sequence[Array], hooks: Hooks) -> None:
        hooks = replace(hooks, budget=MOST_STEPS, disturb=self._before, observe=self._after, entered=self._enter)
        holders = (op for op in signature.program.module.walk() if op.regions and "function" not in op.decl.traits)
        self._owners = {block: op for op in holders for block in op.blocks}
        context = copy_context()
        context.run(_place.set, (Activation(None, (), None, None), None))
        context.run(interpret, signature, arguments, hooks)

    def _before(self, op: Op, operands: Values) -> Values:
        outer, visit = _place.get()
        _place.set((Activation(op, operands, visit, outer), visit))
        assert visit
        self.started(visit, op, operands)
        return operands

    def _enter(self, block: Block, args: Values) -> None:
        by = _running(self._owners.get(block))
        earlier, iteration = self.visits.setdefault(block, []), by.entries.get(block, 0)
        by.entries[block] = iteration + 1
        earlier.append(visit := Visit(block, len(earlier), iteration, by.op, by.visit))
        _place.set((by, visit))
        self.entered(visit, args, by)

    def _after(self, op: Op, operands: Sequence[Array], results: Values) -> None:
        activation = _running(op)
        assert activation.outer and activation.visit
        _place.set((activation.outer, activation.visit))
        self.finished(activation.visit, op, results, activation)
