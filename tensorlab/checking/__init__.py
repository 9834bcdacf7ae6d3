"""Whether two programs compute the same; and if not, which rewrite is to blame, and a small program that shows it.

| File | Job |
|---|---|
| `equivalence.py`, `experiment.py` | Choose the functions and the trials, and say what those show |
| `inputs.py`, `values.py`, `hints.py`, `sizes.py` | Make the arguments, from examples and from the programs' text |
| `trials.py`, `tolerance.py` | Judge one trial. The cheapest test comes first, and can only be too strict |
| `accuracy.py`, `widening.py` | Estimate the first program's rounding error: against 64 bits, then under noise |
| `divergence.py` | Follows both programs side by side, to find the first op at which they differ |
| `stepwise.py`, `chains.py`, `conventions.py` | Check each step of a trace against the last version that could run |
| `bisection.py`, `reproducers.py` | Find the wrong rewrite, and a few ops that show it |
| `reducing/` | Shrinks a failing program by delta debugging. An edit need not keep the meaning |
| `proofs/` | `prove` |

The number of trials follows from a count of ops that leaves out the runs for accuracy. Whether those are needed depends
on the processor's rounding, and a verdict's text must not.
"""

from tensorlab.checking.blame import Blame, trace
from tensorlab.checking.equivalence import check
from tensorlab.checking.external import external_pass
from tensorlab.checking.foreign import load_trace
from tensorlab.checking.proofs.proving import prove
from tensorlab.checking.reducing.reduction import Reduction, reduce
from tensorlab.checking.verdict import Verdict
