"""What the element-wise ops of `arith` and `math` share: their flags, their syntax and their kind of declaration."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorlab.ir import NO_ATTRS, Dialect, Flags, Machine, Op, Type, VerifyError, i1, listed, require, types_of
from tensorlab.ir.attr_kinds import Choice, KindLike
from tensorlab.ir.constraints import ConstraintLike
from tensorlab.ir.declaration import Meaning, OpDecl
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser


@dataclass(frozen=True)
class Option:
    """Attributes that are written after an op's operands."""

    syntax: str = ""
    attrs: Mapping[str, KindLike] = field(default_factory=dict)
    defaults: Mapping[str, object] = field(default_factory=dict)


FASTMATH_FLAGS = Flags("arith.fastmath", ["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"], every="fast")
OVERFLOW_FLAGS = Flags("arith.overflow", ["nsw", "nuw"])

PLAIN = Option()
EXACT = Option("(`exact` $isExact^)?", {"isExact": "promise"})
FASTMATH = Option("(`fastmath` `` $fastmath^)?", {"fastmath": FASTMATH_FLAGS}, {"fastmath": "none"})
OVERFLOW = Option("(`overflow` `` $overflowFlags^)?", {"overflowFlags": OVERFLOW_FLAGS}, {"overflowFlags": "none"})

UNARY, BINARY = ("operand",), ("lhs", "rhs")


def declare_uniform(
    dialect: Dialect,
    name: str,
    doc: str,
    type: ConstraintLike,
    run: Meaning,
    option: Option = PLAIN,
    traits: str = "pure",
    operands: Sequence[str] = BINARY,
    results: Sequence[str] = ("result",),
    safe: Callable[..., bool] | None = None,
) -> None:
    """Declares an op whose operands and results all have one type."""
    listing = " `,` ".join(f"${operand}" for operand in operands)
    dialect.op(
        name,
        doc,
        operands=dict.fromkeys(operands, type),
        results=dict.fromkeys(results, type),
        attrs=option.attrs,
        defaults=option.defaults,
        traits=f"elementwise same_type {traits}",
        syntax=f"{listing} {option.syntax} attr-dict `:` type(${results[0]})",
        run=run,
        safe=safe,
    )


def infer_booleans(op: Op) -> Type:
    return op.operands[0].type.with_scalar(i1)


def _verify_test(op: Op) -> None:
    types = types_of(op.operands)
    require(len(set(types)) == 1, f"needs operands of one type, but has {listed(types)}.")
    if op.result.type is not infer_booleans(op):
        raise VerifyError(f"gives {infer_booleans(op)} for {types[0]}, but is written as giving {op.result.type}.")


def _parse_tested_type(parser: Parser, draft: Draft) -> None:
    start, type, operands = parser.position, parser.type(), draft.operand_list()
    parser.check_types(operands, [type] * len(operands), start)
    draft.all_results = [type.with_scalar(i1)]


def declare_test(
    dialect: Dialect, name: str, doc: str, type: str, run: Meaning, option: Option, predicate: Choice | None = None
) -> OpDecl:
    """Declares an op that asks a question of each element of one operand or, with a `predicate`, compares two."""
    listing = "$predicate `,` $lhs `,` $rhs" if predicate else "$operand"
    return dialect.op(
        name,
        doc,
        operands=dict.fromkeys(BINARY if predicate else UNARY, type),
        results={"result": "bool-like"},
        attrs={"predicate": predicate, **option.attrs} if predicate else option.attrs,
        defaults=option.defaults,
        traits="pure elementwise",
        syntax=[
            f"{listing} {option.syntax} attr-dict `:`",
            Custom(_parse_tested_type, lambda printer, op: str(op.operands[0].type)),
        ],
        infer=infer_booleans,
        verify=_verify_test,
        run=run,
    )


def float_meaning(compute: Callable[..., Any]) -> Meaning:
    """The meaning of an op with `fastmath` flags, given `compute(xp, *operands)`."""

    def run(machine: Machine, op: Op, *operands: Array) -> Array:
        result = compute(machine.xp, *operands)
        if op.attrs is not NO_ATTRS:
            check_fastmath(machine, op, *operands, *(result if isinstance(result, tuple) else [result]))
        return result

    return run


def check_fastmath(machine: Machine, op: Op, *values: Array) -> None:
    """Two of the flags are promises about operands and results. The others only permit rewrites."""
    flags = op["fastmath"] or ()
    for value in values:
        if "nnan" in flags:
            machine.poison_if(machine.xp.isnan(value), "meets a NaN, although it is marked nnan.")
        if "ninf" in flags:
            machine.poison_if(machine.xp.isinf(value), "meets an infinity, although it is marked ninf.")
