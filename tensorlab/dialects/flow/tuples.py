"""Making tuples, and taking them apart."""

from __future__ import annotations

from tensorlab.dialects.flow.dialect import flow
from tensorlab.ir import MemRefType, Op, TupleType, Type, TypeConstraint, Value, require, types_of
from tensorlab.rewrite import rule

# Inside a tuple, memory would be hidden from the analyses that ask what an op touches.
_ITEM = TypeConstraint("a value other than a memref", lambda type: not isinstance(type, MemRefType))


def _infer_item(op: Op) -> Type:
    type, position = op["tuple"].type, op["position"]
    require(0 <= position < len(type.items), f"takes item {position}, which {type} does not have.")
    item: Type = type.items[position]
    return item


flow.op(
    "tuple",
    "A tuple of its operands, none of which may be a memref.",
    operands={"items*": _ITEM},
    results={"tuple": "tuple"},
    traits="pure no_fold",
    syntax="`(` $items `)` attr-dict (`:` type($items)^)?",
    infer=lambda op: TupleType(types_of(op.operands)),
    run=lambda machine, op, *items: items,
)
flow.op(
    "item",
    "The item of a tuple at a fixed position.",
    operands={"tuple": "tuple"},
    results={"item": "any"},
    attrs={"position": "i64"},
    traits="pure no_fold",
    syntax="$tuple `[` $position `]` attr-dict `:` type($tuple)",
    infer=_infer_item,
    run=lambda machine, op, items: items[op["position"]],
)


@rule("flow.item(flow.tuple(*items))")
def item_of_tuple(items: tuple[Value, ...], op: Op) -> Value:
    item: Value = items[op["position"]]
    return item


flow.rules += [item_of_tuple]
