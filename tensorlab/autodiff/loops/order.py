"""What the dependence analysis tells the sweeps, and which loops of the backward pass must really run backwards."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from tensorlab.loops import Body, Buffer, Loop, Statement, Store, declared_in, walk
from tensorlab.loops.arithmetic import floordiv, times
from tensorlab.loops.polyhedral import Access, Model, is_flow, is_ordered
from tensorlab.loops.rewriting import Copier, expand

BACKWARDS = "backwards"
"""The mark of a loop whose iterations count from the last to the first. `oriented` removes it."""

_MOST_PAIRS = 64
"""With more accesses than this to compare a store with, the cautious answer is given, so time stays linear."""


class History:
    """What happens to an element before a store. For a variable the answer is always yes: liveness knows better."""

    def __init__(self, body: Body) -> None:
        self.model = Model(body)
        self.accesses: dict[Buffer, list[Access]] = defaultdict(list)
        for access in self.model.accesses:
            self.accesses[access.buffer].append(access)
        self._was_read: dict[Store, bool] = {}

    def _follows(self, store: Store, counts: Callable[[Access], bool]) -> bool:
        if not store.indices:
            return True
        earlier = [access.statement for access in self.accesses[store.buffer] if counts(access)]
        found = self.model.dependences(earlier, [store], where=lambda source, target: target.writes and counts(source))
        return len(earlier) > _MOST_PAIRS or any(found)

    def was_read(self, store: Store) -> bool:
        """Whether the backward pass may need what the store overwrites."""
        if store not in self._was_read:
            self._was_read[store] = store.buffer in store.reads or self._follows(store, lambda each: not each.writes)
        return self._was_read[store]

    def was_written(self, store: Store, counts: Callable[[Statement], bool]) -> bool:
        return self._follows(store, lambda access: access.writes and counts(access.statement))

    def carries(self, loop: Loop, buffers: frozenset[Buffer]) -> bool:
        """Whether an iteration reads what an earlier one left in one of these buffers."""
        buffers &= loop.reads
        found = self.model.carried_by(loop, lambda source, target: source.buffer in buffers and is_flow(source, target))
        return any(not buffer.shape for buffer in buffers) or (bool(buffers) and any(found))


def _only_sums(loop: Loop) -> bool:
    """The commonest case, which needs no analysis."""
    outer = loop.writes - declared_in(loop.body)
    writers = [each for each in walk(loop.body) if not each.bodies and not outer.isdisjoint(each.writes)]
    return outer.isdisjoint(loop.reads) and all(isinstance(x, Store) and x.reduction == "add" for x in writers)


def oriented(body: Body) -> Body:
    """Reverses the marked loops whose order matters. The others stay as plain as the loops that they came from."""

    def change(loop: Statement) -> Body:
        if not isinstance(loop, Loop) or BACKWARDS not in loop.marks:
            return (loop,)
        loop = loop.replace(marks={})
        if _only_sums(loop) or not any(Model((loop,)).carried_by(loop, is_ordered)):
            return (loop,)
        last = loop.start + times(floordiv(loop.stop - 1 - loop.start, loop.step), loop.step)
        return (loop.replace(body=Copier({loop.var: loop.start + last - loop.var}).body(loop.body)),)

    return expand(body, change)
