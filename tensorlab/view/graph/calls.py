"""The call graph: a box for each function, and an arrow for each function that it calls or refers to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from tensorlab.ir import Op, counted
from tensorlab.ir.implied import without_implied
from tensorlab.ir.uses import is_private, symbols_used
from tensorlab.view.graph.groups import is_composite
from tensorlab.view.graph.picture import Edge, Node, Picture
from tensorlab.view.palette import kind_of
from tensorlab.view.text.listing import shortened

_MOST_FUNCTIONS = 150
_MOST_EDGES = 500

Path = tuple[str, ...]
"""The names of the symbol tables around a symbol, and then its own."""


def call_graph(ops: Sequence[Op]) -> Picture:
    """Where there are too many functions, those nearest to the public ones are drawn."""
    symbols = dict(_symbols(ops))
    functions = {path: op for path, op in symbols.items() if "function" in op.decl.traits}
    boxes: dict[Path, Node] = {}
    calls: Counter[tuple[Path, Path]] = Counter()
    for start in sorted(functions, key=lambda path: is_private(functions[path])):
        reached = [start]
        for path in reached:
            if path not in boxes and len(boxes) < _MOST_FUNCTIONS:
                boxes[path] = _box(path, functions.get(path), f"function{len(boxes)}")
                callees = list(_callees(path, symbols)) if path in functions else []
                calls.update((path, callee) for callee in callees)
                reached += dict.fromkeys(callees)
    total = len(functions.keys() | {callee for _, callee in calls})
    picture = Picture()
    picture.root.members += boxes.values()
    drawn = [(caller, callee) for caller, callee in calls if callee in boxes][:_MOST_EDGES]
    for caller, callee in drawn:
        times = calls[caller, callee]
        picture.edges.append(Edge(boxes[caller], boxes[callee], f"{times:,} \N{MULTIPLICATION SIGN}" * (times > 1)))
    if len(boxes) < total or len(drawn) < len(calls):
        picture.note = f"Only {len(boxes):,} of {counted(total, 'function')}, and {len(drawn):,} arrows."
    return picture


def _symbols(ops: Sequence[Op]) -> Iterator[tuple[Path, Op]]:
    """A table without a name gets a number, unless it holds all there is."""
    waiting: list[tuple[Op, Path]] = [(op, ()) for op in ops]
    for number, (op, around) in enumerate(waiting):
        if "symbol_table" not in op.decl.traits and op.symbol is not None:
            yield (*around, op.symbol), op
        elif "symbol_table" in op.decl.traits and op not in ops:
            around = (*around, op.symbol or f"<{number}>")
        waiting += [(inner, around) for inner in op.inner_ops]


def _callees(caller: Path, symbols: dict[Path, Op]) -> Iterator[Path]:
    """A symbol that is out of sight counts if it is called. Any other might as well be a global."""
    for op in symbols[caller].walk():
        for symbol in symbols_used(op):
            path = (*caller[:-1], symbol.name, *symbol.nested)
            if "function" in symbols[path].decl.traits if path in symbols else _calls(op):
                yield path


def _calls(op: Op) -> bool:
    return "call" in op.decl.traits or is_composite(op)


def _box(path: Path, function: Op | None, id: str) -> Node:
    title = shortened("::".join(f"@{name}" for name in path), 40)
    if function is None:
        return Node(title, "value", detail="defined elsewhere", id=id)
    mix = Counter(map(kind_of, without_implied(function.walk())))
    size = counted(mix.total(), "op") if mix else "declared only"
    return Node(title, "value", detail=size, op=function, id=id, mix=mix)
