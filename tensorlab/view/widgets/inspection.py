"""What the explorer says about one op or argument: its values, attributes, source and origin, all as plain text."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlab.ir import Block, Location, MemRefType, Op, Uses, Value, all_ops, counted, is_symbol_table, symbols_in
from tensorlab.ir.effects import function_run_by
from tensorlab.ir.locations import CallSiteLocation, FusedLocation, NameLocation, RewrittenLocation, TextLocation
from tensorlab.ir.uses import symbols_used
from tensorlab.syntax.templates import stated_attrs
from tensorlab.view.graph.dataflow import short_type
from tensorlab.view.text.listing import Listing, shortened
from tensorlab.view.widgets.focus import Focus
from tensorlab.view.widgets.nans import Nan, users_line
from tensorlab.view.widgets.search import Entry, ranked
from tensorlab.view.widgets.values import Summary
from tensorlab.view.widgets.visits import Visit

Thing = Op | Value
"""What can be selected. The value is a block's argument, since a result is selected as its op."""

_MOST_LISTED = 12
_MOST_VISITS = 1000
_WIDTH = 300


class Index:
    """The ops and arguments of a listing. The browser knows each by its position in `things`."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.uses = Uses(Block(tuple(listing.ops)))
        self.things: list[Thing] = []
        self.owners: dict[Value, Op] = {}
        self._blocks: dict[Thing, Block] = {}
        for op in all_ops(listing.ops):
            self.things.append(op)
            for block in op.blocks:
                self.things += block.args
                self.owners.update(dict.fromkeys(block.args, op))
                self._blocks.update(dict.fromkeys((*block.args, *block.ops), block))
        self.numbers = {thing: number for number, thing in enumerate(self.things)}
        self._lines = {line.op: number for number, line in reversed(list(enumerate(listing.lines)))}

    def op_of(self, thing: Thing) -> Op:
        return thing if isinstance(thing, Op) else self.owners[thing]

    def thing_of(self, subject: Op | Value) -> Thing:
        return (self.uses.definition(subject) or subject) if isinstance(subject, Value) else subject

    def block_of(self, subject: Op | Value) -> Block | None:
        return self._blocks.get(self.thing_of(subject))

    def line_of(self, thing: Thing) -> int:
        """An op that its parent's syntax implies has the parent's line."""
        op = self.op_of(thing)
        return self._lines[op] if op in self._lines else self.line_of(self.listing.parents[op])

    def name_of(self, value: Value) -> str:
        return shortened(self.listing.names.get(value) or f"%{value.name or '?'}", 60)

    def title_of(self, thing: Thing) -> str:
        if isinstance(thing, Value):
            return self.name_of(thing)
        results = f"{self.name_of(thing.results[0]).partition('#')[0]} = " if thing.results else ""
        return shortened(f"{results}{thing.name}{f' @{thing.symbol}' if thing.symbol else ''}", 100)

    def search(self, query: str, paths: Mapping[Value, str]) -> list[Thing]:
        """`%name` finds the values of that name. `paths` are other names for some arguments."""
        if (name := query.strip()).startswith("%"):
            named = [value for value, each in self.listing.names.items() if name in (each, each.partition("#")[0])]
            if exact := sorted(set(map(self.thing_of, named)) & self.numbers.keys(), key=self.numbers.__getitem__):
                return exact
        return ranked(query, self._entries(paths))

    def _entries(self, paths: Mapping[Value, str]) -> Iterator[tuple[Thing, Entry]]:
        """A function's line names all its arguments, and its scope is that of whichever call came first."""
        arguments = []
        for op, head in self.listing.heads.items():
            if "function" in op.decl.traits:
                arguments += [argument for block in op.blocks[:1] for argument in block.args]
                yield op, Entry(f"{op.name} @{op.symbol}", "")
            else:
                yield op, Entry(f"{op.name} {op.location.scope}", head)
        for value in arguments:
            yield value, Entry("", f"{self.listing.names.get(value, '')}: {value.type} {paths.get(value, '')}")

    def about(self, thing: Thing, focus: Focus | None) -> dict[str, Any]:
        """The contents of the panel, which `inspector.js` lays out."""
        op, is_op = self.op_of(thing), isinstance(thing, Op)
        results = thing.results if isinstance(thing, Op) else (thing,)
        operands = list(dict.fromkeys(op.operands)) if is_op else []
        users = list(dict.fromkeys(user for value in results for user in self.uses.users(value)))
        attributes = [f"{name} = {attr.brief()}" for name, attr in stated_attrs(op)] if is_op else []
        about = {
            "title": self.title_of(thing),
            "scope": shortened(op.location.scope, _WIDTH) if is_op else f"argument of {self.title_of(op)}",
            "results": _capped(results, lambda value: self._value(value, focus) | {"target": None}),
            "operands": _capped(operands, lambda value: self._value(value, focus)),
            "users": _capped(users, self._link),
            "symbols": [self._link(symbol) for symbol in self._symbols(op)] if is_op else [],
            "attributes": _texts(attributes),
            "source": [_quoted("", op.location)] if op.location.line else [],
            "origin": _capped(list(_origin(op.location)), dict),
            "nan": "",
            "call": None,
            "stack": [],
        }
        return about | self._about_run(thing, focus) if focus else about

    def _about_run(self, thing: Thing, focus: Focus) -> dict[str, Any]:
        """Which of its runs is shown, and what led to that."""
        block = self.block_of(thing)
        visits, visit = focus.visits(block), focus.visit_of(block)
        about: dict[str, Any] = {}
        if name := focus.name_of(block, visit):
            about["call"] = {"text": name.capitalize(), "at": visit and visit.number, "count": len(visits)}
        if isinstance(thing, Op) and visits:
            lines = (users_line(thing, each) for each in ([visit] if visit else visits[:_MOST_VISITS]))
            distinct = {(line.file, line.line): line for line in lines if line.line}
            about["source"] = _capped(list(distinct.values()), lambda line: _quoted("", line))
        if isinstance(thing, Value) and thing in focus.recording.paths:
            about["scope"] = shortened(focus.recording.paths[thing], _WIDTH)
        if visit:
            about["stack"] = _capped(list(self._stack(visit, focus)), dict)
            if isinstance(thing, Op):
                callers = [each.op for each in visit.lineage() if each.op and function_run_by(each.op)]
                scopes = [each.location.scope for each in (*reversed(callers), thing)]
                about["scope"] = shortened("/".join(filter(None, scopes)), _WIDTH)
        nans = (nan for nan in focus.recording.nans if nan.source is thing and nan.visit is visit)
        return about | {"nan": next(map(_fate, nans), "")}

    def _stack(self, visit: Visit, focus: Focus) -> Iterator[dict[str, Any]]:
        """The calls and the iterations that a visit is within, the innermost first."""
        for each in visit.lineage():
            if each.op and function_run_by(each.op):
                text = f"{focus.name_of(each.block, each) or 'the call'} to @{function_run_by(each.op)}"
            elif each.op and "loop" in each.op.decl.traits:
                text = f"iteration {each.iteration + 1:,} of {self.title_of(each.op)}"
            else:
                continue
            place = _quoted("", each.op.location) if each.op.location.line else None
            yield {"text": shortened(text, _WIDTH), "target": self.numbers[each.op], "place": place}

    def _link(self, thing: Thing) -> dict[str, Any]:
        return {"text": self.title_of(thing), "target": self.numbers[thing]}

    def _symbols(self, op: Op) -> list[Op]:
        """The symbols that the op names, in the nearest table around it."""
        names = {symbol.name for symbol in symbols_used(op)}
        table = self.listing.parents.get(op) if names else None
        while table and not is_symbol_table(table):
            table = self.listing.parents.get(table)
        return [each for name, each in symbols_in(table).items() if name in names][:_MOST_LISTED] if table else []

    def _value(self, value: Value, focus: Focus | None) -> dict[str, Any]:
        target = self.numbers.get(thing := self.thing_of(value))
        card: dict[str, Any] = {"text": self.name_of(value), "target": target, "type": short_type(value.type)}
        if focus is None:
            return card
        if (summary := focus.summaries.get(value)) is None:
            return card | {"remark": "not recorded"}
        remark, heat_map = "", _heat_map(summary)
        if isinstance(value.type, MemRefType):
            visit = focus.visit_with(value)
            remark = f"after {focus.name_of(visit.block, visit)}" if visit else "when the run ended"
        if summary.runs > 1:
            remark = f"over {counted(summary.runs, 'run')}" + f"; map of run {summary.sampled_run:,}" * bool(heat_map)
        if summary.count > 1:
            card["elements"] = {"target": target, "result": thing.results.index(value) if isinstance(thing, Op) else 0}
        faults = {"NaN": summary.nans, "infinite": summary.infinities, "undefined": summary.undefined}
        found = ", ".join(f"{count:,} {fault}" for fault, count in faults.items() if count)
        return card | {
            "range": range_of(summary, mean=True),
            "faults": found and f"{found} of {summary.count:,}",
            "hasNans": summary.nans > 0,
            "remark": remark,
            "map": heat_map,
        }


def _fate(nan: Nan) -> str:
    start = "Makes a NaN" if isinstance(nan.source, Op) else "Holds a NaN"
    end = {True: " that reaches a result", False: " that reaches no result", None: ""}[nan.reaches]
    return f"{start}{end}." + f" Its first NaN element is {list(nan.index)}." * bool(nan.index)


def range_of(summary: Summary, mean: bool = False) -> str:
    """Of the finite elements."""
    if not summary.finite:
        return ""
    if summary.low == summary.high:
        lead = "all " if summary.finite == summary.count else "otherwise "
        return lead * (mean and summary.count > 1) + _number(summary.low)
    span = f"{_number(summary.low)} … {_number(summary.high)}"
    return f"{span}, mean {_number(summary.total / summary.finite)}" if mean else span


def _number(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.3g}"


def _heat_map(summary: Summary) -> dict[str, Any] | None:
    """Cells run from -1 to 1. JSON has no NaN or infinity, so those are strings."""
    if summary.sample is None or summary.sample.size == 1:
        return None
    sample = summary.sample.astype(float)
    largest = float(np.abs(sample[np.isfinite(sample)]).max(initial=0)) or 1
    cells = [[round(x / largest, 2) if math.isfinite(x) else str(x) for x in row] for row in sample.tolist()]
    run = f"Run {summary.sampled_run:,}, of shape" if summary.runs > 1 else "Shape"
    key = "Orange is positive, blue negative, magenta NaN."
    return {"cells": cells, "caption": f"{run} {list(summary.shape)}, with the last axis across. {key}"}


def _capped(items: Sequence[Any], show: Callable[[Any], dict[str, Any]]) -> list[dict[str, Any]]:
    shown = [show(item) for item in items[:_MOST_LISTED]]
    hidden = len(items) - len(shown)
    return [*shown, {"text": f"and {hidden:,} more", "target": None}] if hidden else shown


def _texts(texts: list[str]) -> list[str]:
    shown = [shortened(text, _WIDTH) for text in texts[: 2 * _MOST_LISTED] if text]
    return [*shown, f"and {hidden:,} more"] if (hidden := len(texts) - 2 * _MOST_LISTED) > 0 else shown


def _quoted(preface: str, location: Location) -> dict[str, str]:
    line = location.place.source_line().strip() if location.place and location.line else ""
    return {"text": shortened(f"{preface}{location}", _WIDTH), "quote": shortened(line, _WIDTH)}


def _origin(location: Location) -> Iterator[dict[str, str]]:
    """The rewrites and the calls that led to an op, the latest and the innermost first."""
    match location:
        case RewrittenLocation(original, steps):
            yield from ({"text": shortened(f"made from {name} by {rule}", _WIDTH)} for rule, name in reversed(steps))
            yield from _origin(original)
        case CallSiteLocation(callee, caller):
            yield from _origin(callee)
            if caller.line:
                yield _quoted("called from ", caller)
            yield from _origin(caller)
        case NameLocation(child=inner) | TextLocation(stated=Location() as inner):
            yield from _origin(inner)
        case FusedLocation(parts):
            yield from (_quoted("fused with ", part) for part in parts[1:])
