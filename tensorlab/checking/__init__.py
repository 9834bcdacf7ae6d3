"""Whether two programs compute the same; and if not, which rewrite is to blame, and a small program that shows it."""

from tensorlab.checking.blame import Blame, trace
from tensorlab.checking.equivalence import check
from tensorlab.checking.external import external_pass
from tensorlab.checking.foreign import load_trace
from tensorlab.checking.proofs.proving import prove
from tensorlab.checking.reducing.reduction import Reduction, reduce
from tensorlab.checking.verdict import Verdict
