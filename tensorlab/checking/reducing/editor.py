"""Making a changed copy of a case, and clearing away what the change leaves unused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from tensorlab import ir
from tensorlab.checking.reducing.cases import Case, symbols_named_by
from tensorlab.ir import Block, Module, Op, Region, Value
from tensorlab.ir.machine import Array
from tensorlab.ir.substitution import resolve_chains
from tensorlab.rewrite.layers import bare_module


class Editor:
    """Collects changes to the ops of a case. `finish` makes them all in one pass."""

    def __init__(self, case: Case) -> None:
        self.case, self.inputs = case, dict(case.inputs)
        self.plan: dict[Op, list[Op]] = {}
        """What takes the place of each op."""
        self.replacements: dict[Value, Value] = {}
        self.arguments: dict[Op, list[Value]] = defaultdict(list)
        """The new ones of each function, which must not itself be in the plan."""

    def substitute(self, old: Value, new: Value) -> None:
        self.replacements[old] = self.replacements.get(new, new)

    def stand_in(self, values: Iterable[Value], at: Op) -> list[Op]:
        """Makes values that lose their definition into arguments. Failing that, gives the constants for them."""
        used = [value for value in values if self.case.uses.users(value)]
        function = next((op for op in self.case.around(at) if "isolated" in op.decl.traits), None)
        if function is None or function not in self.case.roots:
            return [op for value in used for op in constant_for(value, self.case.content_of(value), at)]
        self.arguments[function] += used
        if self.case.args is not None and function.symbol == self.case.entry:
            self.inputs |= {value: self.case.content_of(value) for value in used}
        return []

    def finish(self, *, exposes: bool = False) -> Case:
        """What has lost its users goes too, unless a pass fails, which it may do on dead code.

        With `exposes`, a function returns the values that have lost their users, and so keeps their ops.
        """
        case, replacements = self.case, resolve_chains(self.replacements)

        def expanded(op: Op) -> Iterable[Op]:
            if op in self.plan:
                return list(chain.from_iterable(map(expanded, self.plan.pop(op))))
            new = op.using(replacements).map_ops(expanded) if op.regions else op.using(replacements)
            return [self._resigned(new, self.arguments[op], exposes) if op in roots else new]

        roots = set(case.roots)
        [top] = expanded(case.module.op)
        module = bare_module(top, case.module)
        return replace(case, module=module if case.error else _swept(module, case), inputs=self.inputs)

    def _resigned(self, function: Op, added: Sequence[Value], exposes: bool) -> Op:
        function = with_arguments(function, [*function.body.args, *added]) if added else function
        if len(function.regions[0].blocks) > 1 or "returns" not in function.body.terminator.decl.traits:
            return function
        *ops, end = function.body.ops
        counts, is_added = ir.use_counts([function] if exposes else []), set(added).__contains__
        made = (value for op in ops if exposes and op.operands for value in op.results)
        lost = [value for value in made if not counts[value] and self.case.uses.users(value)]
        results = [value for value in end.operands if not is_added(value)]
        results += [value for value in lost if not isinstance(value.type, ir.MemRefType)]
        return with_results(function, results)


def constant_for(value: Value, content: Array, at: Op) -> list[Op]:
    """The op that defines the value as one number of the content, if its type has constants."""
    builder = ir.Builder(at.location)
    if value.type.scalar.storage is not None and not isinstance(value.type, ir.MemRefType):
        with suppress(ir.Error):
            builder.constant(np.asarray(content).flat[0] if np.size(content) else 0, value.type, at.decl.dialect)
            return [*builder.ops[:-1], builder.ops[-1].replace(results=[value])]
    return []


def with_arguments(function: Op, args: Sequence[Value]) -> Op:
    entry, *others = function.regions[0].blocks
    region = Region((Block(entry.ops, tuple(args), entry.label), *others))
    type = replace(function["function_type"], inputs=ir.types_of(args))
    marks = _marks(function.attrs.get("arg_attrs"), entry.args, args)
    return function.replace(regions=[region], attrs={"function_type": type, "arg_attrs": marks})


def with_results(function: Op, results: Sequence[Value]) -> Op:
    """For a function of one block."""
    *ops, end = function.body.ops
    if tuple(results) == end.operands:
        return function
    type = replace(function["function_type"], results=ir.types_of(results))
    marks = _marks(function.attrs.get("res_attrs"), end.operands, results)
    function = function.with_ops([*ops, end.replace(operands=results)])
    return function.replace(attrs={"function_type": type, "res_attrs": marks})


def _marks(attr: ir.Attribute | None, old: Sequence[Value], new: Sequence[Value]) -> ir.ArrayAttr | None:
    known = dict(zip(old, attr.items, strict=False)) if isinstance(attr, ir.ArrayAttr) else {}
    marks = tuple(known.get(value, ir.NO_ATTRS) for value in new)
    return ir.ArrayAttr(marks) if any(each is not ir.NO_ATTRS for each in marks) else None


def _swept(module: Module, before: Case) -> Module:
    """Without the ops, arguments and symbols that have lost their users. Those that had none may matter to a pass."""
    ops = list(module.walk())
    counts, dead = ir.use_counts(module.ops), set[Op]()
    idle = {value for op in before.ops if not any(map(before.uses.users, op.results)) for value in op.results}
    idle |= {arg for root in before.roots for arg in root.body.args if not before.uses.users(arg)}
    for op in reversed(ops):
        if op.results and not any(counts[each] or each in idle for each in op.results) and ir.is_removable(op):
            going = [each for each in ir.all_ops([op]) if each not in dead]
            dead.update(going)
            counts.subtract(value for each in going for value in each.operands)
    while unnamed := _unnamed([op for op in ops if op not in dead], before.referenced - {before.entry}):
        dead.update(ir.all_ops(unnamed))
    roots = {root.symbol for root in before.roots}

    def cleared(op: Op) -> Iterator[Op]:
        if op not in dead:
            op = op.map_ops(cleared) if op.regions and dead else op
            if "function" in op.decl.traits and op.symbol in roots and op.regions[0].blocks:
                op = without_arguments(op, lambda arg: not counts[arg] and arg not in idle)
            yield op

    return module.with_op(module.op.map_ops(cleared))


def _unnamed(ops: Sequence[Op], names: Collection[str | None]) -> list[Op]:
    named = symbols_named_by(ops) if names else set()
    return [op for op in ops if names and op.symbol in names and op.symbol not in named]


def without_arguments(function: Op, goes: Callable[[Value], bool]) -> Op:
    kept = [arg for arg in function.body.args if not goes(arg)]
    return function if len(kept) == len(function.body.args) else with_arguments(function, kept)
