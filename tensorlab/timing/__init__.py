"""How fast programs run: timing them, comparing two, and searching among many."""

from tensorlab.timing.benchmarking import Timings, benchmark
from tensorlab.timing.comparing import Comparison, compare
from tensorlab.timing.optimizing import optimize
from tensorlab.timing.profiling import profile
from tensorlab.timing.tuning import Tuning, tune
