"""The buffers that hold gradients, and what one store does to them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from tensorlab.autodiff.loops.activity import sources
from tensorlab.autodiff.loops.order import History
from tensorlab.autodiff.loops.preparation import held
from tensorlab.autodiff.loops.pullback import pull_back
from tensorlab.autodiff.loops.tapes import copy, zeros
from tensorlab.loops import Body, Buffer, Declare, Expr, Statement, Store, declared_in
from tensorlab.loops.arithmetic import all_of, apply, compare, constant
from tensorlab.loops.rewriting import expand


class Adjoints:
    """An element's adjoint is the gradient with respect to the version that it holds at that point.

    `seeds` are the cotangents of the outputs. The gradient of a `watched` buffer is read from outside the sweeps.
    """

    def __init__(
        self,
        active: Iterable[Buffer],
        history: History,
        seeds: Mapping[Buffer, Sequence[Buffer]],
        watched: frozenset[Buffer],
        maybe_unused: frozenset[Store],
    ) -> None:
        self.of = {each: Buffer(each.name and f"d{each.name}", each.element, each.shape) for each in active}
        self.history, self.seeds, self.watched, self.maybe_unused = history, seeds, watched, maybe_unused

    def start(self, buffer: Buffer) -> Body:
        adjoint, seeds = self.of[buffer], self.seeds.get(buffer, ())
        sums = [copy(seed, adjoint, "add" if at else None) for at, seed in enumerate(seeds)]
        return (Declare(adjoint), *(sums or [zeros(adjoint)]))

    def declared(self, scope: Body, backward: Iterable[Statement]) -> Body:
        """The backward statements of a scope, with the adjoint of each of its locals started at its first use."""
        declared = [each.buffer for each in scope if isinstance(each, Declare) and each.buffer in self.of]
        waiting = {self.of[buffer]: at for at, buffer in enumerate(declared)}
        body: list[Statement] = []
        for statement in backward:
            for at in sorted(waiting.pop(each) for each in statement.reads | statement.writes if each in waiting):
                buffer = declared[at]
                body += self.start(buffer)
                is_zero = buffer not in self.seeds
                if is_zero and isinstance(statement, Store) and statement.target is self.of[buffer][()]:
                    statement = statement.replace(reduction=None)  # Zero plus something is just that.
            body.append(statement)
        return tuple(body)

    def through(self, store: Store) -> Body:
        """Passes the gradient of the stored element on to the elements that its value was computed from."""
        if not (adjoint := self.of.get(store.buffer)):
            return ()
        reset = self.reset(store)
        gradient = adjoint[store.indices]
        is_overwritten = reset or store.buffer in sources(store.value)
        before, value = held(f"{adjoint}", gradient) if is_overwritten else ((), gradient)
        updates = pull_back(store.value, value, self.of, store.location)
        if store in self.maybe_unused:
            updates = expand(updates, partial(_unless_unused, value, declared_in(updates)))
        return (*before, *reset, *updates)

    def reset(self, store: Store) -> Body:
        """What an assignment overwrote has no effect on the outputs. Saying so matters only if someone will ask."""
        if store.reduction or not (adjoint := self.of.get(store.buffer)):
            return ()
        if store.buffer not in self.watched and not self.history.was_written(store, self._asks):
            return ()
        return (Store(adjoint, store.indices, constant(0.0, adjoint.element), location=store.location),)

    def _asks(self, statement: Statement) -> bool:
        return not isinstance(statement, Store) or not sources(statement.value).isdisjoint(self.of)


def _unless_unused(gradient: Expr, own: frozenset[Buffer], update: Statement) -> Body:
    """Zero times any slope is zero. A finite slope is still multiplied, since a second derivative needs it."""
    if not isinstance(update, Store) or update.buffer in own:
        return (update,)
    share, zero = update.value, constant(0.0, update.value.type)
    if share.reads <= gradient.reads and share.values <= gradient.values:  # The slope is a constant.
        return (update,)
    is_void = all_of([compare("oeq", gradient, constant(0.0, gradient.type)), compare("uno", share, share)])
    return (update.replace(value=apply("arith.select", is_void, zero, share)),)
