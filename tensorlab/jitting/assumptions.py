"""What a version of a function assumes about the sizes and the numbers of a call.

Constants give the best code, and each new one costs a compilation. So the first calls get versions of their own. After
those, whatever has varied is left open, except that sizes with a constant difference are assumed to keep it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

from tensorlab.frontends.python.calls import LEAST_SIZE
from tensorlab.frontends.python.values import MAX_SIZE

SPECIAL_SHAPES = 3
"""How many sets of shapes get code of their own."""

Facts = Sequence[Any]
"""The size of each axis and the value of each number, in the order of the arguments."""


class Assumptions(NamedTuple):
    """Each names a fact by its position. A fact that none of them mentions is a number of any value."""

    fixed: tuple[tuple[int, Any], ...]
    sizes: tuple[int, ...] = ()
    """Sizes that may be anything, unless they are very small: an axis of one element broadcasts."""
    tied: tuple[tuple[int, int, int], ...] = ()
    """Sizes and integers, each with the one of those sizes that it exceeds by a constant, and that constant."""

    def hold_for(self, facts: Facts) -> bool:
        for at, fact in self.fixed:
            if facts[at] != fact:
                return False
        return not self.sizes or (
            all(LEAST_SIZE <= facts[at] <= MAX_SIZE for at in self.sizes)
            and all(facts[at] == facts[size] + excess for at, size, excess in self.tied)
        )


def leaving_open(open: Set[int], facts: Facts) -> Assumptions:
    """Assumes every fact but these, which must be the values of numbers."""
    return Assumptions(tuple((at, fact) for at, fact in enumerate(facts) if at not in open))


def generalisations(facts: Facts, seen: Sequence[Facts], sizes: Set[int], floats: Set[int]) -> Iterator[Assumptions]:
    """Assumptions for this call that would also have served earlier ones, from the widest. None, if it is too early."""
    alike = [old for old in seen if all(old[at] == facts[at] for at in sizes)]
    is_crowded = not alike and len({tuple(old[at] for at in sizes) for old in seen}) >= SPECIAL_SHAPES
    calls = [*(seen if is_crowded else alike), facts]
    varied = {at for old in calls for at, fact in enumerate(facts) if old[at] != fact} - floats
    open = sorted((at for at in varied & sizes if LEAST_SIZE <= facts[at] <= MAX_SIZE), key=facts.__getitem__)
    bases, tied = list[int](), dict[int, tuple[int, int, int]]()
    for at in [*open, *(at for at in varied - sizes if type(facts[at]) is int)]:
        in_step = (size for size in bases if len({old[at] - old[size] for old in calls}) == 1)
        if (size := next(in_step, None)) is not None and -LEAST_SIZE <= facts[at] - facts[size] <= MAX_SIZE:
            tied[at] = at, size, facts[at] - facts[size]
        elif at in sizes:
            bases.append(at)
    if open:
        for numbers in dict.fromkeys([frozenset(varied - sizes), frozenset(tied) - sizes]):
            yield Assumptions(leaving_open({*floats, *open, *numbers}, facts).fixed, tuple(bases), tuple(tied.values()))
    if varied - sizes:
        yield leaving_open(floats | (varied - sizes), facts)
