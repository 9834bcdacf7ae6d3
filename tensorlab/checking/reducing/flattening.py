"""Edits that take away control flow: a loop runs once, a branch goes one way, and a callee moves into its caller."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tensorlab import ir
from tensorlab.checking.reducing.cases import Case, Edit
from tensorlab.checking.reducing.editor import Editor, constant_for
from tensorlab.dialects.cf import needless_blocks
from tensorlab.ir import Block, Op
from tensorlab.ir.effects import function_run_by
from tensorlab.ir.region_flow import REGION_FLOW, carries_of
from tensorlab.ir.uses import symbols_used
from tensorlab.rewrite import Log, rewrite_greedily

_RUNS_ITS_REGIONS = frozenset({"loop", "transparent", "fused", "unknown"})


def _bodies(op: Op) -> list[Block]:
    return [region.entry for region in op.regions if len(region.blocks) == 1]


def _nests(case: Case) -> list[Op]:
    ops = (op for op in case.ops if op.regions and op.symbol is None and _bodies(op))
    return [op for op in ops if op.decl in REGION_FLOW or op.decl.traits & _RUNS_ITS_REGIONS]


def _flattened(case: Case, ops: Sequence[Op]) -> Iterator[Case]:
    """For each side of a branch, and for a loop's first iteration and its last."""
    for side in range(max(len(_bodies(op)) for op in ops)):
        for is_last in False, True:
            editor = Editor(case)
            for op in ops:
                bodies = _bodies(op)
                editor.plan[op] = _once(editor, op, bodies[min(side, len(bodies) - 1)], is_last)
            yield editor.finish()


def _once(editor: Editor, op: Op, body: Block, is_last: bool) -> list[Op]:
    case, ops = editor.case, list[Op]()
    initial = {
        name: feed.value for carry in carries_of(op) for feed in carry.feeds if feed.op is op for name in feed.names
    }
    for arg in body.args:
        if arg in initial:
            editor.substitute(arg, initial[arg])
        elif case.uses.users(arg):
            content = case.recording.last[arg] if is_last and arg in case.recording.last else case.content_of(arg)
            ops += constant_for(arg, content, op) or editor.stand_in([arg], op)
    ends = bool(body.ops) and not body.terminator.decl.traits.isdisjoint(("terminator", "unknown"))
    return [*ops, *body.ops[: -1 if ends else None], *_given(editor, op, body.terminator.operands if ends else ())]


def _given(editor: Editor, op: Op, yielded: Sequence[ir.Value]) -> list[Op]:
    """The op's results are the last values that its body yields, if those fit."""
    last = yielded[len(yielded) - len(op.results) :]
    if ir.types_of(last) != ir.types_of(op.results):
        return editor.stand_in(op.results, op)
    for result, value in zip(op.results, last, strict=True):
        editor.substitute(result, value)
    return []


def _calls(case: Case) -> list[tuple[Op, Op]]:
    """Each with its callee. Only the last call of a function is inlined, or the program would grow."""
    symbols, counts = case.module.symbols, Counter(use.name for op in case.ops for use in symbols_used(op))
    pairs = ((op, symbols.get(name)) for op in case.ops if (name := function_run_by(op)) and counts[name] == 1)
    return [
        (call, callee)
        for call, callee in pairs
        if callee and len(callee.blocks) == 1 and callee.symbol != case.entry and callee not in case.around(call)
    ]


def _inlined(case: Case, sites: Sequence[tuple[Op, Op]]) -> Iterator[Case]:
    editor = Editor(case)
    for call, callee in sites:
        for arg, operand in zip(callee.body.args, call.operands, strict=False):
            editor.substitute(arg, operand)
        editor.plan[callee] = []
        editor.plan[call] = [*callee.body.ops[:-1], *_given(editor, call, callee.body.terminator.operands)]
    yield editor.finish()


def _jumps(case: Case) -> list[Op]:
    return [op for op in case.ops if op.successors and "unknown" not in op.decl.traits]


def _one_way(case: Case, ops: Sequence[Op]) -> Iterator[Case]:
    """Then blocks that nothing reaches go, and those that follow each other are joined."""
    [op] = ops
    for label, passed in zip(op.successors, op.decl.successor_operands(op), strict=True):
        editor, builder = Editor(case), ir.Builder(op.location)
        editor.plan[op] = [builder.create("cf.br", passed, successors=[label])]
        jumping = editor.finish()
        yield replace(jumping, module=rewrite_greedily(jumping.module, [needless_blocks], Log()))


REGIONS = Edit("Flattening loops and branches", _nests, _flattened)
CALLS = Edit("Inlining calls", _calls, _inlined)
JUMPS = Edit("Deleting blocks", _jumps, _one_way, in_chunks=False)
