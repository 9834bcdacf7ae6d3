"""Brings a function down to what can be read as statements: no calls, early exits, tensors or version ops."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.autodiff.loops.custom import MARKER, SCALAR
from tensorlab.autodiff.loops.derivatives import lacks_derivative
from tensorlab.conversions.complex_to_standard import expand_complex
from tensorlab.dialects.loop.versions import BACKWARD
from tensorlab.ir import (
    UNIT,
    Block,
    Builder,
    ComplexType,
    FloatType,
    Module,
    Op,
    Region,
    UnsupportedError,
    Value,
    free_values,
)
from tensorlab.loops.pairs import BY_PARTS
from tensorlab.passes.flattening import flattened
from tensorlab.passes.loop.drop_custom_gradients import (
    allocated_like,
    has_custom_gradients,
    version_as_copy,
    version_load,
)
from tensorlab.passes.meanings import expand_meanings
from tensorlab.passes.stablehlo.promises import no_gradient_out_of_range
from tensorlab.rewrite import Rewriter, apply, rule


@rule("loop.gradient")
def gradient_as_placeholder(op: Op, builder: Rewriter) -> Value:
    placeholder = allocated_like(builder, op["source"], op.result.name)
    builder.create("memref.copy", [op["source"], placeholder], attrs={MARKER: UNIT})
    return placeholder


@rule("loop.custom_grad")
def mark_scalars(op: Op, builder: Rewriter) -> Op | None:
    """Statements would show a scalar from outside the range as its formula, as if the range computed it."""
    forward = [each for each in op.body.ops if each.name != BACKWARD]
    if len(forward) == len(op.body.ops) or SCALAR in forward[0].attrs:
        return None

    def holding(ops: Sequence[Op]) -> Op:
        return op.with_regions((Region((op.body.with_ops(ops),)),))

    markers = Builder(op.location)
    for value in free_values(holding(forward)):
        if isinstance(value.type, FloatType):
            name = f"the scalar '{value.name}'" if value.is_named else "a scalar"
            markers.create("loop.eval", [value], attrs={"template": "%", SCALAR: name}, results=())
    return builder.add(holding([*markers.ops, *op.body.ops])) if markers.ops else None


@rule("stablehlo.sort")
def sort_by_positions(op: Op, builder: Rewriter) -> Sequence[Value] | None:
    """Alone, floats are sorted in place. With a companion, each is read from its position, and so has a gradient."""
    if len(op.operands) > 1:
        return None
    args = [*op.body.args, *(Value(arg.type) for arg in op.body.args)]
    comparator = Region((Block(op.body.ops, tuple(args)),))
    both = builder.create(op.decl, op.operands * 2, attrs=op.attrs, regions=[comparator], results=[op.result.type] * 2)
    return both.results[:1]


def lowered(module: Module, name: str) -> Module:
    signature = module[name]["function_type"]
    if any(isinstance(type.scalar, ComplexType) for type in (*signature.inputs, *signature.results)):
        advice = "Pass their real and imaginary parts, or use jax.grad(tl.to_jax(m))"
        raise UnsupportedError(f"tl.grad cannot take or give complex numbers. {advice}.", module[name].location)
    module = flattened(module, name)
    for op in module.walk():
        if op.name == "stablehlo.composite" and op["name"].startswith("jax."):
            message = f"'{op['name']}' has a derivative rule that only JAX knows. Use jax.grad(tl.to_jax(m))."
            raise UnsupportedError(message, op.location)
    if has_custom_gradients(module):
        module = apply(module, [mark_scalars, gradient_as_placeholder, version_as_copy, version_load])
    module = apply(module, [no_gradient_out_of_range, sort_by_positions, "convert-stablehlo-to-affine"])
    return expand_meanings(expand_complex(module, BY_PARTS), lacks_derivative)
