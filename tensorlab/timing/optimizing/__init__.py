"""`optimize`: a search for the pipeline that makes a whole model fastest.

`alternatives` has the passes that it chooses among, and `candidates` makes a pipeline of some choices. `proposals` says
what to try next, by the `shares` of a profile. `search` tries it within a `budget`: the `lab` makes checked `entrants`,
which meet in `duels`.

A choice names a kind of layer, with exceptions by site, so it still holds when an earlier pass changes the shapes.
A candidate is compared with the original under XLA, whose rounding error is estimated by one run with noise in its
weights: the 64-bit runs of `check` would cost too much.
"""

from tensorlab.timing.optimizing.entry import optimize
