"""What changed between two modules, in ops. Names, numbers and locations do not count."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from tensorlab.analysis.diff.matching import Matching, Part, shape_of
from tensorlab.ir import Block, Displayable, Error, Module, Op, Value, all_ops, counted
from tensorlab.ir.implied import without_implied
from tensorlab.ir.limits import without_collection


@dataclass(frozen=True, eq=False, repr=False)
class Diff(Displayable):
    """What changed between two modules. It is false if they are structurally equal.

    It displays two graphs and aligned text, cropped to the changes. On the right, values keep the names that they have
    on the left, so the numbers there can differ from those of `print(b)`.

    An edit is a replaced op, with its replacement and the changed ops that lead only to those two. In a program of more
    than 60 ops, a diff with more than two edits, or more than nine ops on a side, opens as a map:

    - The map, which is also `graph()`, shades the layers of the first program by their numbers of edits. Without name
      scopes, it shows functions and loops. An edit counts in every box that it touches, and also wherever its function
      is called, unless that function is gone.
    - A list groups equal edits and gives their places. The two graphs show the first edit of that list.
    - Each hunk of text stands under its place, such as `Block_3/LayerNorm_0`, or `@f/for %i #2` for the second such
      loop in `@f`. A constant is placed with its first user. In plain text, that line starts with `@@`.

    If an array of more than 16 elements changed, in a constant, a global or any attribute, each side shows a few of the
    elements that differ. A remark, which starts with `!` in plain text, counts them and gives the largest difference. A
    NaN or an infinity on one side is counted separately, and so is a difference only in the bits, as between `0.0` and
    `-0.0`. Arrays of two shapes are compared in order if they have the same size, and otherwise where they overlap.
    """

    before: Module
    after: Module
    removed: list[Op]
    """The ops of `before` that are gone, have moved or have changed, in program order."""
    added: list[Op]
    """The ops of `after` that are new, have moved or have changed, in program order."""
    pairs: Mapping[Op, Op]
    """For an op of `before`, the op in its place in `after`. One that changed there is also removed and added."""
    values: Mapping[Value, Value]
    """For a value of `before`, the same value in `after`."""
    replacements: Mapping[Value, Value]
    """For a value of `before`, the other value that its unchanged users take in `after`."""

    def __bool__(self) -> bool:
        return bool(self.removed or self.added)

    def __repr__(self) -> str:
        return f"<Diff: {counted(len(self.removed), 'op')} removed, {len(self.added):,} added>"


def diff(a: Module, b: Module) -> Diff:
    """The ops that were removed from `a` and added to make `b`. The two may have been parsed separately.

    Names, numbering and locations are not changes. An op is also unchanged if one of its operands was replaced and it
    uses the replacement, or if only the ops inside it changed.

    An op counts as removed and added if its attributes or result types changed, if it moved, if its operands swapped
    places, or if it went from one value to another while both are in both programs.
    """
    for module in a, b:
        if not isinstance(module, Module):
            raise Error(f"diff compares two modules, not {type(module).__name__}.")
    with without_collection():
        matching = Matching(a.op, b.op)
        olds, news = all_ops([a.op]), all_ops([b.op])
        judge = _Judge(matching, _blocks_of(olds), _blocks_of(news))
        kept = {old: new for old, new in matching.ops.items() if judge.is_unchanged(old, new)}
        still_there = set(kept.values())
        values = {old: new for old, new in matching.parts.items() if isinstance(old, Value) and isinstance(new, Value)}
        replacements = {
            was: now
            for old, new in kept.items()
            for was, now in zip(old.operands, new.operands, strict=True)
            if values.get(was) is not now
        }
        removed, added = [op for op in olds if op not in kept], [op for op in news if op not in still_there]
    return Diff(a, b, without_implied(removed), without_implied(added), matching.ops, values, replacements)


def _blocks_of(ops: list[Op]) -> dict[Op, Block]:
    return {inner: block for op in ops for block in op.blocks for inner in block.ops}


class _Judge:
    """Decides whether two ops that stand in the same place are the same op."""

    def __init__(self, matching: Matching, old_blocks: dict[Op, Block], new_blocks: dict[Op, Block]) -> None:
        self._counterparts = matching.parts
        self._inherited = set(matching.parts.values())
        self._old_blocks, self._new_blocks = old_blocks, new_blocks

    def is_unchanged(self, old: Op, new: Op) -> bool:
        counterpart = self._counterparts.get
        if shape_of(old) != shape_of(new) or tuple(map(counterpart, old.successors)) != new.successors:
            return False
        if old in self._old_blocks and self._conflict(self._old_blocks[old], self._new_blocks[new]):
            return False
        if tuple(map(counterpart, old.operands)) == new.operands:
            return True
        differing = [pair for pair in zip(old.operands, new.operands, strict=True) if counterpart(pair[0]) != pair[1]]
        swapped = not {now for _, now in differing}.isdisjoint(counterpart(was) for was, _ in differing)
        return not swapped and not any(self._conflict(was, now) for was, now in differing)

    def _conflict(self, was: Part, now: Part) -> bool:
        """Whether these are two different things that both programs have, so that neither replaces the other."""
        return was in self._counterparts and now in self._inherited and self._counterparts[was] is not now
