"""Rules, the driver that applies them, pipelines, and the record of their steps."""

from tensorlab.rewrite.driver import rewrite_greedily
from tensorlab.rewrite.folding import Fold
from tensorlab.rewrite.log import Log, Rewrite
from tensorlab.rewrite.misses import Miss
from tensorlab.rewrite.pipeline import Pipeline, steps_of
from tensorlab.rewrite.registry import Catalog, Pass, ops, passes
from tensorlab.rewrite.rewriter import Rewriter
from tensorlab.rewrite.rules import Rule, RuleSet, TraitRule, rule
from tensorlab.rewrite.tracing import Step, Trace, apply, require_module, trace
