"""The explorer: a program's graph beside its text, with a selection that Python shares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import traitlets

from tensorlab.ir import Block, Error, Module, Op, Value, counted
from tensorlab.ir.limits import without_collection
from tensorlab.view.graph.outline import Outline
from tensorlab.view.text.highlight import highlight, tokens_of
from tensorlab.view.text.listing import Program, shortened
from tensorlab.view.widgets.base import Widget, describe, script, styles
from tensorlab.view.widgets.inspection import Index, Thing
from tensorlab.view.widgets.scene import Scene
from tensorlab.view.widgets.values import Recording, Summary

_MOST_LINES = 500
_LINE_WIDTH = 600


class Explorer(Widget):
    """An interactive view of a program. Given inputs, it also shows what each op computes from them."""

    _esm = script("explorer.js")
    _css = styles("explorer.css")
    _revision = traitlets.Int().tag(sync=True)  # All the state that the browser shares: a cue to ask again.

    selected = traitlets.Any(None, help="The op or the block's argument that is selected, or None.")

    def __init__(self, program: Program, *inputs: Any, entry: str | None = None) -> None:
        self._entry = entry
        self._recording = _record(program, inputs, entry) if inputs or entry is not None else None
        with without_collection():
            self._outline = Outline(Block(args=(program,)) if isinstance(program, Value) else program)
            self._index = Index(self._outline.listing)
        self._kept = self._outline.opening()
        """The groups that stay open when the selection leaves them."""
        self._scene, self._scenes = self._scene_of(self._kept), 0
        self._toggled: str | None = None
        super().__init__(program)
        self.selected = program if isinstance(program, Value) else self._trouble()

    # Values.

    def run(self, *inputs: Any, entry: str | None = None) -> None:
        """Runs the module on these inputs, shows the values, and selects the op that failed or gave the first NaN.

        Without an `entry`, it enters the function that the last run did.
        """
        entry = self._entry if entry is None else entry
        self._recording, self._entry = _record(self.subject, inputs, entry), entry
        self._show(self._scene_of(self._scene.expanded))
        self.selected = self._trouble() or self.selected

    @property
    def values(self) -> Mapping[Value, Summary]:
        """A summary of each value that the run computed."""
        return self._recording.summaries if self._recording else {}

    @property
    def first_nan(self) -> Op | None:
        """The first op of the run that gave a NaN."""
        return self._recording.first_nan if self._recording else None

    @property
    def error(self) -> Error | None:
        """What ended the run, if it failed."""
        return self._recording.error if self._recording else None

    def _trouble(self) -> Op | None:
        if self.error and self.error.location:
            ops = self._index.listing.heads
            return next((op for op in ops if op.location is self.error.location), self.first_nan)
        return self.first_nan

    # The selection.

    @traitlets.validate("selected")
    def _check_selection(self, proposal: Any) -> Thing | None:
        thing = proposal.value
        if thing is None:
            return None
        if not isinstance(thing, Op | Value):
            raise Error(f"only an op or a value can be selected, not {shortened(repr(thing), 60)}.")
        found = (self._index.uses.definition(thing) or thing) if isinstance(thing, Value) else thing
        if found not in self._index.numbers:
            raise Error(f"{thing!r} is not in the program that this explorer shows. Did a pass replace it?")
        return found

    @traitlets.observe("selected")
    def _reveal(self, _: object = None) -> None:
        around = self._outline.groups_around(self._index.op_of(self.selected)) if self.selected else frozenset()
        if around <= self._scene.expanded:
            self._revision += 1
        else:
            self._open(around)

    def _open(self, groups: frozenset[str], toggled: str | None = None) -> None:
        """If there is no room for these beside the groups that are open, those give way."""
        scene = self._scene_of(self._kept | groups)
        self._show(scene if groups <= scene.expanded else self._scene_of(groups), toggled)

    def _scene_of(self, expanded: frozenset[str]) -> Scene:
        return Scene(self._outline, expanded, self.values)

    def _show(self, scene: Scene, toggled: str | None = None) -> None:
        self._scene, self._toggled = scene, toggled
        self._scenes += 1
        self._revision += 1

    # What the user does.

    def answer_select(self, target: int) -> None:
        """Choosing the selected op again brings it back into sight."""
        if self._index.things[target] is self.selected:
            self._reveal()
        self.selected = self._index.things[target]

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
            group, lineage = self._outline.groups[part], set()
            while group.parent:
                lineage.add(group.id)
                group = group.parent
            self._kept = self._scene.expanded
            self._open(frozenset(lineage), part)
        self._kept = self._scene.expanded

    def answer_reset(self) -> None:
        self._kept = self._outline.opening()
        self._show(self._scene_of(self._kept))

    def answer_find(self, query: str, step: int) -> dict[str, int]:
        hits = self._index.search(query)
        if not hits:
            return {"count": 0}
        self.answer_select(self._index.numbers[hits[step % len(hits)]])
        return {"count": len(hits), "at": step % len(hits)}

    # What the browser shows.

    def answer_lines(self, start: int, stop: int) -> list[dict[str, str]]:
        with_nans = self._recording.with_nans if self._recording else {}
        return [
            {
                "html": highlight(tokens_of(shortened(text, _LINE_WIDTH))),
                "mark": "" if op not in with_nans else "first" if op is self.first_nan else "nan",
            }
            for text, op in self._index.listing.lines[start : min(stop, start + _MOST_LINES)]
        ]

    def answer_state(self, drawn: int | None) -> dict[str, Any]:
        """The scene comes only if it is not the one that is drawn."""
        return {
            "scene": None if drawn == self._scenes else self._scene_state(),
            "selection": self._selection_state(self.selected) if self.selected else None,
        }

    def _selection_state(self, thing: Thing) -> dict[str, Any]:
        part = self._scene.part_of(thing, self._index.op_of(thing))
        return {
            "part": part,
            "edges": self._scene.edges_at(part),
            "path": self._scene.path_to(self._index.op_of(thing)),
            "line": self._index.line_of(thing),
            "about": self._index.about(thing, self._recording),
        }

    def _scene_state(self) -> dict[str, Any]:
        scene, listing = self._scene, self._index.listing
        try:
            svg, note = scene.svg, scene.picture.note
        except Error as error:
            svg, note = None, f"No picture: {error}"
        top = listing.ops[0]
        name = top.name if isinstance(self.subject, Op) else type(self.subject).__name__
        return {
            "number": self._scenes,
            "title": shortened(f"{name} @{top.symbol}" if top.symbol else name, 60),
            "size": counted(len(listing.parents), "op") if listing.parents else "",
            "lines": len(listing.lines),
            "svg": svg,
            "note": note,
            "legend": scene.legend(),
            "start": scene.nodes[0].id if scene.nodes else None,
            "toggled": self._toggled,
            "isAsOpened": scene.expanded == self._outline.opening(),
            "marks": {
                "nan": scene.parts_with(self._recording.with_nans if self._recording else ()),
                "first": scene.parts_with([self.first_nan] if self.first_nan else ()),
            },
            "verdict": self._verdict(),
            "failure": shortened(describe(self.error), 2000) if self.error else "",
        }

    def _verdict(self) -> dict[str, Any]:
        if self._recording is None:
            return {"text": "", "target": None}
        if value := self._recording.input_with_nan:
            return {"text": f"The input {self._index.title_of(value)} has a NaN", "target": self._index.numbers[value]}
        if op := self.first_nan:
            return {"text": f"First NaN: {self._index.title_of(op)}", "target": self._index.numbers[op]}
        if self._recording.ends_with_nan:
            return {"text": "A constant NaN reaches the results", "target": None}
        return {"text": "No NaN before the run stopped" if self.error else "No op gave a NaN", "target": None}


def _record(program: object, inputs: tuple[Any, ...], entry: str | None) -> Recording:
    if not isinstance(program, Module):
        raise Error(f"only a whole module can be given inputs, and this is one {type(program).__name__} of it.")
    return Recording(program, inputs, entry)
