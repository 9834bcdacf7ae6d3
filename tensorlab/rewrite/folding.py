"""Constant folding: an op whose operands are all constants is run, and replaced by its results."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from tensorlab import ir
from tensorlab.ir import Machine, Op, OpDecl, ShapedType
from tensorlab.ir.limits import MAX_FOLDED_ELEMENTS
from tensorlab.rewrite.rewriter import Rewriter
from tensorlab.rewrite.rules import Rule

_SMALL = 64  # A fold may give this many elements even if its operands had fewer.


class _NotFoldable(Exception):
    """The op is left for run time: it fails, is undefined, or needs more than its operands."""


class _Folder(Machine):
    xp = np

    def fail_if(self, condition: Any, message: str, *details: Any) -> None:
        if np.any(condition):
            raise _NotFoldable

    undefined_if = poison_if = fail_if

    def concrete(self, value: Any) -> Any:
        return value

    def _decline(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _NotFoldable

    region = symbol = call = branch = loop = repeat = allocate = free = load = store = print = _decline


_FOLDER = _Folder()


class Fold(Rule):
    name = "fold"

    def suits(self, decl: OpDecl) -> bool:
        has_no_effect = not decl.traits.isdisjoint(("pure", "may_trap")) and "no_fold" not in decl.traits
        return has_no_effect and bool(decl.operands and decl.results) and not decl.regions

    def attempt(self, op: Op, rewriter: Rewriter) -> Any:
        sources = []
        for operand in op.operands:
            source = rewriter.definition(operand)
            if source is None or "constant" not in source.decl.traits:
                return None
            sources.append(source)
        try:
            with np.errstate(all="ignore"):
                results = _evaluate(op, [_run(source)[0] for source in sources])
            rewriter.start(op, self.name)
            pairs = zip(results, op.results, strict=True)
            return [rewriter.constant(value, old.type, op.decl.dialect) for value, old in pairs]
        except (_NotFoldable, ir.Error):  # Some types, such as those of dynamic shape, have no constants.
            return None


def _run(op: Op, *operands: Any) -> list[Any]:
    if op.decl.run is None:
        raise _NotFoldable
    results = op.decl.run(_FOLDER, op, *operands)
    return [results] if op.decl.has_one_result else list(results)


def _evaluate(op: Op, operands: list[Any]) -> list[Any]:
    """Splats are never expanded, and no fold makes the program's constants much larger."""
    traits, arrays = op.decl.traits, [operand for operand in operands if isinstance(operand, np.ndarray)]
    all_splats = all(array.size and not any(array.strides) for array in arrays)
    only_moves = len(operands) == len(arrays) == 1 and not traits.isdisjoint(("layout", "broadcast"))
    if all_splats and (only_moves or "elementwise" in traits):
        elements = [operand.flat[0] if isinstance(operand, np.ndarray) else operand for operand in operands]
        return elements * len(op.results) if only_moves else _run(op, *elements)
    stored = sum(array.size for array in arrays if any(array.strides))
    types = [type for type in ir.types_of(op.results) if isinstance(type, ShapedType)]
    if any(type.is_static and type.size > max(stored, _SMALL) for type in types):
        raise _NotFoldable
    if any(array.size > MAX_FOLDED_ELEMENTS for array in arrays):
        raise _NotFoldable
    return _run(op, *operands)
