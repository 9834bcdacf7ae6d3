"""The two sides of a diff made ready to show: the same names, lines that face each other, and graphs of the changes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain, count, zip_longest
from typing import NamedTuple

from tensorlab.analysis.diff import Diff
from tensorlab.analysis.diff.alignment import align
from tensorlab.ir import Op, Value, all_ops, counted
from tensorlab.view.graph import drawing
from tensorlab.view.graph.dataflow import Dataflow
from tensorlab.view.graph.picture import Picture
from tensorlab.view.text.listing import Line, Listing, blocks_in

_CONTEXT_LINES = 2
_CONTEXT_USERS = 2
_REWIRED = 3
_DULL = {"constant", "broadcast"}


class Row(NamedTuple):
    """Lines that face each other. Either may be missing."""

    old: Line | None
    new: Line | None
    changed: bool
    """False also where an op only takes the replacement of an operand, and so reads differently."""

    @property
    def differs(self) -> bool:
        return self.changed or not (self.old and self.new) or self.old.text.strip() != self.new.text.strip()


class Comparison:
    def __init__(self, diff: Diff) -> None:
        self.diff = diff
        self.before = Listing([diff.before.op])
        self.after = Listing([diff.after.op], _carried_names(diff, self.before))
        self.removed, self.added = _listed(diff.removed, self.before), _listed(diff.added, self.after)

    # Text.

    @cached_property
    def rows(self) -> list[Row]:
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

    def excerpt(self, whole_up_to: int = 24) -> Iterator[Row | int]:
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
        old_flow = Dataflow(self.before, self.removed, "removed")
        new_flow = Dataflow(self.after, self.added, "added")
        if max(len(old_flow.ops), len(new_flow.ops)) <= most:
            return drawing.excerpt(old_flow, old_flow.ops), drawing.excerpt(new_flow, new_flow.ops)
        forward, backward = self.diff.pairs, {new: old for old, new in self.diff.pairs.items()}
        olds: set[Op] = set()
        news: set[Op] = set()
        for removed, added in self._edits(most):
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

    def _edits(self, most: int) -> Iterator[tuple[list[Op], list[Op]]]:
        """The removed and added ops of each run of changed lines, those that make the best pictures first.

        A run that is too long to draw is cut down to its end, where it meets the ops that use it.
        """
        edits: list[tuple[list[Op], list[Op]]] = []
        last = -_CONTEXT_LINES - 2
        for number, row in enumerate(self.rows):
            if row.changed:
                if number - last > _CONTEXT_LINES + 1:
                    edits.append(([], []))
                last = number
                for line, changed, ops in zip(row[:2], (self.removed, self.added), edits[-1], strict=True):
                    if isinstance(line, Line) and line.op in changed:
                        ops.append(line.op)
        longest = most // 2

        def dullness(edit: tuple[list[Op], list[Op]]) -> tuple[bool, bool]:
            return all(op.decl.traits & _DULL for op in chain(*edit)), max(map(len, edit)) > longest

        return ((removed[-longest:], added[-longest:]) for removed, added in sorted(edits, key=dullness))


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
    numbers = (name for number in count() if (name := f"%{number}") not in taken)
    for op in all_ops(ops):
        for value in chain(op.operands, op.results, *(block.args for block in blocks_in(op))):
            if value not in names:
                own = f"%{value.name}" if value.name and value.name.isidentifier() else None
                names[value] = own if own and own not in given else next(numbers)
                given.add(names[value])
    return names
