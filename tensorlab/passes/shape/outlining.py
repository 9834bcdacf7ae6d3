"""The `outline-shape-computation` pass."""

from __future__ import annotations

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

from tensorlab import ir
from tensorlab.ir import Module, Op, Value
from tensorlab.ir.names import unused_names
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_WITH_SHAPE = "shape.with_shape"


@rule("shape.value_of(shape.with_shape(value, _))")
def drop_annotation(value: Value, op: Op, builder: Rewriter) -> Any:
    type = op.result.type
    if isinstance(value.type, ir.DialectType):
        return builder.shape.value_of(value, results=type)
    if value.type is type:
        return value
    can_cast = isinstance(type, ir.TensorType) and ir.compatible(value.type, type)
    return builder.tensor.cast(value, results=type) if can_cast else None


def outline_shape_computation(module: Module, log: Log) -> Module:
    """Moves the ops that compute the shape of each `shape.with_shape` into a private `shape.func`.

    `module.metadata["shape_functions"]` then maps each annotated value to that function's name and arguments.

    The `shape.with_shape` itself is removed, and its check with it.
    """
    names = unused_names("shape_cal_", module.symbols)
    ops: list[Op] = []
    mapping: dict[Value, tuple[str, tuple[Value, ...]]] = {}
    for op in module.ops:
        ops.append(op)
        if op.name == "func.func":
            ops += reversed(_outline(op, names, mapping, log))
    result = rewrite_greedily(module.with_ops(ops), [drop_annotation], log)
    if not mapping:
        return result
    return Module(result.op, MappingProxyType({**result.metadata, "shape_functions": MappingProxyType(mapping)}))


def _outline(function: Op, names: Iterator[str], mapping: dict[Value, Any], log: Log) -> list[Op]:
    """One shape function for each shape that annotates a tensor or a memref."""
    uses = ir.Uses(function)
    movable = _only_for_shapes(function, uses)
    made: list[Op] = []
    calls: dict[Value, tuple[str, tuple[Value, ...]]] = {}
    for annotation in function.walk():
        if annotation.name != _WITH_SHAPE or not isinstance(annotation.operands[0].type, ir.ShapedType) or log.is_full:
            continue
        value, shape = annotation.operands
        if shape not in calls:
            ops = _computation(shape, uses, movable)
            defined = {result for op in ops for result in op.results}
            used = [*(operand for op in ops for operand in op.operands), shape]
            inputs = tuple(dict.fromkeys(each for each in used if each not in defined))
            calls[shape] = name, _ = next(names), inputs
            made.append(_shape_function(name, inputs, ops, shape, annotation.location))
            log.record("outline-shape-computation", [], made[-1:])
        mapping[_unannotated(value, uses)] = (
            calls[shape][0],
            tuple(_unannotated(each, uses) for each in calls[shape][1]),
        )
    return made


def _only_for_shapes(function: Op, uses: ir.Uses) -> dict[Op, int]:
    """The ops whose results end up as the shapes of annotations and nowhere else, with their positions."""
    found: dict[Op, int] = {}

    def serves(value: Value, user: Op) -> bool:
        return user in found or (user.name == _WITH_SHAPE and user.operands[0] is not value)

    for position, op in reversed(list(enumerate(function.walk()))):
        served = [serves(result, user) for result in op.results for user in uses.users(result)]
        if served and all(served) and ir.has_only(op) and not op.regions and op.name != _WITH_SHAPE:
            found[op] = position
    return found


def _computation(shape: Value, uses: ir.Uses, movable: dict[Op, int]) -> list[Op]:
    found, pending = set[Op](), [shape]
    while pending:
        op = uses.definition(pending.pop())
        if op and op in movable and op not in found:
            found.add(op)
            pending += op.operands
    return sorted(found, key=movable.__getitem__)


def _shape_function(name: str, inputs: tuple[Value, ...], ops: list[Op], shape: Value, location: ir.Location) -> Op:
    end = Op(ir.op_decl("shape.return"), (shape,), location=location)
    body = ir.Cloner().region(ir.Region((ir.Block((*ops, end), inputs),)))
    type = ir.FunctionType(ir.types_of(inputs), (shape.type,))
    attrs = {"sym_name": name, "function_type": type, "sym_visibility": "private"}
    return ir.Builder(location).create("shape.func", attrs=attrs, regions=[body])


def _unannotated(value: Value, uses: ir.Uses) -> Value:
    """What stands for the value once the annotations have gone."""
    while (op := uses.definition(value)) and op.name == "shape.value_of":
        source = uses.definition(op.operands[0])
        if source is None or source.name != _WITH_SHAPE or source.operands[0].type is not value.type:
            break
        value = source.operands[0]
    return value
