"""Which accesses of a nest must keep their order, exactly and per iteration.

Two accesses depend on each other if they touch one element and one of them writes it. There is a `Dependence` for
each loop that can carry such a pair, and one for the pairs within a single trip of all the loops that they share.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tensorlab.loops import Body, Buffer, Expr, If, Loop, Statement, While, as_expr
from tensorlab.loops.polyhedral.accesses import Access, Site, accesses_of
from tensorlab.loops.polyhedral.formulas import Formula, coordinates, first_point, isl
from tensorlab.loops.rewriting import substitute

Iteration = tuple[int, ...]
"""The value of the variable of each loop around an access. For a `while`, the number of the trip."""


@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    source: Access
    target: Access
    carrier: Loop | While | None
    """The outermost loop that is on another trip for the target. Without one, they are in the same trip."""
    relation: Any
    """An `isl.Map` from the source's iterations to the target's, for some values of the sizes and the data."""
    _formula: Formula

    @property
    def buffer(self) -> Buffer:
        return self.source.buffer

    @property
    def kind(self) -> str:
        return " after ".join("write" if access.writes else "read" for access in (self.target, self.source))

    @property
    def commutes(self) -> bool:
        """Whether both are reductions of one kind, whose order does not matter as long as they do not overlap."""
        return self.source.reduction is not None and self.source.reduction == self.target.reduction

    @cached_property
    def example(self) -> tuple[Iteration, Iteration]:
        return _first_pair(self.relation)

    def reversed_by(
        self, source_time: Sequence[Expr | int], target_time: Sequence[Expr | int]
    ) -> tuple[Iteration, Iteration] | None:
        """Two iterations that would change order, if each access ran in the lexicographic order of its time.

        A time is a list of indices over the variables of the loops around the access. Equal times keep their order.
        """
        times = [self._spell(time, side) for side, time in enumerate((source_time, target_time))]
        broken = self._formula.relation(self._formula.precedes(times[1], times[0]))
        return None if broken.is_empty() else _first_pair(broken)

    def distance(self, at_source: Expr, at_target: Expr | None = None) -> int | None:
        """By how much an index, such as a loop's `var`, is greater at the target, if that is always the same."""
        (before,), (after,) = self._spell([at_source], 0), self._spell([at_target or at_source], 1)
        pair = self._formula.relation(f"{after} != {before}")
        if pair.is_empty():
            return 0
        guess = _evaluated(at_target or at_source, self.target, self.example[1])
        start = _evaluated(at_source, self.source, self.example[0])
        if guess is None or start is None:
            return None
        return guess - start if self._formula.relation(f"{after} != {before} + {guess - start}").is_empty() else None

    def _spell(self, indices: Sequence[Expr | int], side: int) -> list[str]:
        depth = len(self._formula.sites[side].loops)
        return [self._formula.index(as_expr(each), side, depth) for each in indices]

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.describe()}>"

    def describe(self, pair: tuple[Iteration, Iteration] | None = None) -> str:
        """As in: a[i, j] is written at (i=1, j=2), and a[i - 1, j] is then read at (i=2, j=2)."""

        def event(access: Access, point: Iteration, adverb: str) -> str:
            names = [str(loop.var) if isinstance(loop, Loop) else "trip" for loop in access.site.loops]
            where = f" at ({', '.join(map('{}={}'.format, names, point))})" if point else ""
            verb = "updated" if access.reduction else "written" if access.writes else "read"
            return f"{access} is {adverb}{verb}{where}"

        first, second = pair or self.example
        return f"{event(self.source, first, '')}, and {event(self.target, second, 'then ')}"


def _evaluated(expr: Expr, access: Access, point: Iteration) -> int | None:
    pairs = zip(access.site.loops, point, strict=True)
    return substitute(expr, {loop.var: as_expr(n) for loop, n in pairs if isinstance(loop, Loop)}).number


def _first_pair(relation: Any) -> tuple[Iteration, Iteration]:
    """The earliest pair without a negative coordinate, or else any pair."""
    pairs = relation.wrap().flatten()
    natural = pairs & isl().Set.nat_universe(pairs.get_space())
    numbers = coordinates(pairs.sample_point()) if natural.is_empty() else first_point(natural)
    return numbers[: (cut := relation.dim(isl().dim_type.in_))], numbers[cut:]


class Dependences:
    """Those of a function's body. Each is worked out when it is first asked for."""

    def __init__(self, body: Body) -> None:
        self._depths: dict[Buffer, int] = {}
        self.accesses = list(accesses_of(body, Site(), self._depths))
        self._written = frozenset(access.buffer for access in self.accesses if access.writes)
        self._found: dict[tuple[Access, Access, int], Dependence | None] = {}

    def inside(self, statements: Sequence[Statement] | None) -> list[Access]:
        """The accesses that these statements make. `None` stands for the whole body."""
        chosen = set(statements or ())
        return [each for each in self.accesses if statements is None or not chosen.isdisjoint(each.site.path)]

    def between(
        self,
        sources: Sequence[Statement] | None = None,
        targets: Sequence[Statement] | None = None,
        levels: Sequence[Loop | While | None] | None = None,
    ) -> Iterator[Dependence]:
        """From some statements to others, and only with one of `levels` as the carrier, if they are given."""
        later: dict[Buffer, list[Access]] = defaultdict(list)
        for access in self.inside(targets):
            later[access.buffer].append(access)
        for source in self.inside(sources):
            for target in later[source.buffer] if source.buffer in self._written else ():
                common = _common_loops(source.site, target.site)
                for level in range(self._depths.get(source.buffer, 0), len(common) + 1):
                    carrier = common[level] if level < len(common) else None
                    if (source.writes or target.writes) and (levels is None or carrier in levels):
                        if (key := (source, target, level)) not in self._found:
                            self._found[key] = self._find(source, target, level, carrier)
                        if found := self._found[key]:
                            yield found

    def carried_by(self, loop: Loop) -> Iterator[Dependence]:
        return self.between(loop.body, loop.body, [loop])

    def _find(self, source: Access, target: Access, level: int, carrier: Loop | While | None) -> Dependence | None:
        if carrier is None and not _comes_before(source.site, target.site):
            return None
        if isinstance(carrier, Loop) and source.buffer in carrier.no_deps:
            return None
        formula = Formula(
            (source.site, target.site), level, carrier.writes if carrier else self._written, self._written
        )
        formula.clauses += [f"s{level} < t{level}"] if carrier else []
        for a, b in zip(source.indices or (), target.indices or (), strict=False):
            depths = len(source.site.loops), len(target.site.loops)
            formula.clauses.append(f"{formula.index(a, 0, depths[0])} = {formula.index(b, 1, depths[1])}")
        relation = formula.relation()
        return None if relation.is_empty() else Dependence(source, target, carrier, relation, formula)


def _common_loops(a: Site, b: Site) -> list[Loop | While]:
    return [x for x, y in zip(a.loops, b.loops, strict=False) if x is y]


def _comes_before(a: Site, b: Site) -> bool:
    """Within one trip. Neither side of a branch comes before the other."""
    fork = next((at for at, (x, y) in enumerate(zip(a.position, b.position, strict=False)) if x != y), 0)
    return a.position < b.position and not (fork % 2 and isinstance(a.path[fork // 2], If))
