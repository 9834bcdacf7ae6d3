"""`optimize`: a search for the pipeline that makes a whole model fastest.

`alternatives` has the passes that it chooses among, and `candidates` makes a pipeline of some choices. `proposals` says
what to try next, by the `shares` of a profile. `search` tries it within a `budget`: the `lab` makes checked `entrants`,
which meet in `duels`.
"""

from tensorlab.timing.optimizing.entry import optimize
