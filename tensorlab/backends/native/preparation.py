"""Gets a function ready to compile: one nest of statements without calls or tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tensorlab.backends.native.fma import with_fma_allowed
from tensorlab.backends.native.operations import LLVM
from tensorlab.conversions.complex_to_standard import expand_complex
from tensorlab.conversions.linalg_to_loops import has_tensors, needs_loops
from tensorlab.conversions.nn_to_stablehlo import with_assertions
from tensorlab.ir import MemRefType, Module, ShapedType, UnsupportedError, types_of
from tensorlab.loops import Nest, Var, uncast
from tensorlab.loops.checks import assumptions, with_checks
from tensorlab.loops.memrefs import view_of, with_whole_results
from tensorlab.loops.pairs import BY_PARTS
from tensorlab.loops.rewriting import expand, with_expressions
from tensorlab.loops.specialising import read_for
from tensorlab.passes.meanings import expand_meanings
from tensorlab.rewrite import apply as apply_passes

Shapes = Sequence[Sequence[int]] | None
"""Those of the arguments, unless the code is to take any."""


def refuse_tiles(module: Module) -> None:
    for op in module.walk():
        if op.name.startswith("tile."):
            advice = "Use backend='jax', or the program as it was before convert-tensor-to-tile"
            raise UnsupportedError(f"the native backend does not run tiles. {advice}.", op.location)


def _refuse_vectors(module: Module) -> None:
    for op in module.walk():
        if any(type.lanes or type.scalar.lanes for type in types_of(op.operands + op.results)):
            advice = "Use backend='jax', or scalar loops, which Schedule.vectorize can mark"
            raise UnsupportedError(f"the native backend does not run values of vector type. {advice}.", op.location)


def without_tensors(module: Module, name: str, shapes: Shapes) -> Module:
    _refuse_vectors(module)
    if any(op.name.startswith("nn.") for op in module.walk()):
        module = with_assertions(module)
    if not any(map(needs_loops, module.ops)):
        return module
    pairs = zip(types_of(module[name].body.args), shapes, strict=True) if shapes else ()
    shaped = [(type, shape) for type, shape in pairs if isinstance(type, ShapedType)]
    if any(map(has_tensors, module.ops)) and not all(type.is_static for type, _ in shaped):
        sizes = ",".join("x".join(map(str, shape)) or "scalar" for _, shape in shaped)
        module = apply_passes(module, f"specialize-shapes{{shapes={sizes}}}")
    return apply_passes(module, "convert-stablehlo-to-affine")


def specialised(module: Module, name: str, shapes: Shapes, fixed: Mapping[int, int]) -> Nest:
    """The function for these shapes, and for these values of some of its integer arguments."""
    module = expand_meanings(expand_complex(module, BY_PARTS), lambda op: op.decl not in LLVM)
    nest = with_whole_results(read_for(module, name, shapes, fixed))
    body = with_fma_allowed(expand(nest.body, lambda each: [with_expressions(each, uncast)]))
    return replace(nest, body=with_checks(body, assumptions), results=tuple(map(uncast, nest.results)))


def sizing_arguments(module: Module, name: str) -> list[int]:
    """The integer arguments on which the shapes of the results depend."""
    signature = module[name]["function_type"]
    is_static = all(type.is_static for type in signature.results if isinstance(type, MemRefType))
    if is_static or all(isinstance(type, ShapedType) for type in signature.inputs):
        return []
    nest = read_for(module, name)
    sizes = [size for result in nest.results if isinstance(result.type, MemRefType) for size in view_of(result).shape]
    used = frozenset().union(*(size.values for size in sizes))
    return [at for at, argument in enumerate(nest.arguments) if isinstance(argument, Var) and argument.value in used]
