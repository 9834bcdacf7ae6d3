"""Loop schedules: steps that change the order of a nest's work and the place of its data, and never its result.

A step is a function from `Draft` to `Draft`, and `Schedule` chains them. Nothing here measures time.

A split bounds its short tile with `min` and not with a guard, which keeps nests perfect. `pack` and `pad` let one
kernel of constant size serve all the tiles of a product, where `separate_tail` would make up to four. A step keeps the
statements that it does not change, and the IR is written only when it is asked for, so trying a step is cheap.
"""

from tensorlab.scheduling.schedule import Schedule
