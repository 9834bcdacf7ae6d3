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
    """`now` is the module so far. Unless it `is_complete`, it holds only the ops that dumps have shown.

    `frame` is what they are put into: the start if that is known, and else the named modules with nothing in them.
    """

    def __init__(self, dumps: list[Dump], start: Op | None) -> None:
        survey = start or _survey(dumps)
        self.frame, self.is_complete = start or _emptied(survey), start is not None
        self.now, self._survey = Outline(self.frame), Outline(survey)
        self._turns: Counter[tuple[str, bool, Place]] = Counter()

    def place(self, dump: Dump) -> tuple[Place, Op | Error]:
        if dump.is_whole:
            return self._narrowed(dump)
        places = self.now.places_of(dump.anchor)
        if dump.anchor[0] == MODULE and not self.is_complete and any(self._survey.places_of(dump.anchor)):
            places = [place for place in places if place]
        elif dump.anchor[0] == MODULE and not places:
            places = [ROOT]
        if places:
            return self._chosen(dump, places) if len(places) > 1 else (places[0], dump.op)
        if not self.is_complete:
            return self.now.new_place(dump.anchor, self._home_of(dump.anchor)), dump.op
        if isinstance(dump.op, Error):
            return self.now.new_place(dump.anchor), dump.op
        message = f"the module so far has no {_described(dump.anchor)}. If source= is the right input, {_ADVICE}"
        return self.now.new_place(dump.anchor), UnsupportedError(message, dump.location)

    def _home_of(self, anchor: Anchor) -> Place:
        """The module that later dumps show it in, if there is just one."""
        around = [self._survey.anchor_at(place[:-1]) for place in self._survey.places_of(anchor)]
        homes = self.now.places_of(around[0]) if len(around) == 1 and around[0] and around[0][1] else []
        return homes[0] if len(homes) == 1 else ROOT

    def _narrowed(self, dump: Dump) -> tuple[Place, Op | Error]:
        """A whole module that was printed for a pass on one op inside stands for that, if nothing else has changed."""
        places = self.now.places_of(dump.anchor) if self.is_complete else []
        if not places or ROOT in places or isinstance(dump.op, Error) or isinstance(now := self.now.get(ROOT), Error):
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
        names = _names_inside(dump.op)  # A pass may have lowered the functions, and added or deleted some.
        places = [place for place in places if names & _names_inside(known[place])] or places
        if same := [place for place in places if is_same(known[place], dump.op)]:
            return self._next_in_turn(dump, same), dump.op
        if len(places := [place for place in places if place] or places) > 1:
            message = f"this may be any of {len(places)} ops, since each is a {_described(dump.anchor)}."
            return ROOT, UnsupportedError(f"{message} To tell them apart, {_ADVICE}", dump.location)
        return places[0], dump.op

    def _next_in_turn(self, dump: Dump, places: list[Place]) -> Place:
        """Of ops that the pass has left as they were."""
        place = min(places, key=lambda place: self._turns[dump.name, dump.is_after, place])
        self._turns[dump.name, dump.is_after, place] += 1
        return place


def _survey(dumps: list[Dump]) -> Op:
    """What lies in which module, by the first dump of the outermost one, or else by the first of each."""
    modules: dict[Anchor, Op] = {}
    for dump in dumps:
        if isinstance(dump.op, Op) and dump.op.name == MODULE:
            if dump.is_whole:
                return dump.op
            modules.setdefault(dump.anchor, dump.op)
    inner = {(op.name, op.symbol) for module in modules.values() for op in module.walk() if op.symbol}
    outer = [module for anchor, module in modules.items() if anchor not in inner]
    return outer[0] if len(outer) == 1 else ir.Builder().module().op.with_ops(outer)


def _emptied(module: Op) -> Op:
    return module.with_ops(_emptied(op) for op in module.inner_ops if op.name == MODULE and op.symbol)


def _origin(op: Op) -> Hashable:
    """A line of the input, which a dump gives if it has debug information."""
    location = op.location.stated or op.location if isinstance(op.location, TextLocation) else op.location
    return PurePath(location.file).name, location.line, location.column


def _symbols_inside(op: Op) -> Hashable:
    return tuple((inner.name, inner.symbol) for inner in op.inner_ops if inner.symbol or inner.name == MODULE)


def _names_inside(op: Op) -> set[str]:
    return {inner.symbol for inner in op.inner_ops if inner.symbol and inner.blocks}


def _type(op: Op) -> Hashable:
    return op.attrs.get("function_type")


def _described(anchor: Anchor) -> str:
    return f"'{anchor[0]}'" + (f" named @{anchor[1]}" if anchor[1] else "")
