"""The `cf` dialect: branches between the blocks of a region, and assertions."""

from __future__ import annotations

from collections import Counter

from tensorlab.ir import Block, Dialect, Dominance, Op, Region, Value, require, substitute_region
from tensorlab.ir.machine import Array
from tensorlab.rewrite import Rewriter, rule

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


@rule("cf.cond_br")
def branch_to_one_place(op: Op, builder: Rewriter) -> Op | None:
    is_same = op["trueDest"] is op["falseDest"] and op["trueDestOperands"] == op["falseDestOperands"]
    return builder.create("cf.br", op["trueDestOperands"], successors=op.successors[:1]) if is_same else None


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


cf.rules += [assertion_that_holds, constant_branch, branch_to_one_place, needless_blocks]
