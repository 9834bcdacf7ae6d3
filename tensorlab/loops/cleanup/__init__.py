"""The clean-ups of statements, each a function from body to body.

Schedules, the passes, the vectoriser and gradients all use these. They rest on two analyses. `must_write` goes
forwards and finds what has surely been written, for `sinking` and `forwarding`. `liveness` goes backwards and finds
what will still be read, for `dead_stores`.
"""

from tensorlab.loops.cleanup.checking import keeping_errors
from tensorlab.loops.cleanup.dead_stores import remove_dead_stores, sliced
from tensorlab.loops.cleanup.forwarding import forward_stores, forwarded
from tensorlab.loops.cleanup.guards import hoist_guards, tighten_ranges
from tensorlab.loops.cleanup.shrinking import shrink_buffers
from tensorlab.loops.cleanup.sinking import sink_buffers
from tensorlab.loops.cleanup.steps import Cleanup, Steps, cleaned
from tensorlab.loops.cleanup.temporaries import without_temporaries
