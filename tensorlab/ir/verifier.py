"""Checking a program: SSA form, the shape of regions, symbols, and each op against its declaration."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations, starmap

from tensorlab.ir.context import Context
from tensorlab.ir.declaration import ValueSlot, call_hook
from tensorlab.ir.dialect import find_dialect
from tensorlab.ir.dominance import Dominance
from tensorlab.ir.errors import Error, VerifyError, counted, listed, require
from tensorlab.ir.limits import MAX_NESTING
from tensorlab.ir.nodes import Block, Module, Op, Region, Signature, is_symbol_table, mark_checked, symbols_in
from tensorlab.ir.types import compatible
from tensorlab.ir.values import Label, Value, types_of


def verify(module: Module) -> None:
    """Raises `VerifyError` at the first op that is wrong."""
    _Verifier(checks_all=True).check_block(Block((module.op,)), set())


def verify_changes(module: Module) -> None:
    """Like `verify`, but an op that has passed its own checks is checked only for how it fits among the others."""
    _Verifier(checks_all=False).check_block(Block((module.op,)), set())


def _blame(op: Op, error: Error) -> Error:
    """The error as a sentence about the op, at the op's location."""
    if error.names_op:
        return error.at(op.location)
    named = VerifyError(f"'{op.name}' {error.message}", error.location).at(op.location)
    named.names_op, named.__cause__ = True, error.__cause__
    return named


@contextmanager
def naming(op: Op) -> Iterator[None]:
    """Errors raised inside complete a sentence that starts with this op's name."""
    try:
        yield
    except Error as error:
        raise _blame(op, error) from error.__cause__


def check_inputs(op: Op) -> None:
    """Checks attributes and operands against the declaration: all that type inference relies on."""
    decl = op.decl
    for name, slot in decl.attrs.items():
        attr = op.attrs.get(name)
        if attr is None:
            require(slot.optional, f"needs the attribute '{name}'.")
        elif not slot.kind.accepts(attr):
            raise VerifyError(f"needs '{name}' to be {slot.kind.description}, not {attr!r}.")
    _check_values(decl.operands, decl.operand_groups(op), "operand")
    decl.region_groups(op)


def _check_values(slots: Sequence[ValueSlot], groups: Sequence[tuple[Value, ...]], noun: str) -> None:
    for slot, group in zip(slots, groups, strict=True):
        if slot.arity != "*" and len(group) != 1 and (group or not slot.arity):
            raise VerifyError(f"takes one {noun} '{slot.name}', but has {len(group)}.")
        for value in group:
            if not slot.constraint.accepts(value.type):
                raise VerifyError(f"needs {noun} '{slot.name}' to be {slot.constraint.description}, not {value.type}.")


def _check_declared(op: Op) -> None:
    decl = op.decl
    check_inputs(op)
    _check_values(decl.results, decl.result_groups(op), "result")
    if "same_type" in decl.traits and not _have_one_type(op):
        found = f"{listed(types_of(op.operands))} -> {listed(types_of(op.results))}"
        raise VerifyError(f"needs one type for its operands and results, but has {found}.")
    if "unknown" not in decl.traits and len(op.successors) != (wanted := len(decl.successor_operands(op))):
        raise VerifyError(f"takes {counted(wanted, 'successor')}, but has {len(op.successors)}.")


def _have_one_type(op: Op) -> bool:
    types = set(types_of(op.operands + op.results))
    return len(types) < 2 or ("open_sizes" in op.decl.traits and all(starmap(compatible, combinations(types, 2))))


def _check_hooks(op: Op) -> None:
    """The op's own checks come after inference, and both may rely on the declared constraints."""
    decl = op.decl
    inferred = decl.infer_results(op) if decl.infer else None
    if decl.verify:
        call_hook(decl.verify, op)
    for name, _ in op.attrs.entries:
        if "." in name and (owner := find_dialect(name.partition(".")[0])) and owner.verify_attribute:
            call_hook(owner.verify_attribute, op, name)
    if inferred is not None:
        stated = types_of(op.results)
        if inferred != stated and not (len(inferred) == len(stated) and all(map(compatible, inferred, stated))):
            raise VerifyError(f"gives {listed(inferred)}, but is written as giving {listed(stated)}.")


def check_op(op: Op) -> None:
    """Checks one op, without looking inside its regions or around it."""
    with naming(op):
        _check_declared(op)
        _check_hooks(op)


class _Verifier:
    def __init__(self, checks_all: bool) -> None:
        self.context, self._checks_all = Context(), checks_all
        self._passed: dict[Hashable, Signature] = {}
        """The signatures of the ops that have passed their own checks. Most ops are like one of them."""
        self._declared: dict[Hashable, Signature] = {}
        """Those of the ops with regions that fit their declarations. Their hooks may still have to run for each op."""
        self._drops: dict[Value, Op] = {}
        self._locals: dict[Block, set[Value]] = {}

    def check_block(self, block: Block, visible: set[Value]) -> None:
        """Checks each op, and adds its results to the values that are visible."""
        owners, checks_all, last = self.context.owners, self._checks_all, block.ops[-1] if block.ops else None
        for op in block.ops:
            try:
                for operand in op.operands:
                    if operand not in visible:
                        raise VerifyError(f"uses {_shown(operand)} {self._why_invisible(operand)}.")
                if op.regions or op.successors:
                    self._check_nested(op, visible, op is last)
                elif checks_all or not op.checked_as:
                    mark_checked(op, self._passed.get(op.signature) or self._check_first_of_its_kind(op))
                if op.decl.minds_its_place:
                    self._check_place(op, op is last)
                    if "drop" in op.decl.traits:
                        self._drop(op, block, visible)
                for result in op.results:
                    if result in owners:
                        raise VerifyError(f"defines {_shown(result)}, which is already defined.")
                    owners[result] = op
                    visible.add(result)
            except Error as error:
                raise _blame(op, error) from error.__cause__

    def _check_first_of_its_kind(self, op: Op) -> Signature:
        _check_declared(op)
        _check_hooks(op)
        return self._passed.setdefault(signature := op.signature, signature)

    def _why_invisible(self, value: Value) -> str:
        if drop := self._drops.get(value):
            return f"after it was dropped{f' in line {drop.location.line}' if drop.location.line else ''}"
        return "which is not visible here" if value in self.context.owners else "before it is defined"

    def _drop(self, op: Op, block: Block, visible: set[Value]) -> None:
        """In any other block than its value's, a drop might run twice, or not at all."""
        if block not in self._locals:
            self._locals[block] = set(_defined_in(block))
        for value in op.operands:
            require(value in self._locals[block], f"must be in the block that defines {_shown(value)}.")
            self._drops[value] = op
            visible.discard(value)

    def _check_place(self, op: Op, is_last: bool) -> None:
        decl, ancestors = op.decl, self.context.ancestors
        if "terminator" in decl.traits and not is_last:
            raise VerifyError("must be the last op of its block.")
        if decl.parents and ancestors[-1].decl.name not in decl.parents:
            raise VerifyError(f"must be directly inside {' or '.join(decl.parents)}, not {ancestors[-1].name}.")
        if "symbol" in decl.traits and ancestors[-1].decl.traits.isdisjoint(("symbol_table", "unknown")):
            raise VerifyError(f"defines a symbol, so it belongs in a module, not in {ancestors[-1].name}.")
        if decl.verify_in:
            call_hook(decl.verify_in, op, self.context)

    def _check_nested(self, op: Op, visible: set[Value], is_last: bool) -> None:
        """Its hooks come last, since they may rely on the ops in its regions."""
        ancestors, traits = self.context.ancestors, op.decl.traits
        if not (passed := None if self._checks_all else op.checked_as):
            key = op.full_signature, len(op.successors)
            if not (passed := self._passed.get(key)) and key not in self._declared:
                _check_declared(op)
                self._declared[key] = key[0]
        if op.successors and not is_last:
            raise VerifyError("branches, so it must be the last op of its block.")
        if len(ancestors) > MAX_NESTING:
            raise VerifyError(f"is nested more than {MAX_NESTING} regions deep.")
        if is_symbol_table(op):
            self.context.tables[op] = _unique_symbols(op)
        ancestors.append(op)
        for position, region in enumerate(op.regions):
            if not passed:
                self._check_layout(op, region, position)
            self._check_region(op, region, set() if "isolated" in traits else visible)
        ancestors.pop()
        if not passed:
            _check_hooks(op)
            passed = self._declared[key]
            if "typed_regions" in traits and not any("." in name for name in op.attrs):  # A dialect checks those.
                self._passed[key] = passed
        mark_checked(op, passed)

    def _check_layout(self, op: Op, region: Region, position: int) -> None:
        slots, traits = op.decl.regions, op.decl.traits
        slot = slots[position] if position < len(slots) else slots[-1]
        if not region.blocks and slot.arity != "?" and "unknown" not in traits:
            raise VerifyError(f"needs a block in its region '{slot.name}'.")
        if slot.terminator and len(region.blocks) > 1:
            raise VerifyError(f"takes one block in its region '{slot.name}', but has {len(region.blocks)}.")
        for block in region.blocks:
            end = block.ops[-1] if block.ops else None
            if slot.terminator:
                if end is None or end.decl.name != slot.terminator:
                    place = end.location if end and "terminator" in end.decl.traits else None
                    raise VerifyError(f"needs its region '{slot.name}' to end with '{slot.terminator}'.", place)
            elif "no_terminator" in traits and len(region.blocks) == 1:
                pass
            elif end is None or end.decl.traits.isdisjoint(("terminator", "unknown")):
                message = "has a block that does not end with a terminator, such as a return or a branch."
                raise VerifyError(message, end.location if end else None)

    def _check_region(self, op: Op, region: Region, visible: set[Value]) -> None:
        blocks, owners = region.blocks, self.context.owners
        for block in blocks:
            for arg in block.args:
                if arg in owners:
                    raise VerifyError(f"defines {_shown(arg)}, which is already defined.")
                owners[arg] = op
        if len(blocks) > 1 or (blocks and block.ops and block.ops[-1].successors):
            self._check_control_flow(region, visible)
        elif blocks:
            visible.update(block.args)
            if "unknown" in op.decl.traits:  # It may be a graph region, in which order does not matter.
                visible.update(_defined_in(block))
            self.check_block(block, visible)
            if "isolated" not in op.decl.traits:
                visible.difference_update(_defined_in(block))

    def _check_control_flow(self, region: Region, visible: set[Value]) -> None:
        """A block sees the values of the blocks that dominate it. An unreachable block sees them all."""
        dominance = Dominance(region)
        for block, entering in dominance.descend():
            if entering:
                visible.update(block.args)
                self.check_block(block, visible)
            else:
                visible.difference_update(_defined_in(block))
        everything = [value for block in region.blocks for value in _defined_in(block)]
        visible.update(everything)
        for block in dominance.unreachable:
            self.check_block(block, visible)
        visible.difference_update(everything)
        targets = {block.label: block for block in region.blocks}
        for block in region.blocks:
            with naming(block.terminator):
                _check_branch(block.terminator, targets, region.entry)


def _check_branch(op: Op, targets: dict[Label | None, Block], entry: Block) -> None:
    for label in op.successors:
        require(label in targets, "branches to a block outside its region.")
        require(targets[label] is not entry, "branches to the entry block of its region.")
    for label, group in zip(op.successors, op.decl.successor_operands(op), strict=False):
        passed, taken = types_of(group), types_of(targets[label].args)
        require(passed == taken, f"passes {listed(passed)} to ^{label.name or 'bb'}, which takes {listed(taken)}.")


def _defined_in(block: Block) -> list[Value]:
    values = list(block.args)
    for op in block.ops:
        values += op.results
    return values


def _unique_symbols(table: Op) -> dict[str, Op]:
    symbols = symbols_in(table)
    for op in table.inner_ops:
        if (name := op.symbol) is not None and symbols[name] is not op:
            first = f", as {op.location} already does" if op.location.line else " again"
            raise _blame(symbols[name], VerifyError(f"defines @{name}{first}."))
    return symbols


def _shown(value: Value) -> str:
    return f"%{value.name}" if value.name else f"a value of type {value.type}"
