"""The call graph: a box for each function, and an arrow for each function that it calls or refers to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tensorlab.ir import Op, all_ops, counted
from tensorlab.ir.uses import symbols_used
from tensorlab.view.dataflow import is_private
from tensorlab.view.listing import shortened
from tensorlab.view.palette import kind_of
from tensorlab.view.picture import Edge, Node, Picture

_MOST_FUNCTIONS = 150
_MOST_EDGES = 500


def call_graph(ops: Sequence[Op]) -> Picture:
    """Where there are too many functions, those nearest to the public ones are drawn."""
    functions = {op.symbol: op for op in all_ops(ops) if "function" in op.decl.traits}
    boxes: dict[Op, Node] = {}
    calls: Counter[tuple[Op, Op]] = Counter()
    for start in sorted(functions.values(), key=is_private):
        reached = [start]
        for function in reached:
            if function not in boxes and len(boxes) < _MOST_FUNCTIONS:
                boxes[function] = _box(function, f"function{len(boxes)}")
                names = (symbol.name for op in function.walk() for symbol in symbols_used(op))
                callees = [functions[name] for name in names if name in functions]
                calls.update((function, callee) for callee in callees)
                reached += dict.fromkeys(callees)
    picture = Picture()
    picture.root.members += boxes.values()
    drawn = [(caller, callee) for caller, callee in calls if callee in boxes][:_MOST_EDGES]
    for caller, callee in drawn:
        times = calls[caller, callee]
        picture.edges.append(Edge(boxes[caller], boxes[callee], f"{times:,} \N{MULTIPLICATION SIGN}" * (times > 1)))
    if len(boxes) < len(functions) or len(drawn) < len(calls):
        picture.note = f"Only {len(boxes):,} of {counted(len(functions), 'function')}, and {len(drawn):,} arrows."
    return picture


def _box(function: Op, id: str) -> Node:
    mix = Counter(map(kind_of, function.walk()))
    size = counted(mix.total(), "op") if mix else "declared only"
    return Node(shortened(f"@{function.symbol}", 40), "value", detail=size, op=function, id=id, mix=mix)
