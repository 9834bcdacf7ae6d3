"""Lowering programs for accelerators, which takes none. `pytest --lower-tutorials` ends each tutorial with this."""

from unittest.mock import patch

import jax

from tensorlab.backends.jax.compiled import Compiled
from tensorlab.backends.jax.x64 import x64_if
from tensorlab.backends.signature import Signature
from tensorlab.ir import Module, ShapedType
from tensorlab.rewrite import Trace

PLATFORMS = ("cuda", "tpu")
ANY_SIZE = 4


def _example(type):
    dims = type.dims if isinstance(type, ShapedType) else ()
    sizes = [ANY_SIZE] * 2 if dims is None else [ANY_SIZE if size is None else size for size in dims]
    return jax.ShapeDtypeStruct(sizes, type.dtype)


def _opaque_print(function, *values, ordered):
    """An export cannot hold a call to Python. This stands in for one, and keeps alive what is printed."""
    jax.ffi.ffi_call("print", (), has_side_effect=True)(*values)


@patch("jax.debug.callback", _opaque_print)
def lower(module, entry):
    """False for a function that takes a dialect's own type or meets an unknown op. Any other must lower."""
    signature = Signature(module, entry)
    has_unknown_op = any("unknown" in op.decl.traits for op in module.walk())
    if has_unknown_op or any(type.scalar.storage is None for type in signature.inputs):
        return False
    compiled, args = Compiled(signature), [_example(type) for type in signature.inputs]
    with x64_if(compiled.x64):
        allowed = [jax.export.DisabledSafetyCheck.custom_call("print")]
        exported = jax.export.export(compiled.jitted, platforms=PLATFORMS, disabled_checks=allowed)(args)
    return exported.platforms == PLATFORMS


def lower_all(namespace):
    """Lowers the public functions of each module, trace or schedule that has a name or was a cell's result."""
    values = [*namespace.values(), *namespace.get("Out", {}).values()]
    values += [value.module for value in values if isinstance(value, Trace)]
    modules = {str(value): value for value in values if isinstance(value, Module)}
    count = sum(
        lower(module, name)
        for module in modules.values()
        for name, op in module.symbols.items()
        if "function" in op.decl.traits and op["sym_visibility"] != "private"
    )
    assert count, "there is no program to lower"
    return count
