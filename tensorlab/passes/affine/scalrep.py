"""The `affine-scalrep` pass: values that pass through memory become plain values.

Unlike `forward-stores` it works on ops, so it keeps their order, and takes any function, even with aliased memrefs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache

from tensorlab.analysis.aliasing import Aliasing, changed_by, element_of
from tensorlab.analysis.control_flow import flow_of
from tensorlab.analysis.dataflow import Point, Step, forward
from tensorlab.ir import Module, Mutator, Op, OpDecl, Region, Value
from tensorlab.ir.effects import is_container
from tensorlab.ir.memory_access import element_access
from tensorlab.rewrite import Log, OpRule, rewrite_greedily

_REMEMBERED = 256  # Each write is compared with every remembered element, so a limit keeps the pass linear.

Available = tuple[Op, ...]
"""The loads and stores that have run on every path, and whose elements still hold their values."""


def affine_scalrep(module: Module, log: Log) -> Module:
    """Replaces a load by the value that its element is known to hold, and removes buffers that nothing reads."""
    aliasing = Aliasing(module)
    held = dict(_held_values(module.op.regions[0], aliasing))

    class Forwarding(Mutator):
        def mutate_op(self, op: Op) -> Value | None:
            if log.is_full or not op.results or op.results[0] not in held:
                return None
            log.record("forward-load", [op])
            value = op.result
            while value in held:  # What was stored may be a load that goes too.
                value = held[value]
            return value

    module = Forwarding()(module) if held else module
    read = {value for op in module.walk() for value in op.operands if not _changes(op.decl) or value is not _memref(op)}
    unread = aliasing.allocations - read
    erase = OpRule("unread-buffer", _changes, lambda op, _: [] if _memref(op) in unread else None)
    return rewrite_greedily(module, [erase], log)


def _held_values(region: Region, aliasing: Aliasing) -> Iterator[tuple[Value, Value]]:
    """The result of each load whose element is at hand, with the value that it is equal to."""
    accesses = {op: element_of(op) for op in _ops_with_effects(region)}
    counts = Counter(each for each in accesses.values() if each and None not in each.subscripts)
    elements = {op: at for op, at in accesses.items() if at and counts[at] > 1 and element_access(op) != "update"}
    inside = cache(lambda op: set(op.walk()))

    def transfer(step: Step, available: Available) -> Available:
        if isinstance(step, Point):  # A value ends with its region.
            return tuple(x for x in available if not isinstance(step.node, Op) or x not in inside(step.node))
        assert isinstance(step, Op)
        own = accesses[step]
        own = None if own and aliasing.may_overlap_itself(own.memref) else own
        for memref in set(changed_by(step)) if available else ():
            at_risk = (x for x in available if aliasing.may_alias(memref, elements[x].memref))
            lost = {x for x in at_risk if not (own and own.surely_differs_from(elements[x]))}
            available = tuple(x for x in available if x not in lost)
        return (*available, step)[-_REMEMBERED:] if step in elements else available

    def join(a: Available, b: Available) -> Available:
        return tuple(filter(set(b).__contains__, a))

    nothing: Available = ()
    before = forward(flow_of(region, accesses), nothing, transfer, join).before if elements else {}
    for op in accesses:
        for earlier in before.get(op, ()) if op.results and op in elements else ():
            if elements[earlier] == elements[op]:
                yield op.result, earlier.result if earlier.results else earlier.operands[0]
                break
        for inner in op.regions if "unknown" not in op.decl.traits else ():
            yield from _held_values(inner, aliasing)


def _ops_with_effects(region: Region) -> Iterator[Op]:
    """In place of a loop or a branch, those inside it."""
    for op in (op for block in region.blocks for op in block.ops):
        if is_container(op):
            yield from (each for inner in op.regions for each in _ops_with_effects(inner))
        elif op.regions or op.decl.traits.isdisjoint(("pure", "terminator")):
            yield op


def _changes(decl: OpDecl) -> bool:
    """Whether all that an op does is to write or free one memref."""
    return list(decl.effects.values()) in (["write"], ["free"]) and not decl.results


def _memref(op: Op) -> Value:
    (name,) = op.decl.effects
    memref: Value = op[name]
    return memref
