"""Experiments on programs: whether two agree, which rewrite is to blame, and which is faster."""

from tensorlab.experiment.blame import Blame, trace
from tensorlab.experiment.comparing import Comparison, compare
from tensorlab.experiment.equivalence import check
from tensorlab.experiment.foreign import external_pass, load_trace
from tensorlab.experiment.timing import Timings, benchmark
from tensorlab.experiment.tuning import Tuning, tune
from tensorlab.experiment.verdict import Verdict
