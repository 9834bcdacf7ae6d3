"""The clean-ups of `loops`, as passes."""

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
    """Moves a local buffer into the innermost loop or branch that needs it, so that each iteration has its own."""
    return clean_nests(module, log, sink_buffers)


def shrink_buffers_pass(module: Module, log: Log) -> Module:
    """Cuts a local buffer down to the window of it that is used. A single element becomes a plain value."""
    return clean_nests(module, log, keeping_errors(shrink_buffers))


def forward_stores_pass(module: Module, log: Log) -> Module:
    """Replaces a load by what was stored, across loops, if that is a constant or is read only once.

    The stores that are then dead go, as in `remove-dead-stores`.
    """
    return clean_nests(module, log, keeping_errors(forward_stores, remove_dead_stores))


def remove_dead_stores_pass(module: Module, log: Log) -> Module:
    """Removes stores that are overwritten or never read, and the locals and loops that this leaves idle."""
    return clean_nests(module, log, keeping_errors(remove_dead_stores))


def hoist_guards_pass(module: Module, log: Log) -> Module:
    """Merges neighbouring branches on one condition, and lifts a guard out of the loops that do not change it."""
    return clean_nests(module, log, hoist_guards)
