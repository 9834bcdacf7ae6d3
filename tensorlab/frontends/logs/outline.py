"""A module as a tree of the ops that passes run on, in which one can be replaced without a look at the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tensorlab.frontends.logs.dumps import MODULE, Anchor
from tensorlab.ir import Error, Op, structural_equal

Place = tuple[int, ...]
"""An op's position in the outermost module, and then in each op on the way down to it."""

ROOT: Place = ()


def is_within(place: Place, outer: Place) -> bool:
    return place[: len(outer)] == outer


def is_same(a: Op | Error | None, b: Op | Error) -> bool:
    return isinstance(a, Op) and isinstance(b, Op) and structural_equal(a, b)


class Outline:
    """Where the log could not be read, an error stands in place of the op until a later dump replaces it."""

    def __init__(self, root: Op) -> None:
        self._ops: dict[Place, Op | Error] = {}
        self._anchors: dict[Place, Anchor] = {}
        self._places: dict[Anchor, dict[Place, None]] = defaultdict(dict)
        self._children: dict[Place, dict[Place, None]] = defaultdict(dict)
        self._free: dict[Place, int] = {}
        self.put(ROOT, root)

    def __contains__(self, place: Place) -> bool:
        return place in self._ops

    def places_of(self, anchor: Anchor) -> list[Place]:
        return list(self._places[anchor])

    def anchor_at(self, place: Place) -> Anchor | None:
        return self._anchors.get(place)

    def new_place(self, anchor: Anchor, module: Place = ROOT) -> Place:
        """At the end of that module."""
        place = (*module, self._free[module])
        self._free[module] += 1
        self._name(place, anchor)
        return place

    def put(self, place: Place, op: Op | Error) -> None:
        self._ops[place] = op
        if place:
            self._children[place[:-1]][place] = None
        if isinstance(op, Error):
            return
        for inner in list(self.below(place)):
            del self._ops[inner]
            self._name(inner, None)
            self._children.pop(inner, None)
        self._children.pop(place, None)
        self._name(place, (op.name, op.symbol))
        inner_ops = op.inner_ops if len(op.blocks) == 1 else []
        self._free[place] = max(self._free.get(place, 0), len(inner_ops))
        for at, inner_op in enumerate(inner_ops):
            if inner_op.regions and (MODULE in (op.name, inner_op.name) or inner_op.symbol is not None):
                self.put((*place, at), inner_op)

    def get(self, place: Place) -> Op | Error:
        """With the latest version of each op inside it."""
        op = self._ops[place]
        if isinstance(op, Error) or not self._children.get(place):
            return op
        ops = dict(enumerate(op.inner_ops))
        for child in sorted(self._children[place]):
            if isinstance(inner := self.get(child), Error):
                return inner
            ops[child[-1]] = inner
        return op.with_ops(ops.values())

    def below(self, place: Place) -> Iterator[Place]:
        for child in self._children.get(place, ()):
            yield child
            yield from self.below(child)

    def _name(self, place: Place, anchor: Anchor | None) -> None:
        if old := self._anchors.pop(place, None):
            del self._places[old][place]
        if anchor:
            self._anchors[place], self._places[anchor][place] = anchor, None
