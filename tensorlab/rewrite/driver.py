"""The greedy driver: applies rules to a module until none matches.

One sweep goes through the program in order. An op meets the rules after the ops above it and inside
it have settled, and whatever replaces it meets them next. Replaced values are substituted as later
ops come up, so each op is rebuilt at most once, and a chain of any length settles in one sweep.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from typing import Literal

from tensorlab import ir
from tensorlab.ir import Block, Module, Op, OpDecl, Value
from tensorlab.ir.dominance import blocks_in_order
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.limits import MAX_ADDED_OPS, MAX_GENERATIONS, MAX_NESTING
from tensorlab.ir.replacement import replacement
from tensorlab.rewrite.log import Log
from tensorlab.rewrite.rewriter import Facts, Rewriter
from tensorlab.rewrite.rules import Rule

Erase = Literal["nothing", "orphans", "all"]
"""Which unused ops go: none, those that a rewrite left unused, or all."""

_MAX_SWEEPS = 1000


def rewrite_greedily(
    module: Module, rules: Iterable[Rule] | Callable[[OpDecl], Iterable[Rule]], log: Log, erase: Erase = "orphans"
) -> Module:
    """`rules` may be a function that gives the candidates for each kind of op."""
    fixed = [] if callable(rules) else [rule.for_module(module) for rule in rules]
    candidates = rules if callable(rules) else lambda _: fixed
    suited = cache(lambda decl: [rule for rule in candidates(decl) if rule.suits(decl)])
    rules_for = cache(lambda decl, *sources: [rule for rule in suited(decl) if rule.suits_operands(decl, sources)])
    driver = _Driver(module, rules_for, log, erase)
    for _ in range(_MAX_SWEEPS):
        module = module.with_op(driver.sweep(module.op))
        if log.is_full or not driver.uses_changed():
            return reduce(lambda module, rule: rule.finish(module), fixed, module)
    raise driver.endless(module.op)


class _Driver:
    def __init__(self, module: Module, rules_for: Callable[..., list[Rule]], log: Log, erase: Erase) -> None:
        """`rules_for` takes the kind of an op, and then the kind of each op that defines one of its operands."""
        self.rules_for, self.log, self.erase = rules_for, log, erase
        self.facts = Facts(ir.use_counts(module.ops))
        self.rewriter = Rewriter(self.facts)
        self.replacements: dict[Value, Value] = {}
        self.replaced_by: dict[Value, list[Value]] = {}
        self.erased: set[Op] = set()
        """Ops that were found to be unused after they had been placed in their blocks."""
        self.budget = MAX_ADDED_OPS + 10 * len(self.facts.uses)
        self.recent: deque[str] = deque(maxlen=100)

    def sweep(self, root: Op) -> Op:
        facts = self.facts
        known = facts.definitions, facts.folded, facts.folds, facts.consulted
        for table in *known, self.replacements, self.replaced_by, self.erased:
            table.clear()
        return self.inside(root)

    def uses_changed(self) -> bool:
        """Whether a rule based its answer on a count of uses that has changed since."""
        uses, gone = self.facts.uses, self.replacements
        return any(uses[value] != count and value not in gone for value, count in self.facts.consulted.items())

    # Walking.

    def inside(self, op: Op) -> Op:
        ancestors, regions = self.facts.ancestors, []
        ancestors.append(op)
        if len(ancestors) > MAX_NESTING + 1:
            raise ir.Error(f"{self.culprits()} would nest regions more than {MAX_NESTING} deep.", op.location)
        if is_table := ir.is_symbol_table(op):
            self.facts.tables.append(ir.symbols_in(op))
        for region in op.regions:
            settled = {block: self.settle(block.ops) for block in blocks_in_order(region, op)}
            regions.append(region.with_blocks([self.finish(block, settled.get(block)) for block in region.blocks]))
        if is_table:
            self.facts.tables.pop()
        ancestors.pop()
        return op.with_regions(tuple(regions))

    def finish(self, block: Block, ops: list[Op] | None) -> Block:
        if ops is None:  # Its values may depend on themselves, which no rule expects.
            return block.with_ops([ir.substitute(op, self.replacements) for op in block.ops])
        erased = self.erased
        return block.with_ops([op for op in ops if op not in erased] if erased else ops)

    def settle(self, ops: Sequence[Op]) -> list[Op]:
        """Rewrites each op, and then whatever replaced it, before going on to the next."""
        settled, replacements, definitions = [], self.replacements, self.facts.definitions
        pending = [(op, 0) for op in reversed(ops)]
        while pending:
            op, generation = pending.pop()
            op = op.using(replacements)
            if op.regions:
                op = self.inside(op)
            if (added := None if self.log.is_full else self.rewrite(op)) is None:
                settled.append(op)
                for result in op.results:
                    definitions[result] = op
            elif generation > MAX_GENERATIONS or self.budget < 0:
                raise self.endless(op)
            else:
                pending += [(new, generation + 1) for new in reversed(added)]
        return settled

    # Rewriting.

    def rewrite(self, op: Op) -> list[Op] | None:
        """The ops that take this op's place, or `None` if it stays."""
        if self.erase == "all" and self.is_dead(op):
            self.log.record("dead-code", [op, *self.release(op)], results=())
            return []
        rewriter, definitions = self.rewriter, self.facts.definitions
        kinds: list[OpDecl | None] = [op.decl]
        for operand in op.operands:
            kinds.append(definitions[operand].decl if operand in definitions else None)
        for rule in self.rules_for(*kinds):
            try:
                outcome = rule.attempt(op, rewriter)
                if outcome is None or (outcome is op and not rewriter.ops):
                    continue
                outcome = rewriter.finish(outcome)
                added, values = replacement(op, rewriter.ops, outcome)
            except Exception as error:
                raise from_user_code(f"the rule '{rule.name}'", error).at(op.location) from error
            if added != [op]:
                return self.commit(rule, op, added, values)
        return None

    def commit(self, rule: Rule, op: Op, added: list[Op], values: Sequence[Value]) -> list[Op]:
        uses = self.facts.uses
        for old, new in zip(op.results, values, strict=True):
            if old is not new:
                self.redirect(old, new)
        kept = []
        for new_op in reversed(added):
            if self.erase == "nothing" or not self.is_dead(new_op) or not set(values).isdisjoint(new_op.results):
                kept.append(new_op)
                for each in ir.all_ops([new_op]):
                    self.budget -= 1
                    for operand in each.operands:
                        uses[operand] += 1
        kept.reverse()
        self.recent.append(rule.name)
        self.log.record(rule.name, [op, *self.release(op)], kept, values)
        return kept

    def redirect(self, old: Value, new: Value) -> None:
        self.facts.uses[new] += self.facts.uses.pop(old, 0)
        earlier = [old, *self.replaced_by.pop(old, ())]
        self.replaced_by.setdefault(new, []).extend(earlier)
        for value in earlier:
            self.replacements[value] = new

    def is_dead(self, op: Op) -> bool:
        for result in op.results:
            if self.facts.uses.get(result):
                return False
        return ir.is_removable(op, self.facts.tables[-1].get)

    def release(self, removed: Op) -> list[Op]:
        """Takes a removed op's uses off the count, and erases the ops that this leaves unused."""
        uses, definitions, orphans = self.facts.uses, self.facts.definitions, [removed]
        for orphan in orphans:
            ops = ir.all_ops([orphan])
            for op in ops:
                for result in op.results:
                    definitions.pop(result, None)
            for operand in [operand for op in ops for operand in op.operands]:
                uses[operand] -= 1
                source = definitions.get(operand)
                if source and self.erase != "nothing" and source not in self.erased and self.is_dead(source):
                    self.erased.add(source)
                    orphans.append(source)
        return orphans[1:]

    def culprits(self) -> str:
        return " and ".join(f"'{name}'" for name in dict.fromkeys(self.recent))

    def endless(self, op: Op) -> ir.Error:
        return ir.Error(
            f"rewriting does not come to an end: {self.culprits()} can be applied again and again."
            " A rule's replacement must not match the rule's own pattern, or undo another rule.",
            op.location,
        )
