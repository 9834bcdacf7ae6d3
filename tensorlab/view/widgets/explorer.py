"""The explorer: a program's graph beside its text, with a selection that Python shares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import traitlets

from tensorlab.ir import Block, Error, MemRefType, Module, Op, Value, counted
from tensorlab.ir.limits import without_collection
from tensorlab.ir.machine import Array
from tensorlab.view import bundle_of
from tensorlab.view.graph.labels import Labels
from tensorlab.view.graph.outline import Group, Outline
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.text.highlight import highlight, tokens_of
from tensorlab.view.text.listing import Listing, Program, outermost, shortened
from tensorlab.view.widgets.base import Widget, describe, script, styles
from tensorlab.view.widgets.elements import window
from tensorlab.view.widgets.focus import Focus
from tensorlab.view.widgets.inspection import Index, Thing
from tensorlab.view.widgets.nans import Nan
from tensorlab.view.widgets.recording import Recording
from tensorlab.view.widgets.scene import Scene
from tensorlab.view.widgets.values import Summary
from tensorlab.view.widgets.visits import Visit

_MOST_LINES = 500
_LINE_WIDTH = 600


class Explorer(Widget):
    """An interactive view of a program. Given inputs, it also shows what each op computes from them.

    - Click a box or a line to select an op. The up and down keys go to its neighbours, and the panel links to its
      operands, its users and its callee.
    - Click a group to open it. To close it, click its title, the mark on its corner, or its name in the path above the
      graph. **Overview** goes back to the opening view.
    - Drag to pan, or use the wheel once the graph has been clicked. Zoom with Ctrl and the wheel, a pinch, or the
      buttons. Drag the bottom right corner for more height.
    - Search for a value, as `%12`, or for words that must all be in an op's line or scope. Whole names come first, and
      `Block_1` does not find `Block_10`. Enter and Shift-Enter go through the hits.

    After a run, each box ends with its count of NaNs, or else of infinities, or else its range. The op at which the
    first NaN began is magenta. A dashed magenta border marks any other op, input or group that has a NaN.

    The panel has the range and the mean of the finite elements, and a heat map with the last axis across. Each of its
    cells, at most 16 by 32, shows its most extreme element: orange if positive, blue if negative, darkest if infinite,
    and magenta for NaN. **elements** opens a table around the first NaN or infinity, in which you can page or type an
    index. A memref shows its contents at the end of the run, or of the chosen call or iteration.

    "undefined" is poison, or memory that was never written. "not recorded" means that the op did not run, gives no
    array, or is inside one that JAX computes whole, as the body of a `reduce` is.

    The kernel keeps only the inputs and a summary of each value. The browser gets one picture and the lines in sight,
    and none of that is saved in the notebook.
    """

    subject: Program

    _esm = script("explorer.js")
    _css = styles("explorer.css")
    _revision = traitlets.Int().tag(sync=True)  # All the state that the browser shares: a cue to ask again.

    selected = traitlets.Any(None, help="The op or the block's argument that is selected, or None.")
    """The selected op or block argument, or `None`. Setting it opens the groups around it. It can be observed."""

    def __init__(
        self,
        program: Program,
        *inputs: Any,
        entry: str | None = None,
        labels: Mapping[Any, Any] | None = None,
        combine: str = "sum",
    ) -> None:
        self.subject, self._entry = program, entry
        with without_collection():
            self._index = Index(Listing(outermost(Block(args=(program,)) if isinstance(program, Value) else program)))
        self._label(labels, combine)
        self._focus = Focus(_record(program, inputs, entry)) if inputs or entry is not None else None
        self._nan: Nan | None = None
        """The one that the toolbar names."""
        self._opened: tuple[Value, Visit, Array] | None = None
        """The one array that is kept: that whose elements the browser last asked for."""
        self._kept = self._outline.opening()
        """The groups that stay open when the selection leaves them."""
        self._scene, self._scenes = self._scene_of(self._kept), 0
        self._toggled: str | None = None
        super().__init__(program)
        if isinstance(program, Value):
            self.selected = program
        elif self._focus:
            self._go_to_trouble(self._focus.recording)

    # Labels.

    @property
    def labels(self) -> Mapping[Any, Any] | None:
        """What is written on the graph, as `graph(labels=...)` takes it. Assign a mapping, or `None`, to change it."""
        return self._labels

    @labels.setter
    def labels(self, labels: Mapping[Any, Any] | None) -> None:
        self._relabel(labels, self._combine)

    @property
    def combine(self) -> str:
        """Whether a collapsed group shows the `"sum"` or the `"max"` of the numbers inside it."""
        return self._combine

    @combine.setter
    def combine(self, combine: str) -> None:
        self._relabel(self._labels, combine)

    def _label(self, labels: Mapping[Any, Any] | None, combine: str) -> None:
        checked = Labels({} if labels is None else labels, combine)
        outline = Outline(self._index.listing, labels=None if labels is None else checked)
        if outline.overlay and isinstance(self.subject, Module):  # A part may be given the labels of the whole.
            outline.overlay.require_no_strangers()
        self._outline, self._combine = outline, combine
        self._labels = None if labels is None else MappingProxyType(dict(labels))

    def _relabel(self, labels: Mapping[Any, Any] | None, combine: str) -> None:
        """Labels decide which layers are stacked, so the groups are made anew. Those that were open stay open."""
        were_open = {_identity(self._outline.groups[part]) for part in self._scene.expanded}
        is_as_opened = self._scene.expanded == self._outline.opening()
        self._label(labels, combine)
        groups = [group for group in self._outline.groups.values() if _identity(group) in were_open]
        still_open = frozenset(each.id for group in groups for each in group.lineage())
        self._kept = self._outline.opening() if is_as_opened else still_open
        self._show(self._scene_of(self._kept))

    def still(self) -> dict[str, str]:
        overlay = self._outline.overlay
        return bundle_of(ProgramView(self.subject, labels=overlay.labels)) if overlay else super().still()

    # Values.

    def run(self, *inputs: Any, entry: str | None = None) -> None:
        """Runs the module on these inputs, shows the values, and selects what failed or where the first NaN began.

        It uses the `reference` backend, and modifies no input. This is also how to run a program that takes no
        arguments. Without an `entry`, it enters the function that the last run did.
        """
        entry = self._entry if entry is None else entry
        recording = _record(self.subject, inputs, entry)
        self._entry, self._opened = entry, None
        self._go_to_trouble(recording)

    @property
    def values(self) -> Mapping[Value, Summary]:
        """A summary of each value that the run computed, over all the times that it did."""
        return self._focus.recording.summaries if self._focus else {}

    @property
    def error(self) -> Error | None:
        """What ended the run, if it failed or took too many steps. All that was computed before is still shown."""
        return self._focus.recording.error if self._focus else None

    @property
    def call(self) -> int | None:
        """Which of the selection's calls or iterations is shown, from 0, or `None` for all. It can be assigned."""
        visit = self._focus.visit_of(self._index.block_of(self.selected)) if self._focus and self.selected else None
        return visit.number if visit else None

    @call.setter
    def call(self, call: int | None) -> None:
        focus, block = self._require_run(), self._index.block_of(self._chosen(None))
        self._go(focus.recording, None if call is None else focus.numbered(block, call), self.selected)

    def array(self, subject: Op | Value | None = None, call: int | None = None) -> Any:
        """The whole of a value, or of an op's result, or a tuple of its results. By default, of the selection.

        If it was computed several times, `call` says which is meant, unless the explorer is showing one. Undefined
        elements are masked. The program runs again as far as that value, without printing.
        """
        focus, subject = self._require_run(), self._chosen(subject)
        values, block = subject.results if isinstance(subject, Op) else (subject,), self._index.block_of(subject)
        if not values:
            raise Error(f"'{subject.name}' gives no value. Ask for one of its operands.")
        visit = focus.visit_of(block) or focus.visit_with(values[0]) if call is None else None
        arrays = focus.recording.arrays(values, visit or focus.numbered(block, call))
        return arrays[0] if len(arrays) == 1 else tuple(arrays)

    def _require_run(self) -> Focus:
        if self._focus is None:
            raise Error("this explorer has no values. Give it inputs, with run(*inputs).")
        return self._focus

    def _chosen(self, subject: object) -> Op | Value:
        if subject is None and self.selected is None:
            raise Error("nothing is selected.")
        subject = self.selected if subject is None else subject
        if not isinstance(subject, Op | Value):
            raise Error(f"only an op or a value can be selected, not {shortened(repr(subject), 60)}.")
        if self._index.thing_of(subject) not in self._index.numbers:
            raise Error(f"{subject!r} is not in the program that this explorer shows. Did a pass replace it?")
        return subject

    # NaNs.

    @property
    def nans(self) -> Sequence[Nan]:
        """Where NaNs began: first those that reach a result, a memref argument or a print, and then the others.

        An op in a loop is listed once. A constant that is all NaN does not count until an op selects it or computes
        with it, as Flax's `Embed` does for a token beyond its table. A NaN that is compared, or converted to an
        integer, counts as discarded. One that goes through a custom call or across devices is assumed to reach every
        NaN of the result.
        """
        return tuple(self._focus.recording.nans) if self._focus else ()

    @property
    def first_nan(self) -> Op | None:
        """The op that made the first NaN which was not discarded. `None` if there is none, or if an input held it."""
        return source if isinstance(source := self._first_source(), Op) else None

    def _first_source(self) -> Thing | None:
        return next((nan.source for nan in self.nans[:1] if nan.reaches is not False), None)

    def next_nan(self, by: int = 1) -> Nan | None:
        """Selects the next of `nans`, in the call that made it, and gives it. After the last comes the first."""
        if not isinstance(by, int):
            raise Error(f"by is a whole number of NaNs, not {by!r:.40}.")
        if not (nans := self.nans):
            return None
        self._nan = nan = nans[(nans.index(self._nan) + by if self._nan else min(by, 0)) % len(nans)]
        self._go(self._require_run().recording, nan.visit, nan.source)
        return nan

    def _go_to_trouble(self, recording: Recording) -> None:
        # A NaN in an input is a fault even if these particular inputs do not use it.
        faults = (nan for nan in recording.nans if nan.reaches is not False or isinstance(nan.source, Value))
        self._nan = nan = next(faults, None)
        thing, visit = (nan.source, nan.visit) if nan else (self.selected, None)
        if recording.error and (place := recording.error.location):
            op, last = recording.last or (None, None)
            ops = (each for each in (op, *self._index.listing.heads) if each and each.location is place)
            thing, visit = (failed, last) if (failed := next(ops, None)) else (thing, visit)
        self._go(recording, visit, thing)

    def _go(self, recording: Recording, visit: Visit | None, thing: Thing | None) -> None:
        self._focus = Focus(recording, visit)
        self._show(self._scene_of(self._scene.expanded))
        self._select(thing)

    # The selection.

    @traitlets.validate("selected")
    def _check_selection(self, proposal: Any) -> Thing | None:
        return None if proposal.value is None else self._index.thing_of(self._chosen(proposal.value))

    def _select(self, thing: Thing | None) -> None:
        """Choosing the selected op again brings it back into sight."""
        if thing is self.selected:
            self._reveal()
        self.selected = thing

    @traitlets.observe("selected")
    def _reveal(self, _: object = None) -> None:
        around = self._outline.groups_around(self._anchor(self.selected)) if self.selected else frozenset()
        if around <= self._scene.expanded:
            self._revision += 1
        else:
            self._open(around)

    def _anchor(self, thing: Thing) -> Op:
        """The op beside which a thing is drawn. A model's parameter stands with its first user."""
        if isinstance(thing, Value) and thing in self._outline.flow.parameters and self._index.uses.users(thing):
            return self._index.uses.users(thing)[0]
        return self._index.op_of(thing)

    def _open(self, groups: frozenset[str], toggled: str | None = None) -> None:
        """If there is no room for these beside the groups that are open, those give way."""
        scene = self._scene_of(self._kept | groups)
        self._show(scene if groups <= scene.expanded else self._scene_of(groups), toggled)

    def _scene_of(self, expanded: frozenset[str]) -> Scene:
        return Scene(self._outline, expanded, self._focus.summaries if self._focus else {})

    def _show(self, scene: Scene, toggled: str | None = None) -> None:
        self._scene, self._toggled = scene, toggled
        self._scenes += 1
        self._revision += 1

    # What the user does.

    def answer_select(self, target: int) -> None:
        self._select(self._index.things[target])

    def answer_call(self, call: int | None) -> None:
        self.call = call

    def answer_nan(self, by: int) -> None:
        self.next_nan(by)

    def answer_pick_line(self, line: int) -> None:
        if op := self._index.listing.lines[line].op:
            self.answer_select(self._index.numbers[op])

    def answer_move(self, by: int) -> None:
        lines = self._index.listing.lines
        line = self._index.line_of(self.selected) + by if self.selected else 0
        while 0 <= line < len(lines) and not self._starts_op(line):
            line += by
        if 0 <= line < len(lines):
            self.answer_pick_line(line)

    def _starts_op(self, line: int) -> bool:
        op = self._index.listing.lines[line].op
        return op is not None and self._index.line_of(op) == line

    def answer_pick(self, part: str | None) -> None:
        """A group opens or closes, and anything else is selected."""
        if part not in self._outline.groups:
            found = self._outline.find(part) if part else None
            self.selected = found if found in self._index.numbers else None
            return
        if part in self._scene.expanded:
            self._show(self._scene_of(self._scene.expanded - {part}), part)
        else:
            self._kept = self._scene.expanded
            self._open(frozenset(each.id for each in self._outline.groups[part].lineage()), part)
        self._kept = self._scene.expanded

    def answer_reset(self) -> None:
        self._kept = self._outline.opening()
        self._show(self._scene_of(self._kept))

    def answer_find(self, query: str, step: int) -> dict[str, int]:
        hits = self._index.search(query, self._focus.recording.paths if self._focus else {})
        if not hits:
            return {"count": 0}
        self.answer_select(self._index.numbers[hits[step % len(hits)]])
        return {"count": len(hits), "at": step % len(hits)}

    # What the browser shows.

    def answer_lines(self, start: int, stop: int) -> list[dict[str, str]]:
        with_nans, first = self._with_nans(), self.first_nan
        return [
            {
                "html": highlight(tokens_of(shortened(text, _LINE_WIDTH))),
                "mark": "" if op not in with_nans else "first" if op is first else "nan",
            }
            for text, op in self._index.listing.lines[start : min(stop, start + _MOST_LINES)]
        ]

    def answer_elements(self, target: int, result: int, place: str) -> dict[str, Any]:
        """Of the call that is shown, or else of the one that the value's heat map is of."""
        focus, thing = self._require_run(), self._index.things[target]
        value, block = thing.results[result] if isinstance(thing, Op) else thing, self._index.block_of(thing)
        sampled = -1 if isinstance(value.type, MemRefType) else self.values[value].sampled_run - 1
        visit = focus.visit_with(value) or focus.numbered(block, sampled)
        if not self._opened or self._opened[:2] != (value, visit):
            self._opened = value, visit, focus.recording.arrays([value], visit)[0]
        return window(self._opened[2], place) | {"call": focus.name_of(visit.block, visit)}

    def _with_nans(self) -> set[Op]:
        """The ops that gave a NaN, in the call that is shown."""
        if (focus := self._focus) is None:
            return set()
        with_nans = {value for value, summary in focus.summaries.items() if summary.nans}
        return {op for op in focus.recording.with_nans if not with_nans.isdisjoint(op.results)}

    def answer_state(self, drawn: int | None) -> dict[str, Any]:
        """The scene comes only if it is not the one that is drawn."""
        return {
            "scene": None if drawn == self._scenes else self._scene_state(),
            "selection": self._selection_state(self.selected) if self.selected else None,
        }

    def _selection_state(self, thing: Thing) -> dict[str, Any]:
        part = self._scene.part_of(thing, self._anchor(thing))
        return {
            "part": part,
            "edges": self._scene.edges_at(part),
            "path": self._scene.path_to(self._anchor(thing)),
            "line": self._index.line_of(thing),
            "about": self._index.about(thing, self._focus),
        }

    def _scene_state(self) -> dict[str, Any]:
        scene, listing = self._scene, self._index.listing
        try:
            svg, note = scene.svg, scene.picture.note
        except Error as error:
            svg, note = None, f"No picture: {error}"
        top, failure = listing.ops[0], (self._focus and self._focus.problem) or self.error
        inputs = [nan.source for nan in self.nans if isinstance(nan.source, Value)]
        with_nans: set[Thing] = {*self._with_nans(), *inputs}
        name = top.name if isinstance(self.subject, Op) else type(self.subject).__name__
        return {
            "number": self._scenes,
            "title": shortened(f"{name} @{top.symbol}" if top.symbol else name, 60),
            "size": counted(len(listing.parents), "op") if listing.parents else "",
            "lines": len(listing.lines),
            "svg": svg,
            "note": note,
            "legend": scene.legend(),
            "caption": scene.picture.scale.caption if scene.picture.scale else "",
            "start": scene.nodes[0].id if scene.nodes else None,
            "toggled": self._toggled,
            "isAsOpened": scene.expanded == self._outline.opening(),
            "marks": {
                "nan": scene.parts_with(with_nans),
                "first": scene.parts_with(with_nans & {self._first_source()}),
            },
            "verdict": self._verdict(),
            "failure": describe(failure) if failure else "",
        }

    def _verdict(self) -> dict[str, Any]:
        """`at` is the position, among `count` NaNs, of the one that the text is about."""
        nans, nan = self.nans, self._nan
        verdict = {"text": "", "count": len(nans), "at": nan and nans.index(nan), "isDiscarded": False}
        if self._focus is None:
            return verdict
        recording = self._focus.recording
        if nan is None:
            text = "No NaN reaches a result" if nans else "No op gave a NaN"
            text = "A constant NaN reaches the results" if recording.returns_constant_nan else text
            return verdict | {"text": "No NaN before the run stopped" if self.error else text}
        name, is_discarded = self._index.title_of(nan.source), nan.reaches is False
        if isinstance(nan.source, Value):
            path = shortened(recording.paths.get(nan.source, name), 200)
            text = f"The input {path} has a NaN" + ", which reaches no result" * is_discarded
        else:
            text = f"{'Discarded' if is_discarded else 'First' if nan is nans[0] else 'Later'} NaN: {name}"
        return verdict | {"text": text, "isDiscarded": is_discarded}


def _identity(group: Group) -> object:
    """What a group has in common with itself in another outline of the program."""
    return group.kind, group.title, *group.ops[:1]


def _record(program: object, inputs: tuple[Any, ...], entry: str | None) -> Recording:
    if not isinstance(program, Module):
        raise Error(f"only a whole module can be given inputs, and this is one {type(program).__name__} of it.")
    return Recording(program, inputs, entry)
