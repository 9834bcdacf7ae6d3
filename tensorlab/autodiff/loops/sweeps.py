"""The forward and the backward pass.

A statement's backward code needs memory as it was before that statement. There are two ways to get it:

- `split` gives a forward part, which does the statement's work and saves what it overwrites, and a backward part,
  which restores that and passes the gradients on. Any code may run between the two.
- `joint` starts from memory as it was before the statement, recomputes what it needs, and leaves memory as it was.

A loop's body can be split, so that its tapes gain a dimension, or each iteration can be done jointly. That choice is
the trade of memory against recomputation. Both ways save more than they need, and `cleanup.sliced` drops the excess.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tensorlab.autodiff.loops import custom
from tensorlab.autodiff.loops.adjoints import Adjoints
from tensorlab.autodiff.loops.extents import Extents
from tensorlab.autodiff.loops.order import BACKWARDS
from tensorlab.autodiff.loops.preparation import Extremum, refuse_opaque
from tensorlab.autodiff.loops.tapes import Recorder, Saved, whole, written_parts
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Effect,
    Facts,
    If,
    Loop,
    Scope,
    Statement,
    Store,
    While,
    declared_in,
    walk,
)
from tensorlab.loops.arithmetic import compare, constant
from tensorlab.loops.cleanup import sliced
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.statements import reads_of, writes_of


class Halves(NamedTuple):
    forward: Body
    backward: Body


def _again(body: Iterable[Statement]) -> Body:
    """A copy with loop variables and locals of its own. The backward code keeps the original ones."""
    return custom.without_ranges(Copier(fresh=True).body(body))


def _saves(kept: Iterable[Saved]) -> Body:
    return tuple(each.save() for each in kept)


def _restores(kept: Iterable[Saved]) -> Body:
    return tuple(each.restore() for each in kept)


class Sweeps:
    def __init__(self, body: Body, adjoints: Adjoints, extrema: Sequence[Extremum], tape: str) -> None:
        self.adjoints, self.history, self.tape = adjoints, adjoints.history, tape
        self.extents, self.facts = Extents(body), Facts()
        self.extrema = {extremum.store: extremum for extremum in extrema}
        self.loop: Loop | None = None
        self.saved: frozenset[Statement] = frozenset()
        """The stores whose buffers were saved outside their loops."""
        self.overruled: frozenset[Buffer] | None = None
        """Inside a range that has the user's gradient: the buffers whose adjoints are not to be reset."""

    # Bodies.

    def joint(self, body: Body) -> Body:
        """A statement is run only if later code reads what it writes."""
        forward: list[Body] = []
        backward: list[Statement] = []
        wanted: set[Buffer] = set()
        for statement in reversed(body):
            if isinstance(statement, Declare) or statement.guarantee is not None:
                halves = Halves((statement,), ())
            elif wanted.isdisjoint(statement.writes):
                halves = Halves((), self._joint(statement))
            else:
                halves = self._recorded(statement)
            forward.append(halves.forward)
            backward += halves.backward
            wanted |= reads_of(halves.forward + halves.backward)
        return (*(each for part in reversed(forward) for each in part), *self.adjoints.declared(body, backward))

    def _split_body(self, body: Body, recorder: Recorder) -> Halves:
        """Its locals end with the forward part, so they are saved there and declared again in the backward part."""
        halves = [self.split(statement, recorder) for statement in body]
        declarations = [each for each in body if isinstance(each, Declare)]
        kept = recorder.keep(whole(each.buffer) for each in declarations)
        revived = [each for pair in zip(declarations, _restores(kept), strict=True) for each in pair]
        backward = self.adjoints.declared(body, (each for half in reversed(halves) for each in half.backward))
        return Halves((*(each for half in halves for each in half.forward), *_saves(kept)), (*revived, *backward))

    # Statements.

    def _recorded(self, statement: Statement) -> Halves:
        forward, backward = self.split(statement, recorder := Recorder(self.extents.size))
        return Halves((*recorder.declarations, *forward), backward)

    def _joint(self, statement: Statement) -> Body:
        if isinstance(statement, Store):
            return self._through(statement)
        if isinstance(statement, Effect | While):
            if self.overruled is None or any(self._through(x) for x in walk([statement]) if isinstance(x, Store)):
                refuse_opaque(statement, frozenset(self.adjoints.of))
            return ()
        if isinstance(statement, Scope):
            return self._custom(statement)
        if statement.writes.isdisjoint(self.adjoints.of):
            return ()
        if self._extrema_of(statement) or (self.tape == "all" and self._is_taped(statement)):
            return sum(self._recorded(statement), ())
        if isinstance(statement, If):
            return (statement.replace(then=self.joint(statement.then), otherwise=self.joint(statement.otherwise)),)
        assert isinstance(statement, Loop)
        return self._joint_loop(statement)

    def split(self, statement: Statement, recorder: Recorder) -> Halves:
        if isinstance(statement, Declare) or statement.guarantee is not None:
            return Halves((statement,), ())
        if isinstance(statement, Loop):
            return self._with_winners(statement, self._split_loop(statement, recorder))
        if isinstance(statement, If) and self._is_taped(statement):
            then, otherwise = (self._split_body(side, recorder) for side in statement.bodies)
            forward = statement.replace(then=then.forward, otherwise=otherwise.forward)
            return Halves(_again([forward]), (statement.replace(then=then.backward, otherwise=otherwise.backward),))
        return self._undone(statement, self._joint(statement), recorder)

    def _undone(self, statement: Statement, joint: Body, recorder: Recorder) -> Halves:
        """Splits any statement: all that it changes is saved before it, and restored before its joint code."""
        kept = self._keep((statement,), recorder)
        return Halves((*_saves(kept), *_again([statement])), (*_restores(kept), *joint))

    def _keep(self, body: Body, recorder: Recorder) -> list[Saved]:
        read = reads_of(body)

        def matters(store: Store) -> bool:
            return store not in self.saved and (store.buffer in read or self.history.was_read(store))

        return recorder.keep(written_parts(body, matters, self.facts))

    def _is_taped(self, statement: Statement) -> bool:
        """Whether to split each statement inside. With `"auto"`, a body that has locals is recomputed instead."""
        if not self._has_room(statement) or (self.tape == "none" and self._needs_tape(statement)):
            return False
        if isinstance(statement, Loop) and not self.extents.trip_count(statement):
            return False
        return self.tape == "all" or not any(isinstance(each, Declare) for body in statement.bodies for each in body)

    def _needs_tape(self, statement: Statement) -> bool:
        def has_versions(each: Statement) -> bool:
            if isinstance(each, Store):
                return self.history.was_read(each) if each.indices else each.buffer in statement.reads
            return not isinstance(each, Loop | If)

        return any(map(has_versions, walk([statement])))

    def _has_room(self, statement: Statement) -> bool:
        buffers = statement.writes | declared_in([statement])
        return all(self.extents.size(size) for buffer in buffers for size in buffer.shape)

    def _through(self, store: Store) -> Body:
        if self.overruled is not None:
            return () if store.buffer in self.overruled else self.adjoints.reset(store)
        backward = self.adjoints.through(store)
        if extremum := self.extrema.get(store):
            assert self.loop
            return (If(compare("eq", extremum.winner[()], self.loop.var), backward, location=store.location),)
        return backward

    # Loops.

    @contextmanager
    def _inside(self, loop: Loop) -> Iterator[None]:
        around = self.loop, self.facts, self.saved
        self.loop, self.facts = loop, self.facts.inside(loop)
        yield
        self.loop, self.facts, self.saved = around

    def _backwards(self, loop: Loop, body: Body) -> Loop:
        promised = [self.adjoints.of[each] for each in loop.no_deps if each in self.adjoints.of and each in loop.writes]
        return loop.replace(body=body, marks={BACKWARDS: True}, no_deps=(*loop.no_deps, *promised))

    def _split_loop(self, loop: Loop, recorder: Recorder) -> Halves:
        if self._is_taped(loop) and (trip_count := self.extents.trip_count(loop)):
            once = {each for each in walk(loop.body) if self._is_saved_once(each, loop)}
            kept = recorder.keep(written_parts((loop,), lambda x: x in once and self.history.was_read(x), self.facts))
            with self._inside(loop):
                self.saved |= once
                forward, backward = self._split_body(loop.body, recorder.inside(loop, trip_count))
            forward = (*_saves(kept), *_again([loop.replace(body=forward)]))
            return Halves(forward, (self._backwards(loop, backward), *_restores(kept)))
        if recorder.versions:
            return self._undone(loop, self._joint_loop(loop), recorder)
        halves = self._by_iterations(loop, recorder)
        return halves if halves.forward else self._undone(loop, halves.backward, recorder)

    def _is_saved_once(self, store: Statement, loop: Loop) -> bool:
        """No iteration needs the versions of a sum or a variable that the loop never reads."""
        if not isinstance(store, Store) or store in self.saved or (store.indices and not store.reduction):
            return False
        return store.buffer not in loop.reads and store.buffer not in declared_in(loop.body)

    def _joint_loop(self, loop: Loop) -> Body:
        forward, backward = self._by_iterations(loop, recorder := Recorder(self.extents.size))
        return (*recorder.declarations, *forward, *backward)

    def _by_iterations(self, loop: Loop, recorder: Recorder) -> Halves:
        """Does each iteration jointly. Without a forward part, the backward part is joint code for the whole loop."""
        with self._inside(loop):
            iteration, needs = self._iteration(loop)
            if not self.history.carries(loop, needs):
                return Halves((), (self._backwards(loop, iteration),))
            trip_count = self.extents.trip_count(loop) or self.extents.trip_count_by_subscripts(loop)
            if trip_count and self.tape != "none" and self._has_room(loop):  # A checkpoint for each iteration.
                kept = self._keep(loop.body, recorder.inside(loop, trip_count))
                forward = _again([loop.replace(body=(*_saves(kept), *loop.body))])
                return Halves(forward, (self._backwards(loop, (*_restores(kept), *iteration)),))
        # One checkpoint, from which all the earlier iterations run again.
        kept = self._keep((loop,), start := Recorder(self.extents.size))
        (earlier,) = _again([loop])
        replayed = self._backwards(loop, (earlier.replace(stop=loop.var), *iteration, *_restores(kept)))
        return Halves((), (*start.declarations, *_saves(kept), replayed.replace(no_deps=())))

    def _iteration(self, loop: Loop) -> tuple[Body, frozenset[Buffer]]:
        """Joint code for the body, and what it needs of the buffers that the loop changes."""
        body, state = self.joint(loop.body), loop.writes - declared_in(loop.body)
        if len(loop.body) == 1 and state.isdisjoint(loop.reads):  # Nothing is recomputed here, and nothing carried.
            return body, frozenset()
        live = writes_of(body) - declared_in(body) - state
        while True:
            iteration, needs = sliced(body, live)
            if not (touched := (writes_of(iteration) & state) - live):
                return iteration, needs & state
            live |= touched  # What it changes, it must also restore.

    def _extrema_of(self, statement: Statement) -> list[Extremum]:
        if not isinstance(statement, Loop) or self.overruled is not None:
            return []
        leaders = statement.writes - declared_in(statement.body)
        return [extremum for extremum in self.extrema.values() if extremum.leader in leaders]

    def _with_winners(self, loop: Loop, halves: Halves) -> Halves:
        backward = halves.backward
        for extremum in self._extrema_of(loop):
            winner, adjoint = extremum.winner, self.adjoints.of[extremum.store.buffer]
            reset = Store(adjoint, extremum.store.indices, constant(0.0, adjoint.element))
            beaten = If(compare("sge", winner[()], loop.start), (reset,), location=extremum.store.location)
            backward = (Declare(winner), Store(winner, (), extremum.leader[()]), *backward, beaten)
        return Halves(halves.forward, backward)

    # The user's gradients.

    def _custom(self, scope: Scope) -> Body:
        """The user's code stands last in the range, and so it is the first to run in the backward pass."""
        if custom.is_backward(scope):
            return custom.user_code(scope, self.adjoints.of)
        if self.overruled is not None:  # An outer range overrules this one.
            return self.joint(tuple(each for each in scope.body if not custom.is_backward(each)))
        self.overruled = custom.overruled(scope, self.adjoints.of)
        backward = self.joint(scope.body)
        self.overruled = None
        return backward
