"""Which op of the module a dump shows. The log gives only that op's name, which other modules may use too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from pathlib import PurePath

from tensorlab import ir
from tensorlab.frontends.logs.dumps import MODULE, Anchor, Dump
from tensorlab.frontends.logs.outline import ROOT, Outline, Place, is_same
from tensorlab.ir import Error, Op, UnsupportedError
from tensorlab.ir.locations import TextLocation

_ADVICE = "print the log with --mlir-print-ir-module-scope --mlir-disable-threading."


class Placer:
    """`now` is the module so far. Unless it `is_complete`, it holds only the ops that dumps have shown."""

    def __init__(self, dumps: list[Dump], start: Op | None) -> None:
        self.now, self.is_complete = Outline(start or ir.Builder().module().op), start is not None
        self._turns: Counter[tuple[str, bool, Place]] = Counter()
        self._inner_modules = _inner_modules(dumps)

    def place(self, dump: Dump) -> tuple[Place, Op | Error]:
        if dump.is_whole:
            return self._narrowed(dump)
        places = self.now.places_of(dump.anchor)
        if dump.anchor[0] == MODULE and not self.is_complete and dump.anchor in self._inner_modules:
            places = [place for place in places if place]
        elif dump.anchor[0] == MODULE and not places:
            places = [ROOT]
        if places:
            return self._chosen(dump, places) if len(places) > 1 else (places[0], dump.op)
        if not self.is_complete or isinstance(dump.op, Error):
            return self.now.new_place(dump.anchor), dump.op
        message = f"the module so far has no {_described(dump.anchor)}. If source= is the right input, {_ADVICE}"
        return self.now.new_place(dump.anchor), UnsupportedError(message, dump.location)

    def _narrowed(self, dump: Dump) -> tuple[Place, Op | Error]:
        """A whole module that was printed for a pass on one function stands for that, if nothing else has changed."""
        places = self.now.places_of(dump.anchor) if self.is_complete and dump.anchor[0] != MODULE else []
        if not places or isinstance(dump.op, Error) or isinstance(now := self.now.get(ROOT), Error):
            return ROOT, dump.op
        shown, tried = Outline(dump.op), Outline(now)
        if not set(shown.places_of(dump.anchor)) == set(tried.places_of(dump.anchor)) == set(places):
            return ROOT, dump.op
        changed = [place for place in places if not is_same(shown.get(place), tried.get(place))]
        place = self._next_in_turn(dump, changed or places)
        tried.put(place, shown.get(place))
        return (place, shown.get(place)) if is_same(tried.get(ROOT), dump.op) else (ROOT, dump.op)

    def _chosen(self, dump: Dump, places: list[Place]) -> tuple[Place, Op | Error]:
        """Where one of them could not be read, none is known until the whole module is printed again."""
        known: dict[Place, Op] = {}
        if isinstance(dump.op, Error):
            return ROOT, dump.op
        for place in places:
            if isinstance(op := self.now.get(place), Error):
                return ROOT, op
            known[place] = op
        for trait in _origin, _symbols_inside, _type:
            places = [place for place in places if trait(known[place]) == trait(dump.op)] or places
        if same := [place for place in places if is_same(known[place], dump.op)]:
            return self._next_in_turn(dump, same), dump.op
        if len(places := [place for place in places if place] or places) > 1:
            message = f"this may be any of {len(places)} ops, since each is a {_described(dump.anchor)}."
            raise UnsupportedError(f"{message} To tell them apart, {_ADVICE}", dump.location)
        return places[0], dump.op

    def _next_in_turn(self, dump: Dump, places: list[Place]) -> Place:
        """Of ops that the pass has left as they were."""
        place = min(places, key=lambda place: self._turns[dump.name, dump.is_after, place])
        self._turns[dump.name, dump.is_after, place] += 1
        return place


def _inner_modules(dumps: list[Dump]) -> set[Anchor]:
    """Before any dump has shown the outermost module: those that it will hold, or all if they have several names."""
    if whole := next((dump.op for dump in dumps if dump.is_whole and isinstance(dump.op, Op)), None):
        return {(op.name, op.symbol) for op in whole.walk() if op.name == MODULE}
    modules = {dump.anchor for dump in dumps if dump.anchor[0] == MODULE and not dump.is_whole}
    return modules if len(modules) > 1 else set()


def _origin(op: Op) -> Hashable:
    """A line of the input, which a dump gives if it has debug information."""
    location = op.location.stated or op.location if isinstance(op.location, TextLocation) else op.location
    return PurePath(location.file).name, location.line, location.column


def _symbols_inside(op: Op) -> Hashable:
    return tuple((inner.name, inner.symbol) for inner in op.inner_ops if inner.symbol or inner.name == MODULE)


def _type(op: Op) -> Hashable:
    return op.attrs.get("function_type")


def _described(anchor: Anchor) -> str:
    return f"'{anchor[0]}'" + (f" named @{anchor[1]}" if anchor[1] else "")
