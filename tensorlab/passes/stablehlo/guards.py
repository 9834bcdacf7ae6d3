"""When a rewrite may take an op apart: if its sizes are known, it asks for no accuracy, and no work is repeated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.rewrite import Rewriter, Rule
from tensorlab.rewrite.matching import Bindings
from tensorlab.rewrite.rules import PatternRule


def blocks_in(module: Module) -> Iterator[Block]:
    return (block for op in module.walk() for region in op.regions for block in region.blocks)


def _guarded(rule: Rule, allows: Callable[[Op, Rewriter], bool]) -> Rule:
    """The rule, which now declines a match unless each op in it is allowed."""
    assert isinstance(rule, PatternRule)

    def replace(op: Op, bound: Bindings, rewriter: Rewriter) -> Any:
        matched = (each for name, ops in bound.items() if name.startswith("stablehlo.") for each in ops)
        return rule.replace(op, bound, rewriter) if all(allows(each, rewriter) for each in matched) else None

    return PatternRule(rule.name, rule.patterns, replace)


def has_known_sizes(op: Op, rewriter: Rewriter) -> bool:
    """Whether neither the op nor the source of an operand has a `?` in a shape."""
    return all(map(is_static, [op, *filter(None, map(rewriter.definition, op.operands))]))


def where_sizes_are_known(rules: Iterable[Rule]) -> list[Rule]:
    return [_guarded(rule, has_known_sizes) for rule in rules]


def _takes_any_accuracy(op: Op, rewriter: Rewriter) -> bool:
    return "result_accuracy" not in op.decl.attrs or not (asked := op["result_accuracy"]) or asked["mode"] == "DEFAULT"


def where_any_accuracy_will_do(rules: Iterable[Rule]) -> list[Rule]:
    """An accuracy that was asked of one function says nothing of the functions that would replace it."""
    return [_guarded(rule, _takes_any_accuracy) for rule in rules]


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
