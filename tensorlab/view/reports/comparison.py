"""The two sides of a diff made ready to show: the same names, lines that face each other, and graphs of the changes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

from tensorlab.analysis.diff import Diff
from tensorlab.analysis.diff.alignment import align
from tensorlab.ir import Module, Op, Value, all_ops, counted
from tensorlab.ir.names import unused_names
from tensorlab.view.graph import drawing
from tensorlab.view.graph.dataflow import Dataflow
from tensorlab.view.graph.picture import Picture
from tensorlab.view.reports.constants import Constants, has_large_constant
from tensorlab.view.reports.edits import Edit, Run, edits_of
from tensorlab.view.reports.maps import LARGE, Map
from tensorlab.view.reports.places import Places
from tensorlab.view.text.listing import Line, Listing

_CONTEXT_LINES = 2
_CONTEXT_USERS = 2
_REWIRED = 3
_FEW_EDITS, _FEW_OPS = 2, 9


class Row(NamedTuple):
    """Lines that face each other. Either may be missing."""

    old: Line | None
    new: Line | None
    changed: bool
    """False also where an op only takes the replacement of an operand, and so reads differently."""
    remarks: tuple[str, ...] = ()
    """How the constants differ."""

    @property
    def differs(self) -> bool:
        return self.changed or not (self.old and self.new) or self.old.text.strip() != self.new.text.strip()


Piece = Row | int | str
"""Of an excerpt: a row, a number of rows that are left out, or the place of those that follow."""


class Original:
    """The program before a change. Diffs that start from the same one share it."""

    def __init__(self, module: Module) -> None:
        self.listing = Listing([module.op])
        self.places = Places(self.listing)

    @cached_property
    def map(self) -> Map:
        return Map(self.listing)


class Comparison:
    def __init__(self, diff: Diff, original: Original | None = None) -> None:
        self.diff, self.original = diff, original or Original(diff.before)
        self.before = self.original.listing
        self.after = Listing([diff.after.op], _carried_names(diff, self.before))
        self.removed, self.added = _listed(diff.removed, self.before), _listed(diff.added, self.after)
        self.old_places, self.new_places = self.original.places, Places(self.after)

    # Edits.

    @cached_property
    def edits(self) -> list[Edit]:
        runs = [self._ops_in(rows) for changed, rows in groupby(self._rows, lambda row: row.changed) if changed]
        return edits_of(self.diff, runs, self.old_places, self.new_places)

    @cached_property
    def is_large(self) -> bool:
        """Whether it takes a map to show where the changes are."""
        is_long = max(len(self.removed), len(self.added)) > _FEW_OPS
        return len(self.before.heads) > LARGE and (is_long or len(self.edits) > _FEW_EDITS)

    @cached_property
    def constants(self) -> Constants:
        return Constants(self.edits if any(map(has_large_constant, chain(self.removed, self.added))) else ())

    def places_of(self, edit: Edit) -> Places:
        """Those of the side that has its root."""
        return self.old_places if edit.removed else self.new_places

    def _ops_in(self, rows: Iterable[Row]) -> Run:
        """The changed ops that begin in these rows."""
        olds, news, sides = list[Op](), list[Op](), ((self.before, self.after), (self.removed, self.added))
        for row in rows:
            for line, listing, changed, ops in zip(row[:2], *sides, (olds, news), strict=True):
                if isinstance(line, Line) and line.op in changed and line.text.lstrip() == listing.heads[line.op]:
                    ops.append(line.op)
        return olds, news

    # Text.

    @cached_property
    def rows(self) -> list[Row]:
        return with_constants(self._rows, self.constants, self.after)

    @cached_property
    def _rows(self) -> list[Row]:
        olds, news = self.before.lines, self.after.lines
        pairs = align(_line_keys(olds, dict(self.diff.pairs)), _line_keys(news, {}))
        rows: list[Row] = []
        old_start = new_start = 0
        for i, j in *pairs, (len(olds), len(news)):
            if i > old_start or j > new_start:
                rows += facing(olds[old_start:i], news[new_start:j])
            if i < len(olds):
                old, new = olds[i], news[j]
                is_head = old.op in self.removed and old.text.lstrip() == self.before.heads[old.op]
                rows.append(Row(old, new, is_head))
            old_start, new_start = i + 1, j + 1
        return rows

    def excerpt(self, whole_up_to: int = 24) -> Iterator[Piece]:
        """In a large diff, and in any diff of a model, each hunk is headed by its place."""
        pieces = self._cropped(whole_up_to)
        is_model = len(self.before.heads) > LARGE and any(self.places_of(each).scope(each.root) for each in self.edits)
        return self._headed(pieces) if self.is_large or is_model else pieces

    def _headed(self, pieces: Iterable[Row | int]) -> Iterator[Piece]:
        """A hunk that runs on into another place is headed again."""
        edits: dict[tuple[bool, Op | None], Edit] = {(True, op): edit for edit in self.edits for op in edit.removed}
        edits |= {(False, op): edit for edit in self.edits for op in edit.added}
        heading, context = "", list[Row]()
        for piece in pieces:
            if isinstance(piece, int):
                yield from context
                yield piece
                heading, context = "", []
            elif not piece.differs:
                context.append(piece)
            else:
                is_old, line = bool(piece.old), piece.old or piece.new
                op, place = line and line.op, heading
                places = self.old_places if is_old else self.new_places
                if op and (edit := edits.get((is_old, op))):
                    # An edit may reach far, as from a layer to its gradient.
                    is_near = places.scope(op)[:1] in ((), self.places_of(edit).scope(edit.root)[:1])
                    place = self.places_of(edit).heading(edit.root) if is_near else places.heading(op)
                elif op and not heading:
                    place = places.heading(op)
                above = len(context) // 2 if heading else 0
                yield from context[:above]
                if place != heading:
                    yield place
                yield from (*context[above:], piece)
                heading, context = place, []
        yield from context

    def _cropped(self, whole_up_to: int) -> Iterator[Row | int]:
        """The rows that differ with a little context, and between them the number of rows left out."""
        rows = self.rows
        near = {
            neighbour
            for number, row in enumerate(rows)
            if row.differs
            for neighbour in range(number - _CONTEXT_LINES, number + _CONTEXT_LINES + 1)
        }
        skipped: list[Row] = []
        for number, row in enumerate(rows):
            if number in near or len(rows) <= whole_up_to:
                yield from [len(skipped)] if len(skipped) > 1 else skipped
                yield row
                skipped = []
            else:
                skipped.append(row)
        yield from [len(skipped)] if len(skipped) > 1 else skipped

    # Graphs.

    def pictures(self, most: int) -> tuple[Picture, Picture]:
        """Before and after with up to about `most` ops each: all if they fit, or else a few changes."""
        return self.constants.write_on(*self._pictures(self._runs(most), most))

    def pictures_of(self, edit: Edit, most: int) -> tuple[Picture, Picture]:
        """One edit with its neighbours. Of a long one, the end."""
        ops = [op for op in edit.removed if op in self.removed], [op for op in edit.added if op in self.added]
        pictures = self._pictures([(ops[0][-(most // 2) :], ops[1][-(most // 2) :])], most)
        for picture, side in zip(pictures, ops, strict=True):
            picture.note = "Only its last ops are drawn." * (len(side) > most // 2)
        return self.constants.write_on(*pictures)

    def _pictures(self, runs: Iterable[Run], most: int) -> tuple[Picture, Picture]:
        old_flow = Dataflow(self.before, self.removed, "removed")
        new_flow = Dataflow(self.after, self.added, "added")
        if max(len(old_flow.ops), len(new_flow.ops)) <= most:
            return drawing.excerpt(old_flow, old_flow.ops), drawing.excerpt(new_flow, new_flow.ops)
        forward, backward = self.diff.pairs, {new: old for old, new in self.diff.pairs.items()}
        olds: set[Op] = set()
        news: set[Op] = set()
        for removed, added in runs:
            more_olds, more_news = _with_neighbours(removed, old_flow), _with_neighbours(added, new_flow)
            # What is context on one side is context on the other, so that the two pictures correspond.
            more_olds |= {backward[op] for op in more_news if op in backward}
            more_news |= {forward[op] for op in more_olds if op in forward}
            if (olds or news) and max(len(olds | more_olds), len(news | more_news)) > most * 0.6:
                break
            olds, news = olds | more_olds, news | more_news
        if not (olds and news):  # One side has only the ops that take other operands to show for the changes.
            rewired = [row.old.op for row in self.rows if row.old and row.old.op and row.differs and not row.changed]
            olds.update([op for op in rewired if op in forward][:_REWIRED])
            news.update(forward[op] for op in olds if op in forward)
        pictures = drawing.excerpt(old_flow, olds), drawing.excerpt(new_flow, news)
        for picture, left_out, word in zip(
            pictures, (self.removed - olds, self.added - news), ("removed", "added"), strict=True
        ):
            picture.stack()
            if left_out:
                picture.note = f"An excerpt: {counted(len(left_out), f'more {word} op')} not drawn."
        return pictures

    def _runs(self, most: int) -> Iterator[Run]:
        """The removed and added ops of each run of changed lines, those that make the best pictures first.

        A run that is too long to draw is cut down to its end, where it meets the ops that use it.
        """
        runs: list[list[Row]] = []
        last = -_CONTEXT_LINES - 2
        for number, row in enumerate(self._rows):
            if row.changed:
                if number - last > _CONTEXT_LINES + 1:
                    runs.append([])
                last = number
                runs[-1].append(row)
        longest = most // 2

        def dullness(run: Run) -> tuple[bool, bool]:
            return Edit(*run).is_dull, max(map(len, run)) > longest

        ranked = sorted(map(self._ops_in, runs), key=dullness)
        return ((removed[-longest:], added[-longest:]) for removed, added in ranked)


def with_constants(rows: list[Row], constants: Constants, after: Listing) -> list[Row]:
    """A changed line shows some elements of its large constant, and how that differs from the one that it replaces."""
    unsaid = dict(constants.remarks)

    def completed(row: Row) -> Row:
        old, new = (
            Line(constants.with_elements(line.text, line.op), line.op) if line and line.op else line
            for line in (row.old, row.new)
        )
        remarks = [f"{_name(new.op, after)}: {each}" for each in unsaid.pop(new.op, ())] if new and new.op else []
        return Row(old, new, True, tuple(remarks))

    return [completed(row) if row.changed else row for row in rows]


def _name(op: Op, listing: Listing) -> str:
    return f"@{op.symbol}" if op.symbol is not None else listing.names[op.results[0]] if op.results else op.name


def facing(olds: list[Line], news: list[Line]) -> list[Row]:
    """Changed lines, level at the bottom: a rewrite ends in the op that replaces its root."""
    return [Row(old, new, True) for old, new in zip_longest(olds[::-1], news[::-1])][::-1]


def _with_neighbours(ops: list[Op], flow: Dataflow) -> set[Op]:
    near = set(ops)
    for op in ops:
        near.update(flow.producers(op)[:3], flow.consumers(op, 1 if "constant" in op.decl.traits else _CONTEXT_USERS))
    return near


def _listed(ops: list[Op], listing: Listing) -> set[Op]:
    """The ops that have a line. An op that has none counts as a change in the op around it."""
    changed = set()
    for op in ops:
        if op in listing.heads or op.operands or op.results:
            while op not in listing.heads:
                op = listing.parents[op]
            changed.add(op)
    return changed


def _line_keys(lines: list[Line], stand_ins: dict[Op, Op]) -> list[Hashable]:
    """Equal for the first lines of paired ops, and for their other lines if these begin alike."""
    seen: set[Op | None] = set()
    keys: list[Hashable] = []
    for text, op in lines:
        keys.append((op and stand_ins.get(op, op), op in seen and text.lstrip()[:1]))
        seen.add(op)
    return keys


def _carried_names(diff: Diff, before: Listing) -> dict[Value, str]:
    """A value keeps its name from before, a replacement takes over the name it frees, and the rest get new ones."""
    names = {new: before.names[old] for old, new in diff.values.items() if old in before.names}
    # An op that took over a result is no counterpart of the old op, but the value is the same.
    for value in (value for op in diff.added for value in op.results):
        if value in before.names and value not in diff.values:
            names.setdefault(value, before.names[value])
    for old, new in diff.replacements.items():
        if old not in diff.values and old not in names and "#" not in before.names.get(old, "#"):
            names.setdefault(new, before.names[old])
    return complete_names(names, [diff.after.op], before)


def complete_names(names: dict[Value, str], ops: Iterable[Op], before: Listing) -> dict[Value, str]:
    """Adds a name for each other value of these ops: its own if that is free, or a number that `before` lacks."""
    given = {name.partition("#")[0] for name in names.values()}
    taken = {name.partition("#")[0] for name in before.names.values()}
    numbers = unused_names("%", taken)
    for op in all_ops(ops):
        for value in chain(op.operands, op.results, *(block.args for block in op.blocks)):
            if value not in names:
                own = f"%{value.name}" if value.name and value.name.isidentifier() else None
                names[value] = own if own and own not in given else next(numbers)
                given.add(names[value])
    return names
