"""Pluto's schedules. The hyperplanes that it finds become ordinary steps, each of which is checked as any other is."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from tensorlab.ir import ScheduleError
from tensorlab.loops import Loop, total
from tensorlab.loops.polyhedral import is_ordered
from tensorlab.loops.polyhedral.hyperplanes import Bands, Hyperplane, completed, edges_of, permutable
from tensorlab.scheduling.draft import Draft, label_of, whole_number
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.ranges import require_unit_step
from tensorlab.scheduling.steps import alignment, distribution, ordering

_MAX_DEPTH = 6
"""The search grows exponentially with the number of loops."""


def permuted(plan: Plan, loop: str, depth: int | None = None) -> Plan:
    """Finds new coordinates for a nest with Pluto's algorithm: parallel loops first, then loops that can be tiled.

    Each new loop is an affine function of the old ones, along which no dependence runs backwards and the longest is as
    short as possible. The result is one `permute`, or no step if the loops are already the best. The loops must be
    perfectly nested, with the step 1.

    Args:
        depth: How many loops to consider, from `loop` inwards. By default, as many as it can.
    """
    band = band_at(plan.draft, loop, depth)
    return _permuted(plan, band, hyperplanes_of(plan.draft, [band])[0])[0]


def fused(plan: Plan, first: str, second: str, depth: int | None = None) -> Plan:
    """Fuses two neighbouring nests, after shifting, transposing, reversing or skewing them with Pluto's algorithm.

    It adds a `permute` for each nest that needs one, and then an `align` and a `fuse` for each level. A shift must be
    constant, and must leave at least half of the shorter loop overlapping the other.

    Args:
        depth: How many levels to fuse. By default, as many as it can.
    """
    distribution.neighbours(plan.draft, first, second)
    bands = [band_at(plan.draft, label, depth) for label in (first, second)]
    mine, theirs = hyperplanes_of(plan.draft, bands)
    plan, firsts = _permuted(plan, bands[0], mine)
    plan, seconds = _permuted(plan, bands[1], theirs)
    joined = None
    for a, b, hyperplane in zip(firsts, seconds, theirs, strict=False):
        if not (deeper := _joined(joined or plan, a, b, hyperplane.shift)):
            break
        joined = deeper
    if joined is None:
        raise ScheduleError(
            f"cannot fuse '{first}' and '{second}': in every order, most of one must precede the other."
        )
    return joined


def band_at(draft: Draft, label: str, depth: int | None = None) -> list[Loop]:
    """A loop, and those that are each alone in the one before."""
    band, most = [draft.loop(label)], _MAX_DEPTH if depth is None else whole_number(depth, "depth", 1, _MAX_DEPTH)
    while len(band) < most and len(band[-1].body) == 1 and isinstance(inner := band[-1].body[0], Loop):
        if inner.step.number != 1 or any(bound.reads for bound in inner.expressions):
            break
        band.append(inner)
    require_unit_step(band)
    return band


def hyperplanes_of(draft: Draft, bands: Sequence[Sequence[Loop]]) -> list[list[Hyperplane]]:
    """As many for each band as can be completed to a permutation of it."""
    bodies = [statement for band in bands for statement in band[-1].body]
    found = draft.model.dependences(bodies, bodies, [None, *(loop for band in bands for loop in band)], is_ordered)
    by_nest: Bands = {band[0]: band for band in bands}
    rows = permutable(by_nest, edges_of(found, by_nest))
    while not all(completed(each, len(band)) for each, band in zip(rows, bands, strict=True)):
        rows = [each[:-1] for each in rows]
    return rows


def _permuted(plan: Plan, band: Sequence[Loop], hyperplanes: Sequence[Hyperplane]) -> tuple[Plan, list[str]]:
    """Also gives the labels of the new loops."""
    labels, rows = [*map(label_of, band)], completed(hyperplanes, len(band)) or []
    if rows == completed([], len(band)):
        return plan, labels
    remapping = ordering.Remapping.of(lambda *old: [total(zip(old, row, strict=True)) for row in rows], labels)
    after = plan.then(ordering.permute, labels, remapping)
    inside = next(each for each in band[-1].body if each.label)
    return after, [*map(label_of, after.draft.around(inside)[-len(band) :])]


def _joined(plan: Plan, first: str, second: str, shift: int) -> Plan | None:
    """Unless less than half of the shorter loop would run beside the other."""
    a, b = plan.draft.loop(first), plan.draft.loop(second)
    with suppress(ScheduleError):
        if a.start is not b.start + shift or a.stop is not b.stop + shift:
            plan = plan.then(alignment.align, first, second, shift)
        shared, shorter = plan.draft.loop(first).trip_count, min(a.trip_count or 0, b.trip_count or 0)
        if shared is None or 2 * shared >= shorter:
            return plan.then(distribution.fuse, first, second)
    return None
