"""Constant folding: an op whose operands are all constants is run, and replaced by its results."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from tensorlab import ir
from tensorlab.ir import Machine, Op, OpDecl, ShapedType, Value
from tensorlab.ir.limits import MAX_FOLDED_ELEMENTS
from tensorlab.ir.machine import Array
from tensorlab.ir.namespace import meaning_of
from tensorlab.rewrite.matching import Sources
from tensorlab.rewrite.rewriter import Rewriter
from tensorlab.rewrite.rules import Rule

_SMALL = 64  # A fold may give this many elements even if its operands had fewer.


class _NotFoldable(Exception):
    """The op is left for run time: it fails, is undefined, or needs more than its operands."""


class _Folder(Machine):
    xp = np

    def fail_if(self, condition: Array, message: str, *details: Array) -> None:
        if np.any(condition):
            raise _NotFoldable

    undefined_if = poison_if = fail_if

    def concrete(self, value: Array) -> Array:
        return value

    def _decline(self, *args: object, **kwargs: object) -> NoReturn:
        raise _NotFoldable

    region = symbol = call = branch = loop = repeat = allocate = free = load = store = print = _decline


_FOLDER = _Folder()


class Fold(Rule):
    """A result of a dialect's own type may have no constant op. Then its op stays, and its users fold on its value."""

    name = "fold"

    def suits(self, decl: OpDecl) -> bool:
        traits = decl.traits
        has_no_effect = not traits.isdisjoint(("pure", "may_trap")) and traits.isdisjoint(("no_fold", "constant"))
        return has_no_effect and bool(decl.results) and not decl.regions

    def suits_operands(self, decl: OpDecl, sources: Sources) -> bool:
        return None not in sources

    def attempt(self, op: Op, rewriter: Rewriter) -> list[Value] | None:
        sources, known = [], rewriter.folded
        for operand in op.operands:
            source = rewriter.definition(operand)
            if source is None or ("constant" not in source.decl.traits and source not in known):
                return None
            sources.append(source)
        gives_own = any(map(_has_own_type, op.results))
        if not sources and not gives_own:
            return None  # Such as an iota, which is shorter than its constant.
        key = (
            op.signature,
            *[value if s in known else s.signature for value, s in zip(op.operands, sources, strict=True)],
        )
        if not gives_own and key in rewriter.folds:
            return self._again(op, *rewriter.folds[key], rewriter)
        try:
            with np.errstate(all="ignore"):
                pairs = zip(op.operands, sources, strict=True)
                results = _evaluate(op, [(known.get(s) or _run(s))[s.results.index(value)] for value, s in pairs])
            rewriter.start(op, self.name)
            values = [_constant(value, old, op, rewriter) for value, old in zip(results, op.results, strict=True)]
        except (_NotFoldable, ir.Error):  # Some types, such as those of dynamic shape, have no constants.
            return None
        if not gives_own or set(values).isdisjoint(op.results):
            rewriter.folds[key] = [*rewriter.ops], values
            return values
        known[op] = results
        is_gain = any(new is not old and rewriter.uses(old) for new, old in zip(values, op.results, strict=True))
        return values if is_gain else None

    def _again(self, op: Op, built: list[Op], values: list[Value], rewriter: Rewriter) -> list[Value]:
        rewriter.start(op, self.name)
        cloner = ir.Cloner(relocate=lambda _: rewriter.location)
        rewriter.ops += cloner.ops(built)
        return [cloner[value] for value in values]


def folded(op: Op, operands: list[Array]) -> list[Array] | None:
    """The op's results, of any size, if NumPy can compute them and they are defined."""
    try:
        with np.errstate(all="ignore"):
            return _run(op, *operands)
    except _NotFoldable:
        return None


def _has_own_type(value: Value) -> bool:
    return isinstance(value.type, ir.DialectType)


def _constant(value: Array, old: Value, op: Op, rewriter: Rewriter) -> Value:
    """The old result itself, if its dialect has no constant for it."""
    if not _has_own_type(old):
        return rewriter.constant(value, old.type, op.decl.dialect)
    make = op.decl.dialect and op.decl.dialect.make_constant
    return (make and make(rewriter, value, old.type)) or old


def _run(op: Op, *operands: Array) -> list[Array]:
    if (meaning := meaning_of(op.decl)) is None:
        raise _NotFoldable
    results = meaning(_FOLDER, op, *operands)
    return [results] if op.decl.has_one_result else list(results)


def _evaluate(op: Op, operands: list[Array]) -> list[Array]:
    """Splats are never expanded, and no fold makes the program's constants much larger."""
    traits, arrays = op.decl.traits, [operand for operand in operands if isinstance(operand, np.ndarray)]
    all_splats = all(array.size and not any(array.strides) for array in arrays)
    only_moves = len(operands) == len(arrays) == 1 and not traits.isdisjoint(("layout", "broadcast"))
    needs_arrays = bool(arrays) and any(map(_has_own_type, op.operands + op.results))  # An own type has no splats.
    if all_splats and (only_moves or "elementwise" in traits) and not needs_arrays:
        elements = [operand.flat[0] if isinstance(operand, np.ndarray) else operand for operand in operands]
        return elements * len(op.results) if only_moves else _run(op, *elements)
    if any(value.type.is_scalable for value in op.operands + op.results):
        raise _NotFoldable
    stored = sum(array.size for array in arrays if any(array.strides))
    types = [type for type in ir.types_of(op.results) if isinstance(type, ShapedType)]
    if any(type.is_static and type.size > max(stored, _SMALL) for type in types):
        raise _NotFoldable
    if any(array.size > MAX_FOLDED_ELEMENTS for array in arrays):
        raise _NotFoldable
    return _run(op, *operands)
