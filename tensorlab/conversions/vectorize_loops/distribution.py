"""Allen and Kennedy's step: splitting a loop into one for each cycle of its dependence graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import product

from tensorlab.conversions.vectorize_loops.locals import expanded, locals_in
from tensorlab.conversions.vectorize_loops.memory import fits_a_tensor
from tensorlab.conversions.vectorize_loops.ranges import Ranges, inner_loops, leaves
from tensorlab.conversions.vectorize_loops.statements import can_be_computed, can_be_raised
from tensorlab.loops import Body, Buffer, Declare, Effect, Expr, If, Load, Loop, Statement, Store, While, heading, walk
from tensorlab.loops.arithmetic import is_speculatable
from tensorlab.loops.cleanup.bodies import used_whole
from tensorlab.loops.polyhedral import Access, Dependence, Model, is_ordered
from tensorlab.loops.rewriting import expand, with_bodies

Leaves = list[Statement]


@dataclass(frozen=True)
class Legality:
    """Whether a loop around some statements may become an axis."""

    obstacle: Dependence | str | None = None
    """Why the loop cannot be an axis."""
    overwrites: bool = False
    """Whether it is one statement, of which two iterations may store to the same element."""


class Graph:
    """Of the leaves of a loop. An edge says that some iteration of one must come before some iteration of the other."""

    def __init__(self, loop: Loop, ranges: Ranges, facts: Sequence[Expr]) -> None:
        # Leaves are told apart by identity, and a copy of a loop may share them with the original.
        self.loop = loop = loop.replace(body=expand(loop.body, lambda statement: (replace(statement),)))
        self.ranges, self.leaves = ranges, leaves(loop)
        self.uses = {leaf: _touched(_restricted(loop.body, [leaf])) for leaf in self.leaves}
        self.pinned = used_whole([loop])
        self.locals = {local: None if local in self.pinned else at for local, at in locals_in(loop, ranges).items()}
        self.edges: set[tuple[Statement, Statement]] = set()
        self.dependences: list[tuple[Statement, Statement, Dependence]] = []
        guarded: Statement = loop
        for fact in facts:
            guarded = If(fact, (guarded,))
        for dependence in Model((guarded,)).dependences([loop], [loop], where=is_ordered):
            for source, target in product(self._owners(dependence.source), self._owners(dependence.target)):
                self.edges.add((source, target))
                self.dependences.append((source, target, dependence))
        for local, axes in self.locals.items():
            if axes is None:
                self._tie(self._users(local))
        if not all(map(can_be_raised, self.leaves)):  # What is printed, or never ends, depends on what fails first.
            self._tie([leaf for leaf in self.leaves if isinstance(leaf, Effect | While)])

    def _owners(self, access: Access) -> Leaves:
        """What a branch or a loop reads counts as read by everything inside it."""
        path = access.site.path[access.site.path.index(self.loop) :]
        owner = next((each for each in path if isinstance(each, While)), path[-1])
        return self._users(owner.buffer) if isinstance(owner, Declare) else leaves(owner)

    def _users(self, buffer: Buffer) -> Leaves:
        return [leaf for leaf in self.leaves if buffer in self.uses[leaf]]

    def _tie(self, tied: Leaves) -> None:
        """A ring of edges, which keeps them in one loop."""
        self.edges.update(zip(tied, [*tied[1:], *tied[:1]], strict=True))

    def _cycles(self) -> list[Leaves]:
        """The strongly connected components, in an order that respects every edge, and otherwise the program's."""
        component = {leaf: at for at, leaf in enumerate(self.leaves)}
        while True:
            sorter = TopologicalSorter(dict.fromkeys(component.values(), ()))
            for source, target in self.edges:
                if component[source] != component[target]:
                    sorter.add(component[target], component[source])
            try:
                sorter.prepare()
                break
            except CycleError as error:
                cycle = set(error.args[1])
                component |= {leaf: min(cycle) for leaf in self.leaves if component[leaf] in cycle}
        cycles, ready = [], set[int]()
        while sorter.is_active():
            ready.update(sorter.get_ready())
            ready.remove(first := min(ready))
            sorter.done(first)
            cycles.append([leaf for leaf in self.leaves if component[leaf] == first])
        return cycles

    def _legality(self, cycle: Leaves) -> Legality:
        loop = self.only(cycle)
        inside = list(walk([loop]))
        if odd := next((each for each in inside if not self._has_array_form(each)), None):
            return Legality(f"`{heading(odd)}` has no array form")
        own = [
            each for source, target, each in self.dependences if source in cycle and target in cycle and each.carrier
        ]
        unbounded = [inner for inner, lanes in inner_loops(loop, self.ranges) if lanes is None]
        if carried := [each for each in own if each.carrier is self.loop]:
            # One statement may read all that it needs before it writes, if all its loops become axes.
            flows = [each for each in (*carried, *own) if not each.target.writes]
            if len(cycle) > 1 or flows or unbounded:
                return Legality(next((each for each in flows if each in carried), carried[0]))
        is_branching = any(isinstance(each, If) for each in inside)
        for inner in unbounded:
            varies = any(loop.variable in each.values or each.reads & loop.writes for each in inner.expressions)
            if varies or inner.start.reads or (is_branching and not all(map(is_speculatable, inner.expressions))):
                return Legality(f"nothing limits the number of iterations of `{inner.var}`, inside it")
        return Legality(overwrites=any(each.source.writes for each in carried))

    def _has_array_form(self, statement: Statement) -> bool:
        if isinstance(statement, Declare):
            return statement.buffer not in self.pinned and fits_a_tensor(statement.buffer)
        if isinstance(statement, If | Loop):
            return all(map(can_be_computed, statement.expressions))
        return can_be_raised(statement)

    def only(self, group: Leaves) -> Loop:
        return self.loop.replace(body=_restricted(self.loop.body, group))

    def groups(self) -> list[tuple[Leaves, Legality]]:
        cycles = [(cycle, self._legality(cycle)) for cycle in self._cycles()]
        kept = [leaf for cycle, legality in cycles if legality.obstacle for leaf in cycle]
        # It is not worth giving each iteration of a kept loop its own copy of a local, only to initialise it early.
        starts = [
            leaf for leaf in self.leaves if leaf not in kept and _is_copy(leaf) and leaf.writes <= self.locals.keys()
        ]
        users = {start: self._users(*start.writes) for start in starts}
        ties = [tied for start, tied in users.items() if len(tied) > 1 and set(tied) <= {start, *kept}]
        for tied in ties:
            self._tie(tied)
        return [(cycle, self._legality(cycle)) for cycle in self._cycles()] if ties else cycles

    def split(self, groups: Sequence[Leaves]) -> tuple[Body, Body]:
        """A loop for each group, and the declarations of the locals through which they pass values."""
        declarations: list[Statement] = []
        loops: Body = tuple(map(self.only, groups))
        for local, axes in self.locals.items():
            if axes and sum(local in _touched([loop]) for loop in loops) > 1:
                declaration, loops = expanded(loops, local, axes)
                declarations.append(declaration)
        return tuple(declarations), loops


def _is_copy(leaf: Statement) -> bool:
    return isinstance(leaf, Store) and not leaf.reduction and (isinstance(leaf.value, Load) or not leaf.value.reads)


def _touched(body: Iterable[Statement]) -> frozenset[Buffer]:
    return frozenset().union(*(each.touches for each in body))


def _restricted(body: Body, chosen: Collection[Statement]) -> Body:
    """Only these leaves, with the loops, branches and declarations that they need."""
    kept: list[Statement] = []
    for statement in reversed(body):
        if isinstance(statement, Declare):
            if statement.buffer in _touched(kept):
                kept.append(statement)
        elif statement in chosen:
            kept.append(statement)
        elif isinstance(statement, If | Loop) and any(leaf in chosen for leaf in leaves(statement)):
            kept.append(with_bodies(statement, lambda inner: _restricted(inner, chosen)))
    return tuple(reversed(kept))
