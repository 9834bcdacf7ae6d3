"""The same program in 64-bit floats, which stands for the truth."""

from __future__ import annotations

from typing import NamedTuple, cast

from tensorlab import ir
from tensorlab.ir import Builder, ComplexType, FloatType, Module, Op, Type, Value, VerifyError, f64, types_of
from tensorlab.ir.verifier import check_op
from tensorlab.rewrite.conversion import Retyping

_WEIGHT_BYTES = 1 << 19


class Widened(NamedTuple):
    module: Module
    originals: dict[Op, Op]
    """The op that each one stands for."""


def widened_module(module: Module) -> Widened | None:
    """`None` if all its floats are that wide already, or if some op cannot do without narrower ones."""
    widener = _Widener()
    try:
        wide = module.with_op(widener.op(module.op))
        ir.verify(wide)
    except VerifyError:
        return None
    return None if wide is module else Widened(wide, widener.originals)


def _wide_scalar(type: Type) -> Type | None:
    if isinstance(type, FloatType | ComplexType) and type.storage is not None:
        return f64 if isinstance(type, FloatType) else ComplexType(f64)
    return None


class _Widener(Retyping):
    def __init__(self) -> None:
        super().__init__(_wide_scalar)
        self.originals: dict[Op, Op] = {}
        self.weights: set[Value] = set()
        """Large constants, and parts of them. Each use widens its own, so that they are never all wide at once."""

    def _type(self, type: Type) -> Type:
        """No cast leads to a dialect's own type, or from one."""
        return type if isinstance(type, ir.DialectType) else super()._type(type)

    def in_place_of(self, op: Op) -> list[Op]:
        if self._gives_weights(op):
            self.weights.update(result for result in op.results if self.type(result.type) is not result.type)
            return [op]
        casts = Builder(op.location)
        used = [x for x in ir.free_values(op) if x in self.weights] if self.weights else []
        for x in used:
            self.values[x] = casts.create("stablehlo.convert", [x], results=self.type(x.type)).result
        self.weights.difference_update(used)  # The ops in its regions, which may run many times, share these casts.
        widened = self._widened(op)
        self.weights.update(used)
        return [*casts.ops, *widened]

    def _gives_weights(self, op: Op) -> bool:
        if op.regions or not op.results or not all(isinstance(type, ir.TensorType) for type in types_of(op.results)):
            return False
        if not op.operands:
            return any(isinstance(x, ir.DenseAttr) and x.data.nbytes > _WEIGHT_BYTES for _, x in op.attrs.items())
        floats = {x for x in op.operands if self.type(x.type) is not x.type}
        return "layout" in op.decl.traits and bool(floats) and floats <= self.weights

    def _widened(self, op: Op) -> list[Op]:
        if self._changes_only_the_width(op) and op.result not in self.values:
            self.values[op.result] = self.value(op.operands[0])
            return []
        wide = self.op(op)
        for name, attr in op.attrs.items() if "symbol" in op.decl.traits else ():
            if isinstance(attr, ir.DenseAttr) and (type := self.type(attr.type)) is not attr.type:
                wide = wide.replace(attrs={name: ir.DenseAttr(attr.data, cast(ir.TensorType, type))})
        is_narrow = types_of(wide.operands + wide.results) != types_of(op.operands + op.results)
        if is_narrow and not op.regions and not self._can_be_widened(op, wide):
            return _between_casts(op, wide.operands, wide.results)
        self.originals[wide] = op
        return [wide]

    def _changes_only_the_width(self, op: Op) -> bool:
        is_plain_cast = "cast" in op.decl.traits and "format_dependent" not in op.decl.traits
        if not is_plain_cast or not len(op.operands) == len(op.results) == 1:
            return False
        source, target = op.operands[0].type, op.result.type
        return source is not target and self.type(source) is self.type(target)

    def _can_be_widened(self, op: Op, wide: Op) -> bool:
        """An op that makes floats out of none, such as a constant, makes the same ones as before."""
        if not op.decl.traits.isdisjoint(("call", "decomposed")):
            return True
        is_source = all(self.type(x.type) is x.type and x.type.scalar is not f64 for x in op.operands)
        if is_source and not any(isinstance(result.type, ir.MemRefType) for result in op.results):
            return False
        if "format_dependent" in op.decl.traits:
            return False
        try:
            check_op(wide)
        except VerifyError:
            return False
        return True


def _between_casts(op: Op, operands: tuple[Value, ...], results: tuple[Value, ...]) -> list[Op]:
    builder = Builder(op.location)

    def convert(value: Value, type: Type, scalar_op: str) -> Op:
        name = "stablehlo.convert" if isinstance(type, ir.TensorType) else scalar_op
        return builder.create(name, [value], results=type)

    pairs = zip(operands, op.operands, strict=True)
    inputs = [new if new.type is old.type else convert(new, old.type, "arith.truncf").result for new, old in pairs]
    outputs = [new if new.type is old.type else Value(old.type) for new, old in zip(results, op.results, strict=True)]
    builder.add(op.replace(operands=inputs, results=outputs))
    for output, result in zip(outputs, results, strict=True):
        if output is not result:
            widening = convert(output, result.type, "arith.extf")
            builder.ops[-1] = widening.replace(results=[result])
    return builder.ops
