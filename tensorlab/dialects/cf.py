"""The `cf` dialect: branches between the blocks of a region, and assertions."""

from __future__ import annotations

from collections import Counter

import numpy as np

from tensorlab.ir import (
    Block,
    DenseAttr,
    Dialect,
    Dominance,
    IntegerType,
    Op,
    Region,
    Value,
    VectorType,
    VerifyError,
    counted,
    i64,
    require,
    substitute_region,
)
from tensorlab.ir.appearance import BRANCH_LABELS
from tensorlab.ir.machine import Array
from tensorlab.rewrite import Rewriter, rule
from tensorlab.syntax import Custom, Draft, Parser, Printer

cf = Dialect("cf", "Unstructured control flow: branches between blocks, and assertions.")
cf.is_partial = True


def _target(label: str) -> str:
    return f"${label} (`(` ${label}Operands^ `:` type(${label}Operands) `)`)?"


cf.op(
    "br",
    "Goes on at another block, passing values to its arguments.",
    operands={"destOperands*": "any"},
    successors={"dest": "destOperands"},
    traits="terminator",
    syntax=f"{_target('dest')} attr-dict",
    run=lambda machine, op, *passed: 0,
)


def _verify_weights(op: Op) -> None:
    if weights := op["branch_weights"]:
        require(len(weights) == 2, f"needs a weight for each of its 2 successors, but has {len(weights)}.")
        require(any(weights), "needs a weight that is not zero.")


cf.op(
    "cond_br",
    "Goes on at the first block if the condition holds, and otherwise at the second.",
    operands={"condition": "i1", "trueDestOperands*": "any", "falseDestOperands*": "any"},
    attrs={"branch_weights?": "i32s"},
    successors={"trueDest": "trueDestOperands", "falseDest": "falseDestOperands"},
    traits="terminator",
    syntax=["$condition (`weights` `(` $branch_weights^ `)`)?"]
    + [f"`,` {_target(label)}" for label in ("trueDest", "falseDest")]
    + ["attr-dict"],
    verify=_verify_weights,
    run=lambda machine, op, condition, *passed: 0 if condition else 1,
)


def _parse_destination(parser: Parser, draft: Draft) -> list[Value]:
    """`: ^block(%value : type)`: the values that go there."""
    parser.expect(":")
    draft.successors.append(parser.successor())
    if not parser.accept("("):
        return []
    if values := parser.operands():
        parser.expect(":")
        parser.check_types(values, parser.types())
    parser.expect(")")
    return values


def _parse_cases(parser: Parser, draft: Draft) -> None:
    type, numbers, passed = draft.operands["flag"][0].type, [], []
    if not isinstance(type, IntegerType):
        raise VerifyError(f"'cf.switch' needs an integer, not {type}.")
    parser.expect("[", "default")
    draft.operands["defaultOperands"] = _parse_destination(parser, draft)
    while parser.accept(","):
        numbers.append(type.wrap(parser.number(i64).value))
        passed.append(_parse_destination(parser, draft))
    parser.expect("]")
    draft.operands["caseOperands"] = [value for values in passed for value in values]
    draft.attrs["case_operand_segments"] = [*map(len, passed)]
    if numbers:
        draft.attrs["case_values"] = DenseAttr(np.array(numbers, type.dtype), VectorType((len(numbers),), type))


def _cases(op: Op) -> list[int]:
    return [] if op["case_values"] is None else [*map(int, op["case_values"].flat)]


def _case_names(op: Op) -> list[str]:
    return ["default", *map(str, _cases(op))]


def _show_cases(printer: Printer, op: Op) -> str:
    lines = []
    for case, label, values in zip(_case_names(op), op.successors, op.decl.successor_operands(op), strict=True):
        passed = f"({printer.values(values)} : {printer.types(values)})" if values else ""
        lines.append(f"{printer.newline}  {case}: {printer.label(label)}{passed}")
    return f"[{','.join(lines)}{printer.newline}]"


def _verify_switch(op: Op) -> None:
    sizes, values, type = op["case_operand_segments"], op.attrs.get("case_values"), op["flag"].type
    is_split = min(sizes, default=0) >= 0 and sum(sizes) == len(op["caseOperands"])
    require(is_split, "needs its case_operand_segments to add up to the operands of its cases.")
    count = 0 if values is None else op["case_values"].size
    require(count == len(sizes), f"needs a value for each of its {counted(len(sizes), 'case')}.")
    require(not isinstance(values, DenseAttr) or values.type.element is type, f"needs cases of type {type}.")


def _taken(op: Op, flag: Array) -> int:
    """The position of the successor that a switch takes."""
    cases, number = _cases(op), int(flag)
    return 1 + cases.index(number) if number in cases else 0


cf.op(
    "switch",
    "Goes on at the block of the first case that equals an integer, or else at the default block.",
    operands={"flag": "integer", "defaultOperands*": "any", "caseOperands*": "any"},
    attrs={"case_values?": "dense", "case_operand_segments": "i32s"},
    successors={"defaultDestination": "defaultOperands", "caseDestinations": ("caseOperands", "case_operand_segments")},
    traits="terminator",
    syntax=[
        "$flag `:` type($flag) `,`",
        Custom(_parse_cases, _show_cases, ["case_values", "case_operand_segments"]),
        "attr-dict",
    ],
    verify=_verify_switch,
    run=lambda machine, op, flag, *passed: _taken(op, flag),
)
BRANCH_LABELS[cf.ops["switch"]] = _case_names
cf.op(
    "assert",
    "Stops the program with a message, unless the condition holds.",
    operands={"arg": "i1"},
    attrs={"msg": "string"},
    traits="asserts",
    syntax="$arg `,` $msg attr-dict",
    run=lambda machine, op, holds: machine.fail_if(~holds, f"failed: {op['msg']}"),
)

assertion_that_holds = rule("cf.assert(True) -> ()", name="assertion_that_holds")


@rule("cf.cond_br(const(condition), *passed)")
def constant_branch(condition: Array, op: Op, builder: Rewriter) -> Op:
    taken = "trueDest" if condition else "falseDest"
    return builder.create("cf.br", op[f"{taken}Operands"], successors=[op[taken]])


@rule("cf.switch(const(flag), *passed)")
def constant_switch(flag: Array, op: Op, builder: Rewriter) -> Op:
    taken = _taken(op, flag)
    return builder.create("cf.br", op.decl.successor_operands(op)[taken], successors=[op.successors[taken]])


@rule("cf.cond_br | cf.switch")
def branch_to_one_place(op: Op, builder: Rewriter) -> Op | None:
    passed = op.decl.successor_operands(op)
    is_same = len(set(op.successors)) == len(set(passed)) == 1
    return builder.create("cf.br", passed[0], successors=op.successors[:1]) if is_same else None


@rule("func.func | scf.execute_region")
def needless_blocks(op: Op) -> Op | None:
    """Removes the blocks that nothing reaches, and joins a block to the only one that branches to it."""
    region = op.regions[0]
    if len(region.blocks) < 2:
        return None
    reachable = Dominance(region).order
    left = {block.label: block for block in reachable}
    entries = Counter(label for block in reachable for label in block.terminator.successors)
    joined: dict[Block, Block] = {}
    arguments: dict[Value, Value] = {}
    for block in reachable:
        if block.label in left:
            ops = list(block.ops)
            while ops[-1].name == "cf.br" and entries[ops[-1]["dest"]] == 1:
                branch = ops.pop()
                following = left.pop(branch["dest"])
                arguments.update(zip(following.args, map(arguments.get, branch.operands, branch.operands), strict=True))
                ops += following.ops
            joined[block] = block.with_ops(ops)
    if len(joined) == len(region.blocks):
        return None
    blocks = tuple(joined[block] for block in region.blocks if block in joined)
    return op.with_regions((substitute_region(Region(blocks), arguments),))


cf.rules += [assertion_that_holds, constant_branch, constant_switch, branch_to_one_place, needless_blocks]
