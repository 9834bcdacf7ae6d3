"""Making a changed copy of a program through hooks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from tensorlab.ir.builder import Builder
from tensorlab.ir.errors import Error, counted
from tensorlab.ir.hooks import Hooks, as_region, ranges_of, scalars_of
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.ir.nodes import Block, Module, Op, Region
from tensorlab.ir.numbers import DenseAttr, FloatAttr, IntegerAttr, can_hold, number_attr
from tensorlab.ir.replacement import Outcome, replacement
from tensorlab.ir.substitution import resolve_chains, substitute_region
from tensorlab.ir.uses import defined_values
from tensorlab.ir.values import Value, require_values, types_of
from tensorlab.ir.verifier import naming

T = TypeVar("T")
N = TypeVar("N", Module, Op, Region, Block)


class Mutator:
    """A pass written as a class. Define `mutate_...` methods, and call `mutate(node)` or put an instance in a pipeline.

    These methods are the *hooks*, and each op goes to the most specific one, as in a `Visitor`. A hook is called after
    the op's operands, scalars, ranges and regions were mutated. It may add ops with `self.builder`. It returns `None`
    to keep the op, or another op, or the values that replace its results; `[]` erases an op without results. Whatever
    no hook changed comes back as the same object.
    """

    builder: Builder
    """Adds ops before the one that a hook is replacing."""

    def mutate(self, node: N) -> N:
        """A module, an op, a region or a block, as the hooks change it."""
        region = _Mutation(self, as_region(node)).result()
        match node:
            case Module():
                return node.with_ops(region.entry.ops)
            case Op() if len(region.entry.ops) != 1:
                raise Error(f"mutating '{node.name}' gave {counted(len(region.entry.ops), 'op')}: mutate its block.")
            case Op():
                return region.entry.ops[0]
            case Block():
                return region.entry
        return region

    def __call__(self, module: Module) -> Module:
        return self.mutate(module)

    def mutate_op(self, op: Op) -> Outcome | None:
        """Called for each op that has no more specific hook."""
        return None

    def mutate_value(self, value: Value) -> Value:
        """Gives the replacement for a value, in all its uses. It is called once for each value."""
        return value

    def mutate_scalar(self, number: Any) -> Any:
        """Gives the replacement for a single number that an op holds, such as a constant or a splat."""
        return number

    def mutate_range(self, span: slice) -> slice:
        """Gives the replacement for a range, such as one dimension of `stablehlo.slice`."""
        return span


class _Mutation:
    """One run of a mutator."""

    def __init__(self, mutator: Mutator, root: Region) -> None:
        self.mutator, self.root = mutator, root
        self.hooks = Hooks(mutator, "mutate_")
        self.replacements: dict[Value, Value] = {}
        self.defined = defined_values([op for block in root.blocks for op in block.ops])
        self.defined.update(arg for block in root.blocks for arg in block.args)

    def result(self) -> Region:
        """Substitutes once more at the end, since a use may stand above its definition."""
        region = self.region(self.root)
        return substitute_region(region, resolve_chains(self.replacements)) if self.replacements else region

    def region(self, region: Region) -> Region:
        return region.with_blocks([self.block(block) for block in region.blocks])

    def block(self, block: Block) -> Block:
        args = self.define(block.args)
        ops = [new for op in block.ops for new in self.op(op)]
        return block.with_ops(ops) if args == block.args else Block(tuple(ops), args, block.label)

    def define(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        mutated = self.values(values)
        self.replace(values, mutated)
        return mutated

    def values(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        mutated = [_kept(self.mutator.mutate_value(value), value) for value in values]
        return require_values(mutated, "what mutate_value returns")

    def replace(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        self.replacements.update((a, b) for a, b in zip(old, new, strict=True) if a is not b)

    def op(self, original: Op) -> list[Op]:
        outside = tuple(dict.fromkeys(value for value in original.operands if value not in self.defined))
        self.defined.update(outside)
        self.define(outside)
        op = original.using(self.replacements)
        op = self.data(op)
        op = op.with_regions(tuple([self.region(region) for region in op.regions]))
        results = op.results
        if op.attrs is not original.attrs or types_of(op.operands) != types_of(original.operands):
            results = _retyped(op)
        results = self.values(results)
        op = op if results == op.results else op.replace(results=results)
        ops, values = self.hook(op)
        self.replace(original.results, values)
        return ops

    def data(self, op: Op) -> Op:
        """Applies the scalar and range hooks."""
        changes: dict[str, Any] = {}
        for name, number in scalars_of(op):
            if (new := _kept(self.mutator.mutate_scalar(number), number)) is not number:
                if op.decl.attrs[name].kind.is_weak:
                    changes[name] = new
                    continue
                old = cast(IntegerAttr | FloatAttr | DenseAttr, op.attr(name))
                if not can_hold(old.type, new):
                    raise Error(f"mutate_scalar gave {new!r}, which does not fit in {old.type}.", op.location)
                changes[name] = number_attr(new, old.type)
        spans = ranges_of(op)
        if (mutated := [_kept(self.mutator.mutate_range(span), span) for span in spans]) != spans:
            columns = zip(*((span.start or 0, span.stop, span.step or 1) for span in mutated), strict=True)
            changes.update(zip(op.decl.ranges, columns if op.decl.ranges[1:] else [mutated], strict=True))
        changed = op.replace(attrs=changes) if changes else op
        return op if changed.attrs is op.attrs else changed

    def hook(self, op: Op) -> tuple[list[Op], Sequence[Value]]:
        location = RewrittenLocation.after(op.location, type(self.mutator).__name__, op.name)
        builder = self.mutator.builder = Builder(location)
        return replacement(op, builder.ops, _kept(self.hooks[op.decl](op), op))


def _retyped(op: Op) -> tuple[Value, ...]:
    """Results of the types that the op now gives, if it can tell."""
    with naming(op):
        types = op.decl.infer_results(op) or types_of(op.results)
    pairs = zip(op.results, types, strict=True)
    return tuple(value if value.type is type else Value(type, value.name) for value, type in pairs)


def _kept(outcome: T | None, original: T) -> T:
    return original if outcome is None else outcome
