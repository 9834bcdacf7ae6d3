"""Walks two programs side by side. They must have the same effects and loops, in the same order, on equal values.

The ops between those may differ. A value that only the second program computes is proved equal to one of the first's,
and from then on is that node. So the ops that follow are shared again, and each proof stays small.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, zip_longest

from tensorlab.analysis.aliasing import changed_by
from tensorlab.checking.proofs.cutting.nodes import Node
from tensorlab.checking.proofs.cutting.windows import Windows
from tensorlab.checking.proofs.cutting.zeros import loose_after
from tensorlab.checking.proofs.reals.ranges import Range
from tensorlab.checking.proofs.work import spend
from tensorlab.ir import (
    Block,
    FloatType,
    Module,
    Op,
    Region,
    ShapedType,
    Value,
    free_values,
    has_only,
    jax_rule,
    structural_equal,
    types_of,
)
from tensorlab.ir.effects import function_run_by, is_call
from tensorlab.ir.memory_access import ALLOCATION, MEMORY_ACCESS, VIEW
from tensorlab.ir.uses import symbols_reached, symbols_used, weight_of

Env = dict[Value, Node]
Event = tuple[Op, Env]
"""An op that the other program must have too, with the values that it can see."""

_MAX_CANDIDATES = 3
_MAX_DEPTH = 24


class MismatchError(Exception):
    """The programs are not shown to be equal. That does not mean that they differ."""


def _is_node(op: Op) -> bool:
    """A number that comes from no operand, as `linalg.index` gives, depends on where the op stands."""
    if weight_of(op):
        return True
    gives_a_number = not all(isinstance(result.type, ShapedType) for result in op.results)
    if gives_a_number and not op.operands and "constant" not in op.decl.traits:
        return False
    ops = [op, *op.walk()]
    is_plain = all(each.decl.traits.isdisjoint(("loop", "collective")) and not symbols_used(each) for each in ops)
    return is_plain and bool(op.results) and "terminator" not in op.decl.traits and has_only(op)


def _are_one_op(a: Node, b: Node) -> bool:
    """Apart from their operands and regions."""
    return bool(a.op and b.op and a.op.decl is b.op.decl and (a.op.signature, a.at) == (b.op.signature, b.at))


def _may_compute_floats(op: Op) -> bool:
    """Of an op that is no node. What its regions or its callee compute is seen there."""
    made = [value.type.scalar for value in (*op.results, *filter(None, changed_by(op)))]
    is_cast = op.decl in VIEW and op.operands[0].type.scalar is not op.results[0].type.scalar
    only_moves = op.decl in MEMORY_ACCESS or op.decl in ALLOCATION or (op.decl in VIEW and not is_cast)
    return not (only_moves or op.regions or is_call(op)) and any(isinstance(type, FloatType) for type in made)


def _has_a_meaning(op: Op) -> bool:
    return "terminator" in op.decl.traits or bool(op.decl.run or jax_rule(op.decl))


class Lockstep:
    def __init__(self, a: Module, b: Module, windows: Windows) -> None:
        self.a, self.b, self.windows, self.samples = a, b, windows, windows.samples
        self._passed_on: list[Node] = []
        """The nodes that may reach memory, or an argument of a region."""
        self._has_unseen_floats = False
        """Whether a float may get there that is no node, as from a global."""
        self._nodes: ChainMap[Hashable, Node] = ChainMap()
        """Those that are computed whenever the running block is."""
        self._firsts: list[Node] = []
        """Those of them that the first program has."""
        self._all_firsts: list[Node] = []
        """In any block, each after its operands."""
        self._merged: dict[Node, Node] = {}
        self._proved: dict[tuple[Node, Node, bool], bool] = {}
        self._symbols: set[str] = set()

    def entries(self, a: Op, b: Op) -> None:
        """Raises `MismatchError` unless it has the proof."""
        if a["function_type"] is not b["function_type"]:
            raise MismatchError
        self._regions(a.regions[0], b.regions[0], {}, {}, is_entry=True)
        if self.windows.trusts_unknowns and self._may_pass_on_an_infinity():
            raise MismatchError
        if self._may_read_the_sign_of_a_zero():
            raise MismatchError

    def _may_read_the_sign_of_a_zero(self) -> bool:
        """Once a loose value is passed on, it may come back from any memory, loop or region."""
        nodes, ranges = self._all_firsts, self.windows.ranges
        loose = loose_after(self.windows.loose, nodes, ranges)
        if loose is None or loose.isdisjoint(self._passed_on):
            return loose is None
        loose |= {x for x in nodes if x.is_float and not x.is_argument and (not x.op or x.op.regions)}
        return self._has_unseen_floats or loose_after(loose, nodes, ranges) is None

    def _may_pass_on_an_infinity(self) -> bool:
        """If not, then by induction memory and loops hold none, as the range analysis supposes."""
        return self._has_unseen_floats or any(self.windows.ranges.of(x) & Range.INFINITE for x in self._passed_on)

    # Control flow and effects.

    def _regions(self, a: Region, b: Region, first: Env, second: Env, is_entry: bool = False) -> None:
        labels = {x.label: y.label for x, y in zip(a.blocks, b.blocks, strict=False)}
        if [types_of(block.args) for block in a.blocks] != [types_of(block.args) for block in b.blocks]:
            raise MismatchError
        with self._scope():
            for x, y in zip(a.blocks, b.blocks, strict=True):
                # Only the entry block is sure to run before the others.
                with self._scope(is_kept=x is a.entry):
                    self._share(x.args, y.args, first, second, is_entry and x is a.entry)
                    for ours, theirs in zip_longest(
                        self._events(x.ops, first, True), self._events(y.ops, second, False)
                    ):
                        if not ours or not theirs or (*map(labels.get, ours[0].successors),) != theirs[0].successors:
                            raise MismatchError
                        self._match(ours, theirs, is_result=is_entry and "returns" in ours[0].decl.traits)

    @contextmanager
    def _scope(self, is_kept: bool = False) -> Iterator[None]:
        nodes, count = self._nodes, len(self._firsts)
        self._nodes = nodes if is_kept else nodes.new_child()
        try:
            yield
        finally:
            self._nodes = nodes
            del self._firsts[len(self._firsts) if is_kept else count :]

    def _share(
        self, a: Sequence[Value], b: Sequence[Value], first: Env, second: Env, are_arguments: bool = False
    ) -> None:
        nodes = [Node(value.type, is_argument=are_arguments) for value in a]
        first.update(zip(a, nodes, strict=True))
        second.update(zip(b, nodes, strict=True))
        self._firsts += nodes
        self._all_firsts += nodes

    def _match(self, ours: Event, theirs: Event, is_result: bool) -> None:
        (a, first), (b, second) = ours, theirs
        if a.signature != b.signature or len(a.regions) != len(b.regions):
            raise MismatchError
        for x, y in zip(a.operands, b.operands, strict=True):
            if not self._are_equal(node := _look_up(first, x), self._settled(_look_up(second, y)), is_result):
                raise MismatchError
            self._passed_on += [] if is_result else [node]
        self._has_unseen_floats |= _may_compute_floats(a)
        for symbol in symbols_used(a):
            self._match_symbols(symbol.name)
        for regions in zip(a.regions, b.regions, strict=True):
            self._regions(*regions, first, second)
        self._share(a.results, b.results, first, second)

    def _match_symbols(self, name: str) -> None:
        """A function that calls itself may assume what is being shown."""
        if name in self._symbols:
            return
        self._symbols.add(name)
        a, b = self.a.symbols.get(name), self.b.symbols.get(name)
        if a is None or b is None:
            raise MismatchError
        self._has_unseen_floats |= "function" not in a.decl.traits
        if "function" in a.decl.traits and a.decl is b.decl and a["function_type"] is b["function_type"]:
            nodes, firsts, self._nodes, self._firsts = self._nodes, self._firsts, ChainMap(), []
            self._regions(a.regions[0], b.regions[0], {}, {})
            self._nodes, self._firsts = nodes, firsts
        elif symbols_used(a) or a.regions or not structural_equal(a, b):
            raise MismatchError

    def _events(self, ops: Sequence[Op], env: Env, is_first: bool) -> Iterator[Event]:
        """Makes nodes of the ops between them."""
        for op in ops:
            spend(1)
            if not all(map(_has_a_meaning, [op, *op.walk()])):
                raise MismatchError
            if body := self._inlined(op, self.a if is_first else self.b):
                inner = (
                    env if op.regions else dict(zip(body.args, [_look_up(env, x) for x in op.operands], strict=True))
                )
                yield from self._events(body.ops[:-1], inner, is_first)
                env.update(zip(op.results, [inner[value] for value in body.terminator.operands], strict=True))
            elif _is_node(op):
                self._add(op, env, is_first)
            elif "drop" not in op.decl.traits:
                yield op, env

    def _inlined(self, op: Op, module: Module) -> Block | None:
        """The body that the op runs once, unless it has effects, such as memory that lasts until it returns."""
        owner = module.symbols.get(name) if (name := function_run_by(op)) else op if "fused" in op.decl.traits else None
        if owner is None or len(owner.regions[0].blocks) != 1 or owner in symbols_reached([owner], module.symbols.get):
            return None
        ops = owner.regions[0].entry.ops
        is_pure = all(function_run_by(each) or each.regions or has_only(each) for each in owner.walk())
        return owner.regions[0].entry if is_pure and "returns" in ops[-1].decl.traits else None

    # Values.

    def _add(self, op: Op, env: Env, is_first: bool) -> None:
        inputs = {value: _look_up(env, value) for value in free_values(op)}
        if not is_first:
            inputs = {value: self._settled(node) for value, node in inputs.items()}
        for at, result in enumerate(op.results):
            new = Node(result.type, op, inputs, at)
            env[result] = node = self._nodes.setdefault((new.form, *new.operands), new)
            if is_first:
                self._firsts += [node] * (not node.in_first)
                self._all_firsts += [node] * (not node.in_first)
                node.in_first = True
            else:
                node.in_second = True
                if node is new and node.may_fail and self._settled(node) is node:
                    raise MismatchError

    def _settled(self, node: Node) -> Node:
        """The first program's node that this one is shown to equal, or else itself."""
        if not node.in_first and node not in self._merged:
            typed = sorted((x for x in self._firsts if x.type is node.type), key=lambda x: not _are_one_op(x, node))
            alike = (x for x in typed if self.samples.look_alike(x, node, unknown=_are_one_op(x, node)))
            self._merged[node] = next((x for x in islice(alike, _MAX_CANDIDATES) if self._are_equal(x, node)), node)
            self._merged[node].in_second = True
        return self._merged.get(node, node)

    def _are_equal(self, a: Node, b: Node, is_result: bool = False, depth: int = 0) -> bool:
        if a is b:
            return True
        if (key := (a, b, is_result)) not in self._proved:
            may_be = a.type is b.type and self.samples.look_alike(a, b, unknown=True)
            self._proved[key] = may_be and (self._are_congruent(a, b, depth) or self.windows.prove(a, b, is_result))
        return self._proved[key]

    def _are_congruent(self, a: Node, b: Node, depth: int) -> bool:
        """Whether they are the same op on equal operands, with equal regions."""
        if not a.op or not b.op or not _are_one_op(a, b) or depth > _MAX_DEPTH:
            return False
        operands = zip(a.op.operands, b.op.operands, strict=True)
        if not all(self._are_equal(a.inputs[x], b.inputs[y], depth=depth + 1) for x, y in operands):
            return False
        self._passed_on += a.operands if a.op.regions else []
        try:
            for regions in zip(a.op.regions, b.op.regions, strict=True):
                self._regions(*regions, dict(a.inputs), dict(b.inputs))
        except MismatchError:
            return False
        return True


def _look_up(env: Env, value: Value) -> Node:
    """A block may use a value of one that comes later in the text."""
    if value not in env:
        raise MismatchError
    return env[value]
