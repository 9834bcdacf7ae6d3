"""Running a pass within some layers only.

A layer's ops are cut out as a program, the pass runs on that, and the result is put back. So any pass can be confined,
a user's function or another compiler too, and no pattern reaches across a layer's edge.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from operator import is_not
from types import MappingProxyType

from tensorlab import ir
from tensorlab.ir import Block, Error, Module, Op, Region, UnsupportedError, Value
from tensorlab.ir.dominance import blocks_in_order
from tensorlab.ir.effects import function_run_by
from tensorlab.ir.limits import MAX_NESTING
from tensorlab.ir.names import unused_name
from tensorlab.ir.scopes import Path, Selection, joined, scope_of
from tensorlab.ir.uses import defined_values, is_private, symbols_reached
from tensorlab.rewrite.layers import (
    constants_in,
    outputs_of,
    program_of,
    renaming,
    with_constants,
    without_lost_symbols,
)
from tensorlab.rewrite.log import Log
from tensorlab.rewrite.pipeline import Pass, Pipeline, steps_of
from tensorlab.rewrite.provisional import require_ops

_MAX_CALLS = 100_000


def steps_within(module: Module, pipeline: Pipeline, within: str | None) -> list[Pass]:
    """The passes of a pipeline, each confined to the layers of this name, if one is given."""
    steps = steps_of(pipeline)
    if within is None:
        return steps
    require_ops(module)
    selection = Selection(within, _paths(module)).required()
    return [replace(step, run=partial(_run, step, selection), code="", within=selection) for step in steps]


def pieces_of(module: Module, selection: Selection | None) -> list[Module]:
    """The programs that a confined pass is given."""
    if selection is None:
        return [module]
    pieces: list[Module] = []

    def note(piece: Module) -> Module:
        pieces.append(piece)
        return piece

    _Confinement(module, selection, note).result()
    return pieces


def _run(step: Pass, selection: Selection, module: Module, log: Log) -> Module:
    def change(piece: Module) -> Module:
        if log.is_full or (after := step.run(piece, log)).op is piece.op:
            return piece
        old = piece.ops[0]
        new = after.symbols.get(str(old.symbol))
        if not new or new["function_type"] is not old["function_type"] or len(new.blocks) != 1:
            reason = "it changes what the layer takes or gives, or adds branches. Apply it to the whole program."
            raise UnsupportedError(f"'{step.name}' cannot stay within {selection.name!r}: {reason}")
        return after

    return _Confinement(module, selection, change).result()


def _roots(module: Module) -> list[Op]:
    """The functions that nothing calls, from which scopes are read. A cycle's public functions count too."""
    functions = [op for op in module.ops if "function" in op.decl.traits]
    called = set(map(function_run_by, module.walk()))
    return [op for op in functions if op.symbol not in called] or [op for op in functions if not is_private(op)]


def _paths(module: Module) -> Iterator[Path]:
    symbols, constants = module.symbols, set(constants_in(module).values())
    visits: list[tuple[Op, str, tuple[Op, ...]]] = [(root, "", ()) for root in _roots(module)]
    seen: set[tuple[Op, str]] = set()
    for function, caller, stack in visits:
        for op in function.walk():
            if op not in constants:
                yield scope_of(op, caller)
            callee = symbols.get(function_run_by(op) or "")
            if callee and callee not in stack and (call := (callee, joined(caller, op.location.scope))) not in seen:
                seen.add(call)
                visits.append((*call, (*stack, function)))
        if len(seen) > _MAX_CALLS or len(stack) > MAX_NESTING:
            raise Error(f"layers are followed through at most {_MAX_CALLS:,} calls, and {MAX_NESTING} in a chain.")


class _Confinement:
    """One run. A function may serve several layers, so a layer that changes one gets a copy of it."""

    def __init__(self, module: Module, selection: Selection, change: Callable[[Module], Module]) -> None:
        self.module, self.selection, self.change = module, selection, change
        self.symbols, self.constants, self.uses = module.symbols, constants_in(module), ir.use_counts(module.ops)
        self.metadata = dict(module.metadata)
        self.added: dict[str, Op] = {}
        self.stack: list[Op] = []
        self.replacements: dict[Value, Value] = {}
        """For the results of the pieces above, in the function that is being visited."""
        self.callees: dict[tuple[Op, str], str] = {}

    def result(self) -> Module:
        changed = {root: self.function(root, "") for root in _roots(self.module)}
        module = self.module.with_ops([*(changed.get(op, op) for op in self.module.ops), *self.added.values()])
        if module is self.module:
            return module
        return Module(without_lost_symbols(module, self.module).op, MappingProxyType(self.metadata))

    # Finding the pieces.

    def function(self, function: Op, caller: str) -> Op:
        around, self.replacements = self.replacements, {}
        self.stack.append(function)
        changed = self.inside(function, caller)
        self.stack.pop()
        self.replacements = around
        return function if changed is function else self.swept(changed)

    def inside(self, op: Op, caller: str) -> Op:
        def region(region: Region) -> Region:
            blocks = dict.fromkeys([*blocks_in_order(region, op), *region.blocks])
            changed = {block: block.with_ops(self.block(block, caller)) for block in blocks}
            return region.with_blocks(changed[block] for block in region.blocks)

        return op.with_regions(tuple(map(region, op.regions)))

    def block(self, block: Block, caller: str) -> list[Op]:
        def is_inside(op: Op) -> bool:
            return self.constants.keys().isdisjoint(op.results) and self.selection.holds(scope_of(op, caller))

        pieces, places = _pieces(block.ops, is_inside), dict[Op, list[Op]]()
        for op in block.ops:
            if op not in pieces:
                places[op] = [self.outside(op, caller)]
                continue
            places[op] = [ir.substitute(op, self.replacements)]
            if op is pieces[op][-1]:
                ops = [new for each in pieces[op] for new in places[each]]
                own = self.own_constants(ops, takewhile(partial(is_not, pieces[op][0]), reversed(places)))
                if (changed := self.piece(ops, outputs_of(pieces[op], self.uses), own)) is not None:
                    places |= {each: [] for each in (*own, *pieces[op])} | {op: changed}
        return [op for ops in places.values() for op in ops]

    def own_constants(self, ops: Sequence[Op], among: Iterable[Op]) -> set[Op]:
        """Those that stand among a piece's ops and serve no others. They go with it, so that its order stays."""
        uses = ir.use_counts(ops)
        values = (value for op in among for value in op.results if value in self.constants)
        return {self.constants[value] for value in values if 0 < uses[value] == self.uses[value]}

    def outside(self, op: Op, caller: str) -> Op:
        """It is in none of the layers, but what it runs may be."""
        op = self.inside(op.using(self.replacements), caller)
        callee = self.symbols.get(name := function_run_by(op) or "")
        if callee is None or callee in self.stack:
            return op
        if (call := (callee, joined(caller, op.location.scope))) not in self.callees:
            changed = self.function(*call)
            self.callees[call] = name if changed is callee else self.copies({name: changed})[name]
        return renaming(op, {name: self.callees[call]})

    # Putting a piece back.

    def piece(self, ops: Sequence[Op], outputs: Sequence[Value], own: Container[Op]) -> list[Op] | None:
        """What takes the place of the ops, unless the pass leaves them alone."""
        before = program_of(with_constants(ops, self.constants), outputs, Module(self.module.op, self.metadata))
        if (after := self.change(before)).op is before.op:
            return None
        self.metadata |= after.metadata
        old = before.ops[0]
        new = after[str(old.symbol)]
        names = self.copies(self.changed_symbols(after, new))
        values = {arg: given for arg, given in zip(new.body.args, old.body.args, strict=True) if arg is not given}
        *body, end = self.apart_from_constants([renaming(op, names) for op in new.body.ops], values, own)
        self.replacements.update((old, new) for old, new in zip(outputs, end.operands, strict=True) if old is not new)
        return body

    def apart_from_constants(self, ops: Sequence[Op], values: dict[Value, Value], own: Container[Op]) -> Iterator[Op]:
        """Shared constants stay above the piece, so one that has changed needs a value of its own."""
        for op in ops:
            op = ir.substitute(op, values)
            shared = [value for value in op.results if value in self.constants and self.constants[value] not in own]
            if shared and self.constants[shared[0]] is op:
                continue
            if not self.constants.keys().isdisjoint(defined_values(op.inner_ops)):
                op = op.with_regions(tuple(map(ir.Cloner().region, op.regions)))
            fresh = {value: Value(value.type, value.name) for value in shared}
            values |= fresh
            yield op.replace(results=[fresh.get(value, value) for value in op.results]) if fresh else op

    def changed_symbols(self, after: Module, entry: Op) -> dict[str, Op]:
        """Those that are new or differ, and those that refer to such a one."""
        symbols = {name: op for name, op in after.symbols.items() if op is not entry}
        differing = {
            op
            for name, op in symbols.items()
            if name not in self.symbols or not ir.structural_equal(op, self.symbols[name])
        }
        for op in differing:
            if op.symbol in self.symbols and "function" not in op.decl.traits:
                raise UnsupportedError(f"@{op.symbol} is shared by all layers, so it cannot change within one.")
        return {name: op for name, op in symbols.items() if differing & {op, *symbols_reached([op], symbols.get)}}

    def copies(self, symbols: Mapping[str, Op]) -> dict[str, str]:
        """Adds a private copy of each, and gives their names."""
        names: dict[str, str] = {}
        for name in symbols:
            names[name] = unused_name(name, {*self.symbols, *self.added, *names.values()})
        for name, op in symbols.items():
            (copy,) = ir.Cloner().ops([renaming(op, names)])
            privacy = {"sym_visibility": "private"} if "function" in op.decl.traits else {}
            self.added[names[name]] = copy.replace(attrs={"sym_name": names[name], **privacy})
        return names

    def swept(self, function: Op) -> Op:
        """Without the constants that have lost their users."""
        uses, gone = ir.use_counts([function]), set[Op]()
        for op in reversed(ir.all_ops([function])):
            if any(value in self.constants and self.uses[value] and not uses[value] for value in op.results):
                gone.add(op)
                uses.subtract(op.operands)

        def kept(op: Op) -> list[Op]:
            return [] if op in gone else [op.map_ops(kept)]

        return function.map_ops(kept)


def _pieces(ops: Iterable[Op], is_inside: Callable[[Op], bool]) -> dict[Op, list[Op]]:
    """For each op inside, those that it can join at the place of the last: no op between reads them, or must wait."""
    pieces: dict[Op, list[Op]] = {}
    piece, results, has_effects = list[Op](), set[Value](), False
    for op in ops:
        if is_inside(op):
            pieces[op] = piece
            piece.append(op)
            results.update(op.results)
            has_effects |= _has_effects(op)
        elif piece and (not results.isdisjoint(ir.free_values(op)) or (has_effects and _has_effects(op))):
            piece, results, has_effects = [], set(), False
    return pieces


def _has_effects(op: Op) -> bool:
    return not ir.has_only(op, "allocate")
