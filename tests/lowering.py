"""Lowering programs for accelerators, which takes none. `pytest --lower-tutorials` ends each tutorial with this."""

import jax

import tensorlab as tl
from tensorlab.backends.compiled import Compiled
from tensorlab.backends.signature import Signature
from tensorlab.backends.wide import x64_if
from tensorlab.ir import Module, ShapedType

PLATFORMS = ("cuda", "tpu")
ANY_SIZE = 4


def _example(type):
    dims = type.dims if isinstance(type, ShapedType) else ()
    sizes = [ANY_SIZE] * 2 if dims is None else [ANY_SIZE if size is None else size for size in dims]
    return jax.ShapeDtypeStruct(sizes, type.dtype)


def lower(module, entry):
    """False if the function does not run on JAX at all, as those that show an error or a dialect's own type."""
    try:
        signature = Signature(module, entry)
        if any(type.scalar.storage is None for type in signature.inputs):
            return False
        compiled, args = Compiled(signature), [_example(type) for type in signature.inputs]
        with x64_if(compiled.wide):
            traced = compiled.jitted.trace(args)
    except tl.Error:
        return False
    with x64_if(compiled.wide):
        if traced.jaxpr.effects:  # An export cannot hold a call to Python, as a print is. This is its first step.
            for platform in PLATFORMS:
                traced.lower(lowering_platforms=(platform,))
        else:
            assert jax.export.export(compiled.jitted, platforms=PLATFORMS)(args).platforms == PLATFORMS
    return True


def lower_all(namespace):
    """Lowers the public functions of each module that has a name or was a cell's result, and says how many."""
    values = [*namespace.values(), *namespace.get("Out", {}).values()]
    modules = {str(value): value for value in values if isinstance(value, Module)}
    return sum(
        lower(module, name)
        for module in modules.values()
        for name, op in module.symbols.items()
        if "function" in op.decl.traits and op["sym_visibility"] != "private"
    )
