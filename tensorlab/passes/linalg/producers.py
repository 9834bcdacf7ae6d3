"""Which tensors can be computed where they are read, with no work done twice."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.dialects.linalg.structure import REDUCTION, STRUCTURE, Structure, structure_of
from tensorlab.ir import Block, Module, Op, Value, effects_of, free_values, has_only, i1, index
from tensorlab.passes.linalg.bodies import whole_outputs
from tensorlab.rewrite import Rewriter

_MAX_BODY = 200
"""Each fusion copies the bodies, so a chain is cut at so many ops to keep the pass linear."""
_MAX_REPEATED = 40
"""The largest body that is copied into several users, where a chain could double it at each link."""


class Producers:
    """Those of one module."""

    def __init__(self, module: Module) -> None:
        self.pinned: set[Value] = set()
        """The values that must be computed where they are."""
        for op in module.walk():
            if op.regions and op.decl not in STRUCTURE:
                self.pinned.update(value for block in op.blocks for value in _used_after_writes(block))
                if "isolated" not in op.decl.traits:  # It may read them any number of times.
                    self.pinned.update(free_values(op))

    def of(self, value: Value, builder: Rewriter, readings: int | None = 1) -> Structure | None:
        """The element-wise op that gives a tensor, if its body may move into a user.

        `readings` is how many of that user's operands the tensor is, or `None` if it reads an element more than once.
        """
        made = builder.definition(value)
        if not (made and len(made.results) == 1 and (producer := structure_of(made))):
            return None
        (is_whole,) = whole_outputs(producer.body, producer.maps, 1)
        if REDUCTION in producer.iterators or not (is_whole and has_only(made)):
            return None
        if _is_free(producer.body):
            return producer
        is_once = readings and value not in self.pinned and builder.uses(value) == readings
        return producer if is_once and len(producer.body.ops) <= _MAX_BODY else None


def _used_after_writes(block: Block) -> Iterator[Value]:
    """Computed any later, these would need a copy of the memory that their inputs were read from."""
    recent: set[Value] = set()
    for op in block.ops:
        if any(effect == "write" for effect, _ in effects_of(op)):
            recent.clear()
        yield from (value for value in op.operands if value not in recent)
        recent.update(op.results)


def _is_free(body: Block) -> bool:
    """Whether it computes nothing but indices, and conditions on them."""
    ops, elements = list(body.walk()), set(body.args)
    elements.update(op.result for op in ops if op.name == "tensor.extract")

    def is_free(op: Op) -> bool:
        if op.name == "tensor.extract" or not op.decl.traits.isdisjoint(("constant", "terminator")):
            return True
        if op.regions:
            return "loop" not in op.decl.traits
        if "cast" in op.decl.traits:
            return op.result.type is index or elements.isdisjoint(op.operands)
        return all(value.type in (index, i1) for value in op.operands) and elements.isdisjoint(op.operands)

    return len(ops) <= _MAX_REPEATED and all(map(is_free, ops))
