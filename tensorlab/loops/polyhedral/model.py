"""The polyhedral model of a nest, and the dependences that follow from it.

A statement's *domain* is the set of the iterations in which it runs. Each of its accesses is a *relation* from that
domain to the elements of an array. The *schedule* orders all the iterations of all the statements. Two iterations
depend on each other if their relations meet in an element that one writes. Every part is made when it is first needed,
so a question about one loop costs little in a long function.

Dependences are found for each pair of accesses to one buffer: one formula for the whole nest would grow faster than
the nest does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property, reduce
from itertools import groupby

from tensorlab.loops import Body, Buffer, Loop, Statement, While, walk
from tensorlab.loops.polyhedral.accesses import OUTPUT, Access, Guard, Site, accesses_of, is_ordered
from tensorlab.loops.polyhedral.dependences import Dependence, Pair, Time
from tensorlab.loops.polyhedral.domains import Domain, Parameters, Relation
from tensorlab.loops.polyhedral.sets import isl
from tensorlab.loops.statements import writes_of

Carriers = Sequence[Loop | While | None]
"""Loops that may carry a dependence, with `None` for one within a single iteration of the loops around both ends."""
Filter = Callable[[Access, Access], bool]
"""Whether the dependences from one access to another are of interest. It is asked before isl is."""
Times = Mapping[Statement, Time]
"""When the accesses inside some statements would run. The innermost statement that has a time counts."""


class Model:
    def __init__(self, body: Body) -> None:
        self._body = body
        self.parameters = Parameters(writes_of(body) | {OUTPUT})
        self._depths: dict[Buffer, int] = {}
        self._at: dict[tuple[int, ...], list[Access]] = {}
        self._inside: dict[frozenset[Statement], list[Access]] = {}
        self._domains: dict[tuple[Domain, Loop | While | Guard], Domain] = {}
        self._relations: dict[Access, Relation] = {}
        self._dependences: dict[tuple[Access, Access, int], Dependence | None] = {}

    @cached_property
    def accesses(self) -> list[Access]:
        return self._listed(None)

    def inside(self, statements: Collection[Statement] | None) -> list[Access]:
        """The accesses that these statements make, in program order. `None` stands for the whole body."""
        if statements is None:
            return self.accesses
        if (chosen := frozenset(statements)) not in self._inside:
            within = set(walk(chosen))
            found = self._listed(lambda each: each in within or not chosen.isdisjoint(each.inner))
            self._inside[chosen] = [access for access in found if access.statement in within]
        return self._inside[chosen]

    def touching(self, buffers: Set[Buffer]) -> list[Access]:
        """The accesses to these buffers, in program order."""
        found = self._listed(lambda each: not (buffers.isdisjoint(each.reads) and buffers.isdisjoint(each.writes)))
        return [access for access in found if access.buffer in buffers]

    def _listed(self, wanted: Callable[[Statement], bool] | None) -> list[Access]:
        """An access is one object, whichever question finds it."""
        places = groupby(accesses_of(self._body, Site(), self._depths, wanted), lambda access: access.site.position)
        return [access for position, own in places for access in self._at.setdefault(position, list(own))]

    # Domains and access relations.

    @cached_property
    def _outermost(self) -> Domain:
        return Domain(self.parameters, ())

    def domain(self, site: Site) -> Domain:
        domain = self._outermost
        for step in site.steps:
            if (key := (domain, step)) not in self._domains:
                self._domains[key] = domain.given(step) if isinstance(step, Guard) else domain.inside(step)
            domain = self._domains[key]
        return domain

    def relation(self, access: Access) -> Relation:
        """Each iteration has its own copy of a local that it declares, so the loops around that add subscripts."""
        if access not in self._relations:
            site, buffer = access.site, access.buffer
            private = range(min(self._depths.get(buffer, 0), len(site.loops)))
            elements, parameters = self.domain(site).relation(site, private, access.indices or ())
            if access.indices is None:
                elements = elements.add_dims(isl.dim_type.out, len(buffer.shape))
            self._relations[access] = Relation(elements, parameters)
        return self._relations[access]

    # The nest as a whole, as isl's scheduler takes it. A statement is named after its `Site`, and an array `A0`, ...

    @cached_property
    def reads(self) -> isl.UnionMap:
        return self._touched(access for access in self.accesses if not access.writes)

    @cached_property
    def writes(self) -> isl.UnionMap:
        return self._touched(access for access in self.accesses if access.writes)

    def _touched(self, accesses: Iterable[Access]) -> isl.UnionMap:
        names = {buffer: f"A{at}" for at, buffer in enumerate(dict.fromkeys(x.buffer for x in self.accesses))}
        return union(self.relation(x).within(0).set_tuple_name(isl.dim_type.out, names[x.buffer]) for x in accesses)

    @cached_property
    def schedule(self) -> isl.Schedule:
        """The tree of the program's own order, for the statements that touch memory."""
        return self._tree(self.accesses, 0)

    def _tree(self, accesses: Sequence[Access], level: int) -> isl.Schedule:
        """A sequence of statements and loops, of which each loop is a band above the tree of its body."""
        children = []
        for _, group in groupby(accesses, lambda access: access.site.loops[level : level + 1] or access.site.position):
            members = list(group)
            if level == len(members[0].site.loops):
                children.append(isl.Schedule.from_domain(union(self.relation(x).within(0) for x in members).domain()))
            else:
                counters = union(Domain(self.parameters, x.site.loops).relation(x.site, [level]).map for x in members)
                band = isl.MultiUnionPwAff.from_union_map(counters)
                children.append(self._tree(members, level + 1).insert_partial_schedule(band))
        return reduce(isl.Schedule.sequence, children or [isl.Schedule.from_domain(union([]).domain())])

    # Dependences, pair by pair.

    def dependences(
        self,
        sources: Collection[Statement] | None = None,
        targets: Collection[Statement] | None = None,
        carriers: Carriers | None = None,
        where: Filter | None = None,
    ) -> Iterator[Dependence]:
        """From some statements to others, by default all: one for each pair of accesses and each of their carriers."""
        later: dict[Buffer, list[Access]] = defaultdict(list)
        for access in self.inside(targets):
            later[access.buffer].append(access)
        for source in self.inside(sources):
            for target in later[source.buffer] if source.buffer in self.parameters.written else ():
                if (source.writes or target.writes) and (where is None or where(source, target)):
                    yield from self.between(source, target, carriers)

    def carried_by(self, loop: Loop, where: Filter | None = None) -> Iterator[Dependence]:
        return self.dependences(loop.body, loop.body, [loop], where)

    def between(self, source: Access, target: Access, carriers: Carriers | None) -> Iterator[Dependence]:
        """The schedule puts the source first at a band above both, or else at the sequence where they part."""
        orders: list[Loop | While | None] = [*source.site.common_loops(target.site)]
        orders += [None] if source.site.comes_before(target.site) else []
        for level in range(self._depths.get(source.buffer, 0), len(orders)):
            carrier = orders[level]
            is_promised = isinstance(carrier, Loop) and source.buffer in carrier.no_deps
            if not is_promised and (carriers is None or carrier in carriers):
                if (key := (source, target, level)) not in self._dependences:
                    self._dependences[key] = self._dependence(source, target, level, carrier)
                if found := self._dependences[key]:
                    yield found

    def _dependence(
        self, source: Access, target: Access, level: int, carrier: Loop | While | None
    ) -> Dependence | None:
        pairs = self.relation(source).within(level).apply_range(self.relation(target).within(level).reverse())
        for outer in range(level):
            pairs = pairs.equate(isl.dim_type.in_, outer, isl.dim_type.out, outer)
        if carrier:
            pairs = pairs.order_lt(isl.dim_type.in_, level, isl.dim_type.out, level)
        return None if pairs.is_empty() else Dependence(source, target, carrier, level, pairs, self.parameters)

    def reversal(
        self, sources: Times, targets: Times, carriers: Carriers, where: Filter = is_ordered
    ) -> tuple[Dependence, Pair] | None:
        """A dependence that would run backwards if these statements ran at these times, and two iterations of it."""

        def time(times: Times, access: Access) -> Time:
            return next(times[statement] for statement in reversed(access.site.path) if statement in times)

        for each in self.dependences(sources, targets, carriers, where):
            if pair := each.reversed_by(time(sources, each.source), time(targets, each.target)):
                return each, pair
        return None


def union(maps: Iterable[isl.Map]) -> isl.UnionMap:
    return reduce(isl.UnionMap.add_map, maps, isl.UnionMap.empty(isl.Space.params_alloc(isl.DEFAULT_CONTEXT, 0)))
