"""Replacing values by others, and copying ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from tensorlab.ir.locations import Location
from tensorlab.ir.nodes import Block, Op, Region
from tensorlab.ir.values import Label, Value


def substitute(op: Op, replacements: Mapping[Value, Value]) -> Op:
    """The op using the replacements, in its regions too. Parts that use none of them are kept by identity."""
    op = op.using(replacements)
    if op.regions:
        return op.with_regions(tuple(substitute_region(region, replacements) for region in op.regions))
    return op


def substitute_region(region: Region, replacements: Mapping[Value, Value]) -> Region:
    return region.with_blocks(
        [block.with_ops([substitute(op, replacements) for op in block.ops]) for block in region.blocks]
    )


def resolve_chains(replacements: dict[Value, Value]) -> dict[Value, Value]:
    """Follows replacements that were themselves replaced later."""
    for old in reversed(replacements):
        replacements[old] = replacements.get(replacements[old], replacements[old])
    return replacements


class Cloner:
    """Copies ops with fresh values and labels. `values` maps old values to new, and may be seeded."""

    def __init__(
        self,
        values: Mapping[Value, Value] | Iterable[tuple[Value, Value]] = (),
        relocate: Callable[[Location], Location] = lambda location: location,
    ) -> None:
        self.values: dict[Value, Value] = dict(values)
        self._labels: dict[Label, Label] = {}
        self._relocate = relocate

    def __getitem__(self, value: Value) -> Value:
        """The copy of a value, or the value itself if it was defined outside what was copied."""
        return self.values.get(value, value)

    def ops(self, ops: Iterable[Op]) -> list[Op]:
        ops = list(ops)
        for op in ops:
            self._refresh(op.results)
        return [self._op(op) for op in ops]

    def region(self, region: Region) -> Region:
        # A branch or a use may come before its target in the text, so all definitions go first.
        for block in region.blocks:
            self._refresh([*block.args, *(result for op in block.ops for result in op.results)])
            if block.label:
                self._labels[block.label] = Label(block.label.name)
        return Region(tuple(map(self._block, region.blocks)))

    def _refresh(self, values: Iterable[Value]) -> None:
        for value in values:
            self.values[value] = Value(value.type, value.name)

    def _block(self, block: Block) -> Block:
        args = tuple(self.values[arg] for arg in block.args)
        return Block(tuple([self._op(op) for op in block.ops]), args, block.label and self._labels[block.label])

    def _op(self, op: Op) -> Op:
        return Op(
            op.decl,
            tuple(map(self.values.get, op.operands, op.operands)),
            tuple([self.values[result] for result in op.results]),
            op.attrs,
            tuple([self.region(region) for region in op.regions]),
            tuple([self._labels.get(label, label) for label in op.successors]),
            self._relocate(op.location),
        )
