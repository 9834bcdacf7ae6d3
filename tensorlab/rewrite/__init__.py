"""Rules, the driver that applies them, pipelines, and the record of their steps."""

from tensorlab.rewrite.catalog import Catalog, ops
from tensorlab.rewrite.confinement import steps_within
from tensorlab.rewrite.conversion import convert
from tensorlab.rewrite.driver import rewrite_greedily
from tensorlab.rewrite.folding import Fold
from tensorlab.rewrite.log import Log, Miss, Rewrite
from tensorlab.rewrite.pipeline import Pass, Pipeline, find_pass, passes, steps_of
from tensorlab.rewrite.rewriter import Rewriter
from tensorlab.rewrite.rules import OpRule, PatternRule, Rule, RuleSet, rule
from tensorlab.rewrite.tracing import Failure, Step, Trace, apply, require_module, trace
