"""The clean-ups of statements, each a function from body to body."""

from tensorlab.loops.cleanup.checking import keeping_errors
from tensorlab.loops.cleanup.dead_stores import remove_overwritten, remove_unread
from tensorlab.loops.cleanup.forwarding import forward_stores
from tensorlab.loops.cleanup.guards import hoist_guards, tighten_ranges
from tensorlab.loops.cleanup.shrinking import shrink_buffers
from tensorlab.loops.cleanup.sinking import sink_buffers
from tensorlab.loops.cleanup.steps import Cleanup, Steps, cleaned
