"""The `drop-custom-gradients` pass."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects.tensor.sizes import empty, sizes_of
from tensorlab.ir import Builder, Module, Op, Value
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule


def allocated_like(builder: Builder, memref: Value, name: str | None) -> Value:
    return empty(builder, memref.type, sizes_of(builder, memref), name)


@rule("loop.backward")
def drop_backward(op: Op, builder: Rewriter) -> Sequence[Value]:
    return ()


@rule("loop.custom_grad")
def open_range(op: Op, builder: Rewriter) -> Sequence[Value] | None:
    return None if any(inner.name == "loop.backward" for inner in op.body.ops) else builder.inline(op.body)


@rule("loop.mark_version")
def version_as_copy(op: Op, builder: Rewriter) -> Value | None:
    if not builder.uses(op.result):
        return None
    version = allocated_like(builder, op["source"], op.result.name)
    builder.create("memref.copy", [op["source"], version])
    return version


@rule("loop.load_version")
def version_load(op: Op, builder: Rewriter) -> Op:
    return builder.create("memref.load", op.operands, value_name=op.result.name)


def has_custom_gradients(module: Module) -> bool:
    return any(op.name in ("loop.custom_grad", "loop.mark_version", "loop.load_version") for op in module.walk())


def drop_custom_gradients(module: Module, log: Log) -> Module:
    """Removes the `loop.custom_grad` blocks, their backward code and their versions, and keeps their forward code.

    The results stay the same, and `tl.grad` then derives the gradient of every statement itself. The `jax` and `native`
    backends apply this pass themselves. Apply it before you schedule such a program.
    """
    if not has_custom_gradients(module):
        return module
    module = rewrite_greedily(module, [drop_backward, open_range], log)
    return rewrite_greedily(module, [version_as_copy, version_load], log)
