"""`convert`: a lowering that also changes types.

First every value gets its new type, in signatures and blocks too. Ops that only pass values along, such as calls,
loops and branches, need no more than that. The others are now invalid, and the driver replaces them by the rules,
which thus see the new types. Last, any that no rule replaced is reported.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import cast

from tensorlab import ir
from tensorlab.ir import Block, Error, FunctionType, Module, Op, Type, Value, types_of
from tensorlab.ir.display import as_type
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.verifier import check_op
from tensorlab.rewrite.driver import rewrite_greedily
from tensorlab.rewrite.log import Log
from tensorlab.rewrite.misses import nearest_misses
from tensorlab.rewrite.pipeline import Pass
from tensorlab.rewrite.rewriter import OLD_TYPES
from tensorlab.rewrite.rules import Rule, RuleSet

TypeMap = Callable[[Type], Type | str | None]
"""Gives a type's new type, or `None` to keep it."""


def convert(
    types: Mapping[Type | str, Type | str] | TypeMap,
    rules: Rule | Iterable[Rule | RuleSet] = (),
    *,
    name: str = "convert",
) -> Pass:
    """A pass that gives every value its new type, and applies the rules together to the ops that must change with it.

    Types change everywhere: in signatures, block arguments and loop-carried values, and inside tensors, memrefs and
    tuples. Calls, loops and branches need nothing more. One type converts to one type.

    The rules see the new types, so an op that only wrapped a value needs just `mine.wrap(x) -> x`.
    `builder.original(op)` has the old types. Ops are replaced from the top down, so give each op a pattern of its own.
    A rule that builds ops on the old type belongs in an earlier pass.

    An op that no rule replaces is an error if it cannot take its new types, or if it belongs to the old type's dialect
    or to an unknown one.

    Args:
        types: A dict such as `{"!poly.poly": "tensor<4xi32>"}`. As a key, what `dialect.type(name, verify)` gives
            matches that type with any parameters. If the new type depends on the old one's `.params`, give a function
            that returns it, or `None` to keep a type.
        name: What a trace calls the pass. It records the whole conversion as a single rewrite.
    """
    if isinstance(types, Mapping):
        types = partial(_look_up, {as_type(old): _one_type(new) for old, new in types.items()})
    elif not callable(types) or isinstance(types, Rule):
        raise Error(f"convert takes the types first, as a dict such as {{'!my.type': 'i32'}} or a function: {types!r}.")
    items = rules if isinstance(rules, Iterable) and not isinstance(rules, str) else [rules]
    flat = tuple(rule for item in items for rule in (item if isinstance(item, RuleSet) else [item]))
    for rule in flat:
        if not isinstance(rule, Rule):
            raise Error(f"convert takes rules, made by tl.rule('pattern -> replacement'), but one is {rule!r}.")
    return Pass(name, "Converts types.", _Conversion(name, types, flat))


def _look_up(table: Mapping[Type, Type], type: Type) -> Type | None:
    """A dialect's type without parameters stands for it with any."""
    return table.get(type) or table.get(replace(type, params=()) if isinstance(type, ir.DialectType) else type)


def _one_type(type: Type | str) -> Type:
    if isinstance(type, list | tuple):
        raise Error(f"a type converts to one type, not to {len(type)}. A tensor can hold several numbers.")
    return as_type(type)


@dataclass(frozen=True)
class _Conversion:
    name: str
    types: TypeMap
    rules: tuple[Rule, ...]

    def __call__(self, module: Module, log: Log) -> Module:
        """It is one rewrite, since a program that is half converted has no meaning, and could not be checked."""
        if log.is_full:
            return module
        retyping = Retyping(self.types)
        rewritten = rewrite_greedily(module.with_op(retyping.op(module.op)), self.rules, Log())
        after = module.with_op(self.finished(rewritten.op, rewritten, retyping))
        if after is not module:
            kept = set(module.ops) & set(after.ops)
            removed, added = ([op for op in each.ops if op not in kept] for each in (module, after))
            log.record(self.name, removed, added)
        return after

    def finished(self, op: Op, module: Module, retyping: Retyping) -> Op:
        """The op without its note of the old types, provided that it can do with the new ones."""
        new = op.map_ops(lambda inner: [self.finished(inner, module, retyping)])
        old = cast("FunctionType | None", op.attrs.get(OLD_TYPES))
        for type in types_of(op.results):
            if isinstance(type, ir.DialectType) and retyping.type(type) is not type:
                raise ir.UnsupportedError(f"a rule made a '{op.name}', which still gives {type}.", op.location)
        if old is None:
            return new
        new = new.replace(attrs={OLD_TYPES: None})
        changed = [type for type in (*old.inputs, *old.results) if retyping.type(type) is not type]
        if _takes_new_types(new, changed):
            return new
        reasons = [miss.reason for miss in nearest_misses(module, self.rules) if miss.op is op]
        hint = f" One came near: {reasons[0]}" if reasons else ""
        message = f"no rule converts '{op.name}', whose {changed[0]} becomes {retyping.type(changed[0])}.{hint}"
        raise ir.UnsupportedError(message, op.location)


def _takes_new_types(op: Op, old_types: Iterable[Type]) -> bool:
    """An op of the old type's own dialect does not, even if it is declared to take any type."""
    dialects = {type.scalar.name.partition(".")[0] for type in old_types if isinstance(type.scalar, ir.DialectType)}
    if "unknown" in op.decl.traits or op.name.partition(".")[0] in dialects:
        return False
    try:
        check_op(op)
    except ir.VerifyError:
        return False
    return True


class Retyping:
    """Copies ops with the new types. What has none of the old ones is kept by identity."""

    def __init__(self, types: TypeMap) -> None:
        self.types, self.type = types, cache(self._type)
        self.values: dict[Value, Value] = {}

    def _type(self, type: Type) -> Type:
        try:
            if (given := self.types(type)) is not None and (new := _one_type(given)) is not type:
                return new
        except Exception as error:
            raise from_user_code(f"the function that converts {type}", error) from error
        match type:
            case FunctionType(inputs, results):
                return FunctionType(tuple(map(self.type, inputs)), tuple(map(self.type, results)))
            case ir.TupleType(items):
                return ir.TupleType(tuple(map(self.type, items)))
            case ir.DialectType(_, params):
                return replace(type, params=tuple(map(self.attribute, params)))
            case ir.ShapedType(_, element) if self.type(element) is not element:
                if isinstance(self.type(element), ir.TensorType):
                    raise ir.UnsupportedError(f"{type} cannot be converted: its elements would be tensors.")
                return type.with_scalar(self.type(element))
        return type

    def value(self, old: Value) -> Value:
        if old not in self.values:
            self.values[old] = old if (type := self.type(old.type)) is old.type else Value(type, old.name)
        return self.values[old]

    def attribute(self, attr: ir.Attribute) -> ir.Attribute:
        return self.type(attr) if isinstance(attr, Type) else attr

    def op(self, op: Op) -> Op:
        try:
            operands, results = tuple(map(self.value, op.operands)), tuple(map(self.value, op.results))
            attrs = {name: new for name, attr in op.attrs.items() if (new := self.attribute(attr)) is not attr}
            op = op.map_blocks(self.block)
        except Error as error:
            raise error.at(op.location) from error.__cause__
        if attrs or (operands, results) != (op.operands, op.results):
            op = op.replace(operands=operands, results=results, attrs=attrs or None)
        return op

    def in_place_of(self, op: Op) -> list[Op]:
        """What a block gets for this op: a copy that notes its old types, if they change, for the rules to read."""
        new = self.op(op)
        if (new.operands, new.results) == (op.operands, op.results):
            return [new]
        return [new.replace(attrs={OLD_TYPES: FunctionType(types_of(op.operands), types_of(op.results))})]

    def block(self, block: Block) -> Block:
        args = tuple(map(self.value, block.args))
        ops = tuple(new for op in block.ops for new in self.in_place_of(op))
        return block.with_ops(ops) if args == block.args else Block(ops, args, block.label)
