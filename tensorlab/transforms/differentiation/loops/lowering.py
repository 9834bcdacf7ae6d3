"""Brings a function down to what can be read as statements: no calls, early exits, tensors or version ops."""

from __future__ import annotations

from tensorlab.ir import UNIT, Module, Op, UnsupportedError, Value
from tensorlab.rewrite import Rewriter, apply, rule
from tensorlab.transforms._flattening import flattened
from tensorlab.transforms.differentiation.loops.custom import MARKER
from tensorlab.transforms.drop_custom_gradients import (
    allocated_like,
    has_custom_gradients,
    version_as_copy,
    version_load,
)


@rule("loop.gradient")
def gradient_as_placeholder(op: Op, builder: Rewriter) -> Value:
    placeholder = allocated_like(builder, op["source"], op.result.name)
    builder.create("memref.copy", [op["source"], placeholder], attrs={MARKER: UNIT})
    return placeholder


def lowered(module: Module, name: str) -> Module:
    module = flattened(module, name)
    for op in module.walk():
        if op.name == "stablehlo.composite" and op["name"].startswith("jax."):
            message = f"'{op['name']}' has a derivative rule that only JAX knows. Use jax.grad(tl.to_jax(m))."
            raise UnsupportedError(message, op.location)
    if has_custom_gradients(module):
        module = apply(module, [gradient_as_placeholder, version_as_copy, version_load])
    return apply(module, "convert-stablehlo-to-affine")
