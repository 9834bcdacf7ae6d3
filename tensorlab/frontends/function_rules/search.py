"""Going through a program, op by op, for the parts that might compute a function."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.frontends.function_rules.graph import Graph, Node
from tensorlab.frontends.function_rules.matching import Candidate, Matcher
from tensorlab.ir import Module, Op, all_ops
from tensorlab.ir.uses import symbols_reached


class Search:
    def __init__(self, matcher: Matcher, module: Module) -> None:
        self.matcher, self.graph = matcher, Graph(module)
        composites = [op for op in module.walk() if "decomposed" in op.decl.traits]
        self._decompositions = set(symbols_reached(composites, self.graph.symbols.get))
        """They are searched where they are used. A change to one would leave its derivative rule as it was."""
        self._skipped = {value for op in all_ops(self._decompositions) for value in op.results}
        self._nodes: list[Node] = []

    def candidates(self, op: Op) -> Iterator[Candidate]:
        """Those that end in this op, or inside it. Ops must come in program order."""
        if not self._skipped.isdisjoint(op.results):
            return
        start = len(self.graph.nodes)
        results = self.graph.add(op)
        self._nodes = self.graph.nodes[start:]
        is_searched = "call" in op.decl.traits and self.graph.callee(op) not in self._decompositions
        for root in self._nodes:
            for candidate in () if root.inner else self.matcher.candidates(root):
                # What lies wholly in a function is found there, once for all its callers.
                if not (is_searched and all(node.position in results[0].inside for node in candidate.cut.cone)):
                    yield candidate

    def composite_around(self, match: Candidate) -> Op | None:
        """A composite that the latest op's match ends in the middle of. Opening it would lose its derivative rule."""
        root = match.cut.root
        for node in self._nodes:
            op = node.op if root.position in node.inside else None
            if op and "decomposed" in op.decl.traits and (node.core is not root or len(op.results) > 1):
                return op
        return None
