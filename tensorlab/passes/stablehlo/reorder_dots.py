"""The `stablehlo-reorder-dots` pass: a tree of products is read as one `einsum`, and rebuilt in its cheapest order.

Each rewrite lowers the program's count of multiplications in products, so rewriting ends.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from tensorlab.analysis.cost import Labels, cheapest_plan, multiplications
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.ir import Module, Op, Value, single_number
from tensorlab.passes.stablehlo.guards import Sharing, where_sizes_are_known
from tensorlab.passes.stablehlo.layout_rules import broadcast_to, reshaped
from tensorlab.passes.stablehlo.products import (
    DOT,
    Factor,
    factors_of,
    labelled,
    multiply,
    product_labels,
    treats_operands_alike,
)
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

MAX_FACTORS = 8
"""The search is exponential. A longer chain is improved this many factors at a time."""

_MAX_BETWEEN = 4
"""How many transposes and scalings may lie between two products of a tree."""


def _is_associative(dot: Op) -> bool:
    """Not if it converts, or rounds as coarsely as 8-bit floats do, or overflows as early as f16 does."""
    element = dot.result.type.scalar
    is_roomy = kind_of(element) in "iu" or bit_width(element) >= 32 or str(element) == "bf16"
    return is_roomy and treats_operands_alike(dot) and all(value.type.scalar is element for value in dot.operands)


class _Scaling(NamedTuple):
    """A multiplication or division by one number, which can wait until after the products."""

    name: str
    by: complex | Value
    """A number, or a value with one element."""

    def apply(self, value: Value, builder: Rewriter) -> Value:
        if isinstance(self.by, Value):
            by = broadcast_to(reshaped(self.by, (), builder), [], value.type, builder)
        else:
            by = builder.constant(self.by, value.type, stablehlo)
        return builder.create(self.name, [value, by]).result


def _as_scaling(op: Op, builder: Rewriter) -> tuple[Value, _Scaling] | None:
    is_division = op.name == "stablehlo.divide" and kind_of(op.result.type) in "fc"
    for side in (1, 0) if op.name == "stablehlo.multiply" else (1,) if is_division else ():
        by = op.operands[side]
        while (source := builder.definition(by)) and source.name == "stablehlo.broadcast_in_dim":
            by = source["operand"]
        number = single_number(builder.constant_of(by))
        if number is not None or (type_of(by).is_static and type_of(by).size == 1):
            return op.operands[1 - side], _Scaling(op.name, by if number is None else number)
    return None


class _Tree:
    """A product, and the products that only it needs. `cost` is theirs as they stand, and `plan` the best."""

    def __init__(self, root: Op, sharing: Sharing, builder: Rewriter, sides: tuple[int, ...] = (0, 1)) -> None:
        """Only the operands on `sides` are taken apart."""
        self.root, self.sharing, self.builder = root, sharing, builder
        self.result, self.sizes, self.cost = labelled(root.result).labels, list(shape_of(root.result)), 0
        self.scalings: list[_Scaling] = []
        operands = self.open(root, self.result)
        self.root_cost = self.cost
        self.factors = [factor for side, factor in enumerate(operands) if side not in sides]
        pending = deque(operands[side] for side in sides)
        while pending:
            has_room = len(self.factors) + len(pending) < MAX_FACTORS
            factor = pending.popleft()
            if inner := has_room and self.operands_behind(factor):
                pending += inner
            else:
                self.factors.append(factor)
        self.plan = cheapest_plan(tuple(factor.labels for factor in self.factors), self.result, tuple(self.sizes))

    def open(self, dot: Op, labels: Labels) -> tuple[Factor, Factor]:
        lhs, rhs = factors_of(dot, labels, self.sizes)
        self.cost += multiplications(lhs.labels + rhs.labels, self.sizes)
        return lhs, rhs

    def operands_behind(self, factor: Factor) -> tuple[Factor, Factor] | None:
        """Those of the product that this factor is, but for transposes and scalings."""
        scalings: list[_Scaling] = []
        for _ in range(_MAX_BETWEEN + 1):
            if not (op := self.sharing.sole_source(factor.value, self.builder)):
                break
            if op.name == DOT and _is_associative(op) and _precision(op) == _precision(self.root):
                self.scalings += scalings
                return self.open(op, factor.labels)
            if op.name == "stablehlo.transpose":
                factor = factor.before(op)
            elif scaled := _as_scaling(op, self.builder):
                factor = Factor(scaled[0], factor.labels)
                scalings.append(scaled[1])
            else:
                break
        return None

    def rebuild(self) -> Value:
        value = self.product().arranged(self.result, self.builder)
        for scaling in self.scalings:
            value = scaling.apply(value, self.builder)
        return value

    def product(self) -> Factor:
        factors = list(self.factors)
        for left, right, kept in self.plan.products:
            rhs, lhs = factors.pop(right), factors.pop(left)
            if product_labels(rhs, lhs, kept) < product_labels(lhs, rhs, kept):  # Nearer to the order of the result.
                lhs, rhs = rhs, lhs
            factors.append(multiply(lhs, rhs, kept, self.root, self.builder))
        return factors[0]


def _precision(dot: Op) -> set[str]:
    return set(dot["precision_config"] or ["DEFAULT"])


def reorder_dots(module: Module, log: Log) -> Module:
    """Computes chains of matrix products in the order with the fewest multiplications: `A @ (B @ v)`, say.

    A tree of products, with its batch dimensions, transposes and scalings by one number, is read as one `einsum`, and
    rebuilt if another order is cheaper. `x @ (W + A @ B)` is expanded on the same condition. The count ignores memory
    traffic, so confirm a gain with `tl.compare`. Rounding changes, and so may the point at which floats overflow.

    - The order is optimal for up to eight factors. A longer chain is improved eight factors at a time, and one of over
      about 6,000 factors can reach the limit on successive rewrites.
    - A product that is used twice, or from another block such as a loop's body, counts as one factor.
    - A product is left alone if it converts its type, is in f16 or an 8-bit float, or asks for an algorithm. Products
      of different precisions are not mixed.
    - A reshape or a bias between two products ends the tree. `stablehlo-fold-layout` removes some reshapes.
    """
    sharing = Sharing(module)

    @rule(DOT)
    def reassociate(op: Op, builder: Rewriter) -> Value | None:
        if not _is_associative(op):
            return None
        tree = _Tree(op, sharing, builder)
        return tree.rebuild() if tree.plan.cost < tree.cost else None

    @rule(DOT)
    def distribute(op: Op, builder: Rewriter) -> Op | None:
        for side, value in enumerate(op.operands if _is_associative(op) else ()):
            total = sharing.sole_source(value, builder)
            if total and total.name in ("stablehlo.add", "stablehlo.subtract"):
                roots = [
                    op.replace(operands=[term, op["rhs"]] if side == 0 else [op["lhs"], term])
                    for term in total.operands
                ]
                trees = [_Tree(root, sharing, builder, (side,)) for root in roots]
                # Between them, the trees count this product twice.
                if sum(tree.cost - tree.plan.cost for tree in trees) > trees[0].root_cost:
                    return builder.create(total.name, [tree.rebuild() for tree in trees])
        return None

    return rewrite_greedily(module, where_sizes_are_known([reassociate, distribute]), log)
