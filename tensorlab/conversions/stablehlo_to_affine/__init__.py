"""The `convert-stablehlo-to-affine` pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tensorlab import ir
from tensorlab.conversions.stablehlo_to_affine.scalars import rule_for
from tensorlab.conversions.stablehlo_to_affine.statements import Conversion
from tensorlab.ir import Module, Op, Region, TensorType, UnsupportedError, Value
from tensorlab.loops import read, write
from tensorlab.passes.inline import inline
from tensorlab.passes.meanings import expand_meanings, is_scalar_function, require_traceable
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_NAME = "convert-stablehlo-to-affine"


def convert_stablehlo_to_affine(module: Module, log: Log) -> Module:
    """Turns the ops on tensors into nests of `affine` loops over memrefs, which can be scheduled.

    Calls are inlined first. A tensor argument becomes a read-only memref, so the function takes the same arrays.
    A chain of element-wise ops becomes one nest, and transposes, broadcasts and slices become subscripts.
    """
    if not any(map(has_tensors, module.ops)):
        return module
    rules = [composite_as_call, structured_branch, structured_while]
    module = inline(rewrite_greedily(module, rules, log, erase="nothing"), log)
    module = expand_meanings(module, _has_no_rule, log)
    called = {op["callee"]: op for op in module.walk() if "call" in op.decl.traits}
    ops, taken = [], set(module.symbols)
    for op in module.ops:
        if log.is_full or not has_tensors(op):
            ops.append(op)
            continue
        type = op["function_type"]
        if op.symbol in called and any(isinstance(each, TensorType) for each in (*type.inputs, *type.results)):
            message = f"{_NAME} cannot convert a call on tensors that cannot be inlined."
            raise UnsupportedError(message, called[op.symbol].location)
        for inner in op.walk():
            if is_scalar_function(inner) and _has_no_rule(inner):
                require_traceable(inner)
        conversion = Conversion(taken)
        function = write(conversion.function(read(op)))
        ops += (added := [*conversion.globals, function])
        log.record(_NAME, [op], added)
    return module.with_ops(ops)


def _has_no_rule(op: Op) -> bool:
    return any(isinstance(operand.type, TensorType) for operand in op.operands) and rule_for(op) is None


def has_tensors(op: Op) -> bool:
    if op.name != "func.func" or not op.regions[0].blocks:
        return False
    values = [*op.body.args, *(result for inner in op.walk() for result in inner.results)]
    return any(isinstance(value.type, TensorType) for value in values)


@rule("stablehlo.composite")
def composite_as_call(op: Op, builder: Rewriter) -> Op:
    return builder.create(
        "func.call", op.operands, attrs={"callee": op["decomposition"]}, results=ir.types_of(op.results)
    )


@rule("stablehlo.if | stablehlo.case")
def structured_branch(op: Op, builder: Rewriter) -> Op:
    """An index that is out of range chooses the last case, so that one is the default."""
    chosen = builder.create("tensor.extract", op.operands, results=op.operands[0].type.scalar).result
    regions = [builder.region([], partial(builder.inline, region.entry), "scf.yield") for region in op.regions]
    types = ir.types_of(op.results)
    if op.name == "stablehlo.if":
        return builder.create("scf.if", [chosen], regions=regions, results=types)
    *cases, default = regions
    number = builder.create("arith.index_cast", [chosen], results=ir.index).result
    attrs = {"cases": list(range(len(cases)))}
    return builder.create("scf.index_switch", [number], attrs=attrs, regions=[default, *cases], results=types)


@rule("stablehlo.while")
def structured_while(op: Op, builder: Rewriter) -> Op:
    test, body = (region.entry for region in op.regions)

    def before(*carried: Value) -> Sequence[Value]:
        (holds,) = builder.inline(test, carried)
        return [builder.create("tensor.extract", [holds], results=ir.i1).result, *carried]

    def region(fill: Callable[..., Sequence[Value]], end: str) -> Region:
        return builder.region([Value(arg.type, arg.name) for arg in body.args], fill, end)

    regions = [region(before, "scf.condition"), region(lambda *carried: builder.inline(body, carried), "scf.yield")]
    return builder.create("scf.while", op.operands, results=ir.types_of(op.results), regions=regions)
