"""A function without a body, such as `printMemrefF32`, takes memrefs once tensors have memory."""

from __future__ import annotations

from tensorlab.dialects.tensor.sizes import cast_to
from tensorlab.ir import Builder, FunctionType, MemRefType, Module, Op, TensorType, Type, Value
from tensorlab.rewrite import Log


def _in_memory(type: Type) -> Type:
    return MemRefType(type.dims, type.element) if isinstance(type, TensorType) else type


def _takes_tensors(op: Op) -> bool:
    is_declaration = op.name == "func.func" and not op.blocks
    return is_declaration and any(isinstance(type, TensorType) for type in op["function_type"].inputs)


def declarations_on_memrefs(module: Module, log: Log) -> Module:
    """Each call passes copies. A declaration and its calls change at once, since neither is valid without the other."""
    declarations = {op.symbol: op for op in module.ops if _takes_tensors(op)}
    calls = {op for op in module.walk() if op.name == "func.call" and op["callee"] in declarations}
    if not calls or log.is_full:
        return module
    # A cast hides the rank, which the copy needs.
    sources = {op.result: op.operands[0] for op in module.walk() if op.name == "tensor.cast"}

    def passed(builder: Builder, value: Value) -> Value:
        if not isinstance(value.type, TensorType):
            return value
        tensor = value if value.type.is_ranked else sources.get(value, value)
        memref = builder.create("bufferization.to_buffer", [tensor], results=_in_memory(tensor.type)).result
        return cast_to(builder, memref, _in_memory(value.type))

    def converted(op: Op) -> list[Op]:
        builder = Builder(op.location)
        if op in calls:
            builder.add(op.replace(operands=[passed(builder, value) for value in op.operands]))
        elif op in declarations.values():
            type = op["function_type"]
            inputs = tuple(map(_in_memory, type.inputs))
            builder.add(op.replace(attrs={"function_type": FunctionType(inputs, type.results)}))
        else:
            return [op.map_ops(converted)]
        removed.append(op)
        added.extend(builder.ops)
        return builder.ops

    removed, added = list[Op](), list[Op]()
    module = module.with_op(module.op.map_ops(converted))
    log.record("pass-memrefs-to-declarations", removed, added)
    return module
