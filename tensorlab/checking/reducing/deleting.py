"""Edits that delete: symbols, ops, results, arguments, carries and attributes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tensorlab import ir
from tensorlab.checking.reducing.cases import Case, Edit
from tensorlab.checking.reducing.editor import Editor, with_results, without_arguments
from tensorlab.ir import Op, Value
from tensorlab.ir.region_flow import Carry, carries_of, without_feeds, without_names


def is_number(op: Op) -> bool:
    return ir.single_number(ir.constant_of(op)) is not None


def statements(case: Case) -> list[Op]:
    """The ops that a block can do without. An op of an unknown dialect may be a terminator, if it comes last."""
    ends = {block.ops[-1] for op in case.ops for block in op.blocks if block.ops and not block.ops[-1].results}
    kept = {op for op in ends if "unknown" in op.decl.traits}
    return [op for op in case.ops if op.symbol is None and "terminator" not in op.decl.traits and op not in kept]


def _unused_symbols(case: Case) -> list[Op]:
    return [op for op in case.ops if op.symbol not in (None, case.entry) and op.symbol not in case.referenced]


def _deletable(case: Case) -> list[Op]:
    """An argument is no simpler than a number."""
    return [op for op in statements(case) if not (is_number(op) and case.uses.users(op.results[0]))]


def _last_foreign_ops(case: Case) -> list[Op]:
    others = set(statements(case))
    return [op for op in case.ops if "unknown" in op.decl.traits and op.symbol is None and op not in others]


def _without_ops(case: Case, ops: Sequence[Op]) -> Iterator[Case]:
    editor, chosen = Editor(case), set(ops)
    editor.plan = {op: editor.stand_in(op.results, op) for op in ops if chosen.isdisjoint(case.around(op))}
    yield editor.finish(exposes=not case.error)


def _results(case: Case) -> list[tuple[Op, int]]:
    plain = (root for root in case.roots if len(root.blocks) == 1 and "returns" in root.body.terminator.decl.traits)
    return [(root, at) for root in plain for at in range(len(root.body.terminator.operands))]


def _without_results(case: Case, sites: Sequence[tuple[Op, int]]) -> Iterator[Case]:
    editor, chosen = Editor(case), set(sites)
    for root in dict.fromkeys(root for root, _ in sites):
        kept = [value for at, value in enumerate(root.body.terminator.operands) if (root, at) not in chosen]
        editor.plan[root] = [with_results(root, kept)]
    yield editor.finish()


def _unused_arguments(case: Case) -> list[Value]:
    return [arg for root in case.roots for arg in root.body.args if not case.uses.users(arg)]


def _without_arguments(case: Case, args: Sequence[Value]) -> Iterator[Case]:
    editor = Editor(case)
    editor.plan = {root: [without_arguments(root, set(args).__contains__)] for root in case.roots}
    yield editor.finish()


def _carries(case: Case) -> list[tuple[Op, Carry]]:
    return [(op, carry) for op in case.ops if op.regions for carry in carries_of(op)]


def _without_carries(case: Case, sites: Sequence[tuple[Op, Carry]]) -> Iterator[Case]:
    """A loop's carry keeps its initial value."""
    editor, names, feeds = Editor(case), defaultdict[Op, list[Value]](list), defaultdict[Op, set[int]](set)
    constants = defaultdict[Op, list[Op]](list)
    for op, carry in sites:
        names[op] += carry.names
        for feed in carry.feeds:
            feeds[feed.op].add(feed.position)
        if initial := next((feed.value for feed in carry.feeds if feed.op is op), None):
            for name in carry.names:
                editor.substitute(name, initial)
        else:
            constants[op] += editor.stand_in(carry.names, op)
    for op in *feeds, *names:
        fed = without_feeds(op, feeds.get(op, ()))
        editor.plan[op] = [*constants[op], without_names(fed, names[op]) if op in names else fed]
    yield editor.finish()


def _optional_attributes(case: Case) -> list[tuple[Op, str]]:
    """Those of an unknown op may be all that is known of it."""
    known = (op for op in (case.module.op, *case.ops) if "unknown" not in op.decl.traits)
    return [(op, name) for op in known for name in op.attrs if _is_remark(op, name)]


def _is_remark(op: Op, name: str) -> bool:
    """It may be left out, and does not say what the op computes."""
    slot = op.decl.attrs.get(name)
    return slot is None or name in ("arg_attrs", "res_attrs") or isinstance(slot.kind, ir.Flags)


def _without_attributes(case: Case, sites: Sequence[tuple[Op, str]]) -> Iterator[Case]:
    editor, changed = Editor(case), dict[Op, Op]()
    for op, name in sites:
        changed[op] = changed.get(op, op).replace(attrs={name: None})
    editor.plan = {op: [new] for op, new in changed.items()}
    yield editor.finish()


SYMBOLS = Edit("Deleting functions", _unused_symbols, _without_ops)
OPS = Edit("Deleting ops", _deletable, _without_ops)
LAST_FOREIGN_OPS = Edit("Deleting ops", _last_foreign_ops, _without_ops, in_chunks=False)
RESULTS = Edit("Deleting results", _results, _without_results)
ARGUMENTS = Edit("Deleting arguments", _unused_arguments, _without_arguments)
CARRIES = Edit("Deleting carries", _carries, _without_carries)
ATTRIBUTES = Edit("Deleting attributes", _optional_attributes, _without_attributes)
