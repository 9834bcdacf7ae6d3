"""The clean-ups that schedules need, as functions from body to body and as passes."""

from __future__ import annotations

from tensorlab.ir import Module
from tensorlab.rewrite import Log, register
from tensorlab.transforms._nests import Cleanup, Steps, clean_nests, cleaned
from tensorlab.transforms.cleanup.checking import keeping_errors
from tensorlab.transforms.cleanup.dead_stores import remove_overwritten, remove_unread
from tensorlab.transforms.cleanup.forwarding import forward_stores
from tensorlab.transforms.cleanup.guards import hoist_guards, tighten_ranges
from tensorlab.transforms.cleanup.shrinking import shrink_buffers
from tensorlab.transforms.cleanup.sinking import sink_buffers


@register("sink-buffers")
def sink_buffers_pass(module: Module, log: Log) -> Module:
    """Moves a local buffer into the innermost loop or branch that needs it, so that each trip has its own."""
    return clean_nests(module, log, sink_buffers)


@register("shrink-buffers")
def shrink_buffers_pass(module: Module, log: Log) -> Module:
    """Cuts a local buffer down to the window of it that is used. A single element becomes a plain value."""
    return clean_nests(module, log, keeping_errors(shrink_buffers))


@register("forward-stores")
def forward_stores_pass(module: Module, log: Log) -> Module:
    """Replaces a load by what was stored, across loops, if that is a constant or is read only once."""
    return clean_nests(module, log, keeping_errors(forward_stores, remove_unread))


@register("remove-dead-stores")
def remove_dead_stores_pass(module: Module, log: Log) -> Module:
    """Removes stores that are overwritten or never read, and the locals and loops that this leaves idle."""
    return clean_nests(module, log, keeping_errors(remove_overwritten, remove_unread))


@register("hoist-guards")
def hoist_guards_pass(module: Module, log: Log) -> Module:
    """Merges neighbouring branches on one condition, and lifts a guard out of the loops that do not change it."""
    return clean_nests(module, log, hoist_guards)
