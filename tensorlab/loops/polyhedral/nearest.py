"""The dependences that a report lists: all but those that pass a later nest which overwrites their elements.

Such a one follows from two others, to that nest and from it. With them, a chain of nests would have one for each pair.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

from tensorlab.loops import Buffer, If, Loop, While
from tensorlab.loops.polyhedral.accesses import Access
from tensorlab.loops.polyhedral.dependences import Dependence
from tensorlab.loops.polyhedral.model import Model
from tensorlab.loops.polyhedral.sets import isl


def nearest_dependences(model: Model) -> Iterator[Dependence]:
    """In the order of their sources, and then of their targets."""
    by_buffer: dict[Buffer, list[Access]] = defaultdict(list)
    for access in model.accesses:
        by_buffer[access.buffer].append(access)
    found: dict[Access, list[Dependence]] = {}
    for accesses in by_buffer.values():
        if writes := [each for each in accesses if each.writes]:
            changing = reduce(lambda x, y: (x | y).coalesce(), [model.relation(x).within(0).range() for x in writes])
            found |= {source: list(_from(model, accesses, at, changing)) for at, source in enumerate(accesses)}
    return (each for source in model.accesses for each in found.get(source, ()))


def _from(model: Model, accesses: Sequence[Access], at: int, changing: isl.Set) -> Iterator[Dependence]:
    source, carriers = accesses[at], None
    if (end := _overwritten_at(model, accesses, at, changing)) is not None:
        # Until then, only loops that are not around the overwriting can go on to another iteration.
        level = len(source.site.common_loops(accesses[end].site))
        while at and len(source.site.common_loops(accesses[at - 1].site)) > level:
            at -= 1
        accesses, carriers = accesses[at : end + 1], [None, *source.site.loops[level:]]
    for target in accesses:
        yield from model.between(source, target, carriers) if source.writes or target.writes else ()


def _overwritten_at(model: Model, accesses: Sequence[Access], at: int, changing: isl.Set) -> int | None:
    """The access by which later nests have surely written all the elements of this one that anything writes."""
    source = accesses[at]
    left = model.relation(source).within(0).intersect_range(changing).domain()
    for end in range(at + 1, len(accesses)) if _is_exact(model, source) else ():
        target = accesses[end]
        has_own_loops = len(target.site.loops) > len(source.site.common_loops(target.site))
        if target.writes and has_own_loops and _is_exact(model, target):
            for each in model.between(source, target, [None]):
                if (left := left - each.relation.domain()).is_empty():
                    return end
    return None


def _is_exact(model: Model, access: Access) -> bool:
    """Whether it happens just where its relation says."""
    is_plain = access.indices is not None and not any(isinstance(each, If | While) for each in access.site.path)
    has_steps = any(isinstance(each, Loop) and each.step.number is None for each in access.site.loops)
    return is_plain and not has_steps and not any(each.level for each in model.relation(access).parameters)
