"""Loop schedules: steps that change the order of a nest's work and the place of its data, and never its result.

A step is a function from `Draft` to `Draft`, and `Schedule` chains them. Nothing here measures time.
"""

from tensorlab.scheduling.schedule import Schedule
