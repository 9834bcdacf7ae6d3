"""When a rewrite may take an op apart: if its sizes are known, and nothing is then computed more often."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Block, Module, Op, OpDecl, Value
from tensorlab.rewrite import Rewriter, Rule


def blocks_in(module: Module) -> Iterator[Block]:
    return (block for op in module.walk() for region in op.regions for block in region.blocks)


class _Sized(Rule):
    def __init__(self, rule: Rule) -> None:
        self.name, self._rule = rule.name, rule

    def suits(self, decl: OpDecl) -> bool:
        return self._rule.suits(decl)

    def attempt(self, op: Op, rewriter: Rewriter) -> Any:
        sources = filter(None, map(rewriter.definition, op.operands))
        return self._rule.attempt(op, rewriter) if all(map(is_static, [op, *sources])) else None


def where_sizes_are_known(rules: Iterable[Rule]) -> list[Rule]:
    """The rules, which now decline an op if it, or the source of an operand, has a `?` in a shape."""
    return [_Sized(rule) for rule in rules]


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
