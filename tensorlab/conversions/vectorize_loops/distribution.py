"""Allen and Kennedy's step: splitting a loop into one for each cycle of its dependence graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from tensorlab.conversions.vectorize_loops.locals import expanded, locals_in, pinned
from tensorlab.conversions.vectorize_loops.memory import fits_a_tensor
from tensorlab.conversions.vectorize_loops.ranges import Ranges, inner_loops, leaves
from tensorlab.conversions.vectorize_loops.statements import can_be_computed, can_be_raised
from tensorlab.loops import Body, Buffer, Declare, Effect, Expr, If, Load, Loop, Statement, Store, While, walk
from tensorlab.loops.arithmetic import is_speculatable
from tensorlab.loops.polyhedral import Dependence, Dependences
from tensorlab.loops.polyhedral.accesses import Access
from tensorlab.loops.rewriting import expand, with_bodies
from tensorlab.loops.text import heading

Leaves = list[Statement]


@dataclass(frozen=True)
class Verdict:
    obstacle: Dependence | str | None = None
    """Why the loop cannot be an axis."""
    overwrites: bool = False
    """Whether it is one statement, of which two trips may store to the same element."""


class Graph:
    """Of the leaves of a loop. An edge says that some trip of one must come before some trip of the other."""

    def __init__(self, loop: Loop, ranges: Ranges, facts: Sequence[Expr]) -> None:
        # Leaves are told apart by identity, and a copy of a loop may share them with the original.
        self.loop = loop = loop.replace(body=expand(loop.body, lambda statement: (replace(statement),)))
        self.ranges, self.leaves = ranges, leaves(loop)
        self.uses = {leaf: _touched(_restricted(loop.body, [leaf])) for leaf in self.leaves}
        self.pinned = pinned([loop])
        self.locals = {local: None if local in self.pinned else at for local, at in locals_in(loop, ranges).items()}
        self.edges: dict[Statement, set[Statement]] = {leaf: {leaf} for leaf in self.leaves}
        self.dependences: list[tuple[Statement, Statement, Dependence]] = []
        guarded: Statement = loop
        for fact in facts:
            guarded = If(fact, (guarded,))
        analysis = Dependences((guarded,))
        kinds = Counter(buffer for buffer, _ in {(each.buffer, each.reduction) for each in analysis.accesses})
        # Reductions of one kind commute, so a buffer that gets nothing else need not be looked at.
        analysis.accesses = [each for each in analysis.accesses if not each.reduction or kinds[each.buffer] > 1]
        for dependence in analysis.between([loop], [loop]):
            for pair in product(self._owners(dependence.source), self._owners(dependence.target)):
                if not dependence.commutes:
                    self.edges[pair[0]].add(pair[1])
                    self.dependences.append((*pair, dependence))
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
        for leaf in tied:
            self.edges[leaf].update(tied)

    def _cycles(self) -> list[Leaves]:
        """In an order that respects every edge, and otherwise in that of the program."""
        reach = {leaf: set(targets) for leaf, targets in self.edges.items()}
        for middle, leaf in product(self.leaves, repeat=2):
            if middle in reach[leaf]:
                reach[leaf] |= reach[middle]
        left, cycles = self.leaves, []
        while left:
            first = next(a for a in left if all(b in reach[a] for b in left if a in reach[b]))
            cycles.append([leaf for leaf in left if first in reach[leaf]])
            left = [leaf for leaf in left if first not in reach[leaf]]
        return cycles

    def _verdict(self, cycle: Leaves) -> Verdict:
        loop = self.only(cycle)
        inside = list(walk([loop]))
        if odd := next((each for each in inside if not self._has_array_form(each)), None):
            return Verdict(f"`{heading(odd).removesuffix(':')}` has no array form")
        own = [
            each for source, target, each in self.dependences if source in cycle and target in cycle and each.carrier
        ]
        unbounded = [inner for inner, lanes in inner_loops(loop, self.ranges) if lanes is None]
        if carried := [each for each in own if each.carrier is self.loop]:
            # One statement may read all that it needs before it writes, if all its loops become axes.
            flows = [each for each in (*carried, *own) if not each.target.writes]
            if len(cycle) > 1 or flows or unbounded:
                return Verdict(next((each for each in flows if each in carried), carried[0]))
        is_branching = any(isinstance(each, If) for each in inside)
        for inner in unbounded:
            varies = any(loop.variable in each.values or each.reads & loop.writes for each in inner.expressions)
            if varies or inner.start.reads or (is_branching and not all(map(is_speculatable, inner.expressions))):
                return Verdict(f"nothing limits the number of trips of `{inner.var}`, inside it")
        return Verdict(overwrites=any(each.source.writes for each in carried))

    def _has_array_form(self, statement: Statement) -> bool:
        if isinstance(statement, Declare):
            return statement.buffer not in self.pinned and fits_a_tensor(statement.buffer)
        if isinstance(statement, If | Loop):
            return all(map(can_be_computed, statement.expressions))
        return can_be_raised(statement)

    def only(self, group: Leaves) -> Loop:
        return self.loop.replace(body=_restricted(self.loop.body, group))

    def groups(self) -> list[tuple[Leaves, Verdict]]:
        cycles = [(cycle, self._verdict(cycle)) for cycle in self._cycles()]
        kept = [leaf for cycle, verdict in cycles if verdict.obstacle for leaf in cycle]
        # It is not worth giving each trip of a loop that remains its own copy of a local, only to initialise it early.
        starts = [
            leaf for leaf in self.leaves if leaf not in kept and _is_copy(leaf) and leaf.writes <= self.locals.keys()
        ]
        users = {start: self._users(*start.writes) for start in starts}
        ties = [tied for start, tied in users.items() if len(tied) > 1 and set(tied) <= {start, *kept}]
        for tied in ties:
            self._tie(tied)
        return [(cycle, self._verdict(cycle)) for cycle in self._cycles()] if ties else cycles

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
    return frozenset().union(*(each.reads | each.writes for each in body))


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
