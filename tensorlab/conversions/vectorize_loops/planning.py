"""Deciding, from the outermost loop inwards, which loops become axes and which remain."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from math import prod

from tensorlab.conversions.vectorize_loops.costs import is_slower, occupancy
from tensorlab.conversions.vectorize_loops.distribution import Graph, Legality
from tensorlab.conversions.vectorize_loops.extremes import with_search_apart
from tensorlab.conversions.vectorize_loops.layouts import transposed
from tensorlab.conversions.vectorize_loops.locals import expanded, locals_in
from tensorlab.conversions.vectorize_loops.memory import Memory
from tensorlab.conversions.vectorize_loops.pivots import around_pivot, unless_pivots_change
from tensorlab.conversions.vectorize_loops.ranges import Ranges, hull, within
from tensorlab.conversions.vectorize_loops.recurrences import as_scan
from tensorlab.conversions.vectorize_loops.report import Notes
from tensorlab.conversions.vectorize_loops.segments import as_segments
from tensorlab.conversions.vectorize_loops.statements import Batch, Raiser, chunk_size
from tensorlab.conversions.vectorize_loops.tensors import Axes, Axis, axes_in, sizes_of
from tensorlab.ir import UnsupportedError, Value
from tensorlab.loops import Body, Declare, Expr, Facts, If, Loop, Statement, While, as_expr
from tensorlab.loops.arithmetic import all_of, in_range, is_speculatable, known, negation
from tensorlab.loops.building import counter, counting
from tensorlab.loops.polyhedral import Dependence
from tensorlab.loops.rewriting import Copier, with_bodies
from tensorlab.loops.simplifying import simplify_expr

Rewrite = Callable[[Loop, range, Callable[[Loop], Graph]], Body | None]


def _as_search(loop: Loop, lanes: range, graph_of: Callable[[Loop], Graph]) -> Body | None:
    """Distribution may have taken out of the loop whatever computed the candidates."""
    return None if (body := with_search_apart(loop)) == (loop,) else body


REWRITES: dict[Rewrite, str] = {
    _as_search: "reduce",
    unless_pivots_change: "pivot",
    around_pivot: "pivot",
    as_scan: "scan",
}

MAX_EXPANDED = 1 << 23
"""How many elements the copies of one local may have together."""


@dataclass(frozen=True)
class Place:
    """What is around a statement."""

    axes: Axes = ()
    masks: tuple[Expr, ...] = ()
    """The conditions that differ from lane to lane, and those inside them."""
    ranges: Ranges = field(default_factory=dict)
    facts: tuple[Expr, ...] = ()
    """What the dependence analysis may take for granted."""
    overwrites: bool = False
    tried: frozenset[tuple[Value, Rewrite]] = frozenset()
    """Each loop is rewritten in each way at most once."""

    def given(self, *conditions: Expr, masked: bool) -> Place:
        facts = (*self.facts, *(condition for condition in conditions if not condition.reads))
        return replace(self, facts=facts, masks=(*self.masks, *conditions) if masked else self.masks)

    def inside(self, loop: Loop, masked: bool) -> Place:
        bounds = in_range(loop.var, loop.start, loop.stop)
        return replace(self.given(*bounds, masked=masked), ranges=within(loop, self.ranges))


class Planner:
    def __init__(self, memory: Memory, notes: Notes, for_gradient: bool, for_cpu: bool) -> None:
        self.raiser, self.notes, self.for_gradient = Raiser(memory), notes, for_gradient
        self.weighs = for_cpu and not for_gradient  # Scalar loops are far slower in reverse.

    def body(self, body: Iterable[Statement], place: Place) -> Body:
        done: list[Statement] = []
        rest = tuple(body)
        while rest:
            statement, rest = rest[0], rest[1:]
            (statement,), rest = _spread((statement,), rest, place.axes)
            done += self._statement(statement, place)
        return tuple(done)

    def _statement(self, statement: Statement, place: Place) -> Body:
        match statement:
            case Loop() if self.weighs and not place.axes:
                return self._weighed(statement, place)
            case Loop():
                return self._loop(statement, place)
            case If(condition, then, otherwise):
                facts = reduce(Facts.given, place.facts, Facts())
                if (holds := known(simplify_expr(condition, facts))) is not None:
                    return self.body(then if holds else otherwise, place)
                is_uniform = not place.masks and not axes_in(place.axes, condition)
                masked = bool(place.axes) and not is_uniform
                then = self.body(then, place.given(condition, masked=masked))
                otherwise = self.body(otherwise, place.given(negation(condition), masked=masked))
                return (*then, *otherwise) if masked else (statement.replace(then=then, otherwise=otherwise),)
            case While():
                return (with_bodies(statement, lambda inner: self.body(inner, place)),)
        if isinstance(statement, Declare) or not place.axes:
            return (statement,)
        return self.raiser.statements(Batch(statement, place.axes, place.masks, place.ranges, place.overwrites))

    def _weighed(self, loop: Loop, place: Place) -> Body:
        """The loop as it is, wherever that is the faster."""
        memory = self.raiser.memory
        tensors, forms = dict(memory.tensors), dict(self.notes.forms)
        raised = self._loop(loop, place)
        if is_slower(raised, loop, place.ranges, memory):
            memory.tensors, self.notes.forms = tensors, forms
            self.notes.declined(loop)
            return (loop,)
        has_masks = any("mask" in self.notes.forms_of(each) for each in loop.body if isinstance(each, Loop))
        if has_masks and (lanes := hull(loop, place.ranges)) and (counted := occupancy(loop, lanes, place.ranges)):
            test, is_full = counted
            return *self.body(test, place), If(is_full, raised, (loop,), location=loop.location)
        return raised

    def _loop(self, loop: Loop, place: Place) -> Body:
        if (lanes := hull(loop, place.ranges)) is None:
            return self._kept(loop, place, "nothing limits the number of its iterations")
        if not lanes:
            return ()
        if by_segments := self._by_segments(loop, place):
            return by_segments
        if (largest := _largest_local(loop, place)) > MAX_EXPANDED and len(lanes) > 1:
            return self._in_strips(loop, lanes, max(1, len(lanes) * MAX_EXPANDED // largest), place)
        graph = Graph(loop, place.ranges, place.facts)
        parts: list[tuple[list[Statement], Legality, bool]] = []
        for group, legality in graph.groups():
            stays = bool(legality.obstacle) and not self._rewritten(graph.only(group), lanes, place)
            if stays and parts and parts[-1][2]:  # Neighbours that both remain might as well remain together.
                parts[-1][0].extend(group)
            else:
                parts.append((group, legality, stays))
        declarations, loops = graph.split([group for group, _, _ in parts])
        declarations, loops = _spread(declarations, loops, place.axes)
        done = list(declarations)
        for part, (_, legality, _) in zip(loops, parts, strict=True):
            assert isinstance(part, Loop)
            if not legality.obstacle:
                done += self._as_axis(part, lanes, replace(place, overwrites=place.overwrites or legality.overwrites))
            elif rewritten := self._rewritten(part, lanes, place):
                rewrite, body = rewritten
                self.notes.became(loop, REWRITES[rewrite])
                done += self.body(body, replace(place, tried=place.tried | {(loop.variable, rewrite)}))
            else:
                done += self._kept(part, place, legality.obstacle)
        return tuple(done)

    def _as_axis(self, loop: Loop, lanes: range, place: Place) -> Body:
        inside = place.inside(loop, masked=not _is_constant(loop))
        axes, ranges = (*place.axes, Axis(loop.var, lanes)), {**place.ranges, loop.variable: lanes}
        body = self.body(loop.body, replace(inside, axes=axes, ranges=ranges))
        self.notes.became(loop, *self.raiser.forms.pop(loop.var, ()))
        return body

    def _kept(self, loop: Loop, place: Place, why: Dependence | str) -> Body:
        """One whose bounds differ from lane to lane runs for as long as any lane might. So does any that is to be
        differentiated, since JAX can reverse only a loop of known length."""
        self.notes.kept(loop, why)
        lanes, varies = hull(loop, place.ranges), axes_in(place.axes, *loop.expressions)
        is_unsafe = place.masks and not all(map(is_speculatable, loop.expressions))
        if lanes is None and varies:
            raise UnsupportedError("the iterations of a loop differ from lane to lane without limit.", loop.location)
        if lanes is not None and (varies or is_unsafe or self.for_gradient):
            loop = _widened(loop, lanes)
        before, loop, after = transposed(loop, len(lanes or ()), place.axes, self.raiser.memory)
        return *before, loop.replace(body=self.body(loop.body, place.inside(loop, masked=False))), *after

    def _rewritten(self, loop: Loop, lanes: range, place: Place) -> tuple[Rewrite, Body] | None:
        """Another way to say the same, without the dependence."""
        has_room = prod(sizes_of(place.axes)) * len(lanes) <= MAX_EXPANDED
        for rewrite in REWRITES if has_room else ():
            if rewrite is unless_pivots_change and place.axes:  # Its branch would be a mask, and both sides run.
                continue
            is_new = (loop.variable, rewrite) not in place.tried
            if is_new and (body := rewrite(loop, lanes, lambda probe: Graph(probe, place.ranges, place.facts))):
                return rewrite, body
        return None

    def _by_segments(self, loop: Loop, place: Place) -> Body | None:
        if place.axes or not (segments := as_segments(loop, place.ranges)):
            return None
        if any(legality.obstacle for _, legality in Graph(segments.loop, place.ranges, place.facts).groups()):
            return None
        for row in segments.rows:
            self.notes.became(row, "segments")
        test, fast = self.body(segments.test, place), self.body((*segments.setup, segments.loop), place)
        if self.for_gradient:
            return *test, segments.assertion(), *fast
        return *test, If(segments.is_ordered, fast, (loop,), location=loop.location)

    def _in_strips(self, loop: Loop, lanes: range, most: int, place: Place) -> Body:
        """A few iterations at a time, because there is no room for the locals of all of them."""
        self.notes.became(loop, "chunked")
        size, strip, loop = chunk_size(len(lanes), most), counter("chunk"), _widened(loop, lanes)
        count = len(lanes) // size
        shifted = Copier({loop.var: loop.var + strip * size}).body(loop.body)
        first = loop.replace(stop=loop.start + size, body=shifted)
        inside = self._loop(first, replace(place, ranges={**place.ranges, strip.value: range(count)}))
        strips = counting([(strip, count)], inside, loop.location)
        return *strips, *self._loop(loop.replace(start=loop.start + count * size), place)


def _spread(declarations: Body, rest: Iterable[Statement], axes: Axes) -> tuple[Body, Body]:
    """Gives each lane its own copy of these locals."""
    spread, rest = [], tuple(rest)
    for declaration in declarations:
        if axes and isinstance(declaration, Declare):
            declaration, rest = expanded(rest, declaration.buffer, axes)
        spread.append(declaration)
    return tuple(spread), rest


def _is_constant(loop: Loop) -> bool:
    return loop.start.number is not None and loop.stop.number is not None


def _widened(loop: Loop, lanes: range) -> Loop:
    if _is_constant(loop):
        return loop
    guarded = If(all_of(in_range(loop.var, loop.start, loop.stop)), loop.body, location=loop.location)
    return loop.replace(start=as_expr(lanes.start), stop=as_expr(lanes.stop), body=(guarded,))


def _largest_local(loop: Loop, place: Place) -> int:
    """How many elements it would have, if all loops became axes."""
    found = locals_in(loop, place.ranges, place.axes).items()
    return max((prod(sizes_of(axes)) * prod(local.type.static_shape) for local, axes in found if axes), default=0)
