"""When a rewrite may take an op apart: if its sizes are known, it asks for no accuracy, and no work is repeated."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.rewrite import PatternRule, Rewriter


def blocks_in(module: Module) -> Iterator[Block]:
    return (block for op in module.walk() for block in op.blocks)


def has_known_sizes(op: Op, rewriter: Rewriter) -> bool:
    """Whether neither the op nor the source of an operand has a `?` in a shape."""
    return all(map(is_static, [op, *filter(None, map(rewriter.definition, op.operands))]))


def _have_known_sizes(matched: list[Op], builder: Rewriter) -> bool:
    return all(has_known_sizes(op, builder) for op in matched)


def where_sizes_are_known(rules: Iterable[PatternRule]) -> list[PatternRule]:
    return [rule.where(_have_known_sizes) for rule in rules]


def _take_any_accuracy(matched: list[Op]) -> bool:
    asked = [op["result_accuracy"] for op in matched if "result_accuracy" in op.decl.attrs]
    return all(not each or each["mode"] == "DEFAULT" for each in asked)


def where_any_accuracy_will_do(rules: Iterable[PatternRule]) -> list[PatternRule]:
    """An accuracy that was asked of one function says nothing of the functions that would replace it."""
    return [rule.where(_take_any_accuracy) for rule in rules]


def sums_precisely(op: Op) -> bool:
    """Whether its results may be rounded once more without harm."""
    return kind_of(op.result.type) in "iu" or bit_width(op.result.type) >= 32


class Sharing:
    """Knows which values only one op needs."""

    def __init__(self, module: Module) -> None:
        # A use in another block may be in a loop. Replacements take over old values, so this outlasts rewrites.
        self._used_elsewhere: set[Value] = set()
        for block in blocks_in(module):
            own = {result for op in block.ops for result in op.results}
            self._used_elsewhere.update(value for op in block.ops for value in op.operands if value not in own)

    def sole_source(self, value: Value, builder: Rewriter) -> Op | None:
        """The op that defines a value, if its sizes are known, and the value's one use is in the same block."""
        op = builder.definition(value)
        return op if op and is_static(op) and value not in self._used_elsewhere and builder.uses(value) == 1 else None
