"""The `canonicalize` pass."""

from __future__ import annotations

from itertools import chain

from tensorlab.ir import Error, Module, OpDecl
from tensorlab.ir.declaration import Owner
from tensorlab.rewrite import Fold, Log, Rule, rewrite_greedily


def canonicalize(module: Module, log: Log, *, top_down: bool = True, test_convergence: bool = True) -> Module:
    """Folds constants, applies the simplifying rules of the dialects in use, and removes unused ops.

    It always goes from the top down, and always either converges or fails. MLIR's options for those change nothing.

    It preserves NaN, infinity and the sign of zero. Unlike MLIR's, it leaves constants where they are, for `cse` to
    merge.
    """
    # The dialects come from the ops, and not from the registry, where a cell may since have replaced them.
    in_use = dict.fromkeys(decl.dialect for decl in dict.fromkeys([op.decl for op in module.walk()]))
    rules = {dialect: _rules_of(dialect) for dialect in in_use if dialect}

    def rules_for(decl: OpDecl) -> list[Rule]:
        """An op meets the rules of its own dialect first."""
        own = (rules.get(decl.dialect) or _rules_of(decl.dialect)) if decl.dialect else []
        return [Fold(), *own, *chain.from_iterable(rules[each] for each in rules if each is not decl.dialect)]

    return rewrite_greedily(module, rules_for, log, erase="all")


def _rules_of(dialect: Owner) -> list[Rule]:
    for rule in dialect.rules:
        if not isinstance(rule, Rule):
            raise Error(f"a dialect's rules are made by tl.rule('pattern -> replacement'), but one is {rule!r}.")
    return dialect.rules
