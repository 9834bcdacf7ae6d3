"""The tree that a diagram is drawn from: ops within name scopes, blocks, regions and the ops that hold those."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Literal

from tensorlab.ir import Block, Op
from tensorlab.ir.scopes import Path, is_function, scope_of, shared_path
from tensorlab.view.text.listing import Listing

_MAX_SCOPE_DEPTH = 8
_NUMBER, _COPY = re.compile(r"\d+"), re.compile(r"_?\d+$")


@dataclass(eq=False, repr=False)
class Group:
    """Neighbouring ops, drawn as a frame around them when it is expanded and as one box when it is not."""

    kind: Literal["program", "op", "region", "block", "scope", "run", "turn", "repeats"]
    """The last three divide what is too long to take in: a stretch, one turn of a repetition, and its other turns."""
    title: str
    members: list[Member]
    op: Op | None = None
    """The function, loop or other op whose regions these are."""
    block: Block | None = None
    """The block whose arguments belong here."""
    difference: str = ""
    """How a layer differs from the others of its row, if it is an odd one."""
    remark: str = ""
    """What varies among the layers of a stack."""
    id: str = ""
    parent: Group | None = None
    ops: list[Op] = field(default_factory=list)
    """All that it stands for, in program order. An `Outline` fills this in, as it does `id` and `parent`."""

    def __repr__(self) -> str:
        return f"<Group {self.id} {self.title}>"

    def groups(self) -> Iterator[Group]:
        """This group and all those inside it, parents first."""
        yield self
        for member in self.members:
            if isinstance(member, Group):
                yield from member.groups()

    def lineage(self) -> Iterator[Group]:
        """This group and those around it, without the root."""
        group = self
        while group.parent:
            yield group
            group = group.parent

    def layers(self) -> Iterator[Group]:
        """The groups of its row, wherever that has been cut or stacked."""
        for member in self.members:
            if isinstance(member, Group):
                yield from member.layers() if member.kind in ("run", "repeats") else [member]


Member = Op | Group


def first_op(member: Member) -> Op:
    return member if isinstance(member, Op) else member.op or first_op(member.members[0])


def title_of(member: Member) -> str:
    if isinstance(member, Group):
        return member.title
    if is_composite(member):
        return str(member["name"]).rpartition(".")[2]
    return member.name if "unknown" in member.decl.traits else member.name.partition(".")[2]


def task_of(op: Op) -> str:
    """Its title, or for a call the callee's name without the number that tells copies apart."""
    return _COPY.sub("", f"@{op['callee']}") if "call" in op.decl.traits else title_of(op)


def name_without_numbers(member: Member) -> str:
    """Equal for `Dense_0` and `Dense_7`."""
    return member.name if isinstance(member, Op) else _NUMBER.sub("", member.title)


def is_composite(op: Op) -> bool:
    """It carries the name of the operation that it stands for, and a function that computes it."""
    return "unknown" not in op.decl.traits and "decomposition" in op.decl.attrs and "name" in op.decl.attrs


def tree_of(listing: Listing, drawn: Collection[Op]) -> Group:
    """The tree of those ops of a listing that are to be drawn."""

    def members(ops: Sequence[Op]) -> list[Member]:
        found: list[Member] = []
        for op in ops:
            if op in drawn:
                found.append(holder(op) if op.regions else op)
            elif op in listing.ops:  # A module has no frame.
                found += members(op.inner_ops)
        return _in_scopes(found, ops)

    def holder(op: Op) -> Member:
        slots = [slot.name.removesuffix("Region") for slot in op.decl.regions]
        titles = slots if len(slots) == len(op.regions) else [f"region {n}" for n in range(len(op.regions))]
        regions = [region_of(region.blocks, title) for region, title in zip(op.regions, titles, strict=True)]
        title = f"@{op.symbol}" if is_function(op) else title_of(op)
        if not any(region.members for region in regions):
            return op
        if len(regions) == 1:
            return Group("op", title, regions[0].members, op, regions[0].block)
        return Group("op", title, [region for region in regions if region.members], op)

    def region_of(blocks: Sequence[Block], title: str) -> Group:
        if len(blocks) == 1:
            return Group("region", title, members(blocks[0].ops), block=blocks[0])
        groups = []
        for number, block in enumerate(blocks):
            label = listing.label(block.label) if block.label else f"^bb{number}" if number else "entry"
            groups.append(Group("block", label, members(block.ops), block=block))
        return Group("region", title, [group for group in groups if group.members])

    return Group("program", "", members(listing.ops))


def _in_scopes(members: list[Member], siblings: Sequence[Op]) -> list[Member]:
    """Only neighbours share a group, so that no two groups depend on each other."""
    paths = [scope_of(first_op(member)) for member in members]
    named = [position for position, path in enumerate(paths) if path]
    if not named:
        return members
    for above, below in pairwise(named):  # An op without a name goes with those around it.
        if below > above + 1:
            paths[above + 1 : below] = [shared_path([paths[above], paths[below]])] * (below - above - 1)
    everywhere = [*paths, *(scope_of(op) for op in siblings if "constant" not in op.decl.traits)]
    start = len(shared_path(list(filter(None, everywhere))))  # What all share, such as `jit(f)`, tells nothing.
    return _nested([(path[start : start + _MAX_SCOPE_DEPTH], each) for path, each in zip(paths, members, strict=True)])


def _nested(placed: list[tuple[Path, Member]]) -> list[Member]:
    members: list[Member] = []
    for name, run in groupby(placed, lambda each: each[0][:1]):
        if not name:
            members += [member for _, member in run]
            continue
        inside = list(run)
        shared = shared_path([path for path, _ in inside])  # A scope that only holds another shares its frame.
        title = "/".join(dict.fromkeys([shared[0], *(each for each in shared if not each.startswith("jit("))]))
        members.append(Group("scope", title, _nested([(path[len(shared) :], member) for path, member in inside])))
    return members
