"""The `convert-stablehlo-to-linalg` pass.

Each op has a rule, `rule(builder, op)`, in the module for its family. `scalars` says what the bodies compute.

An op that is an algorithm and not a map, such as a factorisation or a Fourier transform, is written as loops on memory
with `imperative`. They stand in a `loop.routine`, which is one statement to every pass, and is opened only to be
compiled or differentiated.
"""

from __future__ import annotations

from functools import partial

from tensorlab.conversions.building import TensorRule
from tensorlab.conversions.stablehlo_to_linalg import (
    contractions,
    control,
    custom_calls,
    elementwise,
    factorisations,
    fourier,
    indexing,
    layout,
    reductions,
    sorting,
)
from tensorlab.conversions.stablehlo_to_linalg.scalars import require_element, rule_for
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.stablehlo.dialect import is_hlo
from tensorlab.dialects.tensor.sizes import empty
from tensorlab.ir import Module, Op, OpDecl, TensorType, Type, UnsupportedError, types_of
from tensorlab.ir.replacement import Outcome
from tensorlab.passes.inline import inline
from tensorlab.rewrite import Log, OpRule, Rewriter, Rule, rewrite_greedily

_FAMILIES = elementwise, layout, contractions, reductions, indexing, sorting, factorisations, fourier, custom_calls
RULES: dict[str, TensorRule] = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}


def convert_stablehlo_to_linalg(module: Module, log: Log) -> Module:
    """Turns the ops of `stablehlo` and `chlo` into `linalg.generic`, ops of `tensor`, and loops and branches of `scf`.

    Calls are inlined first. Nothing is fused: each op gives a tensor of its own.
    """
    decls = {op.decl for op in module.walk() if is_hlo(op.decl)}
    if not decls:
        return module
    if any(rule.suits(decl) for rule in control.RULES for decl in decls):
        module = rewrite_greedily(module, control.RULES, log, erase="nothing")
    refusals: dict[Op, str] = {}
    module = rewrite_greedily(inline(module, log), partial(_rules_for, refusals), log, erase="all")
    if refusals and not log.is_full:  # Only now is it known which of these ops are used.
        for op in module.walk():
            if op in refusals:
                error = UnsupportedError(f"'{op.name}' {refusals[op]}", op.location)
                error.names_op = True
                raise error
    return module


def _rules_for(refusals: dict[Op, str], decl: OpDecl) -> list[Rule]:
    if not is_hlo(decl):
        return []
    rule = RULES.get(decl.name) or (elementwise.elementwise if rule_for(decl) else _refuse)
    name = f"convert-{decl.name.partition('.')[2].replace('_', '-')}"
    return [OpRule(name, is_hlo, partial(_convert, rule, refusals))]


def _refuse(builder: Rewriter, op: Op) -> Outcome:
    raise UnsupportedError("cannot become loops.")


def _convert(rule: TensorRule, refusals: dict[Op, str], op: Op, builder: Rewriter) -> Outcome | None:
    if is_hlo(builder.parent.decl):  # Such a region works on single elements, and is converted with its op.
        return None
    try:
        for type in types_of(op.results + op.operands):
            require_element(type)
        if op.results and rule is not _refuse and all(map(_has_no_elements, types_of(op.results))):
            return [empty(builder, result.type, shaped(result).static_shape) for result in op.results]
        return rule(builder, op)
    except UnsupportedError as error:
        refusals[op] = error.message
        return None


def _has_no_elements(type: Type) -> bool:
    return isinstance(type, TensorType) and 0 in type.shape and type.is_static
