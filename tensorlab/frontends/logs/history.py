"""Following a log's dumps in order, to find what each pass made of each op.

A dump after a pass says so itself. A dump before a pass shows the result of the one that was running.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tensorlab.frontends.logs.dumps import MODULE, Contents, Dump
from tensorlab.frontends.logs.outline import ROOT, Outline, Place, is_same, is_within
from tensorlab.frontends.logs.placing import Placer
from tensorlab.ir import Error, Op, UnsupportedError

UNPRINTED = "passes that were not printed"
GIVE_SOURCE = "The log shows single functions: give the whole input as source=."

_OWN_PIPELINES = {"inline": "canonicalize"}
"""What a pass runs on each function, and again on each one that it has changed."""


class Change(NamedTuple):
    """What a pass made of one op. Without a name, it is the first that is known of that op."""

    name: str | None
    place: Place
    op: Op | Error
    has_failed: bool = False
    subject: Place | None = None
    """The op that the pass ran on, if that is only a part of what changed."""
    round: int = 0
    """How many passes on the outermost module are known to have begun by then."""


@dataclass
class _Run:
    """A pass whose input has been printed, but not its output."""

    dump: Dump
    shown: set[Place] = field(default_factory=set)
    """The parts of its output that have been the input of later passes."""


class History:
    def __init__(self, contents: Contents, source: Op | None) -> None:
        self.start = source or _surroundings(contents.dumps)
        self.placer = Placer(contents.dumps, self.start)
        self.changes: list[Change] = []
        self.running: dict[Place, _Run] = {}
        self._starts: dict[tuple[str, Place], int] = {}
        """How many changes came before a pass's input was printed."""
        self._known, self._touched = {ROOT} if source else set(), set[Place]()
        self._round = 0
        for dump in contents.dumps:
            place, op = self.placer.place(dump)
            if not place and not self.placer.is_complete:
                self._confirm_pieces(op, dump)
            (self._after if dump.is_after else self._before)(dump, place, op)
        if contents.output and self.running and self.placer.is_complete:
            self._catch_up(ROOT, contents.output)

    def _before(self, dump: Dump, place: Place, op: Op | Error) -> None:
        depths = range(len(place) or dump.anchor[0] != MODULE)  # A pass on a function may print the whole module.
        around = filter(None, (self.running.get(place[:depth]) for depth in depths))
        if any(_OWN_PIPELINES.get(run.dump.name) == dump.name for run in around):
            return
        if self._is_new(place):
            self._record(Change(None, place, op))
        else:
            self._catch_up(place, op)
        self.running[place], self._starts[dump.name, place] = _Run(dump), len(self.changes)
        self._round += place == ROOT

    def _catch_up(self, place: Place, op: Op | Error) -> None:
        now, own = self.placer.now, self.running.pop(place, None)
        if inner_runs := self._ended_within(place):
            shown = Outline(op) if isinstance(op, Op) else None
            # A pass on a function ran after the one on the module around it, whose result was that pass's input.
            for inner, run in sorted(inner_runs, key=lambda pair: -len(pair[0])):
                if shown and shown.anchor_at(relative := inner[len(place) :]) == now.anchor_at(inner):
                    self._end(run, inner, shown.get(relative))
        outer = next(filter(None, (self.running.get(place[:depth]) for depth in reversed(range(len(place))))), None)
        if outer and not own and place not in outer.shown:
            outer.shown.add(place)
            self._record(Change(outer.dump.name, place, op))
        else:
            self._end(own, place, op)

    def _end(self, run: _Run | None, place: Place, op: Op | Error) -> None:
        known = self.placer.now.get(place) if place in self.placer.now else None
        is_known = is_same(known, op) or (isinstance(op, Error) and isinstance(known, Error))
        if not is_known or (run and not run.shown):
            self._record(Change(run.dump.name if run else UNPRINTED, place, op))

    def _after(self, dump: Dump, place: Place, op: Op | Error) -> None:
        names = [run.dump.name for _, run in self._ended_within(place)]
        if (start := self._starts.pop((dump.name, place), None)) is not None:
            names = []  # What came in between is the pass's own pipeline.
            self.changes[start:] = [each for each in self.changes[start:] if not is_within(each.place, place)]
        elif dump.name in _OWN_PIPELINES:
            self._forget_own_pipeline(_OWN_PIPELINES[dump.name], place)
        is_first = self._is_new(place) and not dump.has_failed
        name = None if is_first else ", ".join(dict.fromkeys([*names, dump.name]))
        subjects = self.placer.now.places_of(dump.anchor) if not place and dump.anchor[0] != MODULE else []
        self._record(Change(name, place, op, dump.has_failed, next(iter(subjects), None)))

    def _ended_within(self, place: Place) -> list[tuple[Place, _Run]]:
        inside = [inner for inner in (*self.placer.now.below(place), place) if inner in self.running]
        return [(inner, self.running.pop(inner)) for inner in inside]

    def _forget_own_pipeline(self, name: str, place: Place) -> None:
        """Those dumps hold the outer pass's work too. A function that calls nothing has only one of them."""
        recent: list[tuple[int, Place]] = []
        for at in reversed(range(len(self.changes))):
            if is_within((change := self.changes[at]).place, place):
                if change.name not in (name, None) or (subject := change.subject or change.place) == place:
                    break
                if isinstance(change.op, Error) or change.op.blocks:
                    recent.append((at, subject))
        earlier = min(Counter(subject for _, subject in recent).values(), default=1) - 1
        turns, own = Counter[Place](), set[int]()
        for at, subject in reversed(recent):
            turns[subject] += 1
            if turns[subject] > earlier and self.changes[at].name:
                own.add(at)
        self.changes = [each for at, each in enumerate(self.changes) if at not in own]

    def _confirm_pieces(self, whole: Op | Error, dump: Dump) -> None:
        """Some were taken to be in the outermost module, which now shows whether that was so."""
        shown = Outline(whole) if isinstance(whole, Op) else None
        anchors = {self.placer.now.anchor_at(each.place) for each in self.changes if len(each.place) == 1}
        if shown and any(len(place) > 1 for anchor in anchors if anchor for place in shown.places_of(anchor)):
            error = UnsupportedError(f"it is not clear which module each function is in. {GIVE_SOURCE}", dump.location)
            self.changes = [each._replace(op=error) for each in self.changes]
        self.placer.is_complete = True

    def _is_new(self, place: Place) -> bool:
        return place not in self._touched and all(place[:depth] not in self._known for depth in range(len(place) + 1))

    def _record(self, change: Change) -> None:
        self.changes.append(change._replace(round=self._round))
        self.placer.now.put(change.place, change.op)
        self._known.add(change.place)
        self._touched.update(change.place[:depth] for depth in range(len(change.place)))


def _surroundings(dumps: list[Dump]) -> Op | None:
    """Passes on functions change nothing around them, so the input of the first pass on the module shows that."""
    first = next((dump for dump in dumps if dump.is_whole), None)
    return first.op if first and not first.is_after and isinstance(first.op, Op) else None
