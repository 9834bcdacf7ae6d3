"""A dependence: two accesses that touch one element, of which one writes it, and the iterations in which they do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tensorlab.loops import Buffer, Expr, Loop, While
from tensorlab.loops.polyhedral.accesses import Access, is_ordered
from tensorlab.loops.polyhedral.domains import Domain, Parameters
from tensorlab.loops.polyhedral.sets import Iteration, coordinates, first_pair, integer, isl

Pair = tuple[Iteration, Iteration]
Time = Sequence[Expr | int]
"""When an access runs: indices over the variables of the loops around it, which are compared lexicographically."""


@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    """Two accesses that touch the same element, at least one of which writes it."""

    source: Access
    """The earlier access."""
    target: Access
    """The later access."""
    carrier: Loop | While | None
    """The outermost loop whose iteration differs between the two accesses, or `None` within one iteration."""
    level: int
    """How many outer loops are in the same iteration for both."""
    relation: isl.Map
    """From the source's iterations to the target's."""
    _parameters: Parameters

    @property
    def buffer(self) -> Buffer:
        """The array or the variable that both accesses touch."""
        return self.source.buffer

    @property
    def kind(self) -> str:
        """One of `"read after write"`, `"write after read"` and `"write after write"`."""
        return " after ".join("write" if access.writes else "read" for access in (self.target, self.source))

    @property
    def commutes(self) -> bool:
        """Whether both are reductions of one kind, whose order does not matter as long as they do not overlap."""
        return not is_ordered(self.source, self.target)

    @cached_property
    def example(self) -> Pair:
        """An iteration of the source, and an iteration of the target that depends on it."""
        return first_pair(self.relation)

    def reversed_by(self, source_time: Time, target_time: Time) -> Pair | None:
        """Two iterations that would change order. Those whose times agree, as far as both go, keep their order."""
        length = min(len(source_time), len(target_time))
        source, target = self._at(self.source, source_time[:length]), self._at(self.target, target_time[:length])
        broken = self.relation & source.lex_gt_map(target)
        return None if broken.is_empty() else first_pair(broken)

    def between(self, loops: Sequence[Loop], later: Sequence[Loop] | None = None) -> isl.Map:
        """The relation between the iterations of just these loops, for some values of the parameters.

        They are around both ends, unless the target has `later` ones of its own.
        """
        ends = (self.source, loops), (self.target, loops if later is None else later)
        source, target = (self._at(access, [loop.var for loop in around]) for access, around in ends)
        return self.relation.apply_domain(source).apply_range(target).project_out_all_params()

    def distance(self, loop: Loop) -> int | None:
        """By how much the variable of a loop around both is greater at the target, if that is always the same."""
        distances = self.between([loop]).deltas()
        (some,) = coordinates(distances.sample_point())
        less = distances.upper_bound_val(isl.dim_type.set, 0, integer(some - 1))
        more = distances.lower_bound_val(isl.dim_type.set, 0, integer(some + 1))
        return some if less.is_empty() and more.is_empty() else None

    def _at(self, access: Access, time: Time) -> isl.Map:
        return Domain(self._parameters, access.site.loops).relation(access.site, (), time).within(self.level)

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.describe()}>"

    def describe(self, pair: Pair | None = None) -> str:
        """The example in words: "a[i] is written at (i=1), and a[i - 1] is then read at (i=2)"."""

        def event(access: Access, point: Iteration, adverb: str) -> str:
            names = [str(loop.var) if isinstance(loop, Loop) else "iteration" for loop in access.site.loops]
            where = f" at ({', '.join(map('{}={}'.format, names, point))})" if point else ""
            verb = "updated" if access.reduction else "written" if access.writes else "read"
            return f"{access} is {adverb}{verb}{where}"

        first, second = pair or self.example
        return f"{event(self.source, first, '')}, and {event(self.target, second, 'then ')}"
