"""The same program in 64-bit floats, which stands for the truth."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab.ir import (
    Attribute,
    Block,
    Builder,
    ComplexType,
    DenseAttr,
    DictAttr,
    FloatType,
    FunctionType,
    MemRefType,
    Module,
    Op,
    Region,
    TensorType,
    TupleType,
    Type,
    Value,
    VerifyError,
    f64,
    types_of,
    verify,
)
from tensorlab.ir.verifier import check_op

_KNOWS_ITS_FORMAT = ("bitcast", "custom_call", "next_after", "reduce_precision", "rng", "random", "dropout")
"""Parts of the names of ops that would compute something else in another type."""


class Widened(NamedTuple):
    module: Module
    originals: dict[Op, Op]
    """The op that each one stands for."""


def widened_type(type: Type) -> Type:
    match type:
        case FunctionType(inputs, results):
            return FunctionType(tuple(map(widened_type, inputs)), tuple(map(widened_type, results)))
        case TupleType(items):
            return TupleType(tuple(map(widened_type, items)))
    if type.scalar.storage is not None and isinstance(type.scalar, FloatType | ComplexType):
        return type.with_scalar(f64 if isinstance(type.scalar, FloatType) else ComplexType(f64))
    return type


def widened_module(module: Module) -> Widened | None:
    """`None` if all its floats are that wide already, or if some op cannot do without narrower ones."""
    widener = _Widener()
    try:
        wide = module.with_ops(new for op in module.ops for new in widener.op(op))
        verify(wide)
    except VerifyError:
        return None
    return Widened(wide, widener.originals) if widener.has_changed else None


class _Widener:
    def __init__(self) -> None:
        self.values: dict[Value, Value] = {}
        self.originals: dict[Op, Op] = {}
        self.has_changed = False

    def value(self, old: Value) -> Value:
        if old not in self.values:
            self.values[old] = Value(widened_type(old.type), old.name)
            self.has_changed |= self.values[old].type is not old.type
        return self.values[old]

    def block(self, block: Block) -> Block:
        args = tuple(map(self.value, block.args))
        return Block(tuple([new for op in block.ops for new in self.op(op)]), args, block.label)

    def op(self, op: Op) -> list[Op]:
        operands = tuple(map(self.value, op.operands))
        if _changes_only_the_width(op) and op.result not in self.values:
            self.values[op.result], self.has_changed = operands[0], True
            return []
        results = tuple(map(self.value, op.results))
        regions = tuple([Region(tuple(map(self.block, region.blocks))) for region in op.regions])
        attrs = DictAttr.of({name: _widened_attr(attr, op) for name, attr in op.attrs.items()})
        wide = Op(op.decl, operands, results, attrs, regions, op.successors, op.location)
        is_narrow = types_of(operands + results) != types_of(op.operands + op.results)
        if is_narrow and not op.regions and not _can_be_widened(op, wide):
            return _between_casts(op, operands, results)
        self.originals[wide] = op
        return [wide]


def _changes_only_the_width(op: Op) -> bool:
    if "cast" not in op.decl.traits or "bitcast" in op.name or not len(op.operands) == len(op.results) == 1:
        return False
    source, target = op.operands[0].type, op.result.type
    return source is not target and widened_type(source) is widened_type(target)


def _widened_attr(attr: Attribute, op: Op) -> Attribute:
    if isinstance(attr, DenseAttr) and "symbol" in op.decl.traits:
        return DenseAttr(attr.data, widened_type(attr.type))  # type: ignore[arg-type]
    return widened_type(attr) if isinstance(attr, Type) else attr


def _can_be_widened(op: Op, wide: Op) -> bool:
    """An op that makes floats out of none, such as a constant, makes the same ones as before."""
    if not op.decl.traits.isdisjoint(("call", "decomposed")):
        return True
    is_source = all(widened_type(x.type) is x.type and x.type.scalar is not f64 for x in op.operands)
    if is_source and not any(isinstance(result.type, MemRefType) for result in op.results):
        return False
    if any(part in op.name for part in _KNOWS_ITS_FORMAT):
        return False
    try:
        check_op(wide)
    except VerifyError:
        return False
    return True


def _between_casts(op: Op, operands: tuple[Value, ...], results: tuple[Value, ...]) -> list[Op]:
    builder = Builder(op.location)

    def cast(value: Value, type: Type, scalar_op: str) -> Op:
        return builder.create("stablehlo.convert" if isinstance(type, TensorType) else scalar_op, [value], results=type)

    pairs = zip(operands, op.operands, strict=True)
    inputs = [new if new.type is old.type else cast(new, old.type, "arith.truncf").result for new, old in pairs]
    outputs = [new if new.type is old.type else Value(old.type) for new, old in zip(results, op.results, strict=True)]
    builder.add(op.replace(operands=inputs, results=outputs))
    for output, result in zip(outputs, results, strict=True):
        if output is not result:
            widening = cast(output, result.type, "arith.extf")
            builder.ops[-1] = widening.replace(results=[result])
    return builder.ops
