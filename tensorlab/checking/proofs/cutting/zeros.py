"""Numbers that are equal over the reals may be zeros of different signs, and `tanh(1 / x)` tells those apart.

Such a value is called loose here. It may replace the other only if no later op reads the sign of its zero.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from jax.extend.core import JaxprEqn

from tensorlab.checking.proofs.cutting.evaluation import NodeEvaluator, RangeAnalysis, can_be_traced
from tensorlab.checking.proofs.cutting.nodes import Node
from tensorlab.checking.proofs.jaxprs.interpreter import CALLS
from tensorlab.checking.proofs.jaxprs.ranges import Ranges, range_of
from tensorlab.checking.proofs.reals.ranges import Range
from tensorlab.checking.proofs.work import limited
from tensorlab.ir import RunError, UnsupportedError
from tensorlab.ir.machine import Array

_ONLY_PASS_ON = "contraction", "layout", "broadcast"
_MAY_READ_SIGNS = "atan2", "bitcast_convert_type", "cond", "scan", "while"
_POLES = {"div": 1, "rsqrt": 0, "pow": 0, "integer_pow": 0, "digamma": 0, "polygamma": 1}
"""The operand whose zero gives an infinity of the same sign."""
_EVEN = "abs", "square", "exp"


def loose_after(loose: set[Node], nodes: Iterable[Node], ranges: RangeAnalysis) -> set[Node] | None:
    """With all that the loose ones make loose, or `None` if an op may read such a sign. Operands must come first."""
    loose, tracker = set(loose), _Tracker()
    evaluator = NodeEvaluator(ranges.samples, tracker)
    for node in nodes:
        if not node.op or loose.isdisjoint(node.operands):
            continue
        is_loose = node.is_float
        if node.op.decl.traits.isdisjoint(_ONLY_PASS_ON):
            values, result = {x: ranges.value_of(x) for x in node.operands}, None
            tracker.loose = [values[x] for x in node.operands if x in loose]
            with suppress(UnsupportedError, RunError), limited():
                result = evaluator.result_of(node, values) if can_be_traced(node) else None
            if result is None or tracker.has_read_a_sign:
                return None
            is_loose &= tracker.is_loose(result)
        loose.update([node] * is_loose)
    return loose


class _Tracker(Ranges):
    def __init__(self) -> None:
        super().__init__(is_strict=False)
        self.loose: list[Array] = []
        self.has_read_a_sign = False

    def is_loose(self, x: Array) -> bool:
        return any(x is each for each in self.loose) and bool(range_of(x) & Range.ZERO)

    def apply(self, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
        name, results = equation.primitive.name, super().apply(equation, *operands)
        if name in CALLS or not any(map(self.is_loose, operands)):
            return results
        is_pole = name in _POLES and self.is_loose(operands[_POLES[name]]) and range_of(results[0]) & Range.INFINITE
        self.has_read_a_sign |= bool(is_pole) or name in _MAY_READ_SIGNS
        if name not in _EVEN and not (name == "mul" and operands[0] is operands[1]):
            self.loose += [x for x in results if x.dtype.kind not in "biu"]
        return results
