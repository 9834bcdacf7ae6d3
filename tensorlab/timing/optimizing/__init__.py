"""`optimize`: a search for the pipeline that makes a whole model fastest.

`alternatives` has the passes that it chooses among, and `candidates` makes a pipeline of some choices. `search` decides
what to try next, with the `shares` of a profile and within a `budget`. `lab` makes checked `entrants` of them,
which meet in `duels`.
"""

from tensorlab.timing.optimizing.entry import optimize
