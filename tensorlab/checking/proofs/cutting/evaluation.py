"""Runs the op of a node through its JAX rule: on formulas for a proof, and on ranges for what the proof may assume."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from tensorlab.backends.program import Step, array_dims, holds_numbers
from tensorlab.backends.reference.machine import Hooks, Reference
from tensorlab.checking.proofs.cutting.nodes import Node, upwards
from tensorlab.checking.proofs.cutting.samples import Samples, some_shape
from tensorlab.checking.proofs.execution.meanings import narrows
from tensorlab.checking.proofs.jaxprs import run_jax_rule
from tensorlab.checking.proofs.jaxprs.interpreter import Interpreter
from tensorlab.checking.proofs.jaxprs.ranges import Abstract, Ranges, range_of
from tensorlab.checking.proofs.reals.ranges import Range
from tensorlab.checking.proofs.symbolic import elementwise
from tensorlab.checking.proofs.work import limited
from tensorlab.ir import MemRefType, RunError, UnsupportedError
from tensorlab.ir.machine import Array


class NodeEvaluator(Reference):
    def __init__(self, samples: Samples, interpreter: Interpreter) -> None:
        super().__init__(samples.program, Hooks())
        self.function, self.interpreter = samples.function, interpreter
        self.faults: list[Array] = []
        """The conditions under which the last op goes wrong."""

    def fail_if(self, condition: Array, message: str, *details: object) -> None:
        self.faults.append(condition)

    undefined_if = poison_if = fail_if

    def result_of(self, node: Node, values: Mapping[Node, Array]) -> Array:
        op = node.op
        assert op
        scope, self.faults = {value: values[each] for value, each in node.inputs.items()}, []
        operands, step = [scope[value] for value in op.operands], Step(op)
        if narrows(op) and not self.interpreter.is_strict:
            dtype = node.type.dtype
            return self.interpreter.each(partial(elementwise, "narrow", dtype=dtype), *operands, dtype=dtype)
        return step.results(run_jax_rule(self, op, step.jax, operands, scope, self.interpreter))[node.at]


def is_array(node: Node) -> bool:
    return holds_numbers(node.type) and not isinstance(node.type, MemRefType)


class RangeAnalysis:
    """Which kinds of number each node may hold.

    It supposes that no infinity is in memory or is carried by a loop, which the caller must show by induction.
    """

    def __init__(self, samples: Samples, has_specials: bool) -> None:
        self.samples, self.has_specials = samples, has_specials
        """Whether the arguments may be infinite or NaN, since the first program tests for that."""
        self._evaluator = NodeEvaluator(samples, Ranges(is_strict=False))
        self._values: dict[Node, Array] = {}
        self._ranges: dict[Node, Range] = {}
        self._masked: set[Node] = set()

    def of(self, root: Node) -> Range:
        for node in upwards([root], lambda node: node in self._ranges or node.is_constant):
            if node not in self._ranges:
                self._values[node] = value = self._value(node) if is_array(node) else None
                self._ranges[node] = found = _range_of_other(node) if value is None else range_of(value)
                if found & Range.INFINITE and (node.is_constant or self._follows_a_mask(node)):
                    self._masked.add(node)
        return self._ranges[root]

    def value_of(self, node: Node) -> Array:
        self.of(node)
        return self._values[node]

    def is_masked(self, node: Node) -> bool:
        """Whether it may hold an infinity that the program wrote on purpose."""
        return bool(self.of(node) & Range.INFINITE) and node in self._masked

    def _follows_a_mask(self, node: Node) -> bool:
        return bool(node.op and "contraction" not in node.op.decl.traits and self._masked.intersection(node.operands))

    def _value(self, node: Node) -> Array:
        if node.is_constant and (known := self.samples.of(node)) is not None:
            return known
        found = Range.ANY
        if not node.is_float and node.type.dtype.kind != "c":
            found = Range.REAL
        elif node.op is None and not self.has_specials:
            found = Range.REAL if node.is_argument else Range.REAL | Range.NAN
        elif not node.is_constant and can_be_traced(node):
            with suppress(UnsupportedError, RunError), limited():
                return self._evaluator.result_of(node, self._values)
        return Abstract(some_shape(node.type), node.type.dtype, found)


def _range_of_other(node: Node) -> Range:
    """What is in a memref was seen when it was stored. A tuple, or a value of a dialect's type, may hold anything."""
    return Range.REAL if isinstance(node.type, MemRefType) else Range.ANY


def can_be_traced(node: Node) -> bool:
    """With made-up sizes, only an element-wise op is sure to do as it will with the true ones."""
    nodes = [node, *node.operands]
    if node.op is None or not all(map(is_array, nodes)):
        return False
    shapes = {array_dims(each.type) for each in nodes}
    is_static = all(shape is not None and None not in shape for shape in shapes)
    return is_static or ("elementwise" in node.op.decl.traits and len(shapes - {()}) == 1)
