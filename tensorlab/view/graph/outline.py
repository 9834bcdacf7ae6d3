"""A program as a tree of groups, any of which can be expanded or collapsed, and the pictures that result."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from itertools import pairwise

from tensorlab.ir import Error, Op, Value, counted
from tensorlab.ir.errors import suggestion
from tensorlab.ir.limits import without_collection
from tensorlab.ir.scopes import Path, is_named
from tensorlab.ir.uses import is_private
from tensorlab.view.graph.dataflow import Dataflow
from tensorlab.view.graph.dividing import Divider
from tensorlab.view.graph.drawing import Drawing
from tensorlab.view.graph.groups import Group, Member, first_op, name_without_numbers, tree_of
from tensorlab.view.graph.labels import Labels
from tensorlab.view.graph.likeness import Likeness
from tensorlab.view.graph.overlay import Overlay
from tensorlab.view.graph.picture import Picture
from tensorlab.view.text.listing import Listing, Program, outermost, shortened

__all__ = ["Group", "Outline"]

_SCREENFUL = 26
_MOST_NODES = 300
_DIFFERENCE_WIDTH = 48
_BLOCKS_AS_DATAFLOW_UP_TO = 12
_LAYERS_OPEN_UP_TO = 32
_SMALLEST_SHARE, _SMALLEST_PRIVATE_SHARE = 0.06, 0.3
_NAMED = ("op", "block", "scope")


class Outline:
    """A program that has no more than `whole_up_to` ops to draw opens whole, but for its blocks and its layers.

    Each node and cluster of its pictures has an `id`, in the SVG too, which `find` looks up.
    `labels` are written on its pictures. Layers whose labels differ never share a stack, and without `stacks` none do.
    """

    def __init__(
        self, program: Program | Listing, whole_up_to: int = 48, labels: Labels | None = None, stacks: bool = True
    ) -> None:
        with without_collection():
            self.listing = program if isinstance(program, Listing) else Listing(outermost(program))
            self.flow = flow = Dataflow(self.listing)
            self.root = tree_of(self.listing, flow.drawable)
            self.overlay = labels and Overlay(labels, flow, self.root)
            self._is_small = len(flow.ops) <= whole_up_to
            likeness = Likeness(flow)
            if not self._is_small:
                Divider(likeness, self._labels_in if stacks else id).divide(self.root)
            for row in _rows_of_scopes(self.root):
                likeness.mark_odd(row, likeness.compare(row).forms)
            self._odd_calls = likeness.odd_calls()
            self.groups: dict[str, Group] = {}
            """By id, parents first. The root is not among them, since it is always expanded."""
            self._homes: dict[Op, Group] = {}
            self._adopt(self.root)
            self._fill()

    def _labels_in(self, member: Member) -> Hashable:
        """As text, in which one NaN equals another."""
        overlay = self.overlay
        return overlay and tuple(repr(overlay.labels.given[key]) for key in overlay.keys_in(member))

    def _adopt(self, group: Group) -> None:
        if group.op:
            self._homes[group.op] = group
        for member in group.members:
            if isinstance(member, Op):
                self._homes[member] = group
            else:
                member.id, member.parent = f"group{len(self.groups)}", group
                self.groups[member.id] = member
                self._adopt(member)

    def _fill(self) -> None:
        """An op without a node counts where it is folded into its first user, or else with the op around it."""
        for op in reversed(self.flow.positions):
            if op not in self._homes and (user := self.flow.folded_into(op)) in self._homes:
                self._homes[op] = self._homes[user]
        for op in self.flow.positions:
            if op not in self._homes:
                parent = self.listing.parents.get(op)
                self._homes[op] = self._homes[parent] if parent else self.root
            for group in self.root, *self._homes[op].lineage():
                group.ops.append(op)

    def find(self, id: str) -> Op | Value | Group | None:
        """The op, argument or group that a node or a cluster stands for."""
        return self.groups.get(id) or self.flow.find(id)

    def id_of(self, subject: Op | Value) -> str:
        """What to look for in a picture, once the groups around it are expanded."""
        while isinstance(subject, Op) and (user := self.flow.folded_into(subject)):
            subject = user
        if isinstance(subject, Op) and subject.symbol and (home := self._homes[subject]).op is subject:
            return home.id
        return self.flow.id_of(subject)

    def groups_around(self, op: Op) -> frozenset[str]:
        """The ids to expand to reveal an op."""
        return frozenset(group.id for group in self._homes[op].lineage())

    def groups_named(self, name: str) -> frozenset[str]:
        """The ids to expand to see inside a function, a block or a scope, which may be a path: `Block_3/Dense_0`."""
        named = [group for group in self.groups.values() if group.kind in _NAMED]
        found = [group for group in named if is_named(_path(group), name)]
        if not found:
            hint = suggestion(name, dict.fromkeys(group.title for group in named[:5000]))
            raise Error(f"there is no function, block or scope named {name!r}.{hint}")
        return frozenset(each.id for group in found for each in group.lineage())

    def control_flow(self) -> frozenset[str]:
        """The ids to expand to see blocks and the branches between them."""
        blocks = [group for group in self.groups.values() if group.kind == "block"]
        if not blocks:
            raise Error("there are no branches to draw. Passes such as convert-scf-to-cf turn loops into blocks.")
        return frozenset(each.id for block in blocks for each in block.lineage() if each is not block)

    def opening(self) -> frozenset[str]:
        """The ids that are expanded at first: the largest groups, for as long as the picture fits a screen."""
        if self._is_small:
            whole = len(self.flow.ops) <= _BLOCKS_AS_DATAFLOW_UP_TO
            closed = _layers(self.root) if len(self.flow.ops) > _LAYERS_OPEN_UP_TO else set()
            return frozenset(id for id, group in self.groups.items() if whole or group.kind != "block") - closed
        expanded: set[str] = set()
        nodes, waiting = len(self.root.members), _alike(self.root)
        while waiting:
            waiting.sort(key=lambda groups: _interest(groups[0]))
            groups = waiting.pop()
            growth = sum(len(group.members) - 1 for group in groups)
            share = sum(len(group.ops) for group in groups) / len(self.root.ops)
            is_major = share >= (_SMALLEST_PRIVATE_SHARE if is_private(first_op(groups[0])) else _SMALLEST_SHARE)
            is_example = len(groups) == 1 and groups[0].kind == "turn"  # It speaks for its stack, or against it.
            if nodes + growth <= _SCREENFUL and (is_major or is_example or not expanded):
                nodes += growth
                expanded.update(group.id for group in groups)
                waiting += [each for group in groups for each in _alike(group)]
        return frozenset(expanded)

    def picture(self, expanded: Collection[str], focus: Op | None = None) -> Picture:
        """Of a few hundred nodes at most: groups that do not fit stay collapsed, but never those around `focus`."""
        opened = {self.root, *(self._homes[focus].lineage() if focus else ())}
        nodes, refused = sum(len(group.members) for group in opened), 0
        for id, group in self.groups.items():
            if id in expanded and group.parent in opened and group not in opened:
                if nodes + len(group.members) <= _MOST_NODES:
                    nodes += len(group.members)
                    opened.add(group)
                else:
                    refused += 1
        with without_collection():
            labelled = self.overlay.labels.given if self.overlay else ()
            picture = Drawing(self.flow, self.root, opened, labelled=labelled).picture
            for node in picture.root.nodes():
                if node.op in self._odd_calls:
                    node.difference = shortened(self._odd_calls[node.op], _DIFFERENCE_WIDTH)
            if self.overlay:
                self.overlay.write_on(picture, self.groups)
        boxes = [self.groups[node.group] for node in picture.root.nodes() if node.group and not node.lines]
        hidden = sum(len(group.ops) for group in boxes)
        notes = [
            boxes and f"{counted(hidden, 'op')} collapsed into {len(boxes):,} {'box' if len(boxes) == 1 else 'boxes'}.",
            refused and f"No room to expand {counted(refused, 'more group')}.",
            self.flow.too_deep and f"{counted(self.flow.too_deep, 'more op')} not drawn.",
            picture.note,
        ]
        picture.note = " ".join(str(note) for note in notes if note)
        return picture


def _interest(group: Group) -> tuple[bool, bool, int]:
    return not is_private(first_op(group)), bool(group.difference), len(group.ops)


def _path(group: Group) -> Path:
    return tuple(reversed([each.title for each in group.lineage() if each.kind in _NAMED]))


def _rows_of_scopes(root: Group) -> Iterable[list[Group]]:
    """Those whose names differ only in their numbers, where there are enough for one to be odd."""
    for parent in root.groups():
        rows: dict[str, list[Group]] = {}
        for layer in parent.layers() if parent.kind not in ("run", "repeats") else ():
            if layer.kind == "scope":
                rows.setdefault(name_without_numbers(layer), []).append(layer)
        # A scope that other ops interrupt is several groups of one name, and those are no layers.
        yield from (row for row in rows.values() if len({each.title for each in row}) == len(row) > 2)


def _layers(root: Group) -> set[str]:
    """The ids of the scopes that stand beside others like them, and of all that is inside those."""
    rows = [row for parent in root.groups() for row in _alike(parent) if row[0].kind == "scope"]
    layers = [layer for row in rows if len({each.title for each in row}) > 1 for layer in row]
    return {group.id for layer in layers for group in layer.groups()}


def _alike(parent: Group) -> list[list[Group]]:
    """The groups inside that might open by themselves. Layers that are alike open all together or not at all."""
    found: dict[str, list[Group]] = {}
    # Where turns give the outline of a model, the smaller scopes in them and beside them are detail.
    turn = max((len(each.ops) for each in [parent, *parent.layers()] if each.kind == "turn"), default=0)
    for member, below in pairwise([*parent.members, None]):
        if isinstance(member, Group) and member.kind == "scope" and len(member.ops) <= turn:
            continue
        if isinstance(member, Group) and member.kind not in ("block", "repeats"):
            is_example = member.difference or (isinstance(below, Group) and below.kind == "repeats")
            is_layer = member.kind == "scope" or (member.kind == "turn" and not is_example)
            key = name_without_numbers(member) if is_layer else "" if member.kind == "run" else member.id
            found.setdefault(key, []).append(member)
    return list(found.values())
