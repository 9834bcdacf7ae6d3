"""The `convert-linalg-to-affine-loops` pass.

It works in three stages. `generics` gives the other element-wise ops the form of `linalg.generic`. `nests` turns each
structured op into loops, which is all that memrefs need. `storage` then gives any tensors memory.
"""

from __future__ import annotations

from functools import partial

from tensorlab.conversions.linalg_to_loops.bufferization import BUFFERIZATION
from tensorlab.conversions.linalg_to_loops.concatenation import CONCAT, computed_in_place
from tensorlab.conversions.linalg_to_loops.constants import Constants
from tensorlab.conversions.linalg_to_loops.declarations import declarations_on_memrefs
from tensorlab.conversions.linalg_to_loops.generics import AS_GENERICS
from tensorlab.conversions.linalg_to_loops.nests import AS_LOOPS
from tensorlab.conversions.linalg_to_loops.storage import with_memory
from tensorlab.conversions.linalg_to_loops.tensors import is_tensor
from tensorlab.dialects.linalg.decompositions import DECOMPOSITIONS
from tensorlab.dialects.linalg.structure import STRUCTURE
from tensorlab.dialects.scf.forall import forall_as_loops
from tensorlab.dialects.tensor.rules import known_dim, known_element
from tensorlab.ir import Module, Op, ShapedType, UnsupportedError
from tensorlab.ir.dialect import is_user_defined
from tensorlab.passes.inline import inline
from tensorlab.passes.linalg.producers import Producers
from tensorlab.passes.loop.nests import is_func_definition, rewrite_nests
from tensorlab.passes.meanings import expand_meanings
from tensorlab.rewrite import Log, OpRule, Rule, rewrite_greedily

_NAME = "convert-linalg-to-affine-loops"

SIMPLIFICATIONS: list[Rule] = [*AS_GENERICS, known_dim, known_element]


def convert_linalg_to_affine_loops(module: Module, log: Log) -> Module:
    """Turns each structured op into a nest of `affine` loops, and gives tensors memory, so that it can be scheduled.

    A tensor argument becomes a read-only memref, so the function takes the same arrays. Calls on tensors are inlined. A
    tensor is updated in place if nothing needs its old elements, and slices and reshapes become subscripts.

    The loops nest in the order of the indexing maps' dimensions, and are called `i`, `j`, `k` and so on. To choose the
    names, give the op an attribute such as `loop.names = ["row", "column", "depth"]`.
    """
    if not any(map(needs_loops, module.ops)):
        return module
    return lowered(rewrite_greedily(prepared(module, log), SIMPLIFICATIONS, log), log)


def needs_loops(op: Op) -> bool:
    """Whether it is a function with tensors or structured ops."""
    return has_tensors(op) or (is_func_definition(op) and any(map(_is_linalg, op.walk())))


def _is_linalg(op: Op) -> bool:
    return op.name.startswith("linalg.")


def has_tensors(op: Op) -> bool:
    if not is_func_definition(op):
        return False
    return any(is_tensor(value.type) for value in op.body.args) or any(
        is_tensor(result.type) for inner in op.walk() for result in inner.results
    )


def prepared(module: Module, log: Log) -> Module:
    """Without the calls and the users' ops that would hide tensors, and without the ops that are made of others."""
    if any(map(has_tensors, module.ops)):
        module = declarations_on_memrefs(inline(module, log), log)
        module = expand_meanings(module, lambda op: is_user_defined(op.decl) and is_tensor(op.results[0].type), log)
    return rewrite_greedily(module, [*DECOMPOSITIONS, *BUFFERIZATION, forall_as_loops], log, erase="nothing")


def lowered(module: Module, log: Log) -> Module:
    indexed = {op.operands[0] for op in module.walk() if op.name == "tensor.extract"}
    dynamic = {op.symbol for op in module.ops if not has_tensors(op) and any(map(_has_open_sizes, op.walk()))}
    if any(op.name == CONCAT for op in module.walk()):
        in_place = partial(computed_in_place, Producers(module))
        module = rewrite_greedily(
            module, [OpRule("concatenate-in-place", lambda decl: decl.name == CONCAT, in_place)], log
        )
    module = rewrite_greedily(module, [AS_LOOPS], log)
    if dynamic:  # Their loops are `scf` so far.
        module = rewrite_nests(module, log, _NAME, lambda nest: nest if nest.function.symbol in dynamic else None)
    called = {op["callee"]: op for op in module.walk() if "call" in op.decl.traits}
    constants, ops = Constants(module.symbols), []
    for op in module.ops:
        if log.is_full or not has_tensors(op):
            ops.append(op)
            continue
        type = op["function_type"]
        if op.symbol in called and any(map(is_tensor, (*type.inputs, *type.results))):
            message = "a call on tensors that cannot be inlined cannot become loops."
            raise UnsupportedError(message, called[op.symbol].location)
        function = with_memory(op, constants, indexed)
        added, constants.globals.ops = [*constants.globals.ops, function], []
        ops += added
        log.record("give-tensors-memory", [op], added)
    return module.with_ops(ops)


def _has_open_sizes(op: Op) -> bool:
    types = [value.type for value in op.operands]
    return op.decl in STRUCTURE and any(isinstance(type, ShapedType) and not type.is_static for type in types)
