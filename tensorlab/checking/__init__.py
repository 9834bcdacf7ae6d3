"""Whether two programs compute the same, and which rewrite is to blame if they do not."""

from tensorlab.checking.blame import Blame, trace
from tensorlab.checking.equivalence import check
from tensorlab.checking.external import external_pass
from tensorlab.checking.foreign import load_trace
from tensorlab.checking.verdict import Verdict
