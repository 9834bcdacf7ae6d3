"""The clean-ups of `loops`, as passes.

They reason with linear inequalities and not with isl, and leave what they cannot prove. They also leave a buffer that
an op takes whole, as a copy or a call does, the inside of a `loop.matmul`, and a function to which a call may give the
same memory twice. A function that they change comes back as `raise-to-affine` would write it.
"""

from __future__ import annotations

from tensorlab.ir import Module
from tensorlab.loops.cleanup import (
    forward_stores,
    hoist_guards,
    keeping_errors,
    remove_dead_stores,
    shrink_buffers,
    sink_buffers,
)
from tensorlab.passes.loop.nests import clean_nests
from tensorlab.rewrite import Log


def sink_buffers_pass(module: Module, log: Log) -> Module:
    """Moves a local buffer into the innermost loop or branch that needs it, so that each iteration has its own.

    It moves into a loop only if every iteration writes the elements that it then reads. This and the other clean-ups of
    buffers leave alone one that an op takes whole, as a copy or a call does, and any function to which a call may give
    the same memory twice.
    """
    return clean_nests(module, log, sink_buffers)


def shrink_buffers_pass(module: Module, log: Log) -> Module:
    """Cuts a local buffer down to a window of constant size that holds all the elements that are used.

    An axis of one element is removed, and a single element becomes a plain value. Apply `sink-buffers` first. A
    condition that goes through `loop.unbound` does not narrow the window.
    """
    return clean_nests(module, log, keeping_errors(shrink_buffers))


def forward_stores_pass(module: Module, log: Log) -> Module:
    """Replaces a load by the value that was stored, even if another loop stored it.

    A constant is always forwarded. Another value is forwarded if its local buffer is read in one place, and if it would
    not be computed more often. The stores that are then dead are removed, as by `remove-dead-stores`.
    """
    return clean_nests(module, log, keeping_errors(forward_stores, remove_dead_stores))


def remove_dead_stores_pass(module: Module, log: Log) -> Module:
    """Removes stores that are overwritten or never read, and the locals and loops that this leaves unused.

    An access that it removes leaves an assertion, unless it is proved to be in bounds.
    """
    return clean_nests(module, log, keeping_errors(remove_dead_stores))


def hoist_guards_pass(module: Module, log: Log) -> Module:
    """Merges neighbouring branches on one condition, and lifts a branch out of the loops that do not change its test.

    Apply it before `simplify-bounds`.
    """
    return clean_nests(module, log, hoist_guards)
