"""From a JAX function to a module: trace it, mark its derivative rules, lower it, and read the text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import MappingProxyType

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend import core, source_info_util
from jax.interpreters import partial_eval

from tensorlab.dialects._xla import for_import
from tensorlab.dialects.stablehlo.jax_rules.custom_calls import TARGETS
from tensorlab.dialects.stablehlo.jax_rules.derivatives import RULES, Function
from tensorlab.frontends.callables import argument_names, name_of, parameter_names
from tensorlab.frontends.jax.advice import PALLAS, explained, require_no_torch
from tensorlab.frontends.jax.captured import TARGET, Captured
from tensorlab.frontends.jax.marking import Marker, is_key
from tensorlab.frontends.jax.pickling import Examples, Key, Rules
from tensorlab.frontends.jax.text import BODY, read_lowered
from tensorlab.ir import Error, Module, UnsupportedError
from tensorlab.ir.limits import without_collection
from tensorlab.ir.machine import Array

source_info_util.register_exclusion(str(Path(__file__).parents[1]))  # Keeps our own frames out of locations.


PLATFORMS = {"cpu": "cpu", "gpu": "cuda", "cuda": "cuda", "rocm": "rocm", "tpu": "tpu"}
"""The name under which JAX lowers for each."""


def import_function(fn: Function, args: tuple[object, ...], platform: str) -> Module:
    _check_arguments(fn, args)
    if not isinstance(platform, str) or platform not in PLATFORMS:
        raise Error(f"a platform is one of {', '.join(map(repr, PLATFORMS))}, not {platform!r:.60}.")
    traced, name, (leaves, tree) = _traced(fn, args), name_of(fn), jax.tree.flatten(args)
    program = traced.jaxpr
    _check_program(program, len(leaves))
    marker = Marker(_is_symbolic(program), captured := Captured(fn))
    with without_collection():
        text = _lowered_text(marker.mark(program), name, traced.out_tree, leaves, PLATFORMS[platform])
        op = read_lowered(text, name, _leaf_names(fn, args), captured)
    metadata: dict[str, object] = {
        "pytrees": (tree, traced.out_tree),
        "parameters": tuple(parameter_names(fn)[: len(args)]),
        "examples": Examples(map(_example, leaves, program.in_avals)),
        "result_dtypes": {
            at: aval.dtype for at, aval in enumerate(program.out_avals) if is_key(aval) or _is_narrow(aval)
        },
    }
    if marker.rules:
        specs = jax.tree.unflatten(tree, map(_spec, program.in_avals))
        metadata[RULES] = Rules(marker.rules, partial(_rules_again, fn, specs, jax.enable_x64.value, [*marker.rules]))
    return Module(op, MappingProxyType(metadata))


def _traced(fn: Function, args: tuple[object, ...]) -> jax.stages.Traced:
    # Lowering the marked program traces its top level again, which costs nothing if that is one call.
    try:
        return jax.jit(jax.jit(_named(fn, BODY))).trace(*args)
    except Exception as error:
        if (advice := explained(error)) is None:
            raise
        raise advice from error


def _rules_again(fn: Function, specs: tuple[object, ...], x64: bool, keys: list[Key]) -> dict[Key, Function]:
    """The rules of an earlier import, for a pickled copy of its module."""
    with jax.core.eval_context(), jax.enable_x64(x64):
        program = _traced(fn, specs).jaxpr
        marker = Marker(_is_symbolic(program), Captured(fn))
        marker.mark(program)
    if [*marker.rules] != keys:
        raise UnsupportedError(f"{name_of(fn)} has changed since the module was pickled. Import it again.")
    return marker.rules


def _example(leaf: Array, aval: ShapedArray) -> Array | None:
    if isinstance(leaf, jax.ShapeDtypeStruct | jax.core.Tracer):
        return None
    if is_key(aval):
        with jax.core.eval_context():
            return jax.random.key_data(leaf)
    return leaf if isinstance(leaf, jax.Array | np.ndarray) else np.asarray(leaf, aval.dtype)


def _is_narrow(aval: ShapedArray) -> bool:
    """A running program holds a 2-bit or 4-bit integer in a byte."""
    return hasattr(aval, "dtype") and bool(jnp.issubdtype(aval.dtype, jnp.integer)) and jnp.iinfo(aval.dtype).bits < 8


def _check_arguments(fn: Function, args: tuple[object, ...]) -> None:
    require_no_torch(fn, args)
    if not callable(fn):
        raise Error(f"from_jax takes a function, then its arguments, but the first is a {type(fn).__name__}.")
    for (position, *path), leaf in jax.tree.leaves_with_path(args):
        where = f"argument {position.idx + 1}{jax.tree_util.keystr(tuple(path))}"
        try:
            if not isinstance(leaf, jax.ShapeDtypeStruct):
                jax.typeof(leaf)
        except (TypeError, OverflowError):
            raise Error(
                f"{where} is a {type(leaf).__name__} that JAX cannot take as an array. "
                "To fix a setting, use functools.partial(fn, name=value)."
            ) from None


def _is_symbolic(program: core.ClosedJaxpr) -> bool:
    return any(jax.export.is_symbolic_dim(size) for aval in program.in_avals for size in aval.shape)


def _check_program(program: core.ClosedJaxpr, leaves: int) -> None:
    takes_ref = not all(isinstance(aval, jax.core.ShapedArray) for aval in program.in_avals)
    if takes_ref or any(isinstance(array, jax.Ref) for array in program.consts):
        raise UnsupportedError("the function takes or captures a Ref, but the arrays of a program cannot change.")
    if len(program.in_avals) > leaves or any(isinstance(array, jax.core.Tracer) for array in program.consts):
        raise UnsupportedError("the function captures a value that JAX is tracing. Pass it as an argument instead.")


def _lowered_text(
    program: core.ClosedJaxpr, name: str, out_tree: jax.tree_util.PyTreeDef, leaves: list[Array], platform: str
) -> str:
    # JAX drops dead code only together with unused arguments, which we keep.
    live, _ = partial_eval.dce_jaxpr(program.jaxpr, [True] * len(program.out_avals), instantiate=True)

    def entry(*leaves: Array) -> object:
        return out_tree.unflatten(core.jaxpr_as_fun(core.ClosedJaxpr(live, []))(*leaves))

    jitted = jax.jit(_named(entry, name), keep_unused=True)
    try:
        if _is_symbolic(program):
            return _exported_text(jitted, program.in_avals, platform)
        with for_import():
            lowered = jitted.trace(*map(_placed, program.in_avals, leaves)).lower(lowering_platforms=(platform,))
    except (NotImplementedError, ValueError) as error:
        if "pallas_call[" in str(program):
            raise UnsupportedError(PALLAS) from error
        message = f"JAX cannot lower this function to StableHLO with platform={platform!r}: {error}"
        raise UnsupportedError(message) from error
    return str(lowered.as_text(debug_info=True))


def _placed(aval: ShapedArray, leaf: Array) -> ShapedArray | jax.ShapeDtypeStruct:
    """An argument's type, with how it lies on a mesh, which the type alone does not say."""
    sharding = None if isinstance(leaf, jax.core.Tracer) else getattr(leaf, "sharding", None)
    if not isinstance(sharding, jax.sharding.NamedSharding) or sharding.mesh.size <= 1:
        return aval
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=sharding, weak_type=aval.weak_type)


def _spec(aval: ShapedArray) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)


def _exported_text(jitted: jax.stages.Wrapped, avals: Sequence[ShapedArray], platform: str) -> str:
    """An export reads the value of each symbol from the arguments' shapes, and asserts that they agree."""
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in (*TARGETS, TARGET)]
    try:
        exported = jax.export.export(jitted, platforms=[platform], disabled_checks=allowed)(*map(_spec, avals))
    except ValueError as error:
        raise UnsupportedError(f"JAX cannot export this function with symbolic shapes: {error}") from None
    return str(exported.mlir_module())


def _named(fn: Function, name: str) -> Function:
    def call(*args: object) -> object:
        return fn(*args)

    call.__name__ = call.__qualname__ = name
    return call


# Names for the entry's arguments.


def _leaf_names(fn: Function, args: tuple[object, ...]) -> list[str]:
    """For each leaf, its path without the part that the argument's other leaves share: `Dense_0_kernel`."""
    owned: list[tuple[str, str]] = []
    for parameter, arg in zip(argument_names(fn, len(args)), args, strict=True):
        paths = [[_word(key) for key in path] for path, _ in jax.tree.leaves_with_path(arg)]
        levels = zip(*(path[:-2] for path in paths), strict=False)
        shared = len(list(takewhile(lambda words: len(set(words)) == 1, levels)))
        owned += [(parameter, "_".join(path[shared:])) for path in paths]
    counts = Counter(name for _, name in owned)
    return [
        name if name[:1].isalpha() and counts[name] == 1 else f"{parameter}_{name}".removesuffix("_")
        for parameter, name in owned
    ]


def _word(key: Hashable) -> str:
    return re.sub(r"\W+", "_", jax.tree_util.keystr((key,), simple=True)).strip("_")
