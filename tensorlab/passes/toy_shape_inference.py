"""The `toy-shape-inference` pass."""

from __future__ import annotations

from dataclasses import replace

from tensorlab import ir
from tensorlab.ir import Location, Module, Op, TensorType, Type, Value
from tensorlab.ir.locations import CallSiteLocation, RewrittenLocation
from tensorlab.ir.verifier import naming
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule


def toy_shape_inference(module: Module, log: Log) -> Module:
    """Gives Toy's unranked tensors the shapes that follow from their operands, and reports shapes that do not fit.

    What comes from a call, a struct or a generic function's parameter stays unranked: run `inline,canonicalize` first.
    """
    try:
        return rewrite_greedily(module, [infer_shape, infer_result], log, erase="nothing")
    except ir.Error as error:
        if isinstance(error.__cause__, ir.VerifyError):  # The fault is the program's, and not the rule's.
            raise error.__cause__ from None
        raise


@rule("toy.add | toy.mul | toy.transpose | toy.cast | toy.constant | toy.reshape")
def infer_shape(op: Op, builder: Rewriter) -> Op | None:
    """Ops come up in program order, so the operands already have their shapes."""
    try:
        with naming(op):
            (type,) = op.decl.infer_results(op) or (op.result.type,)
            ir.require(ir.compatible(type, op.result.type), f"gives {type}, but is written as giving {op.result.type}.")
            if op.decl.verify:
                op.decl.verify(op)
    except ir.VerifyError as error:
        raise ir.VerifyError(error.message + _call_chain(op.location), error.location) from None
    if _knowledge(type) <= _knowledge(op.result.type):
        return None
    return op.replace(results=[Value(type, op.result.name)], location=builder.location)


@rule("toy.func")
def infer_result(op: Op) -> Op | None:
    type, blocks = op["function_type"], op.regions[0].blocks
    returned = ir.types_of(op.body.terminator.operands) if len(blocks) == 1 else ()
    if len(returned) != len(type.results) or sum(map(_knowledge, returned)) <= sum(map(_knowledge, type.results)):
        return None
    return op.replace(attrs={"function_type": replace(type, results=returned)})


def _knowledge(type: Type) -> int:
    """How much a type says of a shape: its rank counts, and so does each size."""
    return 1 + type.rank - type.shape.count(None) if isinstance(type, TensorType) and type.is_ranked else 0


def _call_chain(location: Location) -> str:
    """A generic function is wrong only for some calls, so the error has to say which."""
    lines = []
    while isinstance(location, CallSiteLocation | RewrittenLocation):
        if isinstance(location, RewrittenLocation):
            location = location.original
        else:
            location = location.caller
            lines.append(f"line {location.line}")
    return f" It was called from {', from '.join(lines)}." if lines else ""
